"""Exporting a store."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orchestrator.scoring.record import Record
from orchestrator.scoring.rules import RULES
from orchestrator.store.records import Cell
from orchestrator.store.sql import Views
from orchestrator.toolkits.names import TIGER1_SURPLUS, spellings
from workers.errors import InputError, file_errors
from workers.events import Event


def export_store(views: Views, out: Path, toolkit: str) -> list[Path]:
    """Returns the folders written, each of which the toolkits take as one tracker's."""
    runs = views.query("SELECT key, seconds / frames AS seconds FROM runs WHERE frames > 0")
    seconds_by_key = dict(zip(*runs.to_pydict().values(), strict=True))
    files: dict[Path, dict[str, Iterable[str]]] = {}
    for cell in views.cells():
        seconds = {
            (u["sequence"], u["seed"]): seconds_by_key.get(u["key"], 0) for u in cell.planned
        }
        for name, path, lines in _files_of(cell, seconds, toolkit):
            files.setdefault(out / name, {})[path] = lines
    if not files:
        raise InputError("the store has no finished unit to export")
    with file_errors():
        # Leftovers of another export would be scored along with this one.
        if taken := [folder for folder in files if folder.exists()]:
            raise InputError(f"{taken[0]}: exists already; delete it or choose another --out")
    for folder, contents in files.items():
        for path, lines in contents.items():
            with file_errors(folder / path):
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_text("\n".join(lines) + "\n")
    return list(files)


def _files_of(
    cell: Cell, seconds: dict[tuple[str, int], float], toolkit: str
) -> Iterator[tuple[str, str, Iterable[str]]]:
    benchmark, labels = cell.planned[0]["benchmark"], cell.labels
    style = RULES[benchmark].files
    parts = [labels["tracker"], labels["attack"], *{labels["defence"]} - {"none"}]
    folder = f"{_file_name(labels['dataset'])}/{'+'.join(map(_file_name, parts))}"
    has_seeds = len({unit["seed"] for unit in cell.planned}) > 1
    for sequence, by_seed in cell.done.items():
        for number, (seed, run) in enumerate(by_seed.items(), start=1):
            times = [f"{seconds[sequence, seed]:.6f}"] * len(run)
            if style == "flat":
                own = f"{folder}+seed{seed}" if has_seeds else folder
                is_padded = (toolkit, benchmark, sequence) == ("got10k", "otb", "Tiger1")
                padding = TIGER1_SURPLUS if is_padded else 0
                for name in spellings(sequence, benchmark)[:2]:
                    yield own, f"{name}.txt", _box_lines(run, padding)
                    yield own, f"times/{name}_time.txt", times + times[:1] * padding
            elif style == "numbered":
                yield folder, f"{sequence}/{sequence}_{number:03d}.txt", _box_lines(run)
                by_run = ",".join(f"{seconds[sequence, each]:.6f}" for each in by_seed)
                yield folder, f"{sequence}/{sequence}_time.txt", [by_run] * len(run)
            else:
                stem = f"{style}/{sequence}/{sequence}_{number:03d}"
                yield folder, f"{stem}.txt", _marked_lines(run)
                yield folder, f"{stem}_time.value", times
                if style == "longterm":
                    yield folder, f"{stem}_confidence.value", _confidence_lines(run)


def _file_name(label: str) -> str:
    """Percent-encoded, so that no label reaches outside its folder or collides with another."""
    name = "".join(quote(letter, safe=" =,") if letter.isascii() else letter for letter in label)
    return "%2E" + name[1:] if name.startswith(".") else name


def _box_lines(run: Record, padding: int = 0) -> Iterator[str]:
    # In full: rounding could move a corner to another pixel, or an overlap across a threshold.
    boxes = np.pad(run.boxes_xywh, [(padding, 0), (0, 0)], "edge")
    columns = (pa.array(values).cast(pa.string()) for values in boxes.T)
    yield from pc.binary_join_element_wise(*columns, ",").to_pylist()


def _marked_lines(run: Record) -> Iterator[str]:
    assert run.markers is not None
    for marker, line in zip(run.markers.tolist(), _box_lines(run), strict=True):
        yield line if marker == Event.TRACK.marker else str(marker)


def _confidence_lines(run: Record) -> list[str]:
    confidence = np.ones(len(run)) if run.confidence is None else run.confidence
    return ["", *map(repr, confidence[1:].tolist())]
