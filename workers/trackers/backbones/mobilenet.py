"""MobileNetV3-Small (Howard et al., 2019), cut off at stride 16."""

from itertools import repeat
from typing import NamedTuple

from torch import Tensor, nn

from workers.trackers.layers import conv_norm


class Stage(NamedTuple):
    kernel: int
    stride: int
    hidden: int
    squeezed: int | None
    outputs: int
    activation: type[nn.Module]


STEM_CHANNELS = 16
STAGES = (
    Stage(3, 2, 16, 8, 16, nn.ReLU),
    Stage(3, 2, 72, None, 24, nn.ReLU),
    Stage(3, 1, 88, None, 24, nn.ReLU),
    Stage(5, 2, 96, 24, 40, nn.Hardswish),
    Stage(5, 1, 240, 64, 40, nn.Hardswish),
    Stage(5, 1, 240, 64, 40, nn.Hardswish),
    Stage(5, 1, 120, 32, 48, nn.Hardswish),
    Stage(5, 1, 144, 40, 48, nn.Hardswish),
    Stage(5, 1, 288, 72, 96, nn.Hardswish),  # stride 2 in the classifier
)


class SqueezeExcite(nn.Module):
    def __init__(self, channels: int, squeezed: int) -> None:
        super().__init__()
        self.fc = nn.Sequential(
            nn.Linear(channels, squeezed),
            nn.ReLU(),
            nn.Linear(squeezed, channels),
            nn.Hardsigmoid(),
        )

    def forward(self, features: Tensor) -> Tensor:
        pooled = nn.functional.adaptive_avg_pool2d(features, 1).flatten(1)
        return features * self.fc(pooled)[:, :, None, None]


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, stage: Stage, gate_before_activation: bool) -> None:
        super().__init__()
        kernel, stride, hidden, squeezed, outputs, activation = stage
        spatial = conv_norm(hidden, hidden, kernel, stride, padding=kernel // 2, groups=hidden)
        gate = SqueezeExcite(hidden, squeezed) if squeezed else nn.Identity()
        expansion = [*conv_norm(inputs, hidden), activation()] if hidden != inputs else []
        ending = (
            [gate, activation()] if expansion and gate_before_activation else [activation(), gate]
        )
        self.conv = nn.Sequential(*expansion, *spatial, *ending, *conv_norm(hidden, outputs))
        self.has_shortcut = stride == 1 and inputs == outputs

    def forward(self, features: Tensor) -> Tensor:
        return features + self.conv(features) if self.has_shortcut else self.conv(features)


class MobileNetV3Small(nn.Module):
    """Every stage up to the last one that has `channels` outputs.

    NanoTrack gates before the activation; timm and torchvision gate after it.
    """

    def __init__(self, channels: int, *, gate_before_activation: bool) -> None:
        super().__init__()
        stages = [stage for stage in STAGES if stage.outputs <= channels]
        inputs = [STEM_CHANNELS, *(stage.outputs for stage in stages)]
        stem = nn.Sequential(*conv_norm(3, STEM_CHANNELS, 3, 2, padding=1), nn.Hardswish())
        blocks = map(Bottleneck, inputs, stages, repeat(gate_before_activation))
        self.features = nn.Sequential(stem, *blocks)

    def forward(self, images: Tensor) -> Tensor:
        return self.features(images)
