"""VOT's long-term precision, recall and F-score, as pysot computes them."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from orchestrator.scoring.record import Record
from orchestrator.scoring.tally import Tallies, Tally
from workers.boxes import Floats, is_valid
from workers.polygons import pixel_overlaps

RANKED_THRESHOLDS = 98


def long_term_tallies(sequences: Sequence[Sequence[Record]]) -> Tallies:
    thresholds = _thresholds(
        np.concatenate([_confidence(run) for runs in sequences for run in runs])
    )
    rows = [np.mean([_row(run, thresholds) for run in runs], axis=0) for runs in sequences]
    metrics = ("lt_precision", "lt_recall", "f_score")
    return {metric: Tally(rows, partial(_at_best, which)) for which, metric in enumerate(metrics)}


def _confidence(run: Record) -> Floats:
    """A tracker that gives none is taken to be always sure."""
    return np.array([np.nan] + [1] * (len(run) - 1)) if run.confidence is None else run.confidence


def _thresholds(confidences: Floats) -> Floats:
    """From strict to lax. pysot's laxest, minus infinity, means any confidence above 0."""
    ranked = np.sort(confidences[~np.isnan(confidences)])
    gap = len(ranked) // RANKED_THRESHOLDS
    ranks = (np.linspace(gap - 1, len(ranked) - gap, RANKED_THRESHOLDS) + 0.5).astype(int)
    chosen = ranked[ranks.clip(0, len(ranked) - 1)] if len(ranked) else ranked
    return np.array([np.inf, *chosen[::-1], np.nextafter(0, 1)])


def _row(run: Record, thresholds: Floats) -> Floats:
    """Precision at each threshold, recall at each, and a 1 that counts the sequence."""
    (overlaps,) = pixel_overlaps(*run.polygons, run.size_wh)
    overlaps[0] = 0
    confidence = np.nan_to_num(_confidence(run), nan=0)
    order = np.argsort(-confidence)
    selected = np.searchsorted(-confidence[order], -thresholds, side="right")
    total = np.concatenate([[0], np.cumsum(overlaps[order])])[selected]
    precision = np.where(selected > 0, total / np.maximum(selected, 1), 1)
    return np.concatenate([precision, total / is_valid(run.truth_xywh).sum(), [1]])


def _at_best(which: int, sums: Floats) -> Floats:
    """Sequences are averaged first; only then is the F-score formed and maximised."""
    precision, recall = np.split(sums[..., :-1] / sums[..., -1:], 2, axis=-1)
    f_score = np.nan_to_num(2 * precision * recall / (precision + recall))
    best = f_score.argmax(axis=-1, keepdims=True)
    return np.take_along_axis((precision, recall, f_score)[which], best, axis=-1)[..., 0]
