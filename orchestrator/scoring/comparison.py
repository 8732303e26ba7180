"""The paired difference between two labels' scores."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from orchestrator.scoring.rules import tally_all
from orchestrator.scoring.tally import Tally, estimate
from orchestrator.store.records import Cell
from workers.boxes import Floats
from workers.errors import InputError, unknown

AXES = ("attack", "defence", "tracker")


def compare_labels(cells: Sequence[Cell], a: str, b: str) -> pa.Table:
    """B minus A, for each combination of the other labels, over the sequences that both have."""
    known = {axis: {cell.labels[axis] for cell in cells} for axis in AXES}
    for label in a, b:
        if not any(label in labels for labels in known.values()):
            raise InputError(unknown("label", label, set().union(*known.values())))
    axis = next((axis for axis in AXES if {a, b} <= known[axis]), None)
    if not axis:
        raise InputError(f"{a!r} and {b!r} are not both attacks, both defences or both trackers")
    rows = [
        {name: label for name, label in first.labels.items() if name != axis} | row
        for first in cells
        if first.labels[axis] == a
        for second in cells
        if second.labels == first.labels | {axis: b}
        for row in _differences(first, second)
    ]
    if not rows:
        raise InputError(f"{a!r} and {b!r} have no finished sequence in common")
    return pa.Table.from_pylist(rows)


def _differences(first: Cell, second: Cell) -> Iterator[dict[str, Any]]:
    if not (shared := [name for name in first.done if name in second.done]):
        return
    of_a, of_b = (
        tally_all(cell.planned[0]["benchmark"], [list(cell.done[name].values()) for name in shared])
        for cell in (first, second)
    )
    for metric in (metric for metric in of_a if metric in of_b):
        difference, low, high = estimate(_paired(of_a[metric], of_b[metric]))
        figures = {"a": estimate(of_a[metric]).value, "b": estimate(of_b[metric]).value}
        figures |= {"difference": difference, "low": low, "high": high}
        given = {name: None if math.isnan(value) else value for name, value in figures.items()}
        yield {"metric": metric, **given, "sequences": len(shared)}


def _paired(a: Tally, b: Tally) -> Tally:
    """Side by side, so that each resampling draws the same sequences for both."""
    width = np.shape(a.rows)[1]

    def difference(sums: Floats) -> Floats:
        return b.metric_of(sums[..., width:]) - a.metric_of(sums[..., :width])

    return Tally(np.hstack([a.rows, b.rows]), difference)
