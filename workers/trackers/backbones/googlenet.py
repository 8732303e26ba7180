"""SiamFC++'s "GoogLeNet": Inception v3 (Szegedy et al., 2016), cut short and kept at stride 8."""

from collections import OrderedDict
from typing import NamedTuple

import torch
from torch import Tensor, nn

from workers.trackers.layers import ImageNetInput

EPSILON = 1e-3
BORDER_CELLS = 4  # dropped, because they see mostly padding
POINT, SQUARE, ROW, COLUMN = (1, 1), (3, 3), (1, 7), (7, 1)


class Unit(NamedTuple):
    outputs: int
    kernel: tuple[int, int] = POINT
    stride: int = 1
    padded: bool = True

    def block(self, inputs: int) -> nn.Sequential:
        rows, columns = self.kernel
        padding = (rows // 2, columns // 2) if self.padded else 0
        conv = nn.Conv2d(inputs, self.outputs, self.kernel, self.stride, padding, bias=False)
        norm = nn.BatchNorm2d(self.outputs, EPSILON)
        return nn.Sequential(OrderedDict(conv=conv, bn=norm, relu=nn.ReLU()))


Branches = dict[str, list[Unit]]


def _square(pooled: int) -> Branches:
    return {
        "1x1": [Unit(64)],
        "5x5": [Unit(48), Unit(64, (5, 5))],
        "3x3dbl": [Unit(64), Unit(96, SQUARE), Unit(96, SQUARE)],
        "_pool": [Unit(pooled)],
    }


def _factorised(hidden: int) -> Branches:
    row, column = Unit(hidden, ROW), Unit(hidden, COLUMN)
    return {
        "1x1": [Unit(192)],
        "7x7": [Unit(hidden), row, Unit(192, COLUMN)],
        "7x7dbl": [Unit(hidden), column, row, column, Unit(192, ROW)],
        "_pool": [Unit(192)],
    }


HALVING: Branches = {
    "3x3": [Unit(384, SQUARE, 2, padded=False)],
    "3x3dbl": [Unit(64), Unit(96, SQUARE), Unit(96, SQUARE, 2, padded=False)],
    "_pool": [],
}
MIXED = {  # inputs, branches
    "5b": (192, _square(32)),
    "5c": (256, _square(64)),
    "5d": (288, _square(64)),
    "6a": (288, HALVING),
    "6b": (768, _factorised(128)),
    "6c": (768, _factorised(160)),
    "6d": (768, _factorised(160)),
    "6e": (768, _factorised(192)),
}


class Mixed(nn.Module):
    """Parallel branches, side by side in the output. The last starts by pooling."""

    def __init__(self, inputs: int, branches: Branches) -> None:
        super().__init__()
        self.pool = nn.MaxPool2d(3, 2) if branches is HALVING else nn.AvgPool2d(3, 1, 1)
        self.routes: list[list[str]] = []
        for branch, units in branches.items():
            route, channels = ["pool"] if branch == "_pool" else [], inputs
            for number, unit in enumerate(units, 1):
                route.append(f"branch{branch}_{number}" if len(units) > 1 else f"branch{branch}")
                self.add_module(route[-1], unit.block(channels))
                channels = unit.outputs
            self.routes.append(route)

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([self._along(route, features) for route in self.routes], dim=1)

    def _along(self, route: list[str], features: Tensor) -> Tensor:
        for name in route:
            features = self.get_submodule(name)(features)
        return features


def googlenet(channels: int) -> nn.Sequential:
    return nn.Sequential(
        OrderedDict(
            normalise=ImageNetInput((0.5,) * 3, (0.5,) * 3),
            Conv2d_1a_3x3=Unit(32, SQUARE, 2, padded=False).block(3),
            Conv2d_2a_3x3=Unit(32, SQUARE, padded=False).block(32),
            Conv2d_2b_3x3=Unit(64, SQUARE).block(32),
            pool=nn.MaxPool2d(3, 2),
            Conv2d_3b_1x1=Unit(80).block(64),
            Conv2d_4a_3x3=Unit(192, SQUARE, padded=False).block(80),
            **{f"Mixed_{name}": Mixed(*layout) for name, layout in MIXED.items()},
            trim=nn.ZeroPad2d(-BORDER_CELLS),
            channel_reduce=nn.Sequential(
                nn.Conv2d(768, channels, 1), nn.BatchNorm2d(channels, EPSILON)
            ),
        )
    )
