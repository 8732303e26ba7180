"""What a tracker needs from an engine."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from workers.perturbation import Array

Embedding = tuple[Array, ...]


def as_network_input(crops_bgr: Tensor) -> Tensor:
    """Channels stay last in memory on a CPU, and move first on a GPU: each is quicker so."""
    images = crops_bgr.permute(0, 3, 1, 2).float()
    return images.contiguous() if images.is_cuda else images


class QueryNetwork(nn.Module, ABC):
    """A whole query, from uint8 crop to a row of numbers, so that an engine runs it in one call."""

    def __init__(self, template_side: int, search_side: int) -> None:
        super().__init__()
        self.template_side = template_side
        self.search_side = search_side

    def extra_repr(self) -> str:
        return f"sides={self.template_side, self.search_side}"

    @abstractmethod
    def embed(self, templates_bgr: Tensor) -> tuple[Tensor, ...]:
        """All the work that depends on the template alone."""

    @abstractmethod
    def forward(self, crops_bgr: Tensor, previous_wh: Tensor, *embedding: Tensor) -> Tensor: ...

    def blank_inputs(self, batch_size: int) -> tuple[Tensor, ...]:
        """Arguments of the right shapes, on the network's device."""
        device = next(self.parameters()).device
        templates, crops = (
            torch.zeros((batch_size, side, side, 3), dtype=torch.uint8, device=device)
            for side in (self.template_side, self.search_side)
        )
        return crops, torch.ones((batch_size, 2), device=device), *self.embed(templates)


class Engine(ABC):
    """Runs a `QueryNetwork`. A row's result never depends on the rest of its batch."""

    batch_size: int

    @abstractmethod
    def embed(self, template_bgr: Array) -> Embedding:
        """From a batch of one uint8 crop."""

    @abstractmethod
    def find_peaks(
        self,
        crops_bgr: Array,
        previous_wh: Sequence[tuple[float, float]],
        embeddings: Sequence[Embedding],
    ) -> Iterable[Sequence[float]]:
        """Start at most `batch_size` queries. Reading the result waits for them."""
