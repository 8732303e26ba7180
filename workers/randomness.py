"""Random numbers that depend on the work alone, never on who does it or when."""

import hashlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workers.perturbation import Array
from workers.rendering.base import Renderer

BANK_OFFSETS = 1 << 20


def generator_for(*identity: int | str) -> np.random.Generator:
    return np.random.default_rng(list(hashlib.sha256(repr(identity).encode()).digest()))


class NoiseBank:
    """Whole frames of noise at no cost: views, from a random offset, into one long fixed draw.

    Drawing a frame of Gaussian noise takes longer than a small tracker's network does. Values are
    independent, so two views are uncorrelated wherever they are laid over one another.
    """

    def __init__(
        self, renderer: Renderer, sample: Callable[[np.random.Generator, int], NDArray[Any]]
    ) -> None:
        self._renderer = renderer
        self._sample = sample
        self._values: Array = ()

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        size = math.prod(shape)
        if len(self._values) < size + BANK_OFFSETS:
            # A longer draw starts with the shorter one, so growth changes no result.
            values = self._sample(generator_for("noise bank"), size + BANK_OFFSETS)
            self._values = self._renderer.upload(values)
        offset = int(rng.random() * BANK_OFFSETS)
        return self._values[offset : offset + size].reshape(shape)


class NoiseBanks:
    """One set serves all the units of an actor."""

    def __init__(self, renderer: Renderer) -> None:
        self.gaussian = NoiseBank(renderer, lambda rng, size: rng.standard_normal(size, np.float32))
        self.ternary = NoiseBank(
            renderer, lambda rng, size: np.floor(3 * rng.random(size, np.float32)) - 1
        )
