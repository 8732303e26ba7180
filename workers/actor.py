"""The Ray actors: one that runs units, and one that computes training shards."""

import socket
import sys
from collections.abc import Sequence
from typing import NamedTuple

import ray
import torch

from workers.device import local_device, tune_process
from workers.errors import InputError
from workers.provenance import library_versions
from workers.runner import OUT_OF_MEMORY, Outcome, Runner, Task
from workers.trackers.base import TrackerModel, Weights
from workers.trackers.siamese import SiameseModel
from workers.training.pairs import Source
from workers.universal.pattern import Pattern
from workers.universal.recipe import Recipe
from workers.universal.shards import Contribution, ShardWorker

POLL_SECONDS = 0.5


class Post(NamedTuple):
    """What every actor is told when it starts."""

    threads: int
    has_gpu: bool
    batch_size: int
    import_folders: Sequence[str]


class Greeting(NamedTuple):
    node: str
    device: str
    capacity: int  # units at once


class Report(NamedTuple):
    outcomes: list[Outcome]
    returned: list[str]  # keys of units that it had no memory for
    capacity: int
    progress: dict[str, tuple[int, int]]
    versions: dict[str, str]


class Actor:
    def __init__(self, post: Post) -> None:
        sys.path.extend(post.import_folders)
        tune_process(post.threads)
        self._device = local_device(post.batch_size, wants_gpu=post.has_gpu)

    def greet(self) -> Greeting:
        node = f"node {socket.gethostname()} ({ray.util.get_node_ip_address()})"
        return Greeting(node, self._device.description, self._device.units_in_flight)


@ray.remote
class Worker(Actor):
    """A runner that the driver feeds, and polls for progress. An InputError stops the job."""

    _runner: Runner | None = None

    def advance(
        self, tasks: Sequence[Task], tracker: tuple[TrackerModel, Weights] | None
    ) -> Report:
        """Take on `tasks` and work for a moment. `tracker` replaces the one in use."""
        if tracker:
            model, weights = tracker
            self._runner = None  # frees its memory first
            try:
                self._runner = Runner(model.build(weights, self._device), self._device)
            except torch.OutOfMemoryError:
                raise InputError(OUT_OF_MEMORY) from None
        runner = self._runner
        assert runner
        for task in tasks:
            if missing := task.clip.frames.unreachable():
                raise InputError(
                    f"{missing} is missing; every node needs the data at the same path"
                )
            runner.add(task)
        outcomes = runner.advance(POLL_SECONDS)
        return Report(
            outcomes,
            [task.key for task in runner.take_returned()],
            runner.capacity,
            runner.progress(),
            library_versions(),
        )


@ray.remote
class Learner(Actor):
    def __init__(
        self, post: Post, assignment: tuple[SiameseModel, Weights, Sequence[Source], Recipe]
    ) -> None:
        super().__init__(post)
        self._shards = ShardWorker(*assignment, self._device)

    def contribute(
        self, pattern: Pattern, iteration: int, shards: Sequence[int]
    ) -> list[Contribution]:
        try:
            return self._shards.contribute(pattern, iteration, shards)
        except torch.OutOfMemoryError:
            raise InputError(
                "the GPU is out of memory; lower the training's `shard_size`"
            ) from None
