"""OTB2015 (Wu, Lim and Yang, 2015)."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from orchestrator.datasets.base import DatasetOnDisk, Readers, checked_clip
from orchestrator.datasets.box_file import read_boxes
from orchestrator.datasets.listing import files_by_name, images_in, subfolders
from orchestrator.text import read_text
from workers.clip import Clip
from workers.errors import InputError

# First and last image, counted from 1, where the folder holds more than the benchmark uses.
USED_IMAGES = {
    "David": (300, 770),
    "Diving": (1, 215),
    "Football1": (1, 74),
    "Freeman3": (1, 460),
    "Freeman4": (1, 283),
    "Tiger1": (6, 354),
}
TARGET_SUFFIX = re.compile(r"[-._]([12])$")


class Otb(DatasetOnDisk):
    """OTB2015 as downloaded: <sequence>/img/ and <sequence>/groundtruth_rect.txt."""

    benchmark = "otb"
    official_size = 100, 59_035

    def find(self) -> Readers:
        readers: Readers = {}
        for folder in subfolders(self.root):
            for name, truth in _targets(folder).items():
                readers.setdefault(name, partial(_read, name, folder, truth))
        if not readers:
            raise InputError(f"{self.root}: no OTB sequences (<name>/groundtruth_rect.txt) here")
        return readers

    def select(self, wanted: str, names: Sequence[str]) -> list[str]:
        """Takes every toolkit's spelling of Jogging-1, and Jogging for both its targets."""
        wanted = TARGET_SUFFIX.sub(r"-\1", wanted)
        return [name for name in names if wanted in (name, TARGET_SUFFIX.sub("", name))]


def _targets(folder: Path) -> dict[str, Path]:
    files = files_by_name(folder)
    plain = files.get("groundtruth_rect.txt", folder / "groundtruth_rect.txt")
    numbered = {
        number: path
        for number in "12"
        # Human4's first file is empty.
        if (path := files.get(f"groundtruth_rect.{number}.txt")) and read_text(path).strip()
    }
    if repacked := TARGET_SUFFIX.search(folder.name):  # pysot's copies have a folder per target
        return {TARGET_SUFFIX.sub(r"-\1", folder.name): numbered.get(repacked[1], plain)}
    if numbered:
        return {f"{folder.name}-{number}": path for number, path in numbered.items()}
    return {folder.name: plain} if plain.exists() or (folder / "img").is_dir() else {}


def _read(name: str, folder: Path, truth: Path) -> Clip:
    frames, boxes = images_in(folder / "img"), read_boxes(truth)
    if name in USED_IMAGES:
        first, last = USED_IMAGES[name]
        if len(boxes) == len(frames) >= last:  # Tiger1 has boxes for its unused images too
            boxes = boxes[first - 1 : last]
        if len(frames) >= last:
            frames = frames[first - 1 : last]
    return checked_clip(name, frames, boxes, truth)
