"""The strength of the attacks beyond the papers, and what defences do about them."""

import tempfile
from typing import Any

import orchestrator
from benchmarks.material import Material
from orchestrator.reports.formats import aligned
from orchestrator.reports.terminal import describe_scores


def mosaic(material: Material) -> None:
    controlled = {"name": "mosaic", "sweep": {"search": [True, False]}}
    budgets = [{}, {"linf": 16}, {"linf": 8, "queries": 20}]
    attacks = [controlled | {"label": f"linf={b.get('linf', 32)}"} | b for b in budgets]
    _show(material, attacks=[*attacks, "iou"], seeds=[0, 1, 2])


def white_box(material: Material) -> None:
    targeted = {"name": "bim", "label": "bim, targeted", "trajectory": "beside"}
    _show(
        material,
        attacks=["fgsm", "bim", {"name": "bim", "sweep": {"loss": ["training"]}}, targeted],
    )


def defences(material: Material) -> None:
    _show(material, attacks=["mosaic"], defences=["none", "jpeg", "blur", "median", "bit-depth"])


def _show(material: Material, **more: Any) -> None:
    job = {"trackers": [material.nanotrack], "datasets": [material.the_eight], **more}
    with tempfile.TemporaryDirectory() as store:
        print(describe_scores(orchestrator.run(job, store=store)), end="\n\n")
        sql = "SELECT attack, defence, sum(seconds) FROM runs GROUP BY ALL ORDER BY ALL"
        rows = [list(row.values()) for row in orchestrator.query(store, sql).to_pylist()]
    print(aligned(["attack", "defence", "seconds"], rows, digits=1))
