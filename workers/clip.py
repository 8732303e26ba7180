"""A sequence as every dataset reader describes it."""

import hashlib
from dataclasses import dataclass, replace

from workers.boxes import Box, Floats
from workers.frames import Frames
from workers.hashing import digest


@dataclass(frozen=True, eq=False)
class Clip:
    name: str
    frames: Frames
    truth_xywh: Floats  # a row per frame; NaN or an empty box where there is no annotation

    def __len__(self) -> int:
        return len(self.frames)

    def box(self, frame: int) -> Box:
        return Box(*self.truth_xywh[frame].tolist())

    def head(self, count: int | None) -> "Clip":
        return replace(self, frames=self.frames.head(count), truth_xywh=self.truth_xywh[:count])

    def digest(self) -> str:
        truth = hashlib.sha256(self.truth_xywh.tobytes()).hexdigest()
        return digest(self.name, truth, self.frames.digest())
