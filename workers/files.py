"""Files that are either whole or absent, and the per-user cache."""

import os
import uuid
from pathlib import Path


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Neither DuckDB's nor pyarrow's readers pick up a file with this kind of name.
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def cache_folder() -> Path:
    """Holds only what can be fetched or derived again, so it is always safe to delete."""
    if chosen := os.environ.get("TRACKSTRESS_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "trackstress"


def expanded(path: str | os.PathLike[str]) -> Path:
    """With `~` as the home folder. `Path.expanduser` would raise on a slip such as `~data`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
