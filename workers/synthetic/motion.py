"""Smooth random motion that can be read at any frame without simulating the earlier ones."""

import numpy as np
from numpy.typing import ArrayLike

from workers.boxes import Floats


class Wander:
    """Some quantities that each swing about zero, as the sum of a slow wave and a quicker one."""

    def __init__(self, rng: np.random.Generator, reach: ArrayLike, period_frames: float) -> None:
        reach = np.asarray(reach, float)
        self._amplitudes = reach * rng.uniform(0.2, 1, (2, len(reach))) * [[0.8], [0.2]]
        periods = period_frames * np.exp(rng.uniform(-0.6, 0.6, self._amplitudes.shape))
        self._rates = 2 * np.pi / periods * [[1], [3]]
        self._phases = rng.uniform(0, 2 * np.pi, self._amplitudes.shape)

    def at(self, frames: ArrayLike) -> Floats:
        """(frames, quantities)."""
        angles = np.multiply.outer(np.asarray(frames), self._rates) + self._phases
        return (self._amplitudes * np.sin(angles)).sum(axis=-2)


def rotation(radians: Floats) -> Floats:
    """(..., 2, 2)."""
    cos, sin = np.cos(radians), np.sin(radians)
    return np.stack([cos, -sin, sin, cos], axis=-1).reshape(*np.shape(radians), 2, 2)
