"""What is built in."""

import inspect
from dataclasses import MISSING, fields
from typing import Any

import pyarrow as pa

from orchestrator.datasets import DATASETS
from workers.attacks import ATTACKS
from workers.defences import DEFENCES
from workers.registry import Registry
from workers.trackers import TRACKERS


def catalogue() -> pa.Table:
    registries: list[Registry[Any]] = [TRACKERS, DATASETS, ATTACKS, DEFENCES]
    return pa.Table.from_pylist(
        [
            {"kind": registry.kind, "name": name, **_describe(registry[name])}
            for registry in registries
            for name in registry.import_paths
        ]
    )


def _describe(component: Any) -> dict[str, str | None]:
    settings = (
        field.name if field.default in (MISSING, None) else f"{field.name}={field.default}"
        for field in fields(component)
    )
    published = getattr(component, "published", None)
    return {
        "summary": inspect.cleandoc(component.__doc__).splitlines()[0],
        "settings": ", ".join(settings),
        "weights": str(published) if published else None,
    }
