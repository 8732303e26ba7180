"""What makes a component the same one. Labels and paths stay out of it."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from orchestrator.job.own_code import code_digest
from workers.errors import file_errors
from workers.hashing import digest, sha256_of
from workers.nested import map_leaves


def resolved_settings(name: str, component: Any) -> dict[str, Any]:
    """Every setting, defaults included, with files replaced by their hashes."""
    settings: dict[str, Any] = {"name": name}
    for field in fields(component):
        if field.init:
            settings[field.name] = map_leaves(_by_content, getattr(component, field.name))
    if ":" in name:  # the user's own: editing it must not resume its old results
        settings["source"] = code_digest(name)
    return to_jsonable_python(settings)


def _by_content(value: Any) -> Any:
    if not isinstance(value, Path):
        return value
    with file_errors():
        if not value.is_dir():
            return sha256_of(value)
        files = sorted(each for each in value.glob("[!.]*") if each.is_file())
        return digest([(file.name, sha256_of(file)) for file in files])
