"""Carrying out a plan: trainings first, then the units."""

import ray
from ray.exceptions import RayError

from orchestrator.binding import Binder
from orchestrator.cluster import Placement, connect
from orchestrator.own_code import code_to_ship
from orchestrator.planning.plan import Plan
from orchestrator.planning.trainings import PlannedTraining
from orchestrator.planning.units import PlannedTracker
from orchestrator.scheduler import Scheduler
from orchestrator.store.trainings import TrainingFiles
from orchestrator.trainer import Trainer, TrainingFailed
from workers.actor import Worker
from workers.errors import InputError


def execute(plan: Plan, address: str | None, workers: int | None) -> dict[str, str]:
    """Returns the errors of failed trainings, by label. Failed units are in the store."""
    errors = {}
    job, folder = plan.job, plan.job.document.folder
    names = (
        [e.name for e in job.trackers]
        + [e.name for e in job.attacks]
        + [e.name for e in job.datasets]
    )
    with connect(address, workers, [str(folder)], code_to_ship(names, folder)) as placement:
        for tracker in {u.tracker.id: u.tracker for u in plan.pending.values()}.values():
            if tracker.model.is_foreign:
                _try_out(tracker, placement)
        for training in plan.pending_trainings:
            try:
                _train(plan, training, placement)
            except (TrainingFailed, InputError) as error:
                errors[training.label] = str(error)
        Scheduler(plan.store, plan.pending, placement).run()
    return errors


def _try_out(tracker: PlannedTracker, placement: Placement) -> None:
    """Building it runs its self-check."""
    worker = placement.start(Worker)
    try:
        ray.get(worker.advance.remote([], (tracker.model, tracker.weights)))
    except RayError as error:
        cause = getattr(error, "cause", None)
        raise InputError(
            f"{tracker.label}: {cause if isinstance(cause, InputError) else error}"
        ) from error
    finally:
        ray.kill(worker)


def _train(plan: Plan, training: PlannedTraining, placement: Placement) -> None:
    files = TrainingFiles(plan.store, training.key)
    if not files.missing(training.kept_iterations):  # another label had the same settings
        return
    done = plan.store.done_keys()
    unlabelled = {u.key: u for units in training.labelling for u in units if u.key not in done}
    Scheduler(plan.store, unlabelled, placement).run()
    Trainer(training, Binder(plan.store).sources(training), files, placement).run()
