"""A job: validated, with every name turned into the component that it stands for."""

import math
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, TypeVar

from annotated_types import MinLen
from pydantic import TypeAdapter, ValidationError

from orchestrator.datasets import DATASETS
from orchestrator.datasets.base import Dataset
from orchestrator.document import Document, Place, with_yaml_type
from orchestrator.own_code import refuse_namesake
from orchestrator.resources import Resources
from workers.attacks import ATTACKS
from workers.attacks.base import Attack
from workers.defences import DEFENCES, Defence
from workers.errors import unknown
from workers.files import expanded
from workers.registry import Registry
from workers.settings import Count, Seed
from workers.trackers import TRACKERS
from workers.trackers.base import TrackerModel
from workers.trackers.foreign.model import Foreign
from workers.universal.recipe import Recipe

MAX_SWEEP = 1000
RESERVED_LABELS = {"attack": "clean", "defence": "none"}

Component = TypeVar("Component")
Entries = Annotated[list[Any], MinLen(1)]


@dataclass(frozen=True, kw_only=True)
class Outline:
    """The top level of a job file."""

    name: str | None = None
    store: str | Path = "results"
    resources: dict[str, Any] = field(default_factory=dict)
    trackers: Entries
    datasets: Entries | None = None
    train: Entries | None = None
    attacks: Entries | None = None
    defences: Entries | None = None
    seeds: Annotated[list[Seed], MinLen(1)] | None = None


@dataclass(frozen=True, kw_only=True)
class Training(Recipe):
    """An entry under `train`."""

    label: str
    tracker: str
    datasets: Entries
    boxes: Literal["truth", "tracker"] = "truth"
    snapshots: list[Count] = field(default_factory=list)
    allow_overlap: bool = False

    def __post_init__(self) -> None:
        if max(self.snapshots, default=0) > self.iterations:
            raise ValueError(f"a snapshot lies beyond the last iteration, {self.iterations}")
        if not any(self.loss_weights):
            raise ValueError("all three loss weights are 0")


@dataclass(frozen=True)
class Entry(Generic[Component]):
    name: str
    label: str
    component: Component
    place: Place
    given: frozenset[str]  # the settings that the job spells out


@dataclass(frozen=True)
class TrainingEntry:
    training: Training
    datasets: list[Entry[Dataset]]
    place: Place


@dataclass(frozen=True)
class Job:
    document: Document
    name: str
    store: str | Path
    resources: Resources
    trackers: list[Entry[TrackerModel]]
    datasets: list[Entry[Dataset]]
    trainings: list[TrainingEntry]
    attacks: list[Entry[Attack]]
    defences: list[Entry[Defence]]
    seeds: list[int]

    @property
    def component_names(self) -> list[str]:
        entries: list[Entry[Any]] = [*self.trackers, *self.datasets, *self.attacks, *self.defences]
        return [entry.name for entry in entries]


def load_job(source: str | PathLike[str] | Mapping[str, Any]) -> Job:
    document = Document.of(source) if isinstance(source, Mapping) else Document.read(Path(source))
    if not isinstance(document.content, dict):
        raise document.error((), "a job is a mapping with trackers, datasets and attacks")
    # Users' own components may sit beside the job.
    if str(document.folder) not in sys.path:
        sys.path.append(str(document.folder))
    outline = _build(document, (), Outline, document.content)
    for section in ("datasets", "attacks"):  # a job that only trains needs neither
        if not getattr(outline, section) and (
            outline.datasets or outline.attacks or not outline.train
        ):
            raise document.error((section,), "is missing")
    seeds = outline.seeds or [0]
    if len(set(seeds)) < len(seeds):
        raise document.error(("seeds",), "a seed is listed twice")
    return Job(
        document,
        outline.name or Path(document.name).stem,
        outline.store if "://" in str(outline.store) else document.folder / expanded(outline.store),
        _build(document, ("resources",), Resources, outline.resources),
        _entries(document, ("trackers",), outline.trackers, TRACKERS),
        _entries(document, ("datasets",), outline.datasets or [], DATASETS),
        _trainings(document, outline.train or []),
        _entries(document, ("attacks",), outline.attacks or [], ATTACKS),
        _entries(document, ("defences",), outline.defences or [], DEFENCES),
        seeds,
    )


def _trainings(document: Document, items: list[Any]) -> list[TrainingEntry]:
    entries: dict[str, TrainingEntry] = {}
    for index, item in enumerate(items):
        place = ("train", index)
        if not isinstance(item, Mapping):
            raise document.error(place, "must be a mapping with a label, a tracker and datasets")
        training = _build(document, place, Training, item)
        if training.label in entries:
            raise document.error((*place, "label"), f"{training.label!r} is used twice")
        datasets = _entries(
            document, (*place, "datasets"), training.datasets, DATASETS, split="train"
        )
        entries[training.label] = TrainingEntry(training, datasets, place)
    return list(entries.values())


def _entries(
    document: Document,
    section: Place,
    items: list[Any],
    registry: Registry[Component],
    **defaults: Any,
) -> list[Entry[Component]]:
    entries: dict[str, Entry[Component]] = {}
    for place, settings in _expanded(document, section, items):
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
            if ":" in name:
                refuse_namesake(name, document.folder)
        if RESERVED_LABELS.get(registry.kind) == label != name:
            raise document.error(
                (*place, "label"), f"{label!r} is kept for the baseline of that name"
            )
        settings = {k: v for k, v in defaults.items() if hasattr(kind, k)} | settings
        if kind is Foreign:
            settings |= {"target": name, "args": _arguments(document, settings.get("args", {}))}
        component = _build(document, place, kind, settings, also_known=("name", "label", "sweep"))
        entries[label] = Entry(name, label, component, place, frozenset(settings))
    return list(entries.values())


def _expanded(
    document: Document, section: Place, items: list[Any]
) -> Iterator[tuple[Place, dict[str, Any]]]:
    """Each entry as a mapping; one with a `sweep` as a labelled mapping for each combination."""
    for index, item in enumerate(items):
        place = (*section, index)
        settings = dict(item) if isinstance(item, Mapping) else {"name": item}
        sweep = settings.pop("sweep", {})
        if not (
            isinstance(sweep, Mapping) and all(v and isinstance(v, list) for v in sweep.values())
        ):
            raise document.error((*place, "sweep"), "must map settings to lists of values")
        if twice := sweep.keys() & settings.keys():
            raise document.error((*place, "sweep"), f"{min(twice)} is also given outside the sweep")
        if math.prod(map(len, sweep.values())) > MAX_SWEEP:
            raise document.error((*place, "sweep"), f"may have at most {MAX_SWEEP} combinations")
        for values in product(*sweep.values()):
            chosen = dict(zip(sweep, values, strict=True))
            if chosen:
                parts = [
                    settings.get("label", settings.get("name")),
                    *map("{}={}".format, sweep, values),
                ]
                chosen["label"] = " ".join(map(str, parts))
            yield place, settings | chosen


def _arguments(document: Document, value: Any) -> Any:
    """For a foreign tracker. One that names a file or folder becomes a path, so it is hashed."""
    if isinstance(value, dict):
        return {key: _arguments(document, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_arguments(document, item) for item in value]
    value = with_yaml_type(value)
    with suppress(OSError, TypeError, ValueError):  # most arguments are no path at all
        if (path := document.folder / expanded(value)) != document.folder and path.exists():
            return path
    return value


def _build(
    document: Document,
    place: Place,
    kind: Any,
    settings: Mapping[str, Any],
    also_known: tuple[str, ...] = (),
) -> Any:
    """A dataclass from its settings, with paths resolved against the job's folder."""
    known = [each.name for each in fields(kind) if each.init]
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
    return replace(built, **{n: document.folder / expanded(path) for n, path in paths.items()})
