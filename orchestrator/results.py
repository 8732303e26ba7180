"""What a run hands back."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from orchestrator.plan import Plan
from orchestrator.store.sql import Views


@dataclass(frozen=True)
class Results:
    store: Path
    scores: pa.Table  # this job's rows of the `scores` view
    costs: pa.Table  # mean queries and RMS a frame, for each combination of labels, in job order
    failures: pa.Table  # this job's failed rows of `runs`

    @property
    def ok(self) -> bool:
        return not self.failures.num_rows


def collect_results(plan: Plan, manifest: str) -> Results:
    views = Views(plan.store, only_manifest=manifest)
    costs = views.query(
        """
        SELECT tracker, dataset, attack, defence, avg(queries) AS queries, avg(rms) AS rms
        FROM frames WHERE event <> 'start' GROUP BY ALL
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
    )
