"""SiamRPN and SiamRPN++, with the settings and checkpoints of STVIR/pysot (Apache-2.0).

The authors tuned each checkpoint once, for the benchmarks in its presets. Those settings are
also its defaults, and no checkpoint borrows another's.
"""

from dataclasses import dataclass
from typing import ClassVar

from workers.settings import Fraction, NonNegative
from workers.trackers.download import ManualDownload
from workers.trackers.siamese import tuned
from workers.trackers.siamrpn_long_term import LongTermModel
from workers.trackers.siamrpn_network import SiamRpnNetwork, SiamRpnppNetwork

SHORT_TERM_VOT = ("vot2016", "vot2018", "vot2019")


def _on_drive(identifier: str) -> ManualDownload:
    return ManualDownload(f"https://drive.google.com/open?id={identifier}", "model.pth")


@dataclass(frozen=True, kw_only=True)
class SiamRpnAlexNet(LongTermModel):
    """SiamRPN on AlexNet, with depthwise correlation."""

    penalty: NonNegative = 0.16
    window: Fraction = 0.40
    size_rate: Fraction = 0.30

    presets: ClassVar = dict.fromkeys([*SHORT_TERM_VOT, "otb"], tuned(penalty, window, size_rate))
    published = _on_drive("1t62x56Jl7baUzPTo0QrC4jJnwvPZm-2m")

    @staticmethod
    def architecture() -> SiamRpnNetwork:
        return SiamRpnNetwork()


@dataclass(frozen=True, kw_only=True)
class SiamRpnAlexNetOtb(SiamRpnAlexNet):
    """SiamRPN's checkpoint for OTB. Only the weights differ."""

    published = _on_drive("1gCpmR85Qno3C-naR3SLqRNpVfU7VJ2W0")


@dataclass(frozen=True, kw_only=True)
class SiamRpnppResNet(LongTermModel):
    """SiamRPN++ on ResNet-50."""

    penalty: NonNegative = 0.05
    window: Fraction = 0.42
    size_rate: Fraction = 0.38

    presets: ClassVar = dict.fromkeys(SHORT_TERM_VOT, tuned(penalty, window, size_rate))
    published = _on_drive("1Q4-1563iPwV6wSf_lBHDj5CPFiGSlEPG")

    @staticmethod
    def architecture() -> SiamRpnppNetwork:
        return SiamRpnppNetwork((256, 256, 256), learnt_shares=True)


@dataclass(frozen=True, kw_only=True)
class SiamRpnppResNetOtb(LongTermModel):
    """SiamRPN++'s checkpoint for OTB, whose three heads count equally."""

    penalty: NonNegative = 0.24
    window: Fraction = 0.5
    size_rate: Fraction = 0.25

    presets: ClassVar = {"otb": tuned(penalty, window, size_rate)}
    published = _on_drive("1Cx_oHu6o0gNeH7F9zZrgevfAGdyWC4D5")

    @staticmethod
    def architecture() -> SiamRpnppNetwork:
        return SiamRpnppNetwork((256, 256, 256), learnt_shares=False)


@dataclass(frozen=True, kw_only=True)
class SiamRpnppResNetLongTerm(LongTermModel):
    """SiamRPN++'s long-term checkpoint, which searches more widely while the target is lost."""

    penalty: NonNegative = 0.05
    window: Fraction = 0.28
    size_rate: Fraction = 0.22
    long_term: bool = True

    presets: ClassVar = {"vot2018-lt": tuned(penalty, window, size_rate)}
    published = _on_drive("1lOOTedwGLbGZ7MAbqJimIcET3ANJd29A")

    @staticmethod
    def architecture() -> SiamRpnppNetwork:
        return SiamRpnppNetwork((128, 256, 512), learnt_shares=True)
