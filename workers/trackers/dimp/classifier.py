"""DiMP's model predictor: a filter that tells the target from its background (§3.1 to 3.4)."""

import torch
from torch import Tensor, nn

from workers.trackers.dimp.pooling import pool_precisely

WIDTH = 512
STRIDE = 16
FILTER_CELLS = 4
KNOTS, KNOT_SPACING_CELLS = 100, 0.1  # of the learned functions of distance


def respond(features: Tensor, filters: Tensor) -> Tensor:
    """Score maps (batch, cells + 1, cells + 1), from one filter for all or one for each."""
    cells = features.shape[-1]
    # Every tap's response, then shifted sums: a convolution with one output channel is far slower.
    taps = features.flatten(2).mT @ filters.flatten(2)
    maps = nn.functional.fold(taps.mT.flip(1), cells + FILTER_CELLS - 1, FILTER_CELLS)
    return maps[:, 0, 1:-1, 1:-1]


def _respond_transposed(features: Tensor, maps: Tensor) -> Tensor:
    """The gradient of sum(maps * respond(features, filter)) in the one filter."""
    taps = nn.functional.unfold(maps[:, None], FILTER_CELLS, padding=1).flip(1)
    return (features.flatten(2) @ taps.mT).sum(0).view(1, -1, FILTER_CELLS, FILTER_CELLS)


class FixedEnergy(nn.Module):
    """Scales each sample so that a patch of the filter's size has unit norm on average."""

    def forward(self, features: Tensor) -> Tensor:
        features = features.float()
        # Channels first, which keeps the float32 sum short.
        energy = features.square().mean(1, keepdim=True).mean((2, 3), keepdim=True)
        return features * torch.rsqrt(energy * (WIDTH * FILTER_CELLS**2) + 1e-7)


class FilterInitializer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.filter_conv = nn.Conv2d(WIDTH, WIDTH, 3, padding=1)

    def forward(self, features: Tensor, boxes_xywh: Tensor) -> Tensor:
        boxes = boxes_xywh[:, None] / STRIDE
        return pool_precisely(self.filter_conv(features), boxes, FILTER_CELLS).mean(0)


class FilterOptimizer(nn.Module):
    """Steepest descent on the learned loss (Algorithm 1). Names follow the checkpoint."""

    def __init__(self) -> None:
        super().__init__()
        self.log_step_length = nn.Parameter(torch.zeros(1))
        self.filter_reg = nn.Parameter(torch.zeros(1))
        self.label_map_predictor = _radial_function()
        self.target_mask_predictor = nn.Sequential(_radial_function(), nn.Sigmoid())
        self.spatial_weight_predictor = _radial_function()

    def forward(
        self, filter_: Tensor, features: Tensor, boxes_xywh: Tensor, shares: Tensor, steps: int
    ) -> Tensor:
        """`shares` weigh the samples in the loss and add up to one."""
        basis = _distance_basis(boxes_xywh, features.shape[-1] + 1)
        label, mask = self.label_map_predictor(basis)[:, 0], self.target_mask_predictor(basis)[:, 0]
        weight = self.spatial_weight_predictor(basis)[:, 0] * shares.sqrt()[:, None, None]
        decay = self.filter_reg.square().clamp(min=1e-6)
        for _ in range(steps):
            scores = respond(features, filter_)
            # Eq. 2: least squares on the target, a hinge on the background.
            slope = weight * (mask + (1 - mask) * (scores.sign() + 1) / 2)
            residual = slope * scores - weight * label
            gradient = _respond_transposed(features, slope * residual) + decay * filter_
            # Eq. 5: the best step for the Gauss-Newton model of the loss.
            squared = gradient.square().sum()
            curvature = (slope * respond(features, gradient)).square().sum() + decay * squared
            length = self.log_step_length.exp() * squared / curvature.clamp(min=1e-8)
            filter_ = filter_ - length * gradient
        return filter_


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        projection = nn.Conv2d(1024, WIDTH, 3, padding=1, bias=False)
        self.feature_extractor = nn.Sequential(projection, FixedEnergy())
        self.filter_initializer = FilterInitializer()
        self.filter_optimizer = FilterOptimizer()


def _radial_function() -> nn.Conv2d:
    return nn.Conv2d(KNOTS, 1, 1, bias=False)


def _distance_basis(boxes_xywh: Tensor, cells: int) -> Tensor:
    """Triangles over each cell's distance from the target; the last holds for all that is far."""
    centres = (boxes_xywh[:, :2] + boxes_xywh[:, 2:] / 2) / STRIDE
    x, y = (torch.arange(cells, device=centres.device) - centres[:, :, None]).unbind(1)
    place = (torch.hypot(x[:, None], y[:, :, None]) / KNOT_SPACING_CELLS).clamp(max=KNOTS - 1)
    knots = torch.arange(KNOTS, device=centres.device)[:, None, None]
    return (1 - (place[:, None] - knots).abs()).relu()
