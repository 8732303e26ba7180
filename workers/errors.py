"""The error that users can fix themselves."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Bad input. The message names the file, the place and the cause; it needs no traceback."""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is not a known `kind`, and what was probably meant."""
    by_folded = {option.casefold(): option for option in known}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5):
        return f"unknown {kind} {name!r}; did you mean {by_folded[nearest[0]]!r}?"
    options = sorted(by_folded.values())
    listed = ", ".join(options[:12]) + (", ..." if len(options) > 12 else "")
    return f"unknown {kind} {name!r}; " + (f"choose from {listed}" if options else "there are none")
