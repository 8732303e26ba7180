"""VOT's accuracy, robustness and expected average overlap, as pysot computes them."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

import numpy as np

from orchestrator.scoring.record import Record
from orchestrator.scoring.tally import Tallies, Tally
from workers.boxes import Floats
from workers.events import RESTART_DELAY, Event
from workers.polygons import pixel_overlaps

BURN_IN = 10  # frames after a start, that one included, which accuracy ignores


def restart_tallies(sequences: Sequence[Sequence[Record]], lengths: tuple[int, int]) -> Tallies:
    """`lengths` is EAO's inclusive interval."""
    accuracy, failures, eao = [], [], []
    for runs in sequences:
        for_accuracy, for_eao = zip(*map(_overlaps, runs), strict=True)
        judged = np.array([_judged(run) for run in runs])
        votes = judged.sum(axis=0)
        by_frame = (judged * for_accuracy).sum(axis=0)[votes > 0] / votes[votes > 0]
        accuracy.append((by_frame.sum(), len(by_frame)))
        failures.append((fmean(len(_frames(run, Event.FAIL)) for run in runs), len(runs[0])))
        eao.append(np.mean([_eao_row(*run, lengths) for run in zip(runs, for_eao, strict=True)], 0))
    return {
        "accuracy": Tally(accuracy),
        "robustness": Tally(np.multiply(failures, [100, 1])),
        "failures": Tally(failures, lambda sums: sums[..., 0]),
        "eao": Tally(eao, _eao),
    }


def _overlaps(run: Record) -> Floats:
    """pysot bounds accuracy's overlaps one pixel further out than EAO's."""
    width, height = run.size_wh
    overlaps = pixel_overlaps(*run.polygons, (width, height), (width - 1, height - 1))
    return overlaps * (run.markers == Event.TRACK.marker)


def _frames(run: Record, event: Event) -> list[int]:
    return np.flatnonzero(run.markers == event.marker).tolist()


def _judged(run: Record) -> Floats:
    judged = np.asarray(run.markers == Event.TRACK.marker)
    for start in _frames(run, Event.START):
        judged[start : start + BURN_IN] = False
    return judged


def _eao_row(run: Record, overlaps: Floats, interval: tuple[int, int]) -> Floats:
    """For each length N: the segments' weighted mean overlaps over frames 2 to N, their weight,
    and whether the sequence is that long.
    """
    lengths = np.arange(interval[0], interval[1] + 1)
    restarts = [frame + RESTART_DELAY for frame in _frames(run, Event.FAIL)]
    totals, weights = np.zeros((2, len(lengths)))
    for start, end in pairwise([0, *(frame for frame in restarts if frame <= len(run)), None]):
        assert start is not None
        segment = overlaps[start:end]
        if end is None:  # it survived, so it speaks only up to its own length
            weight = 1.0 * (lengths <= len(segment))
        else:  # it failed, so it goes on as zeros; pysot counts the restart's frame in its span
            weight = np.full(len(lengths), (min(end + 1, len(run)) - start) / (end + 1 - start))
        running = np.cumsum([0, *segment[1:]])
        totals += weight * running[np.minimum(lengths, len(running)) - 1] / (lengths - 1)
        weights += weight
    return np.concatenate([totals, weights, lengths <= len(run)])


def _eao(sums: Floats) -> Floats:
    totals, weights, is_reached = np.split(sums, 3, axis=-1)
    curve = np.where(weights > 0, totals / weights, 0)
    return (curve * (is_reached > 0)).sum(axis=-1) / (is_reached > 0).sum(axis=-1)
