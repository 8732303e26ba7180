"""Box geometry. A box is x, y, w, h: left, top and size, in pixels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Box(NamedTuple):
    x: float
    y: float
    w: float
    h: float


def overlap(a: Box, b: Box) -> float:
    """Intersection over union. Plain floats: attacks call this once or twice a query."""
    width = min(a.x + a.w, b.x + b.w) - max(a.x, b.x)
    height = min(a.y + a.h, b.y + b.h) - max(a.y, b.y)
    if not (width > 0 and height > 0):
        return 0.0
    shared = width * height
    return min(1.0, shared / (a.w * a.h + b.w * b.h - shared))


def overlaps(a_xywh: Floats, b_xywh: Floats) -> Floats:
    """`overlap` for each pair of rows; 0 where either box is empty or NaN."""
    far = np.minimum(a_xywh[:, :2] + a_xywh[:, 2:], b_xywh[:, :2] + b_xywh[:, 2:])
    width, height = np.maximum(far - np.maximum(a_xywh[:, :2], b_xywh[:, :2]), 0).T
    shared = width * height
    union = a_xywh[:, 2] * a_xywh[:, 3] + b_xywh[:, 2] * b_xywh[:, 3] - shared
    return np.minimum(1, np.divide(shared, union, out=np.zeros(len(shared)), where=shared > 0))


def is_valid(boxes_xywh: Floats) -> NDArray[np.bool_]:
    """Which rows are finite and have an area."""
    has_area = (boxes_xywh[:, 2] > 0) & (boxes_xywh[:, 3] > 0)
    return has_area & np.isfinite(boxes_xywh.sum(axis=1))
