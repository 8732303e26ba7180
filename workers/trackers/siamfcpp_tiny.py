"""The tracker that ships in the package: SiamFC++'s head on a frozen MobileNetV3."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from workers.settings import Fraction, NonNegative
from workers.trackers.backbones.mobilenet import MobileNetV3Small
from workers.trackers.framing import SubpixelFraming
from workers.trackers.layers import ImageNetInput, conv_norm, correlate_channels
from workers.trackers.network import Maps, SiameseNetwork
from workers.trackers.siamese import SiameseModel
from workers.trackers.siamfcpp_head import DenseHead

BUNDLED_WEIGHTS = Path(__file__).with_suffix(".safetensors")
WIDTH = 96
KERNEL_CELLS = 5


class TinyNetwork(SiameseNetwork):
    def __init__(self) -> None:
        super().__init__(template_side=127, search_side=255, cells=15, stride=16)
        self.normalise = ImageNetInput()
        self.backbone = MobileNetV3Small(48, gate_before_activation=False)
        # The backbone's last stride-8 features keep the edges that its stride-16 ones blur.
        self.fine = nn.Sequential(*conv_norm(24, WIDTH, 3, 2, padding=1))
        self.coarse = nn.Sequential(*conv_norm(48, WIDTH))
        self.join = nn.Sequential(*conv_norm(2 * WIDTH + KERNEL_CELLS**2, WIDTH), nn.ReLU())
        self.head = DenseHead(WIDTH, 3, _separable_block)
        self.backbone.requires_grad_(False)

    def features(self, crops: Tensor) -> Tensor:
        at_stride_8 = self.backbone.features[:4](self.normalise(crops))
        features = self.fine(at_stride_8) + self.coarse(self.backbone.features[4:](at_stride_8))
        return features[:, :, 1:, 1:]  # an odd number of cells, centred on the crop

    def embed(self, templates: Tensor) -> tuple[Tensor, ...]:
        centre = self.features(templates)[:, :, 1:-1, 1:-1]
        directions = nn.functional.normalize(centre).flatten(2).transpose(1, 2)
        return (centre / KERNEL_CELLS).contiguous(), directions.contiguous()

    def forward(self, searches: Tensor, *embedding: Tensor) -> Maps:
        kernels, directions = embedding
        features = self.features(searches)
        by_channel = correlate_channels(features, kernels, padding=KERNEL_CELLS // 2)
        by_cell = (directions @ features.flatten(2)).unflatten(2, features.shape[2:])
        joined = self.join(torch.cat([by_channel, by_cell, features], dim=1))
        return self.head(joined, joined, self)


def _separable_block(level: int) -> nn.Module:
    spatial = nn.Conv2d(WIDTH, WIDTH, 5, padding=2, groups=WIDTH, bias=False)
    return nn.Sequential(spatial, *conv_norm(WIDTH, WIDTH), nn.ReLU())


@dataclass(frozen=True, kw_only=True)
class SiamFcppTiny(SiameseModel):
    """SiamFC++'s head on a small backbone, trained on generated video. Needs no download."""

    penalty: NonNegative = 0.1
    window: Fraction = 0.35
    size_rate: Fraction = 0.45

    framing_kind = SubpixelFraming

    def locate_weights(self) -> Path:
        return self.weights or BUNDLED_WEIGHTS

    @staticmethod
    def architecture() -> TinyNetwork:
        return TinyNetwork()
