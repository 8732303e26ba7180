"""Ocean's heads. Attribute names follow the keys of the published checkpoints."""

from collections.abc import Sequence
from itertools import chain

import torch
from torch import Tensor, nn

from workers.trackers.layers import conv_norm, correlate_channels

WIDTH = 256
DILATIONS = {"matrix11": (1, 1), "matrix12": (2, 1), "matrix21": (1, 2)}
TOWER_DEPTH = 4
LOGIT_SCALE = 0.1


class Correlation(nn.Module):
    """Three dilations, each with layers for the template (k) and for the search crop (s)."""

    def __init__(self) -> None:
        super().__init__()
        for name, dilation in DILATIONS.items():
            for crop in "ks":
                convolution = nn.Conv2d(WIDTH, WIDTH, 3, dilation=dilation, bias=False)
                block = nn.Sequential(convolution, nn.BatchNorm2d(WIDTH), nn.ReLU())
                self.add_module(f"{name}_{crop}", block)

    def kernels(self, template: Tensor, share_logits: Tensor) -> list[Tensor]:
        """Each already scaled by its share of the sum, which spares every query that work."""
        return [
            self.get_submodule(f"{name}_k")(template) * share
            for name, share in zip(DILATIONS, share_logits.softmax(dim=0), strict=True)
        ]

    def forward(self, search: Tensor, kernels: Sequence[Tensor]) -> Tensor:
        plain, tall, wide = (
            correlate_channels(self.get_submodule(f"{name}_s")(search), kernel)
            for name, kernel in zip(DILATIONS, kernels, strict=True)
        )
        return plain + tall + wide


class OceanHead(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cls_encode, self.reg_encode = Correlation(), Correlation()
        self.cls_dw, self.reg_dw = (
            nn.ParameterDict({"weight": torch.ones(len(DILATIONS))}) for _ in range(2)
        )
        self.cls_tower, self.bbox_tower = _tower(), _tower()
        self.cls_pred = nn.Conv2d(WIDTH, 1, 3, padding=1)
        self.bbox_pred = nn.Conv2d(WIDTH, 4, 3, padding=1)
        self.adjust = nn.Parameter(torch.ones(1))
        self.bias = nn.Parameter(torch.zeros(1, 4, 1, 1))

    def kernels(self, template: Tensor) -> tuple[Tensor, ...]:
        return (
            *self.cls_encode.kernels(template, self.cls_dw["weight"]),
            *self.reg_encode.kernels(template, self.reg_dw["weight"]),
        )

    def forward(self, search: Tensor, kernels: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """Class logits, distances to the four edges in crop pixels, and the box features."""
        for_class = self.cls_tower(self.cls_encode(search, kernels[: len(DILATIONS)]))
        for_box = self.bbox_tower(self.reg_encode(search, kernels[len(DILATIONS) :]))
        distances = torch.exp(self.adjust * self.bbox_pred(for_box).float() + self.bias)
        return LOGIT_SCALE * self.cls_pred(for_class).float(), distances, for_box


class AlignedClassifier(nn.Module):
    """Scores each cell again, from a 3 x 3 grid of features stretched over its predicted box."""

    def __init__(self) -> None:
        super().__init__()
        # The authors' deformable convolution, as a plain one over the samples.
        self.rpn_conv = nn.ModuleDict({"conv": nn.Conv2d(WIDTH, WIDTH, 3, 3, bias=False)})
        self.rpn_cls = nn.Conv2d(WIDTH, 1, 1)

    def forward(self, features: Tensor, corners: Tensor, stride: int) -> Tensor:
        """Logits (batch, N), from `corners` as in `Maps`."""
        cells = int(features.shape[2])
        near, far = corners.split(2, dim=1)
        # The authors' widths count both end pixels, and their origin is half a pixel further on.
        taps = torch.stack([near - 1, (near + far - 1) / 2, far], dim=3) / stride + cells // 2
        # Bilinear sampling as a product: unlike `grid_sample`'s, its gradient on a GPU repeats.
        distances = taps[..., None] - torch.arange(cells, device=taps.device)
        across, down = (1 - distances.abs()).relu().unbind(1)
        weights = down[:, :, :, None, :, None] * across[:, :, None, :, None, :]
        samples = weights.reshape(-1, 9 * cells**2, cells**2) @ features.flatten(2).transpose(1, 2)
        grids = samples.reshape(-1, 3 * cells**2, 3, WIDTH).permute(0, 3, 1, 2)
        logits: Tensor = self.rpn_cls(self.rpn_conv["conv"](grids).relu())
        return logits.float().flatten(1)


def _tower() -> nn.Sequential:
    blocks = (
        (*conv_norm(WIDTH, WIDTH, 3, padding=1, bias=True), nn.ReLU()) for _ in range(TOWER_DEPTH)
    )
    return nn.Sequential(*chain(*blocks))
