"""`score` on a whole VOT benchmark."""

from functools import partial

import orchestrator
from benchmarks.material import Material
from benchmarks.timing import median_seconds


def whole_benchmark(material: Material) -> None:
    data = material.root / "data"
    vot = data / "results/vot2018/DaSiamRPN", "vot2018", data / "annotations/VOT2018.json"
    print(f"VOT2018, files included: {median_seconds(partial(orchestrator.score, *vot)):.2f} s")
