"""What makes a component the same one. Labels and paths stay out of it."""

import inspect
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from workers.errors import InputError
from workers.hashing import digest, sha256_of


def resolved_settings(name: str, component: Any) -> dict[str, Any]:
    """Every setting, defaults included, with files replaced by their hashes."""
    settings = {"name": name}
    for field in fields(component):
        if field.init:
            value = getattr(component, field.name)
            settings[field.name] = _content_of(value) if isinstance(value, Path) else value
    if ":" in name:  # the user's own: editing it must not resume its old results
        with suppress(OSError, TypeError):  # a class typed at a prompt has no file
            settings["source"] = sha256_of(inspect.getfile(type(component)))
    return to_jsonable_python(settings)


def _content_of(path: Path) -> str:
    try:
        if path.is_dir():
            files = sorted(each for each in path.glob("[!.]*") if each.is_file())
            return digest([(file.name, sha256_of(file)) for file in files])
        return sha256_of(path)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from error
