"""An actor's peak memory under the IoU attack at 1080p, for a short sequence and a long one."""

import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import psutil

import orchestrator
from benchmarks.material import Material
from orchestrator.datasets.box_file import read_boxes
from orchestrator.datasets.listing import images_in
from workers.frames import decode

LENGTHS = (30, 300)
ENLARGEMENT = 1.5  # from 720p


def by_sequence_length(material: Material) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        clip = Path(scratch) / "clip"
        _write_long_clip(material, clip)
        peaks = []
        for length in LENGTHS:
            job = {
                "store": Path(scratch) / "store",
                "trackers": [material.nanotrack],
                "datasets": [{"name": "folder", "root": clip, "max_frames": length}],
                "attacks": ["iou"],
            }
            with ActorWatcher() as watcher:
                orchestrator.run(job, workers=1)
            peaks.append(watcher.peak_bytes)
            sql = "SELECT sum(seconds) / sum(queries) FROM runs"
            seconds = orchestrator.query(Path(scratch) / "store", sql)[0][0].as_py()
            print(f"{length} frames: {peaks[-1] / 1e6:.0f} MB, {seconds * 1e3:.2f} ms a query")
    print(f"long / short: {peaks[-1] / peaks[0]:.2f} x")


class ActorWatcher(threading.Thread):
    """Reads the kernel's high-water mark of resident memory, so it misses no short peak."""

    def __init__(self) -> None:
        super().__init__()
        self.peak_bytes = 0
        self._finished = threading.Event()

    def __enter__(self) -> "ActorWatcher":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        self.join()

    def run(self) -> None:
        while not self._finished.wait(0.1):
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error, OSError, IndexError):
                    if process.name().startswith("ray::Worker"):
                        status = Path(f"/proc/{process.pid}/status").read_text()
                        kib = int(status.split("VmHWM:")[1].split()[0])
                        self.peak_bytes = max(self.peak_bytes, 1024 * kib)


def _write_long_clip(material: Material, folder: Path) -> None:
    """wakeboard7, enlarged, and played forwards and backwards."""
    paths = images_in(material.wakeboard["root"])
    order = np.pad(np.arange(len(paths)), (0, max(LENGTHS) - len(paths)), "reflect")
    folder.mkdir()
    for index, source in enumerate(order):
        frame = cv2.resize(decode(paths[source]), None, fx=ENLARGEMENT, fy=ENLARGEMENT)
        cv2.imwrite(str(folder / f"{index}.jpg"), frame)
    boxes = ENLARGEMENT * read_boxes(material.wakeboard["groundtruth"])[order]
    np.savetxt(folder / "groundtruth.txt", boxes, delimiter=",")
