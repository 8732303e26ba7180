"""Hashes of content."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from workers.files import cache_folder, write_atomically

BLOCK_BYTES = 1 << 16


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def sha256_of(path: Path | str) -> str:
    # Not `hashlib.file_digest`, whose buffer takes longer to clear than a frame does to hash.
    content = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        while block := file.read(BLOCK_BYTES):
            content.update(block)
    return content.hexdigest()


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
        status = os.stat(path)  # noqa: PTH116 (making a Path takes longer than the call)
        return path, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return (path,)


def _content(path: str) -> str | None:
    with suppress(OSError):  # an unreadable frame fails its own unit later, not the whole job
        return sha256_of(path)
    return None
