"""The Ray actor: a runner that the driver feeds, and polls for progress."""

import sys
from collections.abc import Sequence
from typing import NamedTuple

import ray

from workers.device import Device, tune_process
from workers.provenance import library_versions
from workers.runner import Outcome, Runner, Task
from workers.trackers.base import TrackerModel, Weights

POLL_SECONDS = 0.5


class Report(NamedTuple):
    outcomes: list[Outcome]
    progress: dict[str, tuple[int, int]]
    device: str
    versions: dict[str, str]


@ray.remote
class Worker:
    def __init__(self, device: Device, threads: int, import_folders: Sequence[str]) -> None:
        sys.path.extend(import_folders)
        tune_process(threads)
        self._device = device

    def advance(
        self, tasks: Sequence[Task], tracker: tuple[TrackerModel, Weights] | None
    ) -> Report:
        """Take on `tasks` and work for a moment. `tracker` replaces the one in use."""
        if tracker:
            model, weights = tracker
            self._runner = Runner(model.build(weights, self._device), self._device)
        for task in tasks:
            self._runner.add(task)
        outcomes = self._runner.advance(POLL_SECONDS)
        progress = self._runner.progress()
        return Report(outcomes, progress, self._device.description, library_versions())
