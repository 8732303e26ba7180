"""The user's own images."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from orchestrator.datasets.base import DatasetOnDisk, Readers, checked_clip
from orchestrator.datasets.box_file import read_boxes
from orchestrator.datasets.listing import files_by_name, images_in, subfolders
from workers.clip import Clip
from workers.errors import InputError

TRUTH_NAMES = ("groundtruth.txt", "groundtruth_rect.txt")


@dataclass(frozen=True, kw_only=True)
class Folder(DatasetOnDisk):
    """A folder of images with a ground-truth file, or a folder of such folders."""

    groundtruth: Path | None = None  # for one sequence whose file has another name or place

    def find(self) -> Readers:
        is_one_sequence = self.groundtruth or _truth_in(self.root)
        below = [] if is_one_sequence else [path for path in subfolders(self.root) if _frames(path)]
        if not (below or _frames(self.root)):
            raise InputError(f"{self.root}: no images here, in img/, or in the folders inside")
        folders = {path.name: path for path in below} or {self.root.resolve().name: self.root}
        return {name: partial(self._read, name, folder) for name, folder in folders.items()}

    def _read(self, name: str, folder: Path) -> Clip:
        if not (truth := self.groundtruth or _truth_in(folder)):
            raise InputError(f"{folder}: has no {TRUTH_NAMES[0]}; name the file in `groundtruth:`")
        return checked_clip(name, _frames(folder), read_boxes(truth), truth)


def _frames(folder: Path) -> list[str]:
    return images_in(folder / "img") or images_in(folder)


def _truth_in(folder: Path) -> Path | None:
    files = files_by_name(folder)
    return next((files[name] for name in TRUTH_NAMES if name in files), None)
