"""The job that `run --video` stands for."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any


def one_clip_job(
    video: Path,
    box: str | None,
    groundtruth: Path | None,
    tracker: str | None,
    weights: Path | None,
    attacks: Sequence[str] | None,
    max_frames: int | None,
) -> dict[str, Any]:
    dataset = {
        "name": "video",
        "label": video.stem,
        "root": video,
        "box": box.replace(",", " ").split() if box else None,
        "groundtruth": groundtruth,
        "max_frames": max_frames,
    }
    return {
        "name": video.stem,
        "trackers": [{"name": tracker or "siamfcpp-tiny", "weights": weights}],
        "datasets": [dataset],
        "attacks": list(dict.fromkeys(["clean", *(attacks or ["iou"])])),
    }
