"""Need for Speed at 30 frames a second (Galoogahi et al., 2017)."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from orchestrator.datasets.benchmark import Benchmark, Listed
from orchestrator.datasets.box_file import read_boxes
from orchestrator.datasets.listing import files_ending, first_images, inside, subfolders
from orchestrator.text import read_text
from workers.boxes import Floats
from workers.clip import Clip
from workers.errors import InputError
from workers.frames import ImageFiles

STRIDE = 240 // 30


class Nfs30(Benchmark):
    """NfS as downloaded, or repacked as sequences/<name>/ and anno/nfs_<name>.txt."""

    benchmark = "nfs30"
    official_size = 100, None
    layout = "<name>/30/<name>.txt, or anno/nfs_<name>.txt"

    def in_folder(self) -> dict[str, Listed]:
        found = {}
        for stem, truth in files_ending(self.root / "anno", ".txt").items():
            name = stem.removeprefix("nfs_")
            found[name] = Listed(truth, partial(self._read, name, truth, read_boxes))
        for folder in subfolders(self.root):
            if (folder / "30").is_dir():
                truth = inside(folder, "30", f"{folder.name}.txt")
                found[folder.name] = Listed(
                    truth, partial(self._read, folder.name, truth, _corners)
                )
        return found

    def image_folders(self, base: Path, name: str) -> list[Path]:
        return [inside(base, name, "30", name), inside(base, "sequences", name)]

    def select(self, wanted: str, names: Sequence[str]) -> list[str]:
        return super().select(wanted.removeprefix("nfs_"), names)

    def _read(self, name: str, truth: Path, read: Callable[[Path], Floats]) -> Clip:
        boxes, images = read(truth), first_images(self.image_folders(self.root, name))
        if images:
            has_every_row = abs(len(boxes) / len(images) - STRIDE) < 1
        else:  # only the 240 fps annotation can tell
            fast = inside(self.root, name, "240", f"{name}.txt")
            has_every_row = fast.exists() and len(_corners(fast)) < 2 * len(boxes)
        if has_every_row:
            boxes = boxes[::STRIDE]
        if abs(len(boxes) - len(images)) == 1 and read is _corners:  # as the download has it
            boxes, images = boxes[: len(images)], images[: len(boxes)]
        return Clip(name, ImageFiles(images), boxes)


def _corners(path: Path) -> Floats:
    rows = []
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        if cells := line.replace(",", " ").replace(";", " ").split():
            try:
                left, top, right, bottom = map(float, cells[1:5])
            except ValueError:
                raise InputError(
                    f"{path}:{number}: expected an id, then x1 y1 x2 y2, "
                    f"but found {line.strip()[:60]!r}"
                ) from None
            rows.append([left, top, right - left, bottom - top])
    return np.array(rows, np.float64).reshape(-1, 4)
