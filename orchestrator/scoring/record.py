"""One run of a tracker on one sequence: all that any metric needs."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from workers.boxes import Floats
from workers.polygons import corners_of


@dataclass(frozen=True, eq=False)
class Record:
    boxes_xywh: Floats  # NaN where the tracker gave none
    truth_xywh: Floats
    size_wh: tuple[float, float] = (np.inf, np.inf)
    markers: NDArray[np.int8] | None = None  # each frame's `Event.marker`
    confidence: Floats | None = None
    absent: NDArray[np.bool_] | None = None
    cover: NDArray[np.int8] | None = None
    given_polygons: Floats | None = None
    given_truth_polygons: Floats | None = None
    fake_xywh: Floats | None = None
    similarities: dict[str, Floats] = field(default_factory=dict)
    costs: tuple[float, float, float] = 0, 0, 0  # attacked frames, their queries and their RMS

    def __len__(self) -> int:
        return len(self.truth_xywh)

    @cached_property
    def polygons(self) -> tuple[Floats, Floats]:
        """Predicted and true."""
        predicted, true = self.given_polygons, self.given_truth_polygons
        return (
            corners_of(self.boxes_xywh) if predicted is None else predicted,
            corners_of(self.truth_xywh) if true is None else true,
        )
