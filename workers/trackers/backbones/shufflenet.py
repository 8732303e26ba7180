"""ShuffleNet V2 x1.0 (Ma et al., 2018), kept at stride 8, with its three stages fused."""

import torch
from torch import Tensor, nn

from workers.trackers.layers import ImageNetInput, conv_norm

STEM_CHANNELS = 24
STAGES = {  # channels, blocks, stride
    "stage2": (116, 4, 2),
    "stage3": (232, 8, 1),  # this and the next have stride 2 in the classifier
    "stage4": (464, 4, 1),
}
INTERIOR = slice(4, -4)  # the cells outside it see mostly padding


def _separable(inputs: int, outputs: int, stride: int) -> list[nn.Module]:
    spatial = conv_norm(inputs, inputs, 3, stride, padding=1, groups=inputs)
    return [*spatial, *conv_norm(inputs, outputs), nn.ReLU()]


class ShuffleBlock(nn.Module):
    """Interleaves two halves. Unless it widens the features, one half passes unchanged."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        half = outputs // 2
        self.widens = inputs != outputs
        self.branch1 = nn.Sequential(*(_separable(inputs, half, stride) if self.widens else []))
        entry = conv_norm(inputs if self.widens else half, half)
        self.branch2 = nn.Sequential(*entry, nn.ReLU(), *_separable(half, half, stride))

    def forward(self, features: Tensor) -> Tensor:
        first, second = (features, features) if self.widens else features.chunk(2, dim=1)
        return torch.stack([self.branch1(first), self.branch2(second)], dim=2).flatten(1, 2)


class ShuffleNet(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.normalise = ImageNetInput()
        stem = conv_norm(3, STEM_CHANNELS, 3, 2, padding=1)
        self.conv1 = nn.Sequential(*stem, nn.ReLU(), nn.MaxPool2d(3, 2, 1))
        widths = [STEM_CHANNELS]
        for name, (width, blocks, stride) in STAGES.items():
            first = ShuffleBlock(widths[-1], width, stride)
            rest = (ShuffleBlock(width, width) for _ in range(blocks - 1))
            self.add_module(name, nn.Sequential(first, *rest))
            widths.append(width)
        self.channel_reduce = nn.Sequential(*conv_norm(sum(widths[1:]), channels), nn.ReLU())

    def forward(self, images_bgr: Tensor) -> Tensor:
        features, levels = self.conv1(self.normalise(images_bgr)), []
        for name in STAGES:
            features = self.get_submodule(name)(features)
            levels.append(features[:, :, INTERIOR, INTERIOR])
        return self.channel_reduce(torch.cat(levels, dim=1))
