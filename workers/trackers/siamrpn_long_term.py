"""pysot's long-term mode: hold the box while the target is lost, and search more widely."""

from collections.abc import Sequence
from dataclasses import dataclass

from workers.device import Device
from workers.settings import Fraction
from workers.trackers.base import Query, Step, Weights
from workers.trackers.framing import View
from workers.trackers.network import PeakFinder
from workers.trackers.siamese import SiameseModel, SiameseTracker, within_frame

LOST_SEARCH_SIDE = 831
LOST_WINDOW = 0.001  # a lost target may be anywhere, so the window only breaks ties


@dataclass(frozen=True, kw_only=True)
class LongTermModel(SiameseModel):
    long_term: bool = False
    lost_below: Fraction = 0.8  # confidences; between the two, the search keeps its size
    found_above: Fraction = 0.998

    def build(self, weights: Weights, device: Device) -> SiameseTracker:
        kind = LongTermTracker if self.long_term else SiameseTracker
        return kind(self, self.network(weights), device)


class LongTermTracker(SiameseTracker):
    """The state's search side says whether the target is lost."""

    model: LongTermModel

    def _finder(self, search_side: int) -> PeakFinder:
        finder = super()._finder(search_side)
        if search_side == LOST_SEARCH_SIDE:
            finder.window = LOST_WINDOW
        return finder

    def _follow(self, query: Query, view: View, peak: Sequence[float]) -> Step:
        *_, confidence, _ = peak
        state = query.state
        if confidence < self.model.lost_below:
            state = state._replace(search_side=LOST_SEARCH_SIDE)
        else:
            state = state._replace(target=self._moved(state.target, view, peak))
            if confidence > self.model.found_above:
                state = state._replace(search_side=self.network.search_side)
        # In this mode the authors limit only the box that they report, not the one they keep.
        return Step(self.framing.box_of(within_frame(state.target, query.image)), confidence, state)
