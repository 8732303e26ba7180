"""`cv2.resize` for a batch of windows of different sizes, bit for bit, on any torch device.

torch's own bilinear resize is off by a grey level in 6% of values, which moves boxes by a pixel.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from workers.rendering.base import Window

WEIGHT_ONE = 1 << 11  # OpenCV's fixed point


class Placement(NamedTuple):
    """The visible part of a window: where its pixels start in a pool, and where it sits."""

    start: int
    top: int
    left: int
    height: int
    width: int


def resize_windows(
    pool_bgr: Tensor, placements: Sequence[Placement], windows: Sequence[Window], side: int
) -> Tensor:
    """Crops (batch, side, side, 3) from a pool of uint8 pixels (n, 3)."""
    device = pool_bgr.device
    layout = [(*place, *window.fill_bgr) for place, window in zip(placements, windows, strict=True)]
    table = torch.from_numpy(np.array(layout, np.int32)).to(device)
    start, top, left, height, width = table[:, :5, None].unbind(1)
    taps = torch.stack([_taps(window.side, side, device) for window in windows])
    positions, row_weights, column_weights = taps.unbind(1)

    rows, columns = positions - top, positions - left
    row_inside, column_inside = (rows >= 0) & (rows < height), (columns >= 0) & (columns < width)
    fill_index = torch.arange(len(pool_bgr), len(pool_bgr) + len(table), device=device)
    index = torch.where(
        row_inside[:, :, None] & column_inside[:, None],
        (start + rows * width)[:, :, None] + columns[:, None],
        fill_index[:, None, None],
    )
    samples = torch.cat([pool_bgr, table[:, 5:].to(torch.uint8)])[index]

    across = samples[:, :, :side] * column_weights[:, None, :side, None]
    across = across.addcmul_(samples[:, :, side:], column_weights[:, None, side:, None]) >> 4
    down = across.mul_(row_weights[:, :, None, None]) >> 16
    return ((down[:, :side] + down[:, side:]).add_(2) >> 2).to(torch.uint8)


@lru_cache(maxsize=4096)
def _taps(source_side: int, side: int, device: torch.device) -> Tensor:
    """Source positions, row weights and column weights: every first tap, then every second."""
    centres = ((np.arange(side) + 0.5) * (1 / (side / source_side)) - 0.5).astype(np.float32)
    first = np.floor(centres)
    fraction = centres - first
    positions = np.clip([first, first + 1], 0, source_side - 1)
    # Beyond the border OpenCV gives one tap all the weight along a row, but not down a column.
    along_row = np.where(positions[0] == positions[1], np.float32(0), fraction)
    weights = [np.rint(np.stack([1 - part, part]) * WEIGHT_ONE) for part in (fraction, along_row)]
    return torch.from_numpy(np.stack([positions, *weights]).astype(np.int32)).flatten(1).to(device)
