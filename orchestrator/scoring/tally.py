"""How sequences add up to a score, and how sure that score is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

BOOTSTRAP_SAMPLES = 1000


class Tally(NamedTuple):
    """One run's share of a metric, whose value is the sum of totals over the sum of weights."""

    total: float
    weight: float = 1.0


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def estimate(tallies_by_sequence: Sequence[Sequence[Tally]]) -> Estimate:
    """Seeds are averaged; the interval is a seeded 95% bootstrap over sequences."""
    totals, weights = np.array([np.mean(seeds, axis=0) for seeds in tallies_by_sequence]).T
    totals, weights = totals[weights > 0], weights[weights > 0]
    count = len(totals)
    value = totals.sum() / weights.sum() if count else np.nan
    if count < 2:
        return Estimate(value, np.nan, np.nan)
    drawn = np.random.default_rng(0).integers(count, size=(BOOTSTRAP_SAMPLES, count))
    low, high = np.quantile(totals[drawn].sum(axis=1) / weights[drawn].sum(axis=1), [0.025, 0.975])
    return Estimate(value, low, high)
