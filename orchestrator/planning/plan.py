"""The whole plan."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from os import PathLike
from typing import Any

from orchestrator.job.model import Job
from orchestrator.planning.attacks import AttackPlanner
from orchestrator.planning.trainings import PlannedTraining, plan_training
from orchestrator.planning.units import (
    CLEAN,
    UNDEFENDED,
    PlannedAttack,
    PlannedDefence,
    Unit,
    plan_dataset,
    plan_defence,
    plan_tracker,
    units_of,
)
from orchestrator.store.folder import Store
from orchestrator.store.trainings import TrainingFiles


@dataclass(frozen=True, repr=False)
class Plan:
    job: Job
    store: Store
    units: list[Unit]
    trainings: list[PlannedTraining]
    done: set[str]  # keys of the units and trainings that were finished when the plan was made

    @property
    def pending(self) -> dict[str, Unit]:
        """By key: labels with equal settings share their units."""
        own = [unit for unit in self.units if unit.key not in self.done]
        references = [unit.reference for unit in own if unit.reference]
        return {unit.key: unit for unit in references + own if unit.key not in self.done}

    @property
    def pending_trainings(self) -> list[PlannedTraining]:
        return [training for training in self.trainings if training.key not in self.done]

    def manifest_rows(self) -> Iterator[dict[str, Any]]:
        for key, tracker, dataset, attack, defence, clip, seed, *_ in self.units:
            yield {
                "job": self.job.name,
                "tracker": tracker.label,
                "tracker_id": tracker.label_id,
                "dataset": dataset.label,
                "dataset_id": dataset.id,
                "attack": attack.label,
                "attack_id": attack.id,
                "defence": defence.label,
                "defence_id": defence.id,
                "like": attack.matches and attack.matches.label,
                "like_id": attack.matches and attack.matches.id,
                "benchmark": dataset.benchmark,
                "is_whole": dataset.is_whole,
                "against": "ground truth" if clip.has_truth else "clean track",
                "sequence": clip.name,
                "seed": seed,
                "key": key,
            }

    def training_rows(self) -> list[dict[str, Any]]:
        return [
            {"label": t.label, "tracker": t.tracker.label, "key": t.key} for t in self.trainings
        ]


def make_plan(job: Job, store_location: str | PathLike[str] | None) -> Plan:
    store, document = Store.at(store_location or job.store), job.document
    datasets = []
    for entry in job.datasets:
        with document.blame(entry.place):
            datasets.append(plan_dataset(entry, entry.component.clips()))
    clips = [clip for dataset in datasets for clip in dataset.clips_by_digest.values()]
    trackers = {entry.label: plan_tracker(document, entry) for entry in job.trackers}
    trainings = {
        t.training.label: plan_training(document, t, trackers, clips) for t in job.trainings
    }
    planner = AttackPlanner(job, list(trackers.values()), clips, trainings)
    attacks = [planner.plan(entry) for entry in job.attacks]

    defences = [plan_defence(document, entry) for entry in job.defences] or [UNDEFENDED]
    units = [
        unit
        for tracker, dataset in product(trackers.values(), datasets)
        for (attack, defence), seed in product(_pairings(attacks, defences), job.seeds)
        for unit in units_of(tracker, dataset, attack, defence, seed)
    ]
    unfinished = {
        t.key for t in trainings.values() if TrainingFiles(store, t.key).missing(t.kept_iterations)
    }
    done = store.done_keys() | ({training.key for training in trainings.values()} - unfinished)
    return Plan(job, store, units, list(trainings.values()), done)


def _pairings(
    attacks: list[PlannedAttack], defences: list[PlannedDefence]
) -> list[tuple[PlannedAttack, PlannedDefence]]:
    """Each with each. A defence also runs on clean video, beside no defence, to show its cost."""
    pairs = list(product(attacks, defences))
    if any(defence.id != UNDEFENDED.id for defence in defences):
        clean = next((attack for attack in attacks if attack.id == CLEAN.id), CLEAN)
        undefended = next((each for each in defences if each.id == UNDEFENDED.id), UNDEFENDED)
        pairs = [(clean, defence) for defence in (undefended, *defences)] + pairs
    return list(
        {(attack.label, defence.label): (attack, defence) for attack, defence in pairs}.values()
    )
