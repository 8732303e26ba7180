"""What an attack is."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias, TypeVar

from workers.boxes import Box
from workers.perturbation import Perturbation
from workers.scene import Scene

Result = TypeVar("Result")
# Yields batches of candidates, is sent the tracker's box for each, and returns its result.
Search: TypeAlias = Generator[Sequence[Perturbation], list[Box], Result]


class OutOfQueries(Exception):
    """Raised at a `yield` that would pass the cap. Catch it and return the best so far."""


class Budget(NamedTuple):
    """What the oracle holds an attack to, on each frame."""

    queries: int = 0
    rms: float = 255.0


@dataclass(kw_only=True)
class Attack(ABC):
    """Its fields are the settings that a job may give.

    Each sequence gets its own copy, so an attack may remember earlier frames in attributes.
    """

    @property
    def budget(self) -> Budget:
        return Budget()

    def start(self, box: Box) -> None:  # noqa: B027
        """The tracker has been started, or restarted, at `box`."""

    @abstractmethod
    def perturb(self, scene: Scene) -> Perturbation | Search[Perturbation]:
        """What to add to this frame; a generator if the attack needs queries to decide."""
