"""Fake trajectories: where a targeted attack wants the tracker to go."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from workers.attacks.base import CropScene
from workers.boxes import Box, Floats, is_valid
from workers.randomness import generator_for
from workers.universal.overlay import patch_near

GAP_PIXELS = 2  # between the real box and the fake one
DRIFT_PIXELS = 3  # a frame, along each axis


@dataclass(kw_only=True)
class Targeted:
    """An attack's settings for a fake trajectory, and its progress along it."""

    trajectory: Literal["beside", "direction"] | None = None
    trajectory_file: Path | None = None

    @property
    def is_targeted(self) -> bool:
        return bool(self.trajectory or self.trajectory_file)

    def follow(self, path_xywh: Floats | None) -> None:
        """Take this sequence's boxes from `trajectory_file`."""
        self._path_xywh = path_xywh

    def set_out(self, index: int, box: Box, seed: tuple[int | str, ...]) -> None:
        """At every start and restart."""
        self._drift_xy = DRIFT_PIXELS * generator_for(*seed, "universal").choice([-1, 1], 2)
        self._start = index, box
        self._guide = box

    def fake_in_frame(self, index: int, real: Box) -> Box:
        guide = self._guide_at(index, real)
        x, y = self._centre(guide, guide.w, guide.h)
        return Box(x - guide.w / 2, y - guide.h / 2, guide.w, guide.h)

    def fake_in_crop(self, scene: CropScene, side: int) -> Box:
        guide = scene.view.to_crop(self._guide_at(scene.index, scene.truth))
        return patch_near(*self._centre(guide, side, side), side, scene.view.side)

    def _centre(self, guide: Box, width: float, height: float) -> tuple[float, float]:
        """Of a fake box of this size."""
        x, y, w, h = guide
        if self.trajectory_file or self.trajectory != "beside":
            return x + w / 2, y + h / 2
        if w > h:
            return x + w / 2, y - GAP_PIXELS - height / 2
        return x - GAP_PIXELS - width / 2, y + h / 2

    def _guide_at(self, index: int, real: Box) -> Box:
        """The box in the frame that the fake one is placed by. Without one, it stays put."""
        guide = real
        if self.trajectory_file:
            assert self._path_xywh is not None
            guide = Box(*self._path_xywh[index].tolist())
        elif self.trajectory == "direction":
            start, first = self._start
            shift_x, shift_y = ((index - start) * self._drift_xy).tolist()
            guide = first._replace(x=first.x + shift_x, y=first.y + shift_y)
        if is_valid(np.array([guide]))[0]:
            self._guide = guide
        return self._guide
