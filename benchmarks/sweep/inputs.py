"""The sweep's clips and jobs. No setting was tuned on these clips."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml
from pydantic_core import to_jsonable_python

from workers.synthetic.film import SIZE_WH, SyntheticClips

SEED = 77


def write_clip(folder: Path, frames: int, size_wh: tuple[int, int] = (320, 240)) -> Path:
    """JPEG files of a target that spans a third of the frame, and the same as `video.mp4`."""
    clip = SyntheticClips(SEED, 2, frames)[1]
    folder.mkdir(parents=True)
    video = cv2.VideoWriter(str(folder / "video.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 30, size_wh)
    for index, frame in enumerate(clip.frames.stream()):
        cv2.imwrite(str(folder / f"{index}.jpg"), picture := cv2.resize(frame, size_wh))
        video.write(picture)
    video.release()
    np.savetxt(folder / "groundtruth.txt", clip.truth_xywh * np.tile(size_wh / SIZE_WH, 2), "%.2f")
    return folder


def write_job(path: Path, **job: Any) -> Path:
    job = {"trackers": ["siamfcpp-tiny"], **job}
    path.write_text(yaml.safe_dump(to_jsonable_python(job)))
    return path
