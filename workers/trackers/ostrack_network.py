"""OSTrack's network. Attribute names follow the keys of the published checkpoints."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from workers.engines.base import QueryNetwork, as_network_input
from workers.trackers.backbones import vit
from workers.trackers.layers import ImageNetInput, conv_norm

TOWER_WIDTHS = (vit.WIDTH, 256, 128, 64, 32)
TOWER_OUTPUTS = {"ctr": 1, "offset": 2, "size": 2}
SIGMOID_MARGIN = 1e-4  # the authors keep scores and sizes this far from 0 and 1


class CentreHead(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        for tower, channels in TOWER_OUTPUTS.items():
            for level, (inputs, outputs) in enumerate(pairwise(TOWER_WIDTHS), start=1):
                block = nn.Sequential(
                    *conv_norm(inputs, outputs, 3, padding=1, bias=True), nn.ReLU()
                )
                self.add_module(f"conv{level}_{tower}", block)
            self.add_module(f"conv5_{tower}", nn.Conv2d(TOWER_WIDTHS[-1], channels, 1))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each cell's score, its box's centre within it, and that box's share of the crop."""
        score, offset_xy, size_wh = (self._tower(name, features) for name in TOWER_OUTPUTS)
        return _squash(score), offset_xy, _squash(size_wh)

    def _tower(self, name: str, features: Tensor) -> Tensor:
        for level in range(1, len(TOWER_WIDTHS) + 1):
            features = self.get_submodule(f"conv{level}_{name}")(features)
        return features.float().flatten(2)


def _squash(logits: Tensor) -> Tensor:
    return logits.sigmoid().clamp(SIGMOID_MARGIN, 1 - SIGMOID_MARGIN)


class OSTrackNetwork(QueryNetwork):
    cells_xy: Tensor  # (2, N): column and row
    hann: Tensor  # (N,)

    def __init__(self) -> None:
        super().__init__(vit.TEMPLATE_CELLS * vit.PATCH_PIXELS, vit.SEARCH_CELLS * vit.PATCH_PIXELS)
        self.normalise = ImageNetInput()
        self.backbone = vit.JointTransformer()
        self.box_head = CentreHead()
        steps = torch.arange(float(vit.SEARCH_CELLS))
        cells_xy = torch.stack(torch.meshgrid(steps, steps, indexing="xy")).flatten(1)
        hann = torch.hann_window(vit.SEARCH_CELLS + 2, periodic=False)[1:-1]  # no zero ends
        self.register_buffer("cells_xy", cells_xy, persistent=False)
        self.register_buffer("hann", torch.outer(hann, hann).flatten(), persistent=False)

    def embed(self, templates_bgr: Tensor) -> tuple[Tensor, ...]:
        return (self.backbone.embed(self.normalise(as_network_input(templates_bgr))),)

    def forward(self, crops_bgr: Tensor, previous_wh: Tensor, *embedding: Tensor) -> Tensor:
        """Rows of: centre x, y and size w, h as shares of the crop's side; confidence."""
        features = self.backbone(self.normalise(as_network_input(crops_bgr)), *embedding)
        score, offset_xy, size_wh = self.box_head(features)
        table = torch.cat([(self.cells_xy + offset_xy) / vit.SEARCH_CELLS, size_wh, score], dim=1)
        best = (score * self.hann).argmax(dim=2, keepdim=True)
        return table.gather(2, best.expand(-1, 5, -1))[:, :, 0]
