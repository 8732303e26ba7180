"""What a run hands back."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from orchestrator.planning.plan import Plan
from orchestrator.store.sql import Views
from orchestrator.store.trainings import TrainingFiles


@dataclass(frozen=True)
class Results:
    store: Path
    scores: pa.Table  # this job's rows of the `scores` view
    costs: pa.Table  # mean queries and RMS a frame, for each combination of labels, in job order
    failures: pa.Table  # this job's failed rows of `runs`
    perturbations: dict[str, Path]  # each finished training's file, by label
    training_errors: dict[str, str]

    @property
    def ok(self) -> bool:
        return not (self.failures.num_rows or self.training_errors)


def collect_results(plan: Plan, manifest: str, training_errors: dict[str, str]) -> Results:
    views = Views(plan.store, only_manifest=manifest)
    costs = views.query(
        """
        SELECT tracker, dataset, attack, defence, avg(queries) AS queries, avg(rms) AS rms
        FROM frames WHERE event IN ('track', 'fail') GROUP BY ALL
        """
    )
    job_order = dict.fromkeys(
        (u.tracker.label, u.dataset.label, u.attack.label) for u in plan.units
    )
    row_of = {(r["tracker"], r["dataset"], r["attack"]): r for r in costs.to_pylist()}
    return Results(
        plan.store.root,
        views.query("FROM scores"),
        pa.Table.from_pylist([row_of[key] for key in job_order if key in row_of], costs.schema),
        views.query("FROM runs WHERE status = 'failed' ORDER BY ALL"),
        {
            training.label: TrainingFiles(plan.store, training.key).path(training.recipe.iterations)
            for training in plan.trainings
            if training.label not in training_errors
        },
        training_errors,
    )
