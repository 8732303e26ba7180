"""What a Siamese network computes, and the window-and-penalty step that picks a box from it."""

import copy
from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from workers.engines.base import QueryNetwork, as_network_input


class Maps(NamedTuple):
    """A network's answer for each of its N score-map cells. Each anchor counts as a cell."""

    logits: Tensor  # (batch, N): that the cell lies on the target
    corners: Tensor  # (batch, 4, N): left, top, right, bottom in crop pixels from the crop's centre
    quality_logits: Tensor | None = None  # (batch, N): that the cell's box is a good one


class SiameseNetwork(nn.Module, ABC):
    """Takes crops as (batch, 3, side, side) floats: BGR, 0 to 255."""

    cells_xy: Tensor  # (2, N): where each cell sits, in crop pixels from the crop's centre
    hann: Tensor  # (N,)

    def __init__(self, template_side: int, search_side: int, cells: int, stride: int) -> None:
        super().__init__()
        self.template_side = template_side
        self.search_side = search_side
        self.stride = stride
        self.lay_out(cells)

    def lay_out(self, cells: int) -> None:
        """Set everything that depends on the side of the score map."""
        self.cells = cells
        offsets = (torch.arange(cells) - cells // 2) * float(self.stride)
        cells_xy = torch.stack(torch.meshgrid(offsets, offsets, indexing="xy")).flatten(1)
        hann = torch.hann_window(cells, periodic=False)
        self.register_buffer("cells_xy", cells_xy, persistent=False)
        self.register_buffer("hann", torch.outer(hann, hann).flatten(), persistent=False)

    def resized(self, search_side: int) -> "SiameseNetwork":
        """The same layers, shared, for search crops of another size."""
        other = copy.copy(self)
        other._buffers = dict(self._buffers)
        other.search_side = search_side
        other.lay_out(self.cells + (search_side - self.search_side) // self.stride)
        return other

    @abstractmethod
    def embed(self, templates: Tensor) -> tuple[Tensor, ...]:
        """All the work that depends on the template alone; it is done once a sequence."""

    @abstractmethod
    def forward(self, searches: Tensor, *embedding: Tensor) -> Maps: ...

    def corners_from_edges(self, distances_ltrb: Tensor) -> Tensor:
        """Boxes from each cell's distances to the four edges: (batch, 4, rows, columns)."""
        near, far = distances_ltrb.flatten(2).split(2, dim=1)
        return torch.cat([self.cells_xy - near, self.cells_xy + far], dim=1)


class PeakFinder(QueryNetwork):
    """A Siamese network with its window-and-penalty step."""

    def __init__(self, network: SiameseNetwork, penalty: float, window: float) -> None:
        super().__init__(network.template_side, network.search_side)
        self.network = network
        self.penalty = penalty
        self.window = window

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, penalty={self.penalty}, window={self.window}"

    def embed(self, templates_bgr: Tensor) -> tuple[Tensor, ...]:
        return self.network.embed(as_network_input(templates_bgr))

    def forward(self, crops_bgr: Tensor, previous_wh: Tensor, *embedding: Tensor) -> Tensor:
        """Rows of: centre x, y and size w, h in crop pixels; confidence; penalised confidence."""
        maps = self.network(as_network_input(crops_bgr), *embedding)
        near, far = maps.corners.split(2, dim=1)
        size = far - near
        confidence = maps.logits.float().sigmoid()[:, None]
        if maps.quality_logits is not None:
            confidence = confidence * maps.quality_logits.float().sigmoid()[:, None]

        change = _scale_and_aspect(size) / _scale_and_aspect(previous_wh[:, :, None])
        change = torch.maximum(change, change.reciprocal()).prod(dim=1, keepdim=True)
        penalised = confidence * torch.exp((1 - change) * self.penalty)

        ranking = penalised * (1 - self.window) + self.network.hann * self.window
        table = torch.cat([(near + far) / 2, size, confidence, penalised], dim=1)
        return table.gather(2, ranking.argmax(dim=2, keepdim=True).expand(-1, 6, -1))[:, :, 0]


def _scale_and_aspect(size_wh: Tensor) -> Tensor:
    width, height = size_wh.split(1, dim=1)
    context = (width + height) / 2
    return torch.cat([torch.sqrt((width + context) * (height + context)), width / height], dim=1)
