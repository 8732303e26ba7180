"""The outside data that the benchmarks use, as entries of a job."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

THE_EIGHT = ["Bird2", "Bolt2", "CarScale", "Couple", "Crossing", "Dog", "Man", "Surfer"]
THE_SEVEN = ["Diving", "Football1", "Freeman1", "MotorRolling", "Skiing", "Toy", "Vase"]


@dataclass(frozen=True)
class Material:
    root: Path

    @property
    def nanotrack(self) -> dict[str, Any]:
        return {"name": "nanotrack-v3", "weights": self.root / "weights/nanotrackv3.pth"}

    @property
    def the_eight(self) -> dict[str, Any]:
        otb = self.root / "data/otb"
        return {"name": "otb", "root": otb, "sequences": THE_EIGHT, "max_frames": 100}

    @property
    def the_seven(self) -> dict[str, Any]:
        return {"name": "otb", "root": self.root / "data/otb", "sequences": THE_SEVEN}

    @property
    def wakeboard(self) -> dict[str, Any]:
        uav = self.root / "data/uav123_10fps"
        return {
            "name": "folder",
            "label": "wakeboard7",
            "root": uav / "data_seq/UAV123_10fps/wakeboard7",
            "groundtruth": uav / "anno/UAV123_10fps/wakeboard7.txt",
        }
