"""The driver at size, and how work spreads over actors."""

import tempfile
import threading
from pathlib import Path

import psutil

import orchestrator
from benchmarks.material import Material
from benchmarks.stores import many_units_job
from benchmarks.timing import seconds_of

UNITS = 10_000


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
        job = many_units_job(Path(scratch), UNITS, ["clean"])
        memory = _sample_memory(finished := threading.Event())
        seconds = seconds_of(lambda: orchestrator.run(job, workers=2))
        finished.set()
        print(f"{UNITS:,} units, start-up and scores included: {UNITS / seconds:.0f} a second")
        early, late = (memory[int(share * len(memory))] / 1e6 for share in (0.25, 0.8))
        print(f"driver memory: {early:.0f} MB at a quarter of that time, {late:.0f} MB at 80%")
        print(f"resuming it: {seconds_of(lambda: orchestrator.run(job)):.1f} s")


def _sample_memory(finished: threading.Event) -> list[int]:
    samples: list[int] = []

    def sample() -> None:
        while not finished.wait(0.5):
            samples.append(psutil.Process().memory_info().rss)

    threading.Thread(target=sample, daemon=True).start()
    return samples
