"""From a job to its units: checked, keyed by content, and compared with the store."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import product
from os import PathLike
from typing import Any, NamedTuple

from orchestrator.identity import resolved_settings
from orchestrator.job import Entry, Job
from orchestrator.store.folder import Store
from workers import IMPLEMENTATION
from workers.attacks.base import Attack
from workers.attacks.noise import MatchedNoise
from workers.clip import Clip
from workers.errors import unknown
from workers.hashing import digest
from workers.trackers.base import TrackerModel, Weights

NO_DEFENCE = "none"
PRECISION = "float32"


@dataclass(frozen=True, eq=False)
class PlannedTracker:
    label: str
    id: str
    settings: dict[str, Any]
    model: TrackerModel
    weights: Weights = field(repr=False)


@dataclass(frozen=True, eq=False)
class PlannedDataset:
    label: str
    id: str
    benchmark: str
    is_whole: bool
    clips_by_digest: dict[str, Clip] = field(repr=False)


@dataclass(frozen=True, eq=False)
class PlannedAttack:
    label: str
    id: str
    settings: dict[str, Any]
    attack: Attack
    matches: "PlannedAttack | None" = None


class Unit(NamedTuple):
    key: str
    tracker: PlannedTracker
    dataset: PlannedDataset
    attack: PlannedAttack
    clip: Clip
    seed: int
    needs: str | None  # the key of a unit that must be done first


@dataclass(frozen=True, repr=False)
class Plan:
    job: Job
    store: Store
    units: list[Unit]
    done: set[str]  # keys in the store when the plan was made

    @property
    def pending(self) -> dict[str, Unit]:
        """By key: labels with equal settings share their units."""
        return {unit.key: unit for unit in self.units if unit.key not in self.done}

    def manifest_rows(self) -> Iterator[dict[str, Any]]:
        for key, tracker, dataset, attack, clip, seed, _ in self.units:
            yield {
                "job": self.job.name,
                "tracker": tracker.label,
                "tracker_id": tracker.id,
                "dataset": dataset.label,
                "dataset_id": dataset.id,
                "attack": attack.label,
                "attack_id": attack.id,
                "defence": NO_DEFENCE,
                "defence_id": NO_DEFENCE,
                "benchmark": dataset.benchmark,
                "is_whole": dataset.is_whole,
                "sequence": clip.name,
                "seed": seed,
                "key": key,
            }


def make_plan(job: Job, store_location: str | PathLike[str] | None) -> Plan:
    store = Store.at(store_location or job.store)
    attacks = [_plan_attack(job, entry) for entry in job.attacks]
    datasets = list(_plan_datasets(job))
    trackers = list(_plan_trackers(job))
    units = []
    for tracker, dataset, attack, seed in product(trackers, datasets, attacks, job.seeds):
        for clip_id, clip in dataset.clips_by_digest.items():
            shared = IMPLEMENTATION, PRECISION, tracker.id, NO_DEFENCE, clip_id, seed
            needs = digest(shared, attack.matches.id) if attack.matches else None
            units.append(
                Unit(digest(shared, attack.id), tracker, dataset, attack, clip, seed, needs)
            )
    return Plan(job, store, units, store.done_keys())


def _plan_trackers(job: Job) -> Iterator[PlannedTracker]:
    for entry in job.trackers:
        with job.document.blame((*entry.place, "weights")):
            path = entry.component.locate_weights()
            weights = entry.component.read_weights(path) if path else {}
        model = replace(entry.component, weights=path)
        settings = resolved_settings(entry.name, model)
        yield PlannedTracker(entry.label, digest(settings), settings, model, weights)


def _plan_datasets(job: Job) -> Iterator[PlannedDataset]:
    for entry in job.datasets:
        dataset = entry.component
        with job.document.blame(entry.place):
            clips = dataset.clips()
        with ThreadPoolExecutor() as readers:
            by_digest = dict(zip(readers.map(Clip.digest, clips), clips, strict=True))
        identity = digest(dataset.benchmark, sorted(by_digest))
        yield PlannedDataset(
            entry.label, identity, dataset.benchmark, dataset.is_whole(clips), by_digest
        )


def _plan_attack(job: Job, entry: Entry[Attack]) -> PlannedAttack:
    attack, matches = entry.component, None
    settings = resolved_settings(entry.name, attack)
    if isinstance(attack, MatchedNoise):
        others = {e.label: e for e in job.attacks if not isinstance(e.component, MatchedNoise)}
        if attack.like not in others:
            cause = unknown("attack label to match", attack.like, others)
            raise job.document.error((*entry.place, "like"), cause)
        matches = _plan_attack(job, others[attack.like])
        settings["like"] = matches.settings
    return PlannedAttack(entry.label, digest(settings), settings, attack, matches)
