"""The Ray actors: one that runs units, and one that computes training shards."""

import sys
from collections.abc import Sequence
from typing import NamedTuple

import ray

from workers.device import Device, tune_process
from workers.provenance import library_versions
from workers.runner import Outcome, Runner, Task
from workers.trackers.base import TrackerModel, Weights
from workers.trackers.siamese import SiameseModel
from workers.training.pairs import Source
from workers.universal.pattern import Pattern
from workers.universal.recipe import Recipe
from workers.universal.shards import Contribution, ShardWorker

POLL_SECONDS = 0.5


class Report(NamedTuple):
    outcomes: list[Outcome]
    progress: dict[str, tuple[int, int]]
    device: str
    versions: dict[str, str]


class Post(NamedTuple):
    """What every actor is told when it starts."""

    device: Device
    threads: int
    import_folders: Sequence[str]

    def take_up(self) -> Device:
        sys.path.extend(self.import_folders)
        tune_process(self.threads)
        return self.device


@ray.remote
class Worker:
    """A runner that the driver feeds, and polls for progress."""

    def __init__(self, post: Post) -> None:
        self._device = post.take_up()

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


@ray.remote
class Learner:
    def __init__(
        self, post: Post, assignment: tuple[SiameseModel, Weights, Sequence[Source], Recipe]
    ) -> None:
        self._shards = ShardWorker(*assignment, post.take_up())

    def contribute(
        self, pattern: Pattern, iteration: int, shards: Sequence[int]
    ) -> list[Contribution]:
        return self._shards.contribute(pattern, iteration, shards)
