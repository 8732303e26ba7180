"""A report's plots."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from orchestrator.reports.summary import Line
from orchestrator.scoring.one_pass import SUCCESS_THRESHOLDS, centres
from orchestrator.scoring.record import Record
from workers.boxes import Floats, is_valid, overlaps
from workers.universal.pattern import Pattern

PRECISION_PIXELS = np.arange(51)
WORST_SEQUENCES = 4
MAX_POINTS = 1000  # of one curve


class Plot(NamedTuple):
    section: str
    caption: str
    figure: Figure


def score_plots(lines: Sequence[Line]) -> Iterator[Plot]:
    for name, grouped in groupby(lines, lambda line: line.heading):
        group = list(grouped)
        if "ao" in group[0].scores:
            yield from _curves(name, group)
        if len(group) > 1:
            yield Plot("Damage against budget", name, _damage(group))
        yield from _worst(name, group)


def training_plots(label: str, losses: pa.Table, pattern: Pattern | None) -> Iterator[Plot]:
    figure, axes = _blank("iteration", "loss")
    for term in ("loss", "class_loss", "quality_loss", "box_loss", "penalty"):
        axes.plot(*_thinned(losses["step"].to_numpy(), losses[term].to_numpy()), linewidth=1)
    _legend(axes, ["total", "class", "quality", "box", "penalty"])
    yield Plot("Training", label, figure)
    if pattern:
        figure = Figure((4.8, 3.2), layout="constrained")
        for axes, name in zip(
            figure.subplots(1, len(pattern.parts), squeeze=False)[0], pattern.parts, strict=True
        ):
            rgb = pattern.in_bgr(name)[:, :, ::-1]
            reach = max(float(abs(rgb).max()), 1)
            is_pasted = pattern.method == "paste"
            axes.imshow(
                rgb / 255 if is_pasted else 0.5 + rgb / (2 * reach), interpolation="nearest"
            )
            axes.set_title(name if is_pasted else f"{name}, ±{reach:.0f}", fontsize="medium")
            axes.set_axis_off()
        yield Plot("Training", f"{label}: the perturbation, stretched around grey", figure)


def _curves(name: str, group: Sequence[Line]) -> Iterator[Plot]:
    success, success_axes = _blank("overlap threshold", "share of frames above it")
    precision, precision_axes = _blank("centre distance in pixels", "share of frames within it")
    for line in group:
        by_sequence = [
            np.mean([_shares(r) for r in runs.values()], 0) for runs in line.cell.done.values()
        ]
        above, within = np.split(np.mean(by_sequence, axis=0), [len(SUCCESS_THRESHOLDS)])
        success_axes.plot(SUCCESS_THRESHOLDS, above)
        precision_axes.plot(PRECISION_PIXELS, within)
    for axes in success_axes, precision_axes:
        axes.set_ylim(-0.02, 1.02)
        _legend(axes, [line.cell.labels["attack"] for line in group])
    yield Plot("Success and precision", f"Success: {name}", success)
    yield Plot("Success and precision", f"Precision: {name}", precision)


def _shares(run: Record) -> Floats:
    annotated = is_valid(run.truth_xywh)
    boxes, truth = run.boxes_xywh[annotated], run.truth_xywh[annotated]
    iou, distance = overlaps(boxes, truth), np.linalg.norm(centres(boxes) - centres(truth), axis=1)
    at_most = [
        np.searchsorted(np.sort(values), thresholds, side="right") / len(values)
        for values, thresholds in ((iou, SUCCESS_THRESHOLDS), (distance, PRECISION_PIXELS))
    ]
    return np.concatenate([1 - at_most[0], at_most[1]])


def _damage(group: Sequence[Line]) -> Figure:
    """Attacks that differ only in their budget form one curve."""

    def family(line: Line) -> str:
        settings = line.settings["attack"]
        return repr(
            {k: v for k, v in settings.items() if k not in ("linf", "rms", "like", "queries")}
        )

    metric = group[0].main_metric
    figure, axes = _blank("mean RMS distortion in grey levels", metric)
    names = []
    for members in (
        [m for m in group if family(m) == each] for each in dict.fromkeys(map(family, group))
    ):
        values = np.array([member.value(metric) for member in members], float)
        axes.plot([member.cell.costs["rms"] for member in members], values, "o-", clip_on=False)
        labels = [member.cell.labels["attack"] for member in members]
        names.append(labels[0] if len(labels) == 1 else f"{labels[0]} ... {labels[-1]}")
    axes.set_ylim(bottom=0)
    _legend(axes, names)
    return figure


def _worst(name: str, group: Sequence[Line]) -> Iterator[Plot]:
    """Where the attacks lose most overlap; without a clean run, where they leave least."""
    tracks = [
        {sequence: _overlap(next(iter(runs.values()))) for sequence, runs in line.cell.done.items()}
        for line in group
    ]
    clean = tracks[0] if group[0].attack_name == "clean" and len(group) > 1 else {}

    def kept(sequence: str) -> float:
        means = [float(np.nanmean(t[sequence])) for t in tracks if t is not clean and sequence in t]
        return float(np.mean(means or [1]) - np.nanmean(clean.get(sequence, 0)))

    for sequence in sorted(sorted(set().union(*tracks)), key=kept)[:WORST_SEQUENCES]:
        figure, axes = _blank("frame", "overlap")
        for track in tracks:
            values = track.get(sequence, np.zeros(0))
            axes.plot(*_thinned(np.arange(len(values), dtype=float), values), linewidth=1)
        axes.set_ylim(-0.02, 1.02)
        _legend(axes, [line.cell.labels["attack"] for line in group])
        yield Plot("The worst sequences", f"{sequence}, first seed: {name}", figure)


def _overlap(run: Record) -> Floats:
    return np.where(is_valid(run.truth_xywh), overlaps(run.boxes_xywh, run.truth_xywh), np.nan)


def _thinned(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    stride = len(x) // MAX_POINTS + 1
    return x[::stride], y[::stride]


def _blank(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure((4.8, 3.2), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure, axes


def _legend(axes: Axes, names: Sequence[str]) -> None:
    columns = 4 if max(map(len, names)) < 11 else 2
    legend = axes.figure.legend(
        axes.lines,
        names,
        loc="outside upper center",
        ncols=columns,
        fontsize="small",
        frameon=False,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)  # a label may hold a $
