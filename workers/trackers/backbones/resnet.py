"""ResNet-50 with torchvision's keys, in the layouts that trackers use."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from workers.trackers.layers import conv_norm

STEM_WIDTH = 64
EXPANSION = 4
STAGES = ((64, 3), (128, 4), (256, 6), (512, 3))  # inner width, blocks


class Stage(NamedTuple):
    """All but `later_dilation` describe the stage's first block."""

    stride: int = 1
    padding: int = 1
    dilation: int = 1
    shortcut_kernel: int = 1
    later_dilation: int = 1


class Layout(NamedTuple):
    stem_padding: int
    stages: tuple[Stage, ...]


TORCHVISION = Layout(3, (Stage(), Stage(stride=2), Stage(stride=2), Stage(stride=2)))
DILATED = Layout(  # SiamRPN++ and Ocean: stride 8 from the second stage on
    0,
    (
        Stage(),
        Stage(stride=2, padding=0, shortcut_kernel=3),
        Stage(shortcut_kernel=3, later_dilation=2),
        Stage(padding=2, dilation=2, shortcut_kernel=3, later_dilation=4),
    ),
)


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stage: Stage) -> None:
        super().__init__()
        outputs = width * EXPANSION
        self.conv1, self.bn1 = conv_norm(inputs, width)
        self.conv2, self.bn2 = _spatial(width, width, stage)
        self.conv3, self.bn3 = conv_norm(width, outputs)
        self.downsample = nn.Sequential()
        if stage.shortcut_kernel == 3:
            self.downsample.extend(_spatial(inputs, outputs, stage))
        elif inputs != outputs:
            self.downsample.extend(conv_norm(inputs, outputs, 1, stage.stride))

    def forward(self, features: Tensor) -> Tensor:
        inner = _rectified(self.conv2, self.bn2, _rectified(self.conv1, self.bn1, features))
        return _rectified(self.conv3, self.bn3, inner, shortcut=self.downsample(features))


def _rectified(
    conv: nn.Conv2d, norm: nn.Module, x: Tensor, shortcut: Tensor | None = None
) -> Tensor:
    if x.is_cuda and x.dtype == torch.bfloat16:  # so it is frozen, and its norm is folded in
        # As separate passes, the bias, sum and ReLU take longer than the convolution.
        layout: Any = conv.stride, conv.padding, conv.dilation, conv.groups
        if shortcut is None:
            return torch.cudnn_convolution_relu(x, conv.weight, conv.bias, *layout)
        return torch.cudnn_convolution_add_relu(x, conv.weight, shortcut, 1, conv.bias, *layout)
    total: Tensor = norm(conv(x))
    return (total if shortcut is None else total.add_(shortcut)).relu_()


class ResNet50(nn.Module):
    """Returns the outputs of the stages in `taps`, counted from 1. Later stages are not built."""

    def __init__(self, layout: Layout, taps: tuple[int, ...]) -> None:
        super().__init__()
        self.taps = taps
        self.conv1, self.bn1 = conv_norm(3, STEM_WIDTH, 7, 2, padding=layout.stem_padding)
        self.pool = nn.MaxPool2d(3, 2, padding=1)
        inputs = STEM_WIDTH
        for number, stage in enumerate(layout.stages[: max(taps)], 1):
            width, blocks = STAGES[number - 1]
            later = Stage(padding=stage.later_dilation, dilation=stage.later_dilation)
            layer = nn.Sequential(Bottleneck(inputs, width, stage))
            inputs = width * EXPANSION
            layer.extend(Bottleneck(inputs, width, later) for _ in range(blocks - 1))
            self.add_module(f"layer{number}", layer)

    def forward(self, images: Tensor) -> list[Tensor]:
        # The pool commutes with the ReLU, and leaves it a quarter of the work.
        features = self.pool(self.bn1(self.conv1(images))).relu()
        tapped = []
        for number in range(1, max(self.taps) + 1):
            features = getattr(self, f"layer{number}")(features)
            if number in self.taps:
                tapped.append(features)
        return tapped


def _spatial(inputs: int, outputs: int, stage: Stage) -> tuple[nn.Conv2d, nn.BatchNorm2d]:
    return conv_norm(
        inputs, outputs, 3, stage.stride, padding=stage.padding, dilation=stage.dilation
    )
