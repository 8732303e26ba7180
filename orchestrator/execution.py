"""Carrying out a plan: trainings first, then the units."""

from orchestrator.binding import Binder
from orchestrator.cluster import Placement, connect
from orchestrator.planning.plan import Plan
from orchestrator.planning.trainings import PlannedTraining
from orchestrator.scheduler import Scheduler
from orchestrator.store.trainings import TrainingFiles
from orchestrator.trainer import Trainer, TrainingFailed
from workers.errors import InputError


def execute(plan: Plan, address: str | None, workers: int | None) -> dict[str, str]:
    """Returns the errors of failed trainings, by label. Failed units are in the store."""
    errors = {}
    with connect(address, workers, [str(plan.job.document.folder)]) as placement:
        for training in plan.pending_trainings:
            try:
                _train(plan, training, placement)
            except (TrainingFailed, InputError) as error:
                errors[training.label] = str(error)
        Scheduler(plan.store, plan.pending, placement).run()
    return errors


def _train(plan: Plan, training: PlannedTraining, placement: Placement) -> None:
    files = TrainingFiles(plan.store, training.key)
    if not files.missing(training.kept_iterations):  # another label had the same settings
        return
    done = plan.store.done_keys()
    unlabelled = {u.key: u for units in training.labelling for u in units if u.key not in done}
    Scheduler(plan.store, unlabelled, placement).run()
    Trainer(training, Binder(plan.store).sources(training), files, placement).run()
