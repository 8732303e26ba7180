"""Any table as aligned text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    import pyarrow as pa


def aligned(header: Sequence[str], rows: Iterable[Sequence[Any]], digits: int = 3) -> str:
    """Numbers to the right, text to the left."""
    table = list(rows)
    columns = []
    for index, name in enumerate(header):
        values = [row[index] for row in table]
        cells = [_cell(value, digits) for value in (name, *values)]
        width = max(map(len, cells))
        cells.insert(1, "-" * width)
        is_text = any(isinstance(value, str) for value in values)
        columns.append([cell.ljust(width) if is_text else cell.rjust(width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def write_table(table: pa.Table, out: TextIO) -> None:
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    print(aligned(table.column_names, rows, digits=4), file=out)


def _cell(value: Any, digits: int) -> str:
    if isinstance(value, float):
        return f"{value:.{digits}{'g' if 0 < abs(value) < 10**-digits else 'f'}}"
    text = "" if value is None else str(value)
    return text if text.isprintable() else repr(text)[1:-1]
