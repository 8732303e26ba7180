"""`score`: a whole VOT benchmark, and how its time grows up to the size of LaSOT."""

import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import orchestrator
from benchmarks.material import Material
from benchmarks.timing import median_seconds
from orchestrator.datasets.tables import LASOT_TEST

LASOT_SEQUENCES, LASOT_LENGTH = 280, 2464  # 690,000 frames


def whole_benchmarks(material: Material) -> None:
    data = material.root / "data"
    vot = data / "results/vot2018/DaSiamRPN", "vot2018", data / "annotations/VOT2018.json"
    print(f"VOT2018, files included: {median_seconds(partial(orchestrator.score, *vot)):.2f} s")
    seconds = []
    for count in (LASOT_SEQUENCES // 10, LASOT_SEQUENCES):
        with tempfile.TemporaryDirectory() as scratch:
            index = _write_lasot(Path(scratch), count)
            seconds.append(median_seconds(partial(orchestrator.score, scratch, "lasot", index)))
        print(f"{count * LASOT_LENGTH:,} frames of LaSOT: {seconds[-1]:.2f} s")
    print(f"ten times the frames: {seconds[1] / seconds[0]:.1f} x")


def _write_lasot(folder: Path, count: int) -> Path:
    rng, index = np.random.default_rng(0), {}
    for name in sorted(LASOT_TEST)[:count]:
        truth = rng.integers(50, 400, (LASOT_LENGTH, 4))
        np.savetxt(folder / f"{name}.txt", truth + rng.normal(0, 9, truth.shape), "%.4f", ",")
        index[name] = {
            "video_dir": name,
            "img_names": [f"{name}/img/{frame + 1:08d}.jpg" for frame in range(LASOT_LENGTH)],
            "gt_rect": truth.tolist(),
            "absent": [1] * LASOT_LENGTH,
        }
    (path := folder / "LaSOT.json").write_text(json.dumps(index))
    return path
