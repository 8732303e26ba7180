"""The table of scores for a paper or a page. Labels stay text."""

import io
import re
from collections.abc import Sequence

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
    header, rows = as_table(lines)
    escaped = [
        [re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", cell) for cell in row] for row in (header, *rows)
    ]
    escaped.insert(1, ["---"] * len(header))
    return "".join(f"| {' | '.join(row)} |\n" for row in escaped)


def as_latex(lines: Sequence[Line]) -> str:
    """Needs the package booktabs."""
    header, rows = as_table(lines)
    # The braces stop a row that begins with [ or * from being read as part of the \\ before it.
    first, *body = (
        " & ".join(f"{{{_for_latex(c)}}}" for c in row) + r" \\" for row in (header, *rows)
    )
    opening = rf"\begin{{tabular}}{{{'l' * len(header)}}}"
    return "\n".join(
        [opening, r"\toprule", first, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""]
    )


def as_csv(lines: Sequence[Line]) -> str:
    """A row for each metric, unrounded."""
    rows = [score | line.cell.costs for line in lines for score in line.scores.values()]
    write_csv(pa.Table.from_pylist(rows), text := io.StringIO())
    return text.getvalue()


def _for_latex(text: str) -> str:
    def escape(match: re.Match[str]) -> str:
        return f"\\{LATEX_NAMES[match[0]]}{{}}" if match[0] in LATEX_NAMES else f"\\{match[0]}"

    return re.sub(r"[\\~^<>|&%$#_{}]", escape, text)
