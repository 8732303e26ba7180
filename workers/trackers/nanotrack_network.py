"""The three NanoTrack networks. Attribute names follow the keys of the published checkpoints."""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor, nn

from workers.trackers.backbones.mobilenet import MobileNetV3Small
from workers.trackers.layers import conv_norm, correlate_channels
from workers.trackers.network import Maps, SiameseNetwork

TEMPLATE_CELLS = 64  # the template's 8 x 8 features; pixel correlation gives a channel for each


class ChannelGate(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fc1 = nn.Conv2d(TEMPLATE_CELLS, TEMPLATE_CELLS, 1)
        self.fc2 = nn.Conv2d(TEMPLATE_CELLS, TEMPLATE_CELLS, 1)

    def forward(self, features: Tensor) -> Tensor:
        pooled = nn.functional.adaptive_avg_pool2d(features, 1)
        return features * self.fc2(self.fc1(pooled).relu()).sigmoid()


class PixelCorrelation(nn.Module):
    """The inner product of every template cell with every search cell."""

    def __init__(self, channels: int | None = None, *after: nn.Module) -> None:
        super().__init__()
        self.conv_kernel = _projection(channels) if channels else nn.Identity()
        self.conv_search = _projection(channels) if channels else nn.Identity()
        self.CA_layer = ChannelGate()
        self.conv = nn.Sequential(*after)

    def embed(self, template: Tensor) -> Tensor:
        return self.conv_kernel(template).flatten(2).transpose(1, 2).contiguous()

    def forward(self, search: Tensor, kernel: Tensor) -> Tensor:
        products = kernel @ self.conv_search(search).flatten(2)
        return self.conv(self.CA_layer(products.unflatten(2, search.shape[2:])))


class ChannelCorrelation(nn.Module):
    """Depthwise correlation with the template's central 4 x 4 cells."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv_kernel = _projection(channels)
        self.conv_search = _projection(channels)

    def embed(self, template: Tensor) -> Tensor:
        return self.conv_kernel(template[:, :, 2:6, 2:6]).contiguous()

    def forward(self, search: Tensor, kernel: Tensor) -> Tensor:
        return correlate_channels(self.conv_search(search), kernel, padding=1)


class HeadV1(nn.Module):
    channels, cells = 48, 16

    def __init__(self) -> None:
        super().__init__()
        self.corr_pw = PixelCorrelation()
        self.cls_tower = _early_tower(128, kernels=(5, 5, 3))
        self.bbox_tower = _early_tower(96, kernels=(3, 3, 5, 5))
        self.cls_logits = _linear(128, 2)
        self.bbox_pred = _linear(96, 4)

    def forward(self, search: Tensor, kernel: Tensor) -> tuple[Tensor, Tensor]:
        match = self.corr_pw(search, kernel)
        return self.cls_logits(self.cls_tower(match)), self.bbox_pred(self.bbox_tower(match))


class HeadV2(nn.Module):
    channels, cells = 48, 16

    def __init__(self) -> None:
        super().__init__()
        self.corr_pw_cls = PixelCorrelation(self.channels)
        self.corr_pw_reg = PixelCorrelation(self.channels)
        self.cls_pw_tower = _early_tower(96, kernels=[3] * 6)
        self.bbox_pw_tower = _early_tower(96, kernels=[3] * 6)
        self.cls_pred = _linear(96, 2)
        self.bbox_pred = _linear(96, 4)

    def forward(self, search: Tensor, for_class: Tensor, for_box: Tensor) -> tuple[Tensor, Tensor]:
        return (
            self.cls_pred(self.cls_pw_tower(self.corr_pw_cls(search, for_class))),
            self.bbox_pred(self.bbox_pw_tower(self.corr_pw_reg(search, for_box))),
        )


class HeadV3(nn.Module):
    channels, cells = 96, 15

    def __init__(self) -> None:
        super().__init__()
        width = self.channels
        # The 2 x 2 convolution trims the pixel correlation to the size of the depthwise one.
        self.corr_pw_cls = PixelCorrelation(width, *_separable(TEMPLATE_CELLS, 2, bias=True))
        self.corr_pw_reg = PixelCorrelation(width, *_separable(TEMPLATE_CELLS, 2, bias=True))
        self.corr_dw_cls = ChannelCorrelation(width)
        self.corr_dw_reg = ChannelCorrelation(width)
        self.down_cls = _linear(TEMPLATE_CELLS + width, width)
        self.down_reg = _linear(TEMPLATE_CELLS + width, width)
        self.cls_tower = nn.Sequential(*(part for _ in range(6) for part in _separable(width, 3)))
        self.bbox_tower = nn.Sequential(*(part for _ in range(6) for part in _separable(width, 3)))
        self.cls_logits = _linear(width, 2)
        self.bbox_pred = _linear(width, 4)

    def forward(self, search: Tensor, *kernels: Tensor) -> tuple[Tensor, Tensor]:
        matches = [
            correlation(search, kernel)
            for correlation, kernel in zip(_correlations(self), kernels, strict=True)
        ]
        return (
            self.cls_logits(self.cls_tower(self.down_cls(torch.cat(matches[0::2], dim=1)))),
            self.bbox_pred(self.bbox_tower(self.down_reg(torch.cat(matches[1::2], dim=1)))),
        )


class NanoTrackNetwork(SiameseNetwork):
    def __init__(self, head: HeadV1 | HeadV2 | HeadV3) -> None:
        super().__init__(template_side=127, search_side=255, cells=head.cells, stride=16)
        self.backbone = MobileNetV3Small(head.channels, gate_before_activation=True)
        self.ban_head = head

    def embed(self, templates: Tensor) -> tuple[Tensor, ...]:
        features = self.backbone(templates)
        return tuple(correlation.embed(features) for correlation in _correlations(self.ban_head))

    def forward(self, searches: Tensor, *embedding: Tensor) -> Maps:
        classes, log_distances = self.ban_head(self.backbone(searches), *embedding)
        # A softmax over (background, target) is the sigmoid of their difference.
        logits = (classes[:, 1] - classes[:, 0]).flatten(1)
        return Maps(logits, self.corners_from_edges(log_distances.float().exp()))


def _correlations(head: nn.Module) -> list[PixelCorrelation | ChannelCorrelation]:
    """In the order of definition, which is the order in which the head takes its kernels."""
    return [m for m in head.children() if isinstance(m, PixelCorrelation | ChannelCorrelation)]


def _projection(channels: int) -> nn.Sequential:
    return nn.Sequential(*conv_norm(channels, channels, bias=True))


def _linear(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1))


def _separable(channels: int, kernel: int, *, bias: bool = False) -> Iterator[nn.Module]:
    yield from conv_norm(channels, channels, kernel, padding=(kernel - 1) // 2, groups=channels)
    yield nn.ReLU6()
    yield from conv_norm(channels, channels, bias=bias)


def _early_tower(width: int, kernels: Iterable[int]) -> nn.Sequential:
    """The separable stack of v1 and v2, which activates after the pointwise half."""
    tower, inputs = nn.Sequential(), TEMPLATE_CELLS
    for kernel in kernels:
        spatial = nn.Conv2d(inputs, inputs, kernel, padding=kernel // 2, groups=inputs, bias=False)
        tower.extend([spatial, *conv_norm(inputs, width), nn.ReLU6()])
        inputs = width
    return tower
