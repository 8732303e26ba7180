"""Reading the text files that people write."""

from pathlib import Path

from workers.errors import InputError, file_errors


def read_text(path: Path) -> str:
    try:
        with file_errors(path):
            return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8") from error
