"""The referee between an attack and a tracker."""

import math
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

from workers.attacks.base import Attack, OutOfQueries
from workers.boxes import Box, overlap
from workers.errors import InputError
from workers.frames import Frame
from workers.perturbation import Image, Perturbation
from workers.randomness import NoiseBanks
from workers.rendering.base import Distortion, Renderer
from workers.scene import Scene
from workers.trackers.base import Query, Step, Tracker

Result = TypeVar("Result")
# Yields queries and is sent their answers, so that one batch can serve several sequences.
Tracking: TypeAlias = Generator[Sequence[Query], list[Step], Result]


class Observation(NamedTuple):
    box: Box
    confidence: float = math.nan
    queries: int = 0
    distortion: Distortion = Distortion(0.0, 0.0)


class Oracle:
    """Counts and caps the queries, holds the delivered frame to the budget, and measures it."""

    def __init__(
        self,
        tracker: Tracker,
        attack: Attack,
        renderer: Renderer,
        banks: NoiseBanks,
        seed: tuple[int | str, ...],
    ) -> None:
        self._tracker = tracker
        self._attack = attack
        self._budget = attack.budget
        self._renderer = renderer
        self._banks = banks
        self._seed = seed
        self._state: Any = None

    def start(self, frame: Frame, box: Box) -> Observation:
        height, width, _ = frame.shape
        if not overlap(box, Box(0, 0, width, height)) or max(box.w, box.h) > 2 * max(frame.shape):
            raise InputError(f"the starting {box} does not fit a frame of {width}x{height}")
        self._state = self._tracker.start(self._renderer.upload(frame), box)
        self._attack.start(box)
        return Observation(box)

    def track(self, frame: Frame, index: int) -> Tracking[Observation]:
        scene = Scene(self._renderer.upload(frame), index, self._seed, self._renderer, self._banks)
        perturbation, queries = yield from self._search(scene)
        if scene.deliver(perturbation).distortion.rms > self._budget.rms:
            perturbation = scene.scaled_to(perturbation, self._budget.rms)
        _, pixels, distortion = scene.deliver(perturbation)
        ((box, confidence, self._state),) = yield [Query(self._state, Image(pixels))]
        if not all(map(math.isfinite, box)):
            raise RuntimeError(f"the tracker returned {box} on frame {index}")
        return Observation(box, confidence, queries, distortion)

    def _search(self, scene: Scene) -> Tracking[tuple[Perturbation, int]]:
        search = self._attack.perturb(scene)
        if isinstance(search, Perturbation):
            return search, 0
        queries, cap = 0, self._budget.queries
        try:
            batch = next(search)
            while batch and queries + len(batch) <= cap:
                queries += len(batch)
                steps = yield [Query(self._state, Image(scene.pixels, each)) for each in batch]
                batch = search.send([step.box for step in steps])
            if not batch:
                raise RuntimeError("the attack yielded a batch with no candidates")
            search.throw(OutOfQueries(f"the attack's budget allows {cap} queries a frame"))
        except StopIteration as end:
            return end.value, queries
        raise RuntimeError("the attack went on asking after its queries had run out")
