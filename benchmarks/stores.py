"""Jobs and stores with many units, from a tracker that costs nothing."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pyarrow as pa

from orchestrator.store.folder import UNITS, Store
from workers.boxes import Box
from workers.device import Device
from workers.perturbation import Array
from workers.trackers.base import Query, Step, Tracker, TrackerModel, Weights

SEQUENCES, LONG_FRAMES = 100, 1000


class StillTracker(Tracker):
    def start(self, pixels: Array, box: Box) -> Box:
        return box

    def step(self, queries: Sequence[Query]) -> list[Step]:
        return [Step(query.state, 1.0, query.state) for query in queries]


class Still(TrackerModel):
    """Costs nothing."""

    def build(self, weights: Weights, device: Device) -> StillTracker:
        return StillTracker()


def many_units_job(folder: Path, units: int, attacks: list[Any]) -> dict[str, Any]:
    for number in range(SEQUENCES):
        (clip := folder / "clips" / str(number)).mkdir(parents=True)
        (clip / "groundtruth.txt").write_text("4,4,8,8\n" * 2)
        for frame in range(2):
            cv2.imwrite(str(clip / f"{frame}.png"), np.zeros((16, 16, 3), np.uint8))
    return {
        "store": folder / "store",
        "trackers": [f"{__name__}:Still"],
        "datasets": [{"name": "folder", "root": folder / "clips"}],
        "attacks": attacks,
        "seeds": list(range(units // SEQUENCES // len(attacks))),
    }


def lengthen_units(store: Store) -> None:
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
