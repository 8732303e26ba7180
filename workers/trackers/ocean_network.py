"""Ocean's networks. Attribute names follow the keys of the published checkpoints."""

import torch
from torch import Tensor, nn

from workers.trackers.backbones.resnet import DILATED, ResNet50
from workers.trackers.layers import conv_norm
from workers.trackers.network import Maps, SiameseNetwork
from workers.trackers.ocean_head import WIDTH, AlignedClassifier, OceanHead

TEMPLATE_BORDER_CELLS = 4
MIN_CHANCE = 1e-20  # keeps logarithms and their gradients finite


class OceanNetwork(SiameseNetwork):
    def __init__(self) -> None:
        super().__init__(template_side=127, search_side=255, cells=25, stride=8)
        self.features = nn.ModuleDict({"features": ResNet50(DILATED, taps=(3,))})
        self.neck = nn.ModuleDict({"downsample": nn.Sequential(*conv_norm(1024, WIDTH))})
        self.connect_model = OceanHead()

    def embed(self, templates: Tensor) -> tuple[Tensor, ...]:
        inner = slice(TEMPLATE_BORDER_CELLS, -TEMPLATE_BORDER_CELLS)
        return self.connect_model.kernels(self._encode(templates)[:, :, inner, inner])

    def forward(self, searches: Tensor, *embedding: Tensor) -> Maps:
        logits, distances, box_features = self.connect_model(self._encode(searches), embedding)
        return self._rescore(
            Maps(logits.flatten(1), self.corners_from_edges(distances)), box_features
        )

    def _encode(self, crops: Tensor) -> Tensor:
        return self.neck["downsample"](*self.features["features"](crops))

    def _rescore(self, maps: Maps, box_features: Tensor) -> Maps:
        return maps


class AlignedOceanNetwork(OceanNetwork):
    """Its logits are those of the blended score, so an attack on them meets both classifiers."""

    blend = 1.0  # the plain classifier's share; the model sets it

    def __init__(self) -> None:
        super().__init__()
        self.align_head = AlignedClassifier()

    def extra_repr(self) -> str:
        return f"blend={self.blend}"

    def _rescore(self, maps: Maps, box_features: Tensor) -> Maps:
        aligned = self.align_head(box_features, maps.corners, self.stride)
        # Both chances are blended, since one minus a chance near one would round to zero.
        on_target, off_target = (
            self.blend * torch.sigmoid(sign * maps.logits)
            + (1 - self.blend) * torch.sigmoid(sign * aligned)
            for sign in (1, -1)
        )
        logits = on_target.clamp(min=MIN_CHANCE).log() - off_target.clamp(min=MIN_CHANCE).log()
        return maps._replace(logits=logits)
