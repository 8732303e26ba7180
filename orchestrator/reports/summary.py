"""A store's scores side by side: a line for each combination of labels."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from orchestrator.store import LABELS

if TYPE_CHECKING:
    from orchestrator.store.records import Cell
    from orchestrator.store.sql import Views

HEADLINE_METRICS = (
    *("success", "precision", "ao", "accuracy", "failures", "eao", "f_score"),
    *("fake_ao", "ssim_template", "ssim_patch"),
)
MAIN_METRICS = ("ao", "eao", "f_score", "accuracy")  # the first that a benchmark has stands for it
ORDER = {"clean": 0, "noise": 1}  # baselines come before the attacks that they judge


@dataclass(frozen=True)
class Line:
    cell: Cell
    settings: dict[str, Any]
    scores: dict[str, dict[str, Any]]  # rows of `scores`, by metric

    @property
    def attack_name(self) -> str:
        return self.settings["attack"]["name"]

    @property
    def heading(self) -> str:
        """What the lines that are shown together have in common."""
        tracker, dataset, _, defence = self.cell.labels.values()
        return f"{tracker} on {dataset}" + (f", defended by {defence}" if defence != "none" else "")

    @property
    def main_metric(self) -> str:
        return next((m for m in MAIN_METRICS if self.value(m) is not None), "failures")

    @property
    def note(self) -> str:
        return note_on(next(iter(self.scores.values())))

    def value(self, metric: str) -> float | None:
        return self.scores.get(metric, {}).get("value")


def note_on(score: dict[str, Any]) -> str:
    notes = [
        f"{score['missing']} units missing" if score["missing"] else "partial" * score["partial"]
    ]
    if score["against"] != "ground truth":
        notes.append(f"scored against the {score['against']}")
    return ", ".join(filter(None, notes))


def summarise(views: Views, cells: Sequence[Cell]) -> list[Line]:
    from orchestrator.scoring.table import score_table  # not for `--help`, which imports this file

    sql = f"SELECT {', '.join(LABELS)}, any_value(settings) FROM runs GROUP BY ALL"
    settings = {
        row[:-1]: row[-1] for row in zip(*views.query(sql).to_pydict().values(), strict=True)
    }
    lines = [
        Line(
            cell,
            json.loads(settings[tuple(cell.labels.values())]),
            {score["metric"]: score for score in score_table([cell]).to_pylist()},
        )
        for cell in cells
        if cell.done
    ]

    def place(line: Line) -> tuple[Any, ...]:
        tracker, dataset, _, defence = line.cell.labels.values()
        rank = ORDER.get(line.attack_name, len(ORDER))
        return (
            dataset,
            tracker,
            defence != "none",
            defence,
            rank,
            line.attack_name,
            line.cell.costs["rms"],
        )

    return sorted(lines, key=place)


def as_table(
    lines: Sequence[Line], names: Sequence[str] = LABELS
) -> tuple[list[str], list[list[str]]]:
    labels = [
        n for n in names if n != "defence" or any(each.cell.labels[n] != "none" for each in lines)
    ]
    metrics = [m for m in HEADLINE_METRICS if any(m in line.scores for line in lines)]

    def figure(score: dict[str, Any]) -> str:
        if score.get("value") is None:
            return ""
        has_interval = score["low"] is not None
        return f"{score['value']:.3f}" + (
            f" [{score['low']:.3f}, {score['high']:.3f}]" if has_interval else ""
        )

    rows = [
        [line.cell.labels[name] for name in labels]
        + [figure(line.scores.get(metric, {})) for metric in metrics]
        + [f"{cost:.1f}" for cost in line.cell.costs.values()]
        + [str(len(line.cell.done)), line.note]
        for line in lines
    ]
    return [*labels, *metrics, "queries/frame", "rms", "sequences", "note"], rows
