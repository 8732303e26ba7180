"""OpenCV's bilinear resampling for a batch of windows of different sizes, on any torch device.

torch's own resize is off by a grey level in 6% of values, which moves boxes by a pixel.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from workers.rendering.base import Window

WEIGHT_ONE = 1 << 11  # the fixed point of `cv2.resize`


class Placement(NamedTuple):
    """The visible part of a window: where its pixels start in a pool, and where it sits."""

    start: int
    top: int
    left: int
    height: int
    width: int


def resample_windows(
    pool_bgr: Tensor, placements: Sequence[Placement], windows: Sequence[Window], side: int
) -> Tensor:
    """Crops (batch, side, side, 3) from a pool of uint8 pixels (n, 3); windows are of one kind."""
    layout = [(*place, *window.fill_bgr) for place, window in zip(placements, windows, strict=True)]
    table = torch.from_numpy(np.array(layout, np.int32)).to(pool_bgr.device)
    resample = _resize if windows[0].subpixel_xy is None else _warp
    return resample(pool_bgr, table, windows, side).to(torch.uint8)


def _resize(pool_bgr: Tensor, table: Tensor, windows: Sequence[Window], side: int) -> Tensor:
    """`cv2.resize`, bit for bit."""
    taps = torch.stack([_resize_taps(window.side, side, table.device) for window in windows])
    positions, row_weights, column_weights = taps.unbind(1)
    samples = _gather(pool_bgr, table, positions, positions)
    across = samples[:, :, :side] * column_weights[:, None, :side, None]
    across = across.addcmul_(samples[:, :, side:], column_weights[:, None, side:, None]) >> 4
    down = across.mul_(row_weights[:, :, None, None]) >> 16
    return (down[:, :side] + down[:, side:]).add_(2) >> 2


def _warp(pool_bgr: Tensor, table: Tensor, windows: Sequence[Window], side: int) -> Tensor:
    """`cv2.warpAffine`, which works in float32: equal but for rare ties in rounding."""
    maps = np.array([(*(w.subpixel_xy or ()), w.warp_step(side)) for w in windows], np.float32)
    origin_xy, step = torch.from_numpy(maps).to(table.device)[:, :, None].split(2, dim=1)
    positions = torch.addcmul(origin_xy, step, torch.arange(side, device=table.device))
    first = positions.int()
    x_fraction, y_fraction = (positions - first).unbind(1)
    columns, rows = torch.cat([first, first + 1], dim=2).unbind(1)
    samples = _gather(pool_bgr, table, rows, columns).float()
    across = torch.lerp(samples[:, :, :side], samples[:, :, side:], x_fraction[:, None, :, None])
    return torch.lerp(across[:, :side], across[:, side:], y_fraction[:, :, None, None]).round_()


def _gather(pool_bgr: Tensor, table: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Each window's pixels at every (row, column), or its fill where it leaves the frame."""
    start, top, left, height, width = table[:, :5, None].unbind(1)
    rows, columns = rows - top, columns - left
    row_inside, column_inside = (rows >= 0) & (rows < height), (columns >= 0) & (columns < width)
    fill_index = torch.arange(len(table), dtype=table.dtype, device=table.device) + len(pool_bgr)
    index = torch.where(
        row_inside[:, :, None] & column_inside[:, None],
        (start + rows * width)[:, :, None] + columns[:, None],
        fill_index[:, None, None],
    )
    return torch.cat([pool_bgr, table[:, 5:].to(torch.uint8)])[index]


@lru_cache(maxsize=4096)
def _resize_taps(source_side: int, side: int, device: torch.device) -> Tensor:
    """Source positions, row weights and column weights: every first tap, then every second."""
    centres = ((np.arange(side) + 0.5) * (1 / (side / source_side)) - 0.5).astype(np.float32)
    first = np.floor(centres)
    fraction = centres - first
    positions = np.clip([first, first + 1], 0, source_side - 1)
    # Beyond the border OpenCV gives one tap all the weight along a row, but not down a column.
    along_row = np.where(positions[0] == positions[1], np.float32(0), fraction)
    weights = [np.rint(np.stack([1 - part, part]) * WEIGHT_ONE) for part in (fraction, along_row)]
    return torch.from_numpy(np.stack([positions, *weights]).astype(np.int32)).flatten(1).to(device)
