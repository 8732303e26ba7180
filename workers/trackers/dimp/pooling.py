"""Precise RoI pooling (Jiang et al., ECCV 2018), differentiable in the box."""

import torch
from torch import Tensor

MIN_BIN_CELLS = 1e-3  # gradient ascent can turn a box inside out


def pool_precisely(features: Tensor, boxes_xywh: Tensor, bins: int) -> Tensor:
    """Each bin's mean of the bilinearly interpolated features, which are zero outside the map.

    From (batch, channels, height, width) and boxes (batch, n, 4), in cells, to
    (batch, n, channels, bins, bins). The integral separates into one matrix product per axis.
    """
    batch, channels, height, width = features.shape
    across, down = _bin_weights(boxes_xywh, bins, max(height, width)).unbind(2)
    rows = features.permute(0, 2, 3, 1).flatten(2)  # no copy when channels are last in memory
    strips = down[..., :height].flatten(1, 2) @ rows
    pooled = across[:, :, None, :, :width] @ strips.view(batch, -1, bins, width, channels)
    return pooled.permute(0, 1, 4, 2, 3)


def _bin_weights(boxes_xywh: Tensor, bins: int, cells: int) -> Tensor:
    """Each cell's share in each bin: (batch, n, axis, bins, cells)."""
    start, length = boxes_xywh[..., None, None].split(2, dim=2)
    step = (length / bins).clamp(min=MIN_BIN_CELLS)
    edges = start + step * torch.arange(bins + 1, device=start.device)[:, None]
    offset = (edges - torch.arange(cells, device=start.device)).clamp(-1, 1)
    area = offset - offset * offset.abs() / 2  # under a cell's triangle, from its peak
    return area.diff(dim=-2) / step
