"""The `scores` view."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from orchestrator.scoring.one_pass import one_pass_tallies
from orchestrator.scoring.tally import Tally, estimate
from workers.boxes import Floats

LABELS = ("tracker", "dataset", "attack", "defence")
SCORES = pa.schema(
    {
        **dict.fromkeys(LABELS, pa.string()),
        "metric": pa.string(),
        "value": pa.float64(),
        "low": pa.float64(),
        "high": pa.float64(),
        "sequences": pa.int64(),
        "partial": pa.bool_(),
        "missing": pa.int64(),
    }
)


def score_table(fetch: Callable[[str], pa.Table]) -> pa.Table:
    boxes_by_key = _boxes_by_key(fetch)
    planned = fetch(f"FROM planned ORDER BY {', '.join(LABELS)}, sequence, seed").to_pylist()
    rows = [
        dict(zip(LABELS, labels, strict=True)) | row
        for labels, units in groupby(planned, itemgetter(*LABELS))
        for row in _score(list(units), boxes_by_key)
    ]
    return pa.Table.from_pylist(rows, SCORES)


def _score(
    units: list[dict[str, Any]], boxes_by_key: dict[str, Floats]
) -> Iterator[dict[str, Any]]:
    done = [unit for unit in units if unit["key"] in boxes_by_key]
    tallies: dict[str, dict[str, list[Tally]]] = defaultdict(lambda: defaultdict(list))
    for unit in done:
        for metric, tally in _tallies(boxes_by_key[unit["key"]], unit["benchmark"]).items():
            tallies[metric][unit["sequence"]].append(tally)
    missing = len(units) - len(done)
    for metric, by_sequence in tallies.items():
        figures = estimate(list(by_sequence.values()))._asdict()
        yield {
            "metric": metric,
            **{name: None if math.isnan(figure) else figure for name, figure in figures.items()},
            "sequences": len(by_sequence),
            "partial": missing > 0 or not units[0]["is_whole"],
            "missing": missing,
        }


def _tallies(columns: Floats, benchmark: str) -> dict[str, Tally]:
    boxes, truth, fake, similarities = np.hsplit(columns, [4, 8, 12])
    tallies = one_pass_tallies(boxes, truth, benchmark)
    if not np.isnan(fake).all():
        tallies |= {f"fake_{m}": t for m, t in one_pass_tallies(boxes, fake, "folder").items()}
    for metric, values in zip(("ssim_template", "ssim_patch"), similarities.T, strict=True):
        if not np.isnan(values).all():
            tallies[metric] = Tally(np.nanmean(values))
    return tallies


def _boxes_by_key(fetch: Callable[[str], pa.Table]) -> dict[str, Floats]:
    """Each done unit's predicted and true boxes, side by side."""
    keys = "(SELECT key, row_number() OVER (ORDER BY key) - 1 AS unit FROM planned GROUP BY key)"
    frames = fetch(
        "SELECT unit, x, y, w, h, true_x, true_y, true_w, true_h, "
        "fake_x, fake_y, fake_w, fake_h, ssim_template, ssim_patch "
        f"FROM stored_units JOIN {keys} USING (key) ORDER BY unit, frame"
    )
    names = fetch(f"SELECT key FROM {keys} ORDER BY unit")["key"].to_pylist()
    unit, *columns = (column.to_numpy() for column in frames.columns)
    pieces = np.split(np.stack(columns).T, np.searchsorted(unit, range(1, len(names) + 1)))[:-1]
    return {key: piece for key, piece in zip(names, pieces, strict=True) if len(piece)}
