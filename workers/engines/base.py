"""What a tracker needs from an engine."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from workers.perturbation import Array

Embedding = tuple[Array, ...]


class Engine(ABC):
    """Runs a `PeakFinder`. A row's result never depends on the rest of its batch."""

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
