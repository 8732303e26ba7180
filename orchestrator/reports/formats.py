"""Any table as aligned text, CSV or JSON."""

from __future__ import annotations

import csv
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any, TextIO

from workers.nested import map_leaves

if TYPE_CHECKING:
    import pyarrow as pa

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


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
    print(aligned(table.column_names, _rows(table), digits=4), file=out)


def write_csv(table: pa.Table, out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_inert, table.column_names))
    writer.writerows(map(_inert, row) for row in _rows(table))


def write_json(table: pa.Table, out: TextIO) -> None:
    names = table.column_names
    out.write("[")
    for index, row in enumerate(_rows(table)):
        record = map_leaves(_for_json, dict(zip(names, row, strict=True)))
        out.write(",\n" * (index > 0) + json.dumps(record, default=str))
    out.write("]\n")


def _rows(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    for batch in table.to_batches(max_chunksize=10_000):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _cell(value: Any, digits: int) -> str:
    if isinstance(value, float):
        return f"{value:.{digits}{'g' if 0 < abs(value) < 10**-digits else 'f'}}"
    text = "" if value is None else str(value)
    return text if text.isprintable() else repr(text)[1:-1]


def _inert(value: Any) -> Any:
    """A spreadsheet would run such text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def _for_json(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Decimal):  # DuckDB's sums of integers
        return int(value) if value == value.to_integral_value() else float(value)
    return value
