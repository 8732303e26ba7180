"""A store's scores side by side: a line for each combination of labels."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from orchestrator.store import LABELS

if TYPE_CHECKING:
    from orchestrator.store.records import Cell
    from orchestrator.store.sql import Views

HEADLINE_METRICS = (
    *("success", "precision", "ao", "accuracy", "failures", "eao", "f_score"),
    *("fake_ao", "ssim_template", "ssim_patch"),
)
MAIN_METRICS = ("ao", "f_score", "eao", "failures")  # those that a benchmark has stand for it
ORDER = {"clean": 0, "noise": 1}  # baselines come before the attacks that they judge


class Reading(NamedTuple):
    """A number in a table, with others in brackets."""

    value: float | None
    asides: Sequence[float | None] = ()

    @property
    def parts(self) -> tuple[str, str]:
        asides = ", ".join(f"{each:.3f}" for each in self.asides if each is not None)
        return "" if self.value is None else f"{self.value:.3f}", asides and f"[{asides}]"

    def __str__(self) -> str:
        return " ".join(self.parts).strip()


@dataclass(frozen=True)
class Line:
    cell: Cell
    settings: dict[str, Any]
    scores: dict[str, dict[str, Any]]  # rows of `scores`, by metric

    @property
    def attack(self) -> str:
        return self.cell.labels["attack"]

    @property
    def attack_name(self) -> str:
        return self.settings["attack"]["name"]

    @property
    def heading(self) -> str:
        """What the lines that are shown together have in common."""
        tracker, dataset, _, defence = self.cell.labels.values()
        return f"{tracker} on {dataset}" + (f", defended by {defence}" if defence != "none" else "")

    @property
    def main_metrics(self) -> list[str]:
        return [metric for metric in MAIN_METRICS if self.value(metric) is not None] or ["ao"]

    @property
    def note(self) -> str:
        return note_on(next(iter(self.scores.values())))

    def value(self, metric: str) -> float | None:
        return self.scores.get(metric, {}).get("value")

    def reading(self, metric: str) -> Reading:
        score = self.scores.get(metric, {})
        return Reading(score.get("value"), [score.get("low"), score.get("high")])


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

    # An attack has one place under every heading, and so one colour in every plot.
    rms_of = {line.attack: line.cell.costs["rms"] for line in lines}

    def place(line: Line) -> tuple[Any, ...]:
        tracker, dataset, attack, defence = line.cell.labels.values()
        kind = ORDER.get(line.attack_name, len(ORDER)), line.attack_name
        return dataset, tracker, defence != "none", defence, kind, rms_of[attack]

    return sorted(lines, key=place)


def as_table(
    lines: Sequence[Line], names: Sequence[str] = LABELS
) -> tuple[list[str], list[list[str | Reading]]]:
    is_defended = any(line.cell.labels["defence"] != "none" for line in lines)
    labels = [name for name in names if is_defended or name != "defence"]
    metrics = [m for m in HEADLINE_METRICS if any(line.value(m) is not None for line in lines)]
    rows: list[list[str | Reading]] = [
        [
            *(line.cell.labels[name] for name in labels),
            *(line.reading(metric) for metric in metrics),
            *(f"{cost:.1f}" for cost in line.cell.costs.values()),
            str(len(line.cell.done)),
            line.note,
        ]
        for line in lines
    ]
    return [*labels, *metrics, "queries/frame", "rms", "sequences", "note"], rows
