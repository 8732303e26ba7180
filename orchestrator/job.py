"""A job: validated, with every name turned into the component that it stands for."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

from annotated_types import Interval, MinLen
from pydantic import TypeAdapter, ValidationError

from orchestrator.datasets import DATASETS
from orchestrator.datasets.base import Dataset
from orchestrator.document import Document, Place
from workers.attacks import ATTACKS
from workers.attacks.base import Attack
from workers.errors import unknown
from workers.registry import Registry
from workers.trackers import TRACKERS
from workers.trackers.base import TrackerModel

Component = TypeVar("Component")
Entries = Annotated[list[Any], MinLen(1)]
Seed = Annotated[int, Interval(ge=0, lt=2**63)]


@dataclass(frozen=True, kw_only=True)
class Outline:
    """The top level of a job file."""

    name: str | None = None
    store: Path = Path("results")
    trackers: Entries
    datasets: Entries
    attacks: Entries
    seeds: Annotated[list[Seed], MinLen(1)] | None = None


@dataclass(frozen=True)
class Entry(Generic[Component]):
    name: str
    label: str
    component: Component
    place: Place


@dataclass(frozen=True)
class Job:
    document: Document
    name: str
    store: Path
    trackers: list[Entry[TrackerModel]]
    datasets: list[Entry[Dataset]]
    attacks: list[Entry[Attack]]
    seeds: list[int]


def load_job(source: str | PathLike[str] | Mapping[str, Any]) -> Job:
    document = Document.of(source) if isinstance(source, Mapping) else Document.read(Path(source))
    if not isinstance(document.content, dict):
        raise document.error((), "a job is a mapping with trackers, datasets and attacks")
    # Users' own components may sit beside the job.
    if str(document.folder) not in sys.path:
        sys.path.append(str(document.folder))
    outline = _build(document, (), Outline, document.content)
    seeds = outline.seeds or [0]
    if len(set(seeds)) < len(seeds):
        raise document.error(("seeds",), "a seed is listed twice")
    return Job(
        document,
        outline.name or Path(document.name).stem,
        outline.store,
        _entries(document, "trackers", TRACKERS),
        _entries(document, "datasets", DATASETS),
        _entries(document, "attacks", ATTACKS),
        seeds,
    )


def _entries(
    document: Document, section: str, registry: Registry[Component]
) -> list[Entry[Component]]:
    entries: dict[str, Entry[Component]] = {}
    for index, item in enumerate(document.content[section]):
        place = (section, index)
        settings = dict(item) if isinstance(item, Mapping) else {"name": item}
        name = settings.pop("name", None)
        if not isinstance(name, str):
            raise document.error(place, "must be a name, or a mapping that has a `name`")
        label = settings.pop("label", name)
        if not (isinstance(label, str) and label and label.isprintable()):
            raise document.error((*place, "label"), "must be one line of text")
        if label in entries:
            raise document.error(place, f"{label!r} is used twice; give one of them a `label`")
        with document.blame(place):
            kind = registry[name]
        component = _build(document, place, kind, settings, also_known=("name", "label"))
        entries[label] = Entry(name, label, component, place)
    return list(entries.values())


def _build(
    document: Document,
    place: Place,
    kind: Any,
    settings: Mapping[str, Any],
    also_known: tuple[str, ...] = (),
) -> Any:
    """A dataclass from its settings, with paths resolved against the job's folder."""
    known = [field.name for field in fields(kind) if field.init]
    for key in settings:
        if key not in known:
            raise document.error((*place, key), unknown("key", str(key), [*known, *also_known]))
    try:
        built = TypeAdapter(kind).validate_python(settings)
    except ValidationError as invalid:
        fault = invalid.errors()[0]
        cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "must")
        if fault["type"] == "missing":
            cause = "is missing"
        elif isinstance(fault["input"], str | int | float):
            cause += f" (got {fault['input']!r})"
        raise document.error((*place, *fault["loc"]), cause) from None
    values = {name: getattr(built, name) for name in known}
    paths = {name: value for name, value in values.items() if isinstance(value, Path)}
    return replace(built, **{n: document.folder / path.expanduser() for n, path in paths.items()})
