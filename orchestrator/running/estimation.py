"""How long a job's remaining work would take, from a short sample of it in this process."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from orchestrator.planning.plan import Plan
from orchestrator.planning.trainings import PlannedTraining
from orchestrator.planning.units import Unit
from orchestrator.running.binding import task_of
from orchestrator.store.trainings import TrainingFiles
from workers.device import Device, local_device
from workers.replay import sample
from workers.runner import Task
from workers.trackers.siamese import SiameseModel
from workers.universal.shards import ShardWorker

TYPICAL_RMS = 20.0


class Estimate(NamedTuple):
    work: str
    queries: float
    seconds: float  # for one worker
    device: str
    error: str | None = None  # of the sample; the figures are then NaN


def estimate_plan(plan: Plan) -> Iterator[Estimate]:
    resources = plan.job.resources
    device = local_device(resources.batch_size, wants_gpu=resources.gpus != 0)
    for training in plan.pending_trainings:
        seconds = _step_seconds(training, device) * _steps_left(plan, training)
        yield Estimate(f"training {training.label}", 0, seconds, device.description)
    groups: dict[tuple[str, ...], list[Unit]] = defaultdict(list)
    for unit in plan.pending.values():
        groups[unit.labels].append(unit)
    for _, alike in groupby(groups.values(), lambda units: units[0].tracker.id):
        tracker = None
        for units in alike:
            unit, frames = units[0], sum(len(each.clip) - 1 for each in units)
            tracker = tracker or unit.tracker.model.build(unit.tracker.weights, device)
            seconds, queries, error = sample(tracker, device, _stand_in(plan, unit))
            work = " / ".join(label for label in unit.labels if label != "none")
            yield Estimate(work, queries * frames, seconds * frames, device.description, error)


def _stand_in(plan: Plan, unit: Unit) -> Task:
    """The unit, with placeholders for the results that it is waiting for."""
    untrained = {training.key: training.initial for training in plan.trainings}
    return task_of(unit, lambda _: [TYPICAL_RMS] * len(unit.clip), lambda each: untrained[each.key])


def _steps_left(plan: Plan, training: PlannedTraining) -> int:
    files = TrainingFiles(plan.store, training.key)
    wanted = files.missing(training.kept_iterations)
    saved = files.latest(wanted[0])
    return wanted[-1] - (saved[2] if saved else 0)


def _step_seconds(training: PlannedTraining, device: Device) -> float:
    model, recipe = training.tracker.model, training.recipe
    assert isinstance(model, SiameseModel)
    few = replace(recipe, shard_size=min(recipe.shard_size, 4)) if device.name == "cpu" else recipe
    worker = ShardWorker(model, training.tracker.weights, training.sources, few, device)
    worker.contribute(training.initial, 0, [0])
    began = time.perf_counter()
    worker.contribute(training.initial, 1, [0])
    return (time.perf_counter() - began) * len(few.shards)
