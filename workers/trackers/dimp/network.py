"""DiMP-50's weights, and the part of them that every query runs."""

from torch import Tensor, nn

from workers.trackers.backbones.resnet import TORCHVISION, ResNet50
from workers.trackers.dimp.classifier import Classifier
from workers.trackers.dimp.overlap import OverlapNetwork
from workers.trackers.layers import ImageNetInput


class DimpNetwork(nn.Module):
    """Attribute names follow the keys of the published checkpoint."""

    def __init__(self) -> None:
        super().__init__()
        self.standardise = ImageNetInput()
        self.feature_extractor = ResNet50(TORCHVISION, taps=(2, 3))
        self.classifier = Classifier()
        self.bb_regressor = OverlapNetwork()

    def modulation(self, crops_bgr: Tensor, boxes_xywh: Tensor) -> Tensor:
        fine, coarse = self.feature_extractor(self.standardise(crops_bgr))
        return self.bb_regressor.modulation(fine, coarse, boxes_xywh)


class Trunk(nn.Module):
    """All of a query that depends on the crop alone. It shares the network's layers."""

    def __init__(self, network: DimpNetwork, side: int) -> None:
        super().__init__()
        self.side = side
        self.backbone = nn.Sequential(network.standardise, network.feature_extractor)
        self.for_filter = network.classifier.feature_extractor
        overlap = network.bb_regressor
        self.fine = nn.Sequential(overlap.conv3_1t, overlap.conv3_2t)
        self.coarse = nn.Sequential(overlap.conv4_1t, overlap.conv4_2t)

    def extra_repr(self) -> str:
        return f"side={self.side}"

    def forward(self, crops_bgr: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The filter's features, then the overlap network's at both levels."""
        fine, coarse = self.backbone(crops_bgr)
        return self.for_filter(coarse), self.fine(fine), self.coarse(coarse)
