"""A report's plots."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.colors import TABLEAU_COLORS
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from orchestrator.reports.summary import Line
from orchestrator.scoring.one_pass import SUCCESS_THRESHOLDS, centres
from orchestrator.scoring.record import Record
from workers.boxes import Floats, is_valid, overlaps
from workers.universal.pattern import Pattern

PRECISION_PIXELS = np.arange(51)
WORST_SEQUENCES = 4
MAX_POINTS = 1000  # of one curve
BUDGET_SETTINGS = ("linf", "rms", "like", "queries")
SIZE_INCHES, ROW_INCHES = (4.8, 3.2), 0.18
LEGEND_LETTERS, SWATCH_LETTERS = 76, 8  # the width of a legend, and of what goes with each name
STYLES = cycler(linestyle=["-", "--", ":", "-."]) * cycler(color=list(TABLEAU_COLORS))


class Plot(NamedTuple):
    section: str
    caption: str
    figure: Figure


def score_plots(lines: Sequence[Line]) -> Iterator[Plot]:
    for name, grouped in groupby(lines, lambda line: line.heading):
        group = list(grouped)
        if "ao" in group[0].scores:
            yield from _curves(name, group)
        for metric in group[0].main_metrics if len(group) > 1 else ():
            yield Plot("Damage against budget", f"{metric}: {name}", _damage(group, metric))
        yield from _worst(name, group)


def training_plots(label: str, losses: pa.Table, pattern: Pattern | None) -> Iterator[Plot]:
    figure, axes = _blank("iteration", "loss")
    for term in ("loss", "class_loss", "quality_loss", "box_loss", "penalty"):
        axes.plot(*_thinned(losses["step"].to_numpy(), losses[term].to_numpy()), linewidth=1)
    _legend(figure, ["total", "class", "quality", "box", "penalty"])
    yield Plot("Training", label, figure)
    if pattern:
        figure = Figure(SIZE_INCHES, layout="constrained")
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
    for figure in success, precision:
        figure.axes[0].set_ylim(-0.02, 1.02)
        _legend(figure, [line.attack for line in group])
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


def _damage(group: Sequence[Line], metric: str) -> Figure:
    """Attacks that differ only in their budget form one curve."""
    families: dict[str, list[Line]] = defaultdict(list)
    for line in group:
        settings = line.settings["attack"].items()
        families[repr({k: v for k, v in settings if k not in BUDGET_SETTINGS})].append(line)
    figure, axes = _blank("mean RMS distortion in grey levels", metric)
    for members in families.values():
        points = np.array([(line.cell.costs["rms"], line.value(metric)) for line in members], float)
        axes.plot(*points[points[:, 0].argsort()].T, marker="o", clip_on=False)
    axes.set_ylim(bottom=0)
    _legend(figure, [_shared_words(members) for members in families.values()])
    return figure


def _shared_words(lines: Sequence[Line]) -> str:
    first, *others = (line.attack.split() for line in lines)
    shared = [word for word in first if all(word in words for words in others)]
    return " ".join(shared) or ", ".join(line.attack for line in lines)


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
        _legend(figure, [line.attack for line in group])
        yield Plot("The worst sequences", f"{sequence}, first seed: {name}", figure)


def _overlap(run: Record) -> Floats:
    return np.where(is_valid(run.truth_xywh), overlaps(run.boxes_xywh, run.truth_xywh), np.nan)


def _thinned(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    stride = len(x) // MAX_POINTS + 1
    return x[::stride], y[::stride]


def _blank(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(SIZE_INCHES, layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_prop_cycle(STYLES)
    axes.grid(alpha=0.25)
    return figure, axes


def _legend(figure: Figure, names: Sequence[str]) -> None:
    """Above the plot, which keeps its height however many names there are."""
    names = [textwrap.fill(name, LEGEND_LETTERS - SWATCH_LETTERS) for name in names]
    columns = max(1, LEGEND_LETTERS // (max(map(len, names)) + SWATCH_LETTERS))
    rows = math.ceil(sum(name.count("\n") + 1 for name in names) / columns)
    figure.set_figheight(SIZE_INCHES[1] + ROW_INCHES * (rows - 1))
    options = {"ncols": columns, "fontsize": "small", "frameon": False, "columnspacing": 1}
    legend = figure.legend(figure.axes[0].lines, names, loc="outside upper center", **options)
    for text in legend.get_texts():
        text.set_parse_math(False)  # a label may hold a $
