"""Scoring another tool's result files."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from orchestrator.datasets import DATASETS
from orchestrator.datasets.base import DatasetOnDisk
from orchestrator.datasets.box_file import read_rows
from orchestrator.datasets.lasot import MONKEY_17
from orchestrator.datasets.listing import files_by_name, subfolders
from orchestrator.scoring.record import Record
from orchestrator.scoring.rules import RULES, Rules, tally_all
from orchestrator.scoring.tally import estimate
from orchestrator.toolkits.names import TIGER1_SURPLUS, spellings
from workers.boxes import Floats
from workers.clip import Clip
from workers.errors import InputError, refuse_all
from workers.events import Event
from workers.polygons import regions


class Scores(dict[str, float]):
    """Values by metric. `notes` says how they fall short of the official benchmark's."""

    partial: bool = False
    notes: Sequence[str] = ()


def score_results(results: Path, dataset_name: str, root: Path) -> Scores:
    kind = DATASETS[dataset_name]
    if not issubclass(kind, DatasetOnDisk):
        raise InputError(f"{dataset_name} is generated, so it has no root to score against")
    if not results.is_dir():
        raise InputError(f"{results}: no such folder")
    dataset = kind(root=root)
    clips, benchmark = dataset.annotations(), dataset.benchmark
    if not all(clip.has_truth for clip in clips):
        raise InputError(f"{root}: has only first boxes, so there is nothing to score against")

    finder = ResultFinder.under(results, RULES[benchmark])
    found = {clip: finder.runs(spellings(clip.name, benchmark)) for clip in clips}
    scored = [clip for clip in clips if found[clip]]
    if not scored:
        raise InputError(f"{results}: has no result file for any sequence, such as {clips[0].name}")
    sequences, faults = [], []
    for clip in scored:
        try:
            sequences.append([_read_run(path, clip, benchmark) for path in found[clip]])
        except InputError as error:
            faults.append(str(error))
    refuse_all(faults, "results")

    values = {
        name: estimate(tally).value for name, tally in tally_all(benchmark, sequences).items()
    }
    scores = Scores({name: value for name, value in values.items() if not math.isnan(value)})
    scores.partial = not dataset.is_whole(scored)
    missing = ", ".join(clip.name for clip in clips if not found[clip])
    is_unbounded = RULES[benchmark].files != "flat" and any(
        np.inf in s[0].size_wh for s in sequences
    )
    notes = {
        f"partial: {len(scored)} sequences, which are not the whole benchmark": scores.partial,
        f"no results for {missing}": missing,
        "frame sizes are unknown, so boxes are not cut off at the right and bottom": is_unbounded,
    }
    scores.notes = [note for note, applies in notes.items() if applies]
    return scores


@dataclass(frozen=True)
class ResultFinder:
    files: dict[str, Path]
    folders: dict[str, Path]

    @classmethod
    def under(cls, results: Path, rules: Rules) -> "ResultFinder":
        folder = results / rules.files if (results / rules.files).is_dir() else results
        return cls(files_by_name(folder), {path.name.lower(): path for path in subfolders(folder)})

    def runs(self, names: Sequence[str]) -> list[Path]:
        for name in map(str.lower, names):
            inside = files_by_name(self.folders[name]) if name in self.folders else {}
            if runs := [
                inside[n] for n in inside if re.fullmatch(re.escape(name) + r"_\d+\.txt", n)
            ]:
                return runs
            if f"{name}.txt" in self.files:
                return [self.files[f"{name}.txt"]]
        return []


def _read_run(path: Path, clip: Clip, benchmark: str) -> Record:
    rules = RULES[benchmark]
    rows = read_rows(path, [4, 8, 1] if rules.files in ("baseline", "longterm") else [4])
    if (benchmark, clip.name, len(rows) - len(clip)) == ("otb", "Tiger1", TIGER1_SURPLUS):
        rows = rows[-len(clip) :]
    elif (benchmark, clip.name, len(clip)) == ("lasot", *MONKEY_17):
        rows = rows[: len(clip)]  # its video is longer than its annotation
    if len(rows) != len(clip):
        raise InputError(f"{path}: has {len(rows)} rows for {len(clip)} frames")
    markers = np.array([row[0] if len(row) == 1 else Event.TRACK.marker for row in rows])
    if rules.protocol == "restart":
        _check_markers(path, rows)
    boxes, polygons = regions(rows)
    return Record(
        boxes,
        clip.truth_xywh,
        clip.size_wh or (rules.files != "flat" and clip.frames.size_wh()) or (np.inf, np.inf),
        markers=markers,
        confidence=_read_confidence(path, len(clip)) if rules.files == "longterm" else None,
        absent=clip.absent,
        cover=clip.cover,
        given_polygons=polygons,
        given_truth_polygons=clip.polygons,
    )


def _check_markers(path: Path, rows: Sequence[list[float]]) -> None:
    if rows[0] != [Event.START.marker]:
        raise InputError(f"{path}: does not begin with 1, so it is not a run with restarts")
    for number, row in enumerate(rows, start=1):
        if len(row) == 1 and row[0] not in (0, 1, 2):
            raise InputError(f"{path}: row {number} is {row[0]:g}, but the markers are 0, 1 and 2")


def _read_confidence(boxes_path: Path, frames: int) -> Floats:
    """The first frame has none; its line is blank, or holds something to ignore."""
    path = boxes_path.with_name(f"{boxes_path.stem}_confidence.value")
    values = [value for (value,) in read_rows(path, [1])]
    if len(values) not in (frames - 1, frames):
        raise InputError(
            f"{path}: has {len(values)} values for the {frames - 1} frames after the first"
        )
    return np.array([np.nan, *values[1 - frames :]])
