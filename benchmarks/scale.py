"""The driver and the store at size, and how work spreads over actors."""

import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import psutil
import pyarrow as pa

import orchestrator
from benchmarks.material import Material
from orchestrator.store.folder import UNITS, Store
from workers.boxes import Box
from workers.device import Device
from workers.perturbation import Array
from workers.trackers.base import Query, Step, Tracker, TrackerModel, Weights

SEQUENCES, SEEDS, LONG_FRAMES = 100, 100, 1000


class StillTracker(Tracker):
    def start(self, pixels: Array, box: Box) -> Box:
        return box

    def step(self, queries: Sequence[Query]) -> list[Step]:
        return [Step(query.state, 1.0, query.state) for query in queries]


class Still(TrackerModel):
    """Costs nothing."""

    def build(self, weights: Weights, device: Device) -> StillTracker:
        return StillTracker()


def two_workers(material: Material) -> None:
    job = {
        "trackers": [material.nanotrack],
        "datasets": [material.the_eight | {"max_frames": 30}],
        "attacks": ["iou"],
        "seeds": [0, 1],
    }
    sql = "SELECT sum(queries) / (max(epoch(finished)) - min(epoch(finished) - seconds)) FROM runs"
    rates = []
    for workers in (1, 2):
        with tempfile.TemporaryDirectory() as store:
            orchestrator.run(job, store=store, workers=workers)
            rates.append(orchestrator.query(store, sql)[0][0].as_py())
    print(f"queries a second: {rates[0]:.0f}, then {rates[1]:.0f}; {rates[1] / rates[0]:.2f} x")


def many_units(material: Material) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        job, units = _tiny_job(Path(scratch)), SEQUENCES * SEEDS
        memory = _sample_memory(finished := threading.Event())
        seconds = _seconds(lambda: orchestrator.run(job, workers=2))
        finished.set()
        print(f"{units:,} units, start-up and scores included: {units / seconds:.0f} a second")
        early, late = (memory[int(share * len(memory))] / 1e6 for share in (0.25, 0.8))
        print(f"driver memory: {early:.0f} MB at a quarter of that time, {late:.0f} MB at 80%")
        print(f"resuming it: {_seconds(lambda: orchestrator.run(job)):.1f} s")

        _lengthen_units(Store.existing(job["store"]))
        frames = f"{units * LONG_FRAMES:,} frames"
        print(f"compacting {frames}: {_seconds(lambda: orchestrator.compact(job['store'])):.1f} s")
        seconds = _seconds(lambda: orchestrator.query(job["store"], "FROM scores"))
        print(f"scores over them: {seconds:.1f} s")
        seconds = _seconds(lambda: orchestrator.report(job["store"], Path(scratch, "report.html")))
        print(f"a report on them: {seconds:.1f} s")


def _tiny_job(folder: Path) -> dict[str, Any]:
    for number in range(SEQUENCES):
        (clip := folder / "clips" / str(number)).mkdir(parents=True)
        (clip / "groundtruth.txt").write_text("4,4,8,8\n" * 2)
        for frame in range(2):
            cv2.imwrite(str(clip / f"{frame}.png"), np.zeros((16, 16, 3), np.uint8))
    return {
        "store": folder / "store",
        "trackers": [f"{__name__}:Still"],
        "datasets": [{"name": "folder", "root": folder / "clips"}],
        "attacks": ["clean"],
        "seeds": list(range(SEEDS)),
    }


def _lengthen_units(store: Store) -> None:
    """To 1,000 frames each, with boxes that do not compress."""
    rng, keys = np.random.default_rng(0), store.names(UNITS)
    table = store.read(UNITS, keys[0]).take([0] + [1] * (LONG_FRAMES - 1))
    for key in keys:
        columns: dict[str, Any] = {
            name: rng.uniform(50, 99, LONG_FRAMES) for name in ("x", "y", "w", "h", "rms")
        }
        columns |= {f"true_{name}": rng.integers(50, 99, LONG_FRAMES) for name in "xywh"}
        columns |= {"key": pa.repeat(key, LONG_FRAMES), "frame": np.arange(LONG_FRAMES)}
        merged = {name: columns.get(name, table[name]) for name in table.column_names}
        store.write(UNITS, key, pa.table(merged, table.schema))


def _seconds(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def _sample_memory(finished: threading.Event) -> list[int]:
    samples: list[int] = []

    def sample() -> None:
        while not finished.wait(0.5):
            samples.append(psutil.Process().memory_info().rss)

    threading.Thread(target=sample, daemon=True).start()
    return samples
