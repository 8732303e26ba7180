"""NanoTrack, with the settings and checkpoints of HonglinChu/SiamTrackers (Apache-2.0)."""

from dataclasses import dataclass

from workers.settings import Fraction, NonNegative
from workers.trackers.download import Download
from workers.trackers.nanotrack_network import HeadV1, HeadV2, HeadV3, NanoTrackNetwork
from workers.trackers.siamese import SiameseModel

PUBLISHED = (
    "https://raw.githubusercontent.com/HonglinChu/SiamTrackers"
    "/248663fde6bf7c40190cf10ee396d5662919ecd3/NanoTrack/models/pretrained"
)


class NanoTrack(SiameseModel):
    unused_prefixes = ("neck.",)  # saved in every checkpoint, but never applied


@dataclass(frozen=True, kw_only=True)
class NanoTrackV1(NanoTrack):
    """NanoTrack v1: MobileNetV3 with one pixel-wise correlation."""

    penalty: NonNegative = 0.148
    window: Fraction = 0.462
    size_rate: Fraction = 0.390

    published = Download(
        f"{PUBLISHED}/nanotrackv1.pth",
        "2a24bbfd1163a7692ab22100336a54de55dde12301b7d8ae7a4e745fb10b09a3",
    )

    @staticmethod
    def architecture() -> NanoTrackNetwork:
        return NanoTrackNetwork(HeadV1())


@dataclass(frozen=True, kw_only=True)
class NanoTrackV2(NanoTrack):
    """NanoTrack v2: separate correlations for class and box."""

    penalty: NonNegative = 0.150
    window: Fraction = 0.490
    size_rate: Fraction = 0.385

    published = Download(
        f"{PUBLISHED}/nanotrackv2.pth",
        "938a320c560fd8c8d6a148a76a072bca29c529ce16591c9a2157859ee0ecc5e1",
    )

    @staticmethod
    def architecture() -> NanoTrackNetwork:
        return NanoTrackNetwork(HeadV2())


@dataclass(frozen=True, kw_only=True)
class NanoTrackV3(NanoTrack):
    """NanoTrack v3: a wider backbone, with pixel-wise and depthwise correlations."""

    penalty: NonNegative = 0.138
    window: Fraction = 0.455
    size_rate: Fraction = 0.348

    published = Download(
        f"{PUBLISHED}/nanotrackv3.pth",
        "4f0d25108385a67bdec5fa01ca37c74acb72343b53996dd645fe18b86e512e69",
    )

    @staticmethod
    def architecture() -> NanoTrackNetwork:
        return NanoTrackNetwork(HeadV3())
