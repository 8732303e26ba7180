"""Hashes of content. Equal hashes mean equal rows; labels, paths and worker counts stay out."""

import hashlib
import inspect
import json
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from workers.clip import Clip
from workers.files import cache_folder, sha256_of, write_atomically


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def resolved_settings(name: str, component: Any) -> dict[str, Any]:
    """Every setting, defaults included, with files replaced by their hashes."""
    settings = {"name": name}
    for field in fields(component):
        if field.init:
            value = getattr(component, field.name)
            settings[field.name] = sha256_of(value) if isinstance(value, Path) else value
    if ":" in name:  # the user's own: editing it must not resume its old results
        with suppress(OSError, TypeError):  # a class typed at a prompt has no file
            settings["source"] = sha256_of(inspect.getfile(type(component)))
    return to_jsonable_python(settings)


def clip_digest(clip: Clip) -> str:
    truth = hashlib.sha256(clip.truth_xywh.tobytes()).hexdigest()
    return digest(clip.name, truth, _files_digest(clip.frame_paths))


def _files_digest(paths: tuple[str, ...]) -> str:
    """Reads the files once; after that, only when one's size or times have changed."""
    cached = cache_folder() / "digests" / digest([_stamp(path) for path in paths])
    with suppress(OSError):
        return cached.read_text()
    content = digest([_content(path) for path in paths])
    with suppress(OSError):
        write_atomically(cached, content.encode())
    return content


def _stamp(path: str) -> tuple[str | int, ...]:
    with suppress(OSError):
        status = Path(path).stat()
        return path, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return (path,)


def _content(path: str) -> str | None:
    with suppress(OSError):  # an unreadable frame fails its own unit later, not the whole job
        return sha256_of(path)
    return None
