"""Ocean without online updates, with the settings and checkpoints of researchmm/TracKit (MIT)."""

from dataclasses import dataclass
from typing import ClassVar

from workers.device import Device
from workers.settings import Fraction, NonNegative
from workers.trackers.base import Weights
from workers.trackers.download import ManualDownload
from workers.trackers.network import SiameseNetwork
from workers.trackers.ocean_network import AlignedOceanNetwork, OceanNetwork
from workers.trackers.ocean_tracker import OceanFraming, OceanTracker
from workers.trackers.siamese import SiameseModel, tuned

PUBLISHED = "https://drive.google.com/drive/folders/1DfiuFP2xuclVLzPkPKYkMWJXHKAZLJmk"
SEARCH_SIDES = (255, 271, 287)  # each gives the score map a centre cell


def _sides(usual: int, for_small_targets: int) -> dict[str, float]:
    return {"search_side": usual, "small_target_search_side": for_small_targets}


@dataclass(frozen=True, kw_only=True)
class Ocean(SiameseModel):
    """Ocean on ResNet-50, without its alignment head."""

    penalty: NonNegative = 0.022
    window: Fraction = 0.118
    size_rate: Fraction = 0.799
    search_side: int = 255
    small_target_search_side: int = 255  # for a target that starts under 0.4% of the frame

    framing_kind = OceanFraming
    presets: ClassVar = {
        "got10k": tuned(penalty, window, size_rate),
        "lasot": tuned(0.11, 0.20, 0.7),
        "otb": tuned(0.087, 0.366, 0.408) | _sides(271, 271),
        # The authors list these under their online tracker, as also meant for this one.
        "vot2018": tuned(0.187, 0.640, 0.800) | _sides(271, 287),
        "vot2019": tuned(0.06, 0.484, 0.644) | _sides(255, 287),
    }
    published = ManualDownload(PUBLISHED, "the Ocean checkpoint for your benchmark")

    def __post_init__(self) -> None:
        for name in ("search_side", "small_target_search_side"):
            if getattr(self, name) not in SEARCH_SIDES:
                raise ValueError(f"{name} must be one of {', '.join(map(str, SEARCH_SIDES))}")

    @staticmethod
    def architecture() -> OceanNetwork:
        return OceanNetwork()

    @classmethod
    def may_ignore(cls, key: str) -> bool:
        return True  # as the authors do: a file may also hold an alignment or an online branch

    def build(self, weights: Weights, device: Device) -> OceanTracker:
        return OceanTracker(self, self.network(weights), device)


@dataclass(frozen=True, kw_only=True)
class OceanAlign(Ocean):
    """Ocean with the alignment head that its authors use on VOT."""

    penalty: NonNegative = 0.021
    window: Fraction = 0.321
    size_rate: Fraction = 0.730
    blend: Fraction = 0.93  # the plain classifier's share of the score

    presets: ClassVar = {
        "vot2018": tuned(penalty, window, size_rate) | _sides(255, 271) | {"blend": blend},
        "vot2019": tuned(0.062, 0.380, 0.765) | _sides(255, 271) | {"blend": 0.94},
    }
    published = ManualDownload(PUBLISHED, "OceanV.pth")

    @staticmethod
    def architecture() -> AlignedOceanNetwork:
        return AlignedOceanNetwork()

    def network(self, weights: Weights) -> SiameseNetwork:
        network = super().network(weights)
        assert isinstance(network, AlignedOceanNetwork)
        network.blend = self.blend
        return network
