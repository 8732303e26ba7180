"""The boxes that the overlap network starts from, and the one that its results agree on."""

import math

import numpy as np

from workers.boxes import Box, Floats

CENTRE_JITTER, SIZE_JITTER = 0.1, 0.5  # full ranges, in target sides
MAX_ASPECT = 6
AVERAGED = 3


def propose(box: Box, jittered: int, rng: np.random.Generator) -> Floats:
    """The box itself, then random neighbours."""
    corner, size = np.array(box).reshape(2, 2)
    noise = (rng.random((2, jittered, 2)) - 0.5) * math.sqrt(box.w * box.h)
    sizes = np.maximum(size + SIZE_JITTER * noise[0], size.min() / 3)
    corners = corner + CENTRE_JITTER * noise[1] + (size - sizes) / 2
    return np.vstack([box, np.hstack([corners, sizes])])


def consensus(boxes_xywh: Floats, scores: Floats) -> Box | None:
    """The mean of the best few that have a plausible shape, if any has."""
    boxes = np.hstack([boxes_xywh[:, :2], np.maximum(boxes_xywh[:, 2:], 1)])
    plausible = boxes[:, 2:].max(axis=1) < MAX_ASPECT * boxes[:, 2:].min(axis=1)
    plausible &= np.isfinite(boxes).all(axis=1)
    best = boxes[plausible][np.argsort(-scores[plausible], kind="stable")[:AVERAGED]]
    return Box(*best.mean(axis=0).tolist()) if len(best) else None
