"""The first frame's training set: shifted, mirrored, blurred and rotated copies of the target."""

import math
from collections.abc import Iterator
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.float32]

CORNER_SHIFT = 0.3  # of the crop's side
BLUR_SIGMAS_XY = ((1, 3), (3, 1), (2, 2))
ROTATION_DEGREES = (10, -10, 45, -45)


def augment(
    surroundings: Pixels, random_shift: float, rng: np.random.Generator
) -> Iterator[tuple[Pixels, tuple[int, int]]]:
    """Crops of half the side, the plain one first, and how far right and down the target moved."""
    side = len(surroundings) // 2
    corner = int(CORNER_SHIFT * side)
    shifts = [(0, 0), *product((corner, -corner), (corner, -corner))]
    samples = [(surroundings, shift) for shift in shifts]
    for variant in _variants(surroundings):
        right, down = (rng.random(2) - 0.5) * side * random_shift
        samples.append((variant, (int(right), int(down))))
    for pixels, (right, down) in samples:
        left, top = side // 2 - right, side // 2 - down
        yield pixels[top : top + side, left : left + side], (right, down)


def _variants(pixels: Pixels) -> Iterator[Pixels]:
    yield pixels[:, ::-1]
    for sigmas in BLUR_SIGMAS_XY:
        taps = [2 * math.ceil(2 * sigma) + 1 for sigma in sigmas]
        yield np.asarray(cv2.GaussianBlur(pixels, taps, sigmaX=sigmas[0], sigmaY=sigmas[1]))
    side = len(pixels)
    for degrees in ROTATION_DEGREES:
        turn = cv2.getRotationMatrix2D(((side - 1) / 2,) * 2, degrees, 1)
        yield np.asarray(cv2.warpAffine(pixels, turn, (side,) * 2, borderMode=cv2.BORDER_REPLICATE))
