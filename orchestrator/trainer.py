"""Running one training on Ray: shards out, gradients in, checkpoints to the store."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import ray
from ray.exceptions import RayActorError, RayTaskError
from tqdm import tqdm

from orchestrator.cluster import MAX_ATTEMPTS, Placement
from orchestrator.parameter_server import NotFinite, ParameterServer
from orchestrator.planning.trainings import PlannedTraining
from orchestrator.progress import step_bar
from orchestrator.store.trainings import TrainingFiles
from workers.actor import Learner
from workers.errors import InputError
from workers.training.pairs import Source
from workers.universal.shards import Contribution

CHECKPOINT_SECONDS = 5


class TrainingFailed(Exception):
    pass


class Trainer:
    def __init__(
        self,
        training: PlannedTraining,
        sources: Sequence[Source],
        files: TrainingFiles,
        placement: Placement,
    ) -> None:
        self._training = training
        self._files = files
        self._placement = placement
        tracker, recipe = training.tracker, training.recipe
        self._assignment = ray.put((tracker.model, tracker.weights, sources, recipe))
        count = min(placement.workers, len(recipe.shards))
        self._shards = [recipe.shards[seat::count] for seat in range(count)]
        self._actors = [self._hire() for _ in range(count)]

    def run(self) -> None:
        """Resumes from the last state at or before the first iteration that is still missing."""
        training, files = self._training, self._files
        wanted = files.missing(training.kept_iterations)
        pattern, momentum, iteration = files.latest(wanted[0]) or (training.initial, {}, 0)
        server = ParameterServer(training.recipe, pattern, momentum, iteration)
        losses = files.losses()
        saved = time.monotonic()
        bar: tqdm[Any] = step_bar(f"training {training.label}", iteration, wanted[-1])
        try:
            while server.iteration < wanted[-1]:
                began = time.monotonic()
                row = server.step(self._gather(server))
                losses[server.iteration] = row | {"seconds": time.monotonic() - began}
                bar.set_postfix(loss=f"{row['loss']:.3f}", refresh=False)
                bar.update()
                is_kept = server.iteration in wanted
                if is_kept or time.monotonic() - saved > CHECKPOINT_SECONDS:
                    origin = training.origin | {"iteration": server.iteration}
                    files.save(
                        replace(server.pattern, origin=origin), server.momentum, losses, is_kept
                    )
                    saved = time.monotonic()
        except NotFinite as error:
            raise TrainingFailed(str(error)) from error
        finally:
            bar.close()
            for actor in self._actors:
                ray.kill(actor)

    def _gather(self, server: ParameterServer) -> list[Contribution]:
        by_shard: dict[int, Contribution] = {}
        deaths: Counter[int] = Counter()
        pattern = ray.put(server.pattern)
        calls = {
            self._ask(seat, pattern, server.iteration): seat for seat in range(len(self._actors))
        }
        while calls:
            seat = calls.pop(call := next(iter(calls)))
            try:
                by_shard.update(zip(self._shards[seat], ray.get(call), strict=True))
            except RayTaskError as error:
                is_input = isinstance(error.cause, InputError)
                raise TrainingFailed(str(error.cause if is_input else error)) from error
            except RayActorError as error:
                deaths[seat] += 1
                if deaths[seat] == MAX_ATTEMPTS:
                    raise TrainingFailed(
                        f"a worker failed {MAX_ATTEMPTS} times: {error}"
                    ) from error
                self._actors[seat] = self._hire()
                calls[self._ask(seat, pattern, server.iteration)] = seat
        return [by_shard[shard] for shard in server.recipe.shards]

    def _ask(self, seat: int, pattern: Any, iteration: int) -> Any:
        return self._actors[seat].contribute.remote(pattern, iteration, self._shards[seat])

    def _hire(self) -> Any:
        return self._placement.start(Learner, self._assignment)
