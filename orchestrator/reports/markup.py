"""The table of scores for a paper or a page. Labels stay text."""

import io
import re
from collections.abc import Callable, Sequence

import pyarrow as pa

from orchestrator.reports.dumps import write_csv
from orchestrator.reports.summary import Line, as_table

LATEX_NAMES = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
}


def as_markdown(lines: Sequence[Line]) -> str:
    rows = _escaped(lines, lambda text: re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text))
    rows.insert(1, ["---"] * len(rows[0]))
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def as_latex(lines: Sequence[Line]) -> str:
    """Needs the package booktabs."""
    # The braces stop a row that begins with [ or * from being read as part of the \\ before it.
    rows = _escaped(lines, lambda text: f"{{{_for_latex(text)}}}")
    first, *body = (" & ".join(row) + r" \\" for row in rows)
    opening = rf"\begin{{tabular}}{{{'l' * len(rows[0])}}}"
    return "\n".join(
        [opening, r"\toprule", first, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""]
    )


def as_csv(lines: Sequence[Line]) -> str:
    """A row for each metric, unrounded."""
    rows = [score | line.cell.costs for line in lines for score in line.scores.values()]
    write_csv(pa.Table.from_pylist(rows), text := io.StringIO())
    return text.getvalue()


def _escaped(lines: Sequence[Line], escape: Callable[[str], str]) -> list[list[str]]:
    header, rows = as_table(lines)
    return [list(map(escape, header)), *([escape(str(cell)) for cell in row] for row in rows)]


def _for_latex(text: str) -> str:
    def escape(match: re.Match[str]) -> str:
        return f"\\{LATEX_NAMES[match[0]]}{{}}" if match[0] in LATEX_NAMES else f"\\{match[0]}"

    return re.sub(r"[\\~^<>|&%$#_{}]", escape, text)
