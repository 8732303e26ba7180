"""Where a tracker looks, and how its crops map to the frame."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from workers.boxes import Box
from workers.rendering.base import Colour, Window


class Target(NamedTuple):
    """Centre and size, in frame pixels."""

    x: float
    y: float
    w: float
    h: float

    @classmethod
    def starting_at(cls, box: Box) -> "Target":
        return cls(box.x + (box.w - 1) / 2, box.y + (box.h - 1) / 2, box.w, box.h)

    @property
    def box(self) -> Box:
        """The inverse of `starting_at`."""
        return Box(self.x - (self.w - 1) / 2, self.y - (self.h - 1) / 2, self.w, self.h)

    @property
    def side(self) -> float:
        """The side of the square of the same area."""
        return math.sqrt(self.w * self.h)

    @property
    def context_side(self) -> float:
        """The side of the square that a template shows."""
        context = (self.w + self.h) / 2
        return math.sqrt((self.w + context) * (self.h + context))


class View(NamedTuple):
    """A crop of `side` pixels: the window that it shows, and the tracker's own map to it."""

    window: Window
    side: int
    zoom: float  # crop pixels for each frame pixel
    left: float  # the crop's corner, in the coordinates of the tracker's boxes
    top: float

    def to_crop(self, box: Box) -> Box:
        zoom = self.zoom
        return Box(
            (box.x - self.left) * zoom, (box.y - self.top) * zoom, box.w * zoom, box.h * zoom
        )

    def to_frame(self, box: Box) -> Box:
        zoom = self.zoom
        return Box(box.x / zoom + self.left, box.y / zoom + self.top, box.w / zoom, box.h / zoom)


@dataclass(frozen=True)
class Framing:
    """pysot's conventions: windows on whole pixels."""

    template_side: int
    search_side: int

    def box_of(self, target: Target) -> Box:
        # The authors subtract w / 2 here although they added (w - 1) / 2 at the start.
        return Box(target.x - target.w / 2, target.y - target.h / 2, target.w, target.h)

    def window_around(self, target: Target, side: int, fill_bgr: Colour) -> Window:
        left, top = math.floor(target.x - side / 2), math.floor(target.y - side / 2)
        return Window(left, top, side, fill_bgr)

    def template_view(self, target: Target, fill_bgr: Colour) -> View:
        return self._view(target, self.template_side, fill_bgr)

    def search_view(self, target: Target, fill_bgr: Colour) -> View:
        return self._view(target, self.search_side, fill_bgr)

    def _view(self, target: Target, side: int, fill_bgr: Colour) -> View:
        zoom = self.template_side / target.context_side
        span = side / zoom
        window = self.window_around(target, max(2, round(span)), fill_bgr)
        x, y, w, h = self.box_of(target)
        return View(window, side, zoom, x + (w - span) / 2, y + (h - span) / 2)


class SubpixelFraming(Framing):
    """SiamFC++'s conventions: windows centred exactly, and boxes that count both end pixels."""

    def box_of(self, target: Target) -> Box:
        return target.box

    def window_around(self, target: Target, side: int, fill_bgr: Colour) -> Window:
        left, x_fraction = divmod(target.x - (side - 1) / 2, 1)
        top, y_fraction = divmod(target.y - (side - 1) / 2, 1)
        return Window(int(left), int(top), side + 1, fill_bgr, (x_fraction, y_fraction))
