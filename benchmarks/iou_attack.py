"""The IoU attack through `run`: its damage, and its time per query beside the bare network's."""

import tempfile
from typing import Any

import numpy as np

import orchestrator
from benchmarks.material import Material
from benchmarks.timing import median_seconds
from orchestrator.reports.terminal import describe_scores
from workers.engines.onnx import open_session


def on_otb(material: Material) -> None:
    _measure(material, material.the_eight)


def on_hd_video(material: Material) -> None:
    _measure(material, material.wakeboard)


def bare_network_seconds(material: Material) -> float:
    """The authors' own ONNX export of NanoTrack v3, on one thread, with no crop or decoding."""
    backbone, head = (
        open_session(material.root / f"weights/nanotrack_{part}.onnx", threads=1)
        for part in ("backbone", "head")
    )
    rng = np.random.default_rng(0)
    crop = 255 * rng.random((1, 3, 255, 255), np.float32)
    template = rng.standard_normal((1, 96, 8, 8), np.float32)

    def query() -> None:
        (features,) = backbone.run(None, {"input": crop})
        head.run(None, {"input1": template, "input2": features})

    return median_seconds(query)


def _measure(material: Material, dataset: dict[str, Any]) -> None:
    job = {
        "trackers": [material.nanotrack],
        "datasets": [dataset],
        "attacks": ["clean", "iou", "noise"],
        "seeds": [0, 1, 2],
    }
    with tempfile.TemporaryDirectory() as store:
        before = bare_network_seconds(material)
        results = orchestrator.run(job, store=store, workers=1)
        bare = (before + bare_network_seconds(material)) / 2
        sql = "SELECT sum(seconds) / sum(queries) FROM runs WHERE attack = 'iou'"
        ours = orchestrator.query(store, sql)[0][0].as_py()
    print(describe_scores(results))
    print(f"\n{ours * 1e3:.2f} ms a query; bare network {bare * 1e3:.2f} ms; {ours / bare:.2f} x")
