"""Reading a score map: where the target is, and whether something else looks like it."""

import math
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from workers.trackers.dimp.classifier import STRIDE
from workers.trackers.dimp.cropping import View
from workers.trackers.framing import Target

NEIGHBOURHOOD = 2.2  # in target sizes: a second peak must lie outside it
DISTRACTOR_RATIO, RIVAL_RATIO = 0.5, 0.8  # of the second peak to the first
NEAR = 0.4  # of the map's side


class Verdict(Enum):
    CLEAR = auto()
    DISTRACTED = auto()  # ATOM's hard negative: learn from it at once
    AMBIGUOUS = auto()  # follow it, but learn nothing
    LOST = auto()


class Peak(NamedTuple):
    x: float  # in the frame
    y: float
    score: float
    verdict: Verdict


def find_peak(
    scores: NDArray[np.float32], view: View, last: Target, lost_below: float, window: bool
) -> Peak:
    cells, cell_pixels = len(scores), STRIDE * view.scale

    def best(ranking: NDArray[np.floating]) -> tuple[Peak, int, int]:
        row, column = divmod(int(ranking.argmax()), cells)
        x, y = ((index - (cells - 1) / 2) * cell_pixels for index in (column, row))
        return Peak(view.x + x, view.y + y, float(scores[row, column]), Verdict.CLEAR), row, column

    def around(index: int, size: float) -> slice:
        reach = NEIGHBOURHOOD * size / cell_pixels / 2
        return slice(max(round(index - reach), 0), max(round(index + reach + 1), index + 1))

    hann = np.hanning(cells + 2)[1:-1]
    first, row, column = best(scores * np.outer(hann, hann) if window else scores)
    if first.score < lost_below:
        return first._replace(verdict=Verdict.LOST)
    elsewhere = scores.copy()
    elsewhere[around(row, last.h), around(column, last.w)] = 0
    second, runner_up = best(elsewhere)[0], elsewhere.max()
    if runner_up > RIVAL_RATIO * first.score:
        radius = NEAR * cells * cell_pixels
        near = [peak for peak in (first, second) if math.dist(peak[:2], last[:2]) < radius]
        if len(near) == 1:
            return near[0]._replace(verdict=Verdict.DISTRACTED)
        return first._replace(verdict=Verdict.AMBIGUOUS)
    if runner_up > max(DISTRACTOR_RATIO * first.score, lost_below):
        return first._replace(verdict=Verdict.DISTRACTED)
    return first
