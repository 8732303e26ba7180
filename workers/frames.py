"""Decoding a clip's frames, one or two at a time."""

from collections.abc import Iterator
from concurrent.futures import Executor
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from workers.clip import Clip
from workers.errors import InputError

Frame = NDArray[np.uint8]  # height x width x BGR


def decode(path: str) -> Frame:
    try:
        # From memory, OpenCV refuses a truncated JPEG; `imread` would fill the rest with grey.
        frame = cv2.imdecode(np.frombuffer(Path(path).read_bytes(), np.uint8), cv2.IMREAD_COLOR)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except cv2.error:
        frame = None
    if frame is None:
        raise InputError(f"{path}: does not decode as an image")
    return np.asarray(frame, np.uint8)


def read_frames(clip: Clip, decoders: Executor | None = None) -> Iterator[Frame]:
    """With `decoders`, the next frame is decoded while this one is in use."""
    paths = clip.frame_paths
    frames = _one_ahead(paths, decoders) if decoders else map(decode, paths)
    first_size = None
    for path, frame in zip(paths, frames, strict=True):
        size = f"{frame.shape[1]}x{frame.shape[0]}"
        if size != (first_size := first_size or size):
            raise InputError(f"{path}: is {size}, but the sequence began with {first_size}")
        yield frame


def _one_ahead(paths: tuple[str, ...], decoders: Executor) -> Iterator[Frame]:
    futures = (decoders.submit(decode, path) if path else None for path in (*paths, None))
    return (current.result() for current, _ in pairwise(futures) if current)
