"""ATOM's network that predicts a box's overlap with the target, and the ascent on it (§3.1)."""

from collections import OrderedDict

import torch
from torch import Tensor, nn

from workers.trackers.dimp.pooling import pool_precisely
from workers.trackers.layers import conv_norm

WIDTH = 256
FINE_STRIDE, COARSE_STRIDE = 8, 16


class OverlapNetwork(nn.Module):
    """Names follow the checkpoint: 3 is fine and 4 coarse, r the reference and t the test image."""

    def __init__(self) -> None:
        super().__init__()
        self.conv3_1r, self.conv4_1r = _block(512, 128), _block(1024, WIDTH)
        self.fc3_1r = _block(128, WIDTH, padding=0)
        self.fc34_3r, self.fc34_4r = (_block(2 * WIDTH, WIDTH, 1, padding=0) for _ in range(2))
        self.conv3_1t, self.conv4_1t = _block(512, WIDTH), _block(1024, WIDTH)
        self.conv3_2t, self.conv4_2t = _block(WIDTH, WIDTH), _block(WIDTH, WIDTH)
        self.fc3_rt, self.fc4_rt = _dense(5), _dense(3)
        self.iou_predictor = nn.Linear(2 * WIDTH, 1)

    def modulation(self, fine: Tensor, coarse: Tensor, boxes_xywh: Tensor) -> Tensor:
        """The target's appearance, as a gain for each channel of each level: (batch, 2, WIDTH)."""
        boxes = boxes_xywh[:, None]
        fine = pool_precisely(self.conv3_1r(fine), boxes / FINE_STRIDE, 3)[:, 0]
        coarse = pool_precisely(self.conv4_1r(coarse), boxes / COARSE_STRIDE, 1)[:, 0]
        both = torch.cat([self.fc3_1r(fine), coarse], dim=1)
        return torch.stack([self.fc34_3r(both), self.fc34_4r(both)], dim=1).flatten(2)

    def forward(
        self, fine: Tensor, coarse: Tensor, modulation: Tensor, boxes_xywh: Tensor
    ) -> Tensor:
        """A score for each of (batch, n) boxes, from the trunk's maps for this network."""
        fine_gain, coarse_gain = modulation[:, :, None, :, None, None].unbind(1)
        fine = pool_precisely(fine, boxes_xywh / FINE_STRIDE, 5) * fine_gain
        coarse = pool_precisely(coarse, boxes_xywh / COARSE_STRIDE, 3) * coarse_gain
        hidden = self.fc3_rt(fine.flatten(0, 1)), self.fc4_rt(coarse.flatten(0, 1))
        return self.iou_predictor(torch.cat(hidden, dim=1)).view(boxes_xywh.shape[:2])

    def ascend(
        self, fine: Tensor, coarse: Tensor, modulation: Tensor, boxes_xywh: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The boxes after one gradient step, scaled by their size, and their scores before it."""
        with torch.enable_grad():
            boxes = boxes_xywh.detach().requires_grad_()
            scores = self(fine, coarse, modulation, boxes)
            (gradient,) = torch.autograd.grad(scores.sum(), boxes)
        return boxes_xywh + gradient * boxes_xywh[..., 2:].tile(2), scores.detach()


def _block(inputs: int, outputs: int, kernel: int = 3, padding: int = 1) -> nn.Sequential:
    return nn.Sequential(*conv_norm(inputs, outputs, kernel, padding=padding, bias=True), nn.ReLU())


def _dense(bins: int) -> nn.Sequential:
    linear, norm = nn.Linear(WIDTH * bins**2, WIDTH), nn.BatchNorm1d(WIDTH)
    return nn.Sequential(OrderedDict(flat=nn.Flatten(), linear=linear, bn=norm, relu=nn.ReLU()))
