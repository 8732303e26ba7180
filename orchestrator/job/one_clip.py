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
    name = _name_of(video)
    dataset = {
        "name": "video",
        "label": name,
        "root": video,
        "box": box.replace(",", " ").split() if box else None,
        "groundtruth": groundtruth,
        "max_frames": max_frames,
    }
    matched = ["iou"] if not attacks or "noise" in attacks else []  # `noise` copies its strength
    return {
        "name": name,
        "trackers": [{"name": tracker or "siamfcpp-tiny", "weights": weights}],
        "datasets": [dataset],
        "attacks": list(dict.fromkeys(["clean", *matched, *(attacks or ())])),
    }


def _name_of(video: Path) -> str:
    if not video.is_dir():
        return video.stem
    folder = video.resolve()
    return folder.parent.name if folder.name in ("img", "color") else folder.name
