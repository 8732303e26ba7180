"""Text files with a box, a polygon or a marker on each line."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from orchestrator.text import read_text
from workers.boxes import Floats
from workers.errors import InputError

# Any other header may mean other columns, such as two corners, so it is refused.
HEADER = re.compile(r"(x|x1|xmin|left)(y|y1|ymin|top)(w|width)(h|height)|x1y1x2y2x3y3x4y4")
MEANINGS = {1: "1 number", 4: "the 4 numbers x,y,w,h", 8: "the 8 numbers of four corners"}


def read_boxes(path: Path) -> Floats:
    """Rows of x, y, w, h; NaN where the file says so."""
    return np.array(read_rows(path, [4]), np.float64).reshape(-1, 4)


def read_rows(path: Path, widths: Collection[int]) -> list[list[float]]:
    rows: list[list[float]] = []
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        is_header = not rows and HEADER.fullmatch(re.sub(r"[\W_]", "", line.lower()))
        # A comment needs its space: #N/A is a spreadsheet's broken row, and must not vanish.
        if is_header or line.startswith("# ") or not (cells := _cells(line)):
            continue
        try:
            row = list(map(float, cells))
        except ValueError:
            row = []
        if len(row) not in widths:
            expected = " or ".join(MEANINGS[width] for width in widths)
            raise InputError(
                f"{path}:{number}: expected {expected} but found {line.strip()[:60]!r}"
            )
        rows.append(row)
    return rows


def _cells(line: str) -> list[str]:
    if ";" in line.rstrip("; \t"):  # spreadsheets separate with semicolons where 1,5 means 1.5
        line = line.replace(",", ".")
    return line.replace(";", " ").replace(",", " ").replace('"', " ").split()
