"""Each attack, protocol and tracker, and training, through `run`."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import safetensors.numpy

import orchestrator
from benchmarks.material import Material
from benchmarks.sweep.inputs import write_clip, write_job
from benchmarks.sweep.measure import INTERFACES, Call, Cost, cost_of, growth, print_growth
from benchmarks.weights import some_weights
from workers.trackers import TRACKERS
from workers.universal.pattern import Pattern

Clips = Sequence[tuple[int, tuple[int, int]]]  # the small and the large one's frames and size

LONG = (1000, (320, 240)), (10_000, (320, 240))
WIDE = (30, (608, 342)), (30, (1920, 1080))
SHORT = (5, (640, 480)), (50, (640, 480))
SMALL_BUDGETS = {"iou": {"queries": 14}, "bim": {"steps": 2}}


def attacks_on_long_video(material: Material) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        attacks = _every_attack(Path(scratch), SMALL_BUDGETS)
        _sweep("attack", LONG, ["folder"], trackers=[material.nanotrack], attacks=attacks)


def attacks_on_hd_video(material: Material) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        attacks = _every_attack(Path(scratch), {})
        _sweep("attack", WIDE, ["folder"], trackers=[material.nanotrack], attacks=attacks)


def protocols(material: Material) -> None:
    datasets = ["folder", "vot2018", "vot2018-lt"]
    _sweep("dataset", LONG, datasets, trackers=[material.nanotrack], attacks=["clean"])


def trackers(material: Material) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        entries = []
        for name in TRACKERS.import_paths:
            path = Path(scratch, f"{name}.safetensors")
            if weights := some_weights(TRACKERS[name]()):
                safetensors.numpy.save_file(weights, path)
            entries.append({"name": name, "weights": path if weights else None})
        _sweep("tracker", SHORT, ["folder"], trackers=entries, attacks=["clean"])


def training(material: Material) -> None:
    recipe = {"label": "mine", "tracker": "nanotrack-v3", "iterations": 40, "batch_size": 16}
    for name, clips in ("on long video", LONG), ("on HD video", WIDE):
        with tempfile.TemporaryDirectory() as scratch:
            calls = []
            for size, clip in enumerate(clips):
                root = write_clip(Path(scratch, str(size)), *clip)
                train = [recipe | {"datasets": [{"name": "folder", "root": root}]}]
                job = write_job(root / "job.yaml", trackers=[material.nanotrack], train=train)
                calls.append(Call("run", [job], {"store": "store"}, in_python="assert {}.ok"))
            print_growth(name, *calls)


def _every_attack(folder: Path, settings: dict[str, Any]) -> list[dict[str, Any]]:
    pattern = folder / "blank.safetensors"
    pattern.write_bytes(Pattern.initial("universal", template=127, patch=64).to_bytes())
    settings = settings | {"universal": {"perturbation": pattern}}
    names = ("clean", "noise", "universal", "iou", "mosaic", "fgsm", "bim")
    return [{"name": name, **settings.get(name, {})} for name in names]


def _sweep(axis: str, clips: Clips, readers: list[str], **job: Any) -> None:
    """One job at each size. Its rows are milliseconds for a frame or a query, from `runs`."""
    sql = f"SELECT {axis}, 1e3 * seconds / (frames + queries) FROM runs ORDER BY ALL"
    times: dict[str, dict[str, list[float]]] = {}
    costs: dict[str, list[Cost]] = {interface: [] for interface in INTERFACES}
    for clip in clips:
        with tempfile.TemporaryDirectory() as scratch:
            root = write_clip(Path(scratch, "clips/clip"), *clip).parent
            datasets = [{"name": name, "root": root} for name in readers]
            for interface in INTERFACES:
                (folder := Path(scratch, interface)).mkdir()
                path = write_job(folder / "job.yaml", datasets=datasets, **job)
                call = Call("run", [path], in_python="assert {}.ok")
                costs[interface].append(cost_of(call, interface, folder))
                answer = orchestrator.query(folder / "results", sql).to_pydict().values()
                for label, milliseconds in zip(*answer, strict=True):
                    times.setdefault(label, {}).setdefault(interface, []).append(milliseconds)
    for label, by_interface in times.items():
        print(f"{label:<22}", *(f"{n} {growth(ms, 'ms')}  " for n, ms in by_interface.items()))
    for interface, pair in costs.items():
        seconds, megabytes = zip(*pair, strict=True)
        print(f"the job, {interface:<13} {growth(seconds, 's')}   {growth(megabytes, 'MB', 0)}")
