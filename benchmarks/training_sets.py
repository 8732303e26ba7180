"""Starting on training sets of the real ones' sizes, generated with empty images."""

import json
import os
import pickle
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from benchmarks.material import Material
from orchestrator.datasets.base import Dataset
from orchestrator.datasets.coco import Coco
from orchestrator.datasets.lasot import Lasot

LASOT_SEQUENCES, LASOT_FRAMES = 1120, 2500
COCO_IMAGES, COCO_INSTANCES = 118_000, 860_000
LINKS_TO_A_FILE = 50_000  # links need no inodes, but ext4 allows a file only 65,000


def start_times(material: Material, scale: float = 1.0) -> None:
    for write in (_write_lasot, _write_coco):
        with (
            tempfile.TemporaryDirectory() as scratch,
            patch.dict(os.environ, TRACKSTRESS_CACHE=f"{scratch}/cache"),
        ):
            dataset, seconds = write(Path(scratch) / "data", scale), []
            for _ in range(2):
                start = time.perf_counter()
                clips, _identity = dataset.training_clips()
                seconds.append(time.perf_counter() - start)
            (index,) = Path(scratch).glob("cache/indexes/*")
            print(
                f"{type(dataset).__name__.lower()}: {len(clips):,} clips, "
                f"first start {seconds[0]:.1f} s, second start {seconds[1]:.2f} s, "
                f"index {index.stat().st_size / 1e6:.0f} MB, "
                f"sent to actors {len(pickle.dumps(clips)) / 1e6:.0f} MB"
            )


def _write_images(folder: Path, count: int) -> None:
    folder.mkdir(parents=True)
    for number in range(count):
        path = folder / f"{number:012d}.jpg"
        if offset := number % LINKS_TO_A_FILE:
            path.hardlink_to(folder / f"{number - offset:012d}.jpg")
        else:
            path.touch()


def _write_lasot(root: Path, scale: float) -> Dataset:
    for number in range(round(LASOT_SEQUENCES * scale)):
        folder = root / f"kind{number // 16}" / f"kind{number // 16}-{number % 16 + 1}"
        _write_images(folder / "img", LASOT_FRAMES)
        (folder / "groundtruth.txt").write_text("367,101,41,16\n" * LASOT_FRAMES)
        for flags in ("full_occlusion.txt", "out_of_view.txt"):
            (folder / flags).write_text(",".join("0" * LASOT_FRAMES))
    return Lasot(root=root, split="train")


def _write_coco(root: Path, scale: float) -> Dataset:
    count = round(COCO_IMAGES * scale)
    _write_images(root / "train2017", count)
    images = [{"id": number, "file_name": f"{number:012d}.jpg"} for number in range(count)]
    # Outlines are most of the real file.
    shape = {"bbox": [10.5, 20.5, 30.5, 40.5], "segmentation": [[123.45] * 50], "iscrowd": 0}
    instances = [
        {"id": number, "image_id": number % count, **shape}
        for number in range(round(COCO_INSTANCES * scale))
    ]
    (root / "annotations").mkdir()
    content = json.dumps({"images": images, "annotations": instances})
    (root / "annotations/instances_train2017.json").write_text(content)
    return Coco(root=root)
