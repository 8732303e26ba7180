"""Quadrilaterals as the VOT benchmarks use them: rows of x1, y1, ... x4, y4."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from workers.boxes import Floats

FRAMES_AT_ONCE = 128  # keeps the scanlines in the cache
MAX_COORDINATE = 1e5  # bounds the scanlines of a wild box where no frame size does


def corners_of(boxes_xywh: Floats) -> Floats:
    x, y, w, h = boxes_xywh.T
    return np.stack([x, y, x + w, y, x + w, y + h, x, y + h], axis=1)


def upright_boxes(polygons: Floats) -> Floats:
    """pysot's boxes for starting a tracker: the enclosing box, shrunk to the polygon's area."""
    points = polygons.reshape(-1, 4, 2)
    extent = np.ptp(points, axis=1)
    area = np.linalg.norm(np.diff(points[:, :3], axis=1), axis=2).prod(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        size = np.sqrt(area / extent.prod(axis=1))[:, None] * extent + 1
    return np.hstack([points.mean(axis=1) - (size - 1) / 2, size])


def regions(rows: Sequence[Sequence[float]]) -> tuple[Floats, Floats]:
    """Rows of 4 or 8 numbers, each as both a box and a polygon. Other rows become NaN."""
    boxes, polygons = np.full((len(rows), 4), np.nan), np.full((len(rows), 8), np.nan)
    widths = np.array([len(row) for row in rows])
    for width, values in (4, boxes), (8, polygons):
        values[widths == width] = np.reshape(
            [row for row in rows if len(row) == width], (-1, width)
        )
    polygons[widths == 4] = corners_of(boxes[widths == 4])
    boxes[widths == 8] = upright_boxes(polygons[widths == 8])
    return boxes, polygons


def pixel_overlaps(a: Floats, b: Floats, *last_pixels_xy: tuple[float, float]) -> Floats:
    """The VOT toolkit's overlap of convex polygons, a row for each bound; 0 where one is NaN.

    It rounds the corners and counts filled pixels, borders included, up to a last pixel.
    """
    points = np.stack([a, b]).astype(np.float32).astype(np.float64).reshape(2, -1, 4, 2)
    bounds = np.minimum(last_pixels_xy, MAX_COORDINATE)[:, None, None]
    near = np.maximum(np.floor(points.min(axis=2)), 0)  # polygon, frame, xy
    far = np.minimum(np.ceil(points.max(axis=2)), bounds)  # bound, polygon, frame, xy
    meet = (far.min(axis=1) > near.max(axis=0)).all(axis=2) & np.isfinite(points).all(
        axis=(0, 2, 3)
    )
    origin = near.min(axis=0)
    last = far.max(axis=1) - origin
    shifted = points - origin[:, None]
    corners = np.trunc(shifted + np.copysign(0.5, shifted))

    result = np.zeros(meet.shape)
    frames = np.flatnonzero(meet.any(axis=0))
    for chunk in np.split(frames, range(FRAMES_AT_ONCE, len(frames), FRAMES_AT_ONCE)):
        if len(chunk):
            result[:, chunk] = _count_pixels(corners[:, chunk], last[:, chunk])
    return result * meet


def _count_pixels(corners: Floats, last_xy: Floats) -> Floats:
    heights = last_xy[:, :, 1].max(axis=0).astype(int) + 1
    starts = np.cumsum(heights) - heights
    y = np.arange(heights.sum(), dtype=np.float64) - starts.repeat(heights)
    (left_a, right_a), (left_b, right_b) = (_spans(polygons, y, heights) for polygons in corners)
    spans = [
        (left_a, right_a),
        (left_b, right_b),
        (np.maximum(left_a, left_b), np.minimum(right_a, right_b)),
    ]
    overlaps = []
    for last_x, last_y in last_xy.transpose(0, 2, 1).repeat(heights, axis=2):
        limit = np.where(y <= last_y, last_x, -1)
        area_a, area_b, shared = (
            np.add.reduceat(np.maximum(np.minimum(right, limit) - left + 1, 0), starts)
            for left, right in spans
        )
        overlaps.append(shared / np.maximum(area_a + area_b - shared, 1))
    return np.array(overlaps)


def _spans(polygons: Floats, y: Floats, heights: NDArray[np.int64]) -> tuple[Floats, Floats]:
    """The first and last filled column of each scanline. A lone point fills none."""
    left, right = np.full(len(y), np.inf), np.full(len(y), -np.inf)
    edges = np.concatenate([polygons, np.roll(polygons, 1, axis=1) - polygons], axis=2)
    with np.errstate(divide="ignore", invalid="ignore"):  # level edges give NaN, and cross nothing
        for x0, y0, run, rise in edges.transpose(1, 2, 0).repeat(heights, axis=2):
            along = (y - y0) / rise
            x = np.where((along >= 0) & (along <= 1), np.trunc(x0 + along * run), np.nan)
            left, right = np.fmin(left, x), np.fmax(right, x)
    return np.maximum(left, 0), np.where(left < right, right, -1)
