"""How sequences add up to a score, and how sure that score is."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from workers.boxes import Floats

BOOTSTRAP_SAMPLES = 1000


def ratio(sums: Floats) -> Floats:
    return sums[..., 0] / sums[..., 1]


class Tally(NamedTuple):
    """A row of additive figures for each sequence, and the metric as a function of their sums.

    By default a row is (total, weight). Any resampling of sequences is then one matrix product.
    """

    rows: ArrayLike
    metric_of: Callable[[Floats], Floats] = ratio


Tallies: TypeAlias = dict[str, Tally]


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def mean_row(values: Floats) -> tuple[float, float]:
    """Gives every sequence the same weight, unless it has no frame to judge."""
    return (float(values.mean()), 1) if len(values) else (0, 0)


def by_sequence(rows_of_runs: Iterable[Iterable[dict[str, tuple[float, float]]]]) -> Tallies:
    """Tallies from each run's rows by metric. A sequence's runs are averaged, never picked."""
    rows: dict[str, list[Floats]] = {}
    for runs in map(list, rows_of_runs):
        for metric in runs[0]:
            rows.setdefault(metric, []).append(np.mean([run[metric] for run in runs], axis=0))
    return {metric: Tally(each) for metric, each in rows.items()}


def estimate(tally: Tally) -> Estimate:
    """The interval is a seeded 95% bootstrap over sequences."""
    rows = np.asarray(tally.rows, np.float64)
    count = len(rows)
    with np.errstate(divide="ignore", invalid="ignore"):
        value = float(tally.metric_of(rows.sum(axis=0)))
        if count < 2 or np.isnan(value):
            return Estimate(value, np.nan, np.nan)
        resampled = tally.metric_of(_resamplings(count) @ rows)
    return Estimate(value, *np.nanquantile(resampled, [0.025, 0.975]).tolist())


@lru_cache(maxsize=1)
def _resamplings(count: int) -> Floats:
    """How often each sequence is drawn, in each sample."""
    chances = np.full(count, 1 / count)
    return np.random.default_rng(0).multinomial(count, chances, BOOTSTRAP_SAMPLES).astype(float)
