"""What makes a component the same one. Labels and paths stay out of it."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from orchestrator.own_code import code_digest
from workers.errors import InputError
from workers.hashing import digest, sha256_of


def resolved_settings(name: str, component: Any) -> dict[str, Any]:
    """Every setting, defaults included, with files replaced by their hashes."""
    settings: dict[str, Any] = {"name": name}
    for field in fields(component):
        if field.init:
            settings[field.name] = _without_paths(getattr(component, field.name))
    if ":" in name:  # the user's own: editing it must not resume its old results
        settings["source"] = code_digest(name)
    return to_jsonable_python(settings)


def _without_paths(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_paths(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_paths(item) for item in value]
    return _content_of(value) if isinstance(value, Path) else value


def _content_of(path: Path) -> str:
    try:
        if path.is_dir():
            files = sorted(each for each in path.glob("[!.]*") if each.is_file())
            return digest([(file.name, sha256_of(file)) for file in files])
        return sha256_of(path)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from error
