"""SiamFC++'s head. Attribute names follow the keys of the published checkpoints."""

from collections import OrderedDict
from collections.abc import Callable

import torch
from torch import Tensor, nn

from workers.trackers.network import Maps, SiameseNetwork


def named_block(
    inputs: int, outputs: int, kernel: int, stride: int = 1, *, norm: bool = True, relu: bool = True
) -> nn.Sequential:
    """An unpadded convolution `conv`, optionally with a batch norm `bn` and a ReLU."""
    layers: dict[str, nn.Module] = {"conv": nn.Conv2d(inputs, outputs, kernel, stride)}
    if norm:
        layers["bn"] = nn.BatchNorm2d(outputs)
    if relu:
        layers["relu"] = nn.ReLU()
    return nn.Sequential(OrderedDict(layers))


class DenseHead(nn.Module):
    """Two towers: one for class and quality, one for the distances to the box's edges."""

    def __init__(self, width: int, depth: int, tower_block: Callable[[int], nn.Module]) -> None:
        super().__init__()
        self.depth = depth
        for level in range(1, depth + 1):
            self.add_module(f"cls_p5_conv{level}", tower_block(level))
            self.add_module(f"bbox_p5_conv{level}", tower_block(level))
        self.cls_score_p5 = named_block(width, 1, 1, relu=False)
        self.ctr_score_p5 = named_block(width, 1, 1, relu=False)
        self.bbox_offsets_p5 = named_block(width, 4, 1, relu=False)
        self.si = nn.Parameter(torch.tensor(1.0))
        self.bi = nn.Parameter(torch.tensor(0.0))

    def forward(self, for_class: Tensor, for_box: Tensor, network: SiameseNetwork) -> Maps:
        for level in range(1, self.depth + 1):
            for_class = self.get_submodule(f"cls_p5_conv{level}")(for_class)
            for_box = self.get_submodule(f"bbox_p5_conv{level}")(for_box)
        distances = (
            torch.exp(self.si * self.bbox_offsets_p5(for_box).float() + self.bi) * network.stride
        )
        return Maps(
            self.cls_score_p5(for_class).flatten(1),
            network.corners_from_edges(distances + 0.5),  # its widths count both end pixels
            self.ctr_score_p5(for_class).flatten(1),
        )
