"""SiamRPN's and SiamRPN++'s networks. Attribute names follow the keys of pysot's checkpoints."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import chain

import torch
from torch import Tensor, nn

from workers.trackers.backbones.alexnet import alexnet
from workers.trackers.backbones.resnet import DILATED, ResNet50
from workers.trackers.layers import conv_norm, correlate_channels
from workers.trackers.network import Maps, SiameseNetwork

ANCHORS_WH = ((104.0, 32.0), (88.0, 40.0), (64.0, 64.0), (40.0, 80.0), (32.0, 96.0))
STAGE_WIDTHS = {2: 512, 3: 1024, 4: 2048}  # the ResNet stages that have a head
TEMPLATE_CENTRE = slice(4, 11)  # of the ResNet's 15 cells; the rest see mostly padding


class Branch(nn.Module):
    """Correlates template and search features, and predicts `values` numbers for each anchor."""

    def __init__(self, width: int, values: int) -> None:
        super().__init__()
        self.conv_kernel = nn.Sequential(*conv_norm(width, width, 3), nn.ReLU())
        self.conv_search = nn.Sequential(*conv_norm(width, width, 3), nn.ReLU())
        output = nn.Conv2d(width, values * len(ANCHORS_WH), 1)
        self.head = nn.Sequential(*conv_norm(width, width), nn.ReLU(), output)

    def forward(self, features: Tensor, kernels: Tensor) -> Tensor:
        output: Tensor = self.head(correlate_channels(self.conv_search(features), kernels))
        return output.float()


class Head(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.cls = Branch(width, 2)  # background, target
        self.loc = Branch(width, 4)  # shift in anchor sizes, then the logarithm of growth

    def embed(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.cls.conv_kernel(features), self.loc.conv_kernel(features)

    def forward(self, features: Tensor, for_class: Tensor, for_box: Tensor) -> tuple[Tensor, ...]:
        return self.cls(features, for_class), self.loc(features, for_box)


class BlendedHeads(nn.Module):
    """A head for each ResNet stage, averaged with learnt or with equal shares."""

    def __init__(self, widths: Sequence[int], *, learnt_shares: bool) -> None:
        super().__init__()
        self.cls_weight, self.loc_weight = (
            nn.Parameter(torch.zeros(len(widths))) if learnt_shares else None for _ in range(2)
        )
        for stage, width in zip(STAGE_WIDTHS, widths, strict=True):
            self.add_module(f"rpn{stage}", Head(width))

    def embed(self, levels: Sequence[Tensor]) -> tuple[Tensor, ...]:
        return tuple(chain(*map(Head.embed, self._heads(), levels)))

    def forward(self, levels: Sequence[Tensor], *kernels: Tensor) -> tuple[Tensor, ...]:
        inputs = zip(self._heads(), levels, kernels[::2], kernels[1::2], strict=True)
        classes, boxes = zip(*(head(*arguments) for head, *arguments in inputs), strict=True)
        return _blend(classes, self.cls_weight), _blend(boxes, self.loc_weight)

    def _heads(self) -> list[Head]:
        return [getattr(self, f"rpn{stage}") for stage in STAGE_WIDTHS]


def _blend(outputs: Sequence[Tensor], share_logits: Tensor | None) -> Tensor:
    stacked = torch.stack(list(outputs), dim=-1)
    if share_logits is None:
        return stacked.mean(dim=-1)
    return (stacked * share_logits.softmax(dim=0)).sum(dim=-1)


class AnchorNetwork(SiameseNetwork):
    """Its N cells run over anchors, then rows, then columns."""

    anchors_wh: Tensor  # (2, N)

    def lay_out(self, cells: int) -> None:
        super().lay_out(cells)
        self.cells_xy = self.cells_xy.repeat(1, len(ANCHORS_WH))
        self.hann = self.hann.repeat(len(ANCHORS_WH))
        anchors_wh = torch.tensor(ANCHORS_WH).T.repeat_interleave(cells**2, dim=1)
        self.register_buffer("anchors_wh", anchors_wh, persistent=False)

    def decode(self, classes: Tensor, boxes: Tensor) -> Maps:
        background, target = classes.flatten(1).chunk(2, dim=1)
        shift, log_growth = boxes.reshape(-1, 4, len(self.hann)).split(2, dim=1)
        centre = self.cells_xy + shift * self.anchors_wh
        half = log_growth.exp() * (self.anchors_wh / 2)
        # The sigmoid of the difference is the softmax of the pair.
        return Maps(target - background, torch.cat([centre - half, centre + half], dim=1))


class SiamRpnNetwork(AnchorNetwork):
    def __init__(self) -> None:
        super().__init__(template_side=127, search_side=287, cells=21, stride=8)
        self.backbone = nn.Sequential(OrderedDict(features=nn.Sequential(*chain(*alexnet()))))
        self.rpn_head = Head(256)

    def embed(self, templates: Tensor) -> tuple[Tensor, ...]:
        return self.rpn_head.embed(self.backbone(templates))

    def forward(self, searches: Tensor, *embedding: Tensor) -> Maps:
        return self.decode(*self.rpn_head(self.backbone(searches), *embedding))


class SiamRpnppNetwork(AnchorNetwork):
    def __init__(self, widths: Sequence[int], *, learnt_shares: bool) -> None:
        super().__init__(template_side=127, search_side=255, cells=25, stride=8)
        self.backbone = ResNet50(DILATED, tuple(STAGE_WIDTHS))
        self.neck = nn.ModuleDict()
        for (stage, inputs), width in zip(STAGE_WIDTHS.items(), widths, strict=True):
            narrowing = nn.Sequential(*conv_norm(inputs, width))
            self.neck[f"downsample{stage}"] = nn.Sequential(OrderedDict(downsample=narrowing))
        self.rpn_head = BlendedHeads(widths, learnt_shares=learnt_shares)

    def embed(self, templates: Tensor) -> tuple[Tensor, ...]:
        levels = self._levels(templates)
        return self.rpn_head.embed([x[:, :, TEMPLATE_CENTRE, TEMPLATE_CENTRE] for x in levels])

    def forward(self, searches: Tensor, *embedding: Tensor) -> Maps:
        return self.decode(*self.rpn_head(self._levels(searches), *embedding))

    def _levels(self, crops: Tensor) -> list[Tensor]:
        stages = zip(self.neck.values(), self.backbone(crops), strict=True)
        return [narrow(features) for narrow, features in stages]
