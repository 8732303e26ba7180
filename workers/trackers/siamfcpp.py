"""SiamFC++, with the GOT-10k settings and checkpoints of MegviiDetection/video_analyst (MIT)."""

from collections import OrderedDict
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn

from workers.settings import Fraction, NonNegative
from workers.trackers.backbones.alexnet import alexnet
from workers.trackers.backbones.googlenet import googlenet
from workers.trackers.backbones.shufflenet import ShuffleNet
from workers.trackers.download import ManualDownload
from workers.trackers.framing import SubpixelFraming
from workers.trackers.layers import correlate_channels
from workers.trackers.network import Maps, SiameseNetwork
from workers.trackers.siamese import SiameseModel, tuned
from workers.trackers.siamfcpp_head import DenseHead, named_block

PUBLISHED = "https://drive.google.com/open?id=1XhWIU1KIt9wvFpzZqEDaX-GrgZ9AVcOC"
WIDTH = 256
RESPONSE_CELLS = 23  # each unpadded tower block takes two off


class SiamFcppNetwork(SiameseNetwork):
    """Attribute names follow the keys of the published checkpoints."""

    def __init__(self, backbone: nn.Module, tower_depth: int) -> None:
        cells = RESPONSE_CELLS - 2 * tower_depth
        super().__init__(template_side=127, search_side=303, cells=cells, stride=8)
        self.basemodel = backbone
        # For class (c) and box regression (r), on the template (z) and the search crop (x).
        self.c_z_k, self.r_z_k, self.c_x, self.r_x = (
            named_block(WIDTH, WIDTH, 3, relu=False) for _ in range(4)
        )
        self.head = DenseHead(WIDTH, tower_depth, _tower_block)

    def embed(self, templates: Tensor) -> tuple[Tensor, ...]:
        features = self.basemodel(templates)
        return self.c_z_k(features), self.r_z_k(features)

    def forward(self, searches: Tensor, *embedding: Tensor) -> Maps:
        class_kernels, box_kernels = embedding
        features = self.basemodel(searches)
        for_class = correlate_channels(self.c_x(features), class_kernels)
        for_box = correlate_channels(self.r_x(features), box_kernels)
        return self.head(for_class, for_box, self)


def _tower_block(level: int) -> nn.Module:
    return named_block(WIDTH, WIDTH, 3, norm=level == 3)


@dataclass(frozen=True, kw_only=True)
class SiamFcpp(SiameseModel):
    penalty: NonNegative = 0.04
    window: Fraction = 0.21
    size_rate: Fraction = 0.52

    framing_kind = SubpixelFraming

    @classmethod
    def may_ignore(cls, key: str) -> bool:
        # The authors ignore every extra key. But one in a tower marks a variant with more layers,
        # such as their googlenet_bn, which would load and then track wrongly.
        return not key.startswith(("head.cls_p5_conv", "head.bbox_p5_conv"))


@dataclass(frozen=True, kw_only=True)
class SiamFcppGoogLeNet(SiamFcpp):
    """SiamFC++ on Inception v3, which its authors call GoogLeNet."""

    presets: ClassVar = {
        "vot2018": tuned(0.06721247775471334, 0.2444928917567117, 0.5093639624865886),
        "otb": tuned(0.04326035639699788, 0.23689856952364602, 0.5384467870937999),
        "uav123": tuned(0.0730171190610408, 0.2414722810296582, 0.5222592132697174),
    }
    published = ManualDownload(
        PUBLISHED, "siamfcpp-googlenet-got-md5_e182dc4c3823427022eccf7313d740a7.pkl"
    )

    @staticmethod
    def architecture() -> SiamFcppNetwork:
        return SiamFcppNetwork(googlenet(WIDTH), tower_depth=2)


@dataclass(frozen=True, kw_only=True)
class SiamFcppAlexNet(SiamFcpp):
    """SiamFC++ on AlexNet."""

    presets: ClassVar = {
        **dict.fromkeys(["vot2018", "vot2018-lt"], tuned(0.08, 0.21, 0.58)),
        **dict.fromkeys(
            ["otb", "uav123"], tuned(0.05413758904760692, 0.23153228172839774, 0.5249642198880932)
        ),
    }
    published = ManualDownload(
        PUBLISHED, "siamfcpp-alexnet-got-md5_5e01cf6271ad42e935032b61b05854d3.pkl"
    )

    @staticmethod
    def architecture() -> SiamFcppNetwork:
        return SiamFcppNetwork(alexnet(), tower_depth=3)


@dataclass(frozen=True, kw_only=True)
class SiamFcppShuffleNet(SiamFcpp):
    """SiamFC++ on ShuffleNet V2 x1.0."""

    published = ManualDownload(
        PUBLISHED, "siamfcpp-shufflenetv2x1_0-got-md5_aa824cc413b100bcb10f57c4d0e52423.pkl"
    )

    @staticmethod
    def architecture() -> SiamFcppNetwork:
        return SiamFcppNetwork(nn.Sequential(OrderedDict(_model=ShuffleNet(WIDTH))), tower_depth=3)
