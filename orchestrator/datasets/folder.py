"""The user's own images."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from orchestrator.datasets.base import DatasetOnDisk, Readers, complete, startable
from orchestrator.datasets.box_file import read_boxes
from orchestrator.datasets.listing import files_by_name, images_in, subfolders
from workers.boxes import is_valid
from workers.clip import Clip
from workers.errors import InputError
from workers.frames import Frames, ImageFiles

TRUTH_NAMES = ("groundtruth.txt", "groundtruth_rect.txt")


@dataclass(frozen=True, kw_only=True)
class Folder(DatasetOnDisk):
    """A folder of images with a first box or a ground-truth file, or a folder of such folders."""

    # Either makes `root` a single sequence.
    groundtruth: Path | None = None
    box: tuple[float, float, float, float] | None = None

    def __post_init__(self) -> None:
        if self.groundtruth and self.box:
            raise ValueError("give either `box` or `groundtruth`, not both")

    def find(self) -> Readers:
        is_one_sequence = self.groundtruth or self.box or _truth_in(self.root)
        below = [] if is_one_sequence else [path for path in subfolders(self.root) if _images(path)]
        if not (below or _images(self.root)):
            raise InputError(f"{self.root}: no images here, in img/, or in the folders inside")
        folders = {path.name: path for path in below} or {self.root.resolve().name: self.root}
        return {name: partial(self._read, name, folder) for name, folder in folders.items()}

    def annotated(self, name: str, frames: Frames, truth_file: Path | None) -> Clip:
        """With only a first box, the clean track will stand in for the rest."""
        if truth_file:
            source, boxes = truth_file, read_boxes(truth_file)
        elif self.box:
            source, boxes = self.root, np.array([self.box], np.float64)
        else:
            raise InputError(f"{frames.source(0)}: needs a first `box`, or a `groundtruth` file")
        if len(boxes) == 1:
            boxes = np.pad(boxes, [(0, max(len(frames) - 1, 0)), (0, 0)], constant_values=np.nan)
        clip = Clip(name, frames, boxes, has_truth=bool(is_valid(boxes[1:]).any()))
        return startable(complete(clip, source), source)

    def _read(self, name: str, folder: Path) -> Clip:
        truth_file = None if self.box else self.groundtruth or _truth_in(folder)
        return self.annotated(name, ImageFiles(tuple(_images(folder))), truth_file)


def _images(folder: Path) -> list[str]:
    return images_in(folder / "img") or images_in(folder)


def _truth_in(folder: Path) -> Path | None:
    files = files_by_name(folder)
    return next((files[name] for name in TRUTH_NAMES if name in files), None)
