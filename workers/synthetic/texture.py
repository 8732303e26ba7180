"""Many textures from a few photographs."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np

from workers.frames import Frame, decode

PHOTOS = Path(__file__).parent / "photos"
PLAIN_PHOTOS = ("brick", "grass", "gravel", "hubble", "tissue")  # one pattern all over


@cache
def _photos() -> tuple[list[Frame], list[float]]:
    paths = sorted(PHOTOS.glob("*.jpg"))
    weights = np.array([1 if path.stem in PLAIN_PHOTOS else 3 for path in paths])
    return [decode(str(path)) for path in paths], (weights / weights.sum()).tolist()


def random_texture(rng: np.random.Generator, side: int, smallest_share: float) -> Frame:
    """A square from some photograph, at least `smallest_share` of it, turned and recoloured."""
    photos, chances = _photos()
    photo = photos[rng.choice(len(photos), p=chances)]
    cut = int(min(photo.shape[:2]) * smallest_share ** rng.random())
    top, left = (rng.integers(length - cut + 1) for length in photo.shape[:2])
    square = photo[top : top + cut, left : left + cut]
    while len(square) > 2 * side:
        square = cv2.pyrDown(square)  # type: ignore[assignment]
    turned = np.rot90(cv2.resize(square, (side, side)), int(rng.integers(4)))
    return recoloured(rng, np.asarray(turned[:: rng.choice([-1, 1])], np.uint8), strength=1)


def recoloured(rng: np.random.Generator, image: Frame, strength: float) -> Frame:
    mixing = np.eye(3) * np.exp(strength * rng.normal(-0.1, 0.3))
    mixing += strength * rng.normal(0, 0.12, (3, 3))
    shift = strength * (rng.normal(0, 22) + rng.normal(0, 14, 3))
    offset = 110 * (1 - mixing.sum(axis=1)) + shift
    return np.asarray(cv2.transform(image, np.column_stack([mixing, offset])), np.uint8)
