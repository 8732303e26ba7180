"""A sequence as every dataset reader describes it."""

from dataclasses import dataclass, replace

from workers.boxes import Box, Floats


@dataclass(frozen=True, eq=False)
class Clip:
    name: str
    frame_paths: tuple[str, ...]
    truth_xywh: Floats  # a row per frame; NaN or an empty box where there is no annotation

    def __len__(self) -> int:
        return len(self.frame_paths)

    def box(self, frame: int) -> Box:
        return Box(*self.truth_xywh[frame].tolist())

    def head(self, frames: int | None) -> "Clip":
        return replace(
            self, frame_paths=self.frame_paths[:frames], truth_xywh=self.truth_xywh[:frames]
        )
