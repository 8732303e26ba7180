"""Where Ocean's tracking loop differs from the shared one."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from workers.boxes import Box
from workers.perturbation import Array
from workers.rendering.base import Colour, Window
from workers.trackers.base import Query, Step
from workers.trackers.framing import Framing, Target, View
from workers.trackers.siamese import SiameseState, SiameseTracker, within_frame

if TYPE_CHECKING:
    from workers.trackers.ocean import Ocean

SMALL_TARGET_SHARE = 0.004  # of the first frame's area


class OceanFraming(Framing):
    """The authors' centre is x + w / 2: half a pixel beyond a `Target`'s, along both axes."""

    def box_of(self, target: Target) -> Box:
        return super().box_of(_shifted(target, 0.5))

    def window_around(self, target: Target, side: int, fill_bgr: Colour) -> Window:
        return Window(round(target.x - side / 2), round(target.y - side / 2), side, fill_bgr)


class OceanTracker(SiameseTracker):
    model: "Ocean"

    def start(
        self, pixels: Array, box: Box, edit: Callable[[Array], Array] = lambda template: template
    ) -> SiameseState:
        height, width, _ = pixels.shape
        is_small = box.w * box.h / (width * height) < SMALL_TARGET_SHARE
        side = self.model.small_target_search_side if is_small else self.model.search_side
        return super().start(pixels, box, edit)._replace(search_side=side)

    def _follow(self, query: Query, view: View, peak: Sequence[float]) -> Step:
        *peak_box, confidence, penalised = peak
        # The authors smooth the size twice, which squares the rate.
        squared = (*peak_box, confidence, penalised**2 * self.model.size_rate)
        moved = self._moved(query.state.target, view, squared)
        target = _shifted(within_frame(_shifted(moved, 0.5), query.image), -0.5)
        x, y, w, h = self.framing.box_of(target)
        reported = Box(max(x, 0.0), max(y, 0.0), w, h)  # moved into the frame, not cut by it
        return Step(reported, confidence, query.state._replace(target=target))


def _shifted(target: Target, pixels: float) -> Target:
    return target._replace(x=target.x + pixels, y=target.y + pixels)
