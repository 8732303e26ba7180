"""SiamFC++'s labels and losses (Eq. 8 to 10 of the universal paper), for any Siamese network."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from workers.trackers.network import Maps, SiameseNetwork

FOCAL_ALPHA, FOCAL_GAMMA = 0.25, 2
MIN_IOU = 1e-6
PICKING_SHARPNESS = 10


class Losses(NamedTuple):
    """Sums over a batch. They are divided by `positives` only once every shard's are added."""

    classification: Tensor
    quality: Tensor
    box: Tensor
    positives: Tensor


def centred_corners(boxes_xywh: Tensor, crop_side: int) -> Tensor:
    """Boxes in a crop's pixels, as (batch, 4, 1) in the coordinates of `Maps.corners`."""
    near = boxes_xywh[:, :2] - crop_side / 2
    return torch.cat([near, near + boxes_xywh[:, 2:]], dim=1)[:, :, None]


def positive_cells(cells_xy: Tensor, corners: Tensor) -> Tensor:
    """(batch, N): cells inside the box. Half-open, so a box one stride wide always holds one.

    All anchors of such a cell are positive. Choosing them by overlap, as SiamRPN's training does,
    would leave a 32 px patch with none: it covers about a quarter of an anchor.
    """
    return ((cells_xy >= corners[:, :2]) & (cells_xy < corners[:, 2:])).all(dim=1)


def corner_overlaps(a: Tensor, b: Tensor) -> Tensor:
    def area(size_wh: Tensor) -> Tensor:
        return size_wh[:, 0] * size_wh[:, 1]

    far, near = torch.minimum(a[:, 2:], b[:, 2:]), torch.maximum(a[:, :2], b[:, :2])
    shared = area((far - near).clamp(min=0))
    return shared / (area(a[:, 2:] - a[:, :2]) + area(b[:, 2:] - b[:, :2]) - shared)


def losses_towards(network: SiameseNetwork, maps: Maps, boxes_xywh: Tensor) -> Losses:
    """How far the maps are from announcing these boxes, given in the search crop's pixels."""
    corners = centred_corners(boxes_xywh, network.search_side)
    is_positive = positive_cells(network.cells_xy, corners).float()

    entropy = binary_cross_entropy_with_logits(maps.logits, is_positive, reduction="none")
    balance = torch.where(is_positive > 0, FOCAL_ALPHA, 1 - FOCAL_ALPHA)
    focal = balance * (maps.logits.sigmoid() - is_positive) ** FOCAL_GAMMA * entropy

    iou = corner_overlaps(maps.corners, corners)
    quality = iou.new_zeros(())
    if maps.quality_logits is not None:  # Eq. 9: its label is the predicted box's own overlap
        quality = binary_cross_entropy_with_logits(
            maps.quality_logits, iou.detach(), weight=is_positive, reduction="sum"
        )
    box = -(is_positive * iou.clamp(min=MIN_IOU).log()).sum()
    return Losses(focal.sum(), quality, box, is_positive.sum())


def overlap_loss(network: SiameseNetwork, maps: Maps, boxes_xywh: Tensor) -> Losses:
    """The IoU loss of the box that a tracker would pick, with a softmax in place of its argmax.

    Raising the training losses instead only moves the peak to a cell that still finds the target.
    """
    iou = corner_overlaps(maps.corners, centred_corners(boxes_xywh, network.search_side))
    chances = ((maps.logits.sigmoid() + network.hann) * PICKING_SHARPNESS).softmax(dim=1)
    box = -(chances * iou).sum(dim=1).clamp(min=MIN_IOU).log().sum()
    return Losses(box.new_zeros(()), box.new_zeros(()), box, box.new_ones(()))


LOSSES = {"training": losses_towards, "overlap": overlap_loss}
