"""Hashes of content."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from workers.files import cache_folder, write_atomically


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def sha256_of(path: Path | str) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_digest(paths: Sequence[str]) -> str:
    """Reads the files once; after that, only when one's size or times have changed."""
    cached = cache_folder() / "digests" / digest([stamp(path) for path in paths])
    with suppress(OSError):
        return cached.read_text()
    content = digest([_content(path) for path in paths])
    with suppress(OSError):
        write_atomically(cached, content.encode())
    return content


def stamp(path: str) -> tuple[str | int, ...]:
    with suppress(OSError):
        status = Path(path).stat()
        return path, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return (path,)


def _content(path: str) -> str | None:
    with suppress(OSError):  # an unreadable frame fails its own unit later, not the whole job
        return sha256_of(path)
    return None
