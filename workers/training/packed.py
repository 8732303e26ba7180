"""Many clips in a few flat arrays, which actors share through Ray without copying them."""

import os
from array import array
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workers.boxes import Floats
from workers.clip import Clip
from workers.frames import ImageFiles


@dataclass(frozen=True, eq=False)
class PackedClips(Sequence[Clip]):
    """Each clip's images lie in one folder. Every reason to skip a frame becomes `absent`."""

    folders: NDArray[np.str_]  # each distinct one, once
    files: NDArray[np.str_]
    # For each clip:
    names: NDArray[np.str_]
    folder_ids: NDArray[np.int32]
    ends: NDArray[np.int64]
    has_truth: NDArray[np.bool_]
    opening_bytes: NDArray[np.int64]  # the first image's file size, a cheap stand-in for its hash
    # For each frame:
    file_ids: NDArray[np.int32]
    truth_xywh: Floats
    absent: NDArray[np.bool_]

    @classmethod
    def of(cls, clips: Iterable[Clip]) -> "PackedClips":
        """Leaves out clips whose target is never visible, and holds only one clip at a time."""
        folders: dict[str, int] = {}
        files: dict[str, int] = {}
        names, folder_ids, ends, has_truth, opening_bytes = [], [], [], [], []
        size_of = cache(file_size)  # many targets share an image
        file_ids, boxes, absent = array("i"), bytearray(), bytearray()
        for clip in clips:
            if not (visible := clip.is_visible).any():
                continue
            paths = [clip.frames.source(n).rpartition(os.sep) for n in range(len(clip))]
            file_ids.extend(files.setdefault(file, len(files)) for _, _, file in paths)
            folder_ids.append(folders.setdefault("".join(paths[0][:2]), len(folders)))
            names.append(clip.name)
            ends.append(len(file_ids))
            has_truth.append(clip.has_truth)
            opening_bytes.append(size_of(clip.frames.source(0)))
            boxes += clip.truth_xywh.tobytes()
            absent += (~visible & clip.has_truth).tobytes()
        return cls(
            np.array(list(folders), np.str_),
            np.array(list(files), np.str_),
            np.array(names, np.str_),
            np.array(folder_ids, np.int32),
            np.array(ends, np.int64),
            np.array(has_truth, np.bool_),
            np.array(opening_bytes, np.int64),
            np.array(file_ids, np.int32),
            np.frombuffer(boxes, np.float64).reshape(-1, 4),
            np.frombuffer(absent, np.bool_),
        )

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        index = range(len(self))[index]
        rows = slice(self._start(index), self.ends[index])
        folder = str(self.folders[self.folder_ids[index]])
        paths = tuple(folder + file for file in self.files[self.file_ids[rows]].tolist())
        return Clip(
            str(self.names[index]),
            ImageFiles(paths),
            self.truth_xywh[rows],
            absent=self.absent[rows],
            has_truth=bool(self.has_truth[index]),
        )

    def opening(self, index: int) -> str:
        """The path of a clip's first image."""
        return self.folders[self.folder_ids[index]] + self.files[self.file_ids[self._start(index)]]

    def _start(self, index: int) -> int:
        return int(self.ends[index - 1]) if index else 0


def file_size(path: str) -> int:
    with suppress(OSError):  # an unreadable frame is reported when it is drawn
        return Path(path).stat().st_size
    return -1
