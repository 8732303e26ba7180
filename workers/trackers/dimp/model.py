"""DiMP-50's settings and checkpoint."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from annotated_types import Ge, Interval, MultipleOf

from workers.device import Device
from workers.settings import Count, Fraction, NonNegative, Positive, Seed
from workers.trackers.base import Weights
from workers.trackers.dimp.network import DimpNetwork
from workers.trackers.dimp.tracker import DimpTracker
from workers.trackers.download import ManualDownload
from workers.trackers.network_model import NetworkModel

Amount = Annotated[int, Ge(0)]


@dataclass(frozen=True, kw_only=True)
class Dimp50(NetworkModel[DimpNetwork]):
    """DiMP on ResNet-50, which learns its filter online."""

    crop_side: Annotated[int, Ge(64), MultipleOf(32)] = 288  # an even number of cells
    search_factor: Positive = 5.0  # the crop's side, in target sides
    window: bool = False  # rank cells under a Hann window
    lost_below: NonNegative = 0.25  # a lower peak leaves the box and the filter as they are

    memory_size: Count = 50  # the first frame's samples and one more are kept in any case
    learning_rate: Annotated[float, Interval(gt=0, lt=0.5)] = 0.01  # doubled by a distractor
    update_every: Count = 20  # frames
    first_steps: Amount = 10  # of steepest descent
    update_steps: Amount = 2
    distractor_steps: Amount = 1
    refinement_steps: Count = 5  # of gradient ascent on the box

    # With the last three at zero nothing is random.
    seed: Seed = 0
    random_shift: Fraction = 1 / 3  # range for the first frame's augmentations, in crop sides
    dropout_samples: Amount = 2
    jittered_boxes: Amount = 9

    presets: ClassVar = {
        "vot2018": {"crop_side": 224, "search_factor": 4.0, "memory_size": 250, "window": True}
    }
    published = ManualDownload(
        "https://github.com/visionml/pytracking/blob/master/MODEL_ZOO.md", "dimp50.pth"
    )
    unused_prefixes = ("feature_extractor.layer4.", "feature_extractor.fc.")

    @staticmethod
    def architecture() -> DimpNetwork:
        return DimpNetwork()

    def build(self, weights: Weights, device: Device) -> DimpTracker:
        return DimpTracker(self, self.network(weights), device)
