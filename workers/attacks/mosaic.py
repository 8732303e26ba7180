"""A black-box attack that searches over a pattern of signs pinned to the target."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Interval

from workers.attacks.base import TWIN, Budget, FrameAttack, Search
from workers.attacks.targeted import Targeted
from workers.boxes import Box, overlap
from workers.perturbation import Perturbation
from workers.scene import Scene
from workers.settings import Count

CELLS = 16


@dataclass(kw_only=True)
class Mosaic(Targeted, FrameAttack):
    """Black-box: redraws blocks of a pattern on the target, and keeps those that move the box."""

    linf: Annotated[int, Interval(ge=0, le=255)] = 32
    queries: Count = 10  # the twin's included
    search: bool = True  # false is the control: the same kind of pattern, never improved

    uses_twin = True

    @property
    def budget(self) -> Budget:
        return Budget(self.queries, linf=self.linf)

    def start(self, box: Box) -> None:
        self._first_box: Box | None = box

    def perturb(self, scene: Scene) -> Search[Perturbation]:
        rng = scene.rng
        if self._first_box:
            self.set_out(scene.index - 1, self._first_box, scene.seed)
            self._signs, self._first_box = rng.choice([-1, 1], (CELLS, CELLS, 3)), None
        (real,) = yield [TWIN]
        self.fake_box = self.fake_in_frame(scene.index, real) if self.is_targeted else None
        margin = (real.w + real.h) / 2
        side = math.sqrt((real.w + margin) * (real.h + margin))
        square = Box(real.x + (real.w - side) / 2, real.y + (real.h - side) / 2, side, side)
        best, signs = math.inf, self._signs
        for _ in range(self.queries - 1 if self.search else 0):
            (box,) = yield [scene.tiled(self.linf * signs, square)]
            loss = 1 - overlap(box, self.fake_box) if self.fake_box else overlap(box, real)
            if loss < best:
                best, self._signs = loss, signs
            if not best:
                break
            signs, size = self._signs.copy(), rng.integers(2, 5)
            top, left = rng.integers(CELLS - size + 1, size=2)
            signs[top : top + size, left : left + size] = rng.choice([-1, 1], 3)
        return scene.tiled(self.linf * self._signs, square)
