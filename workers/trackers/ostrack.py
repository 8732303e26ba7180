"""OSTrack, with the settings and checkpoints of botaoye/OSTrack (MIT)."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from workers.boxes import Box
from workers.device import Device
from workers.engines.base import Embedding
from workers.perturbation import Array, Image
from workers.rendering.base import Window
from workers.settings import Precision
from workers.trackers.base import Query, Step, Tracker, Weights
from workers.trackers.download import ManualDownload
from workers.trackers.network_model import NetworkModel
from workers.trackers.ostrack_network import OSTrackNetwork

TEMPLATE_SPAN, SEARCH_SPAN = 2, 4  # a window's side over the side of a square of the box's area
MIN_BOX_PIXELS = 10.0
BLACK = (0, 0, 0)


class OSTrackState(NamedTuple):
    box: Box
    embedding: Embedding


@dataclass(frozen=True, kw_only=True)
class OSTrack256(NetworkModel[OSTrackNetwork]):
    """OSTrack-256: one ViT-B over both crops, which drops unlikely search tokens as it goes."""

    unused_prefixes = ("backbone.cls_token", "backbone.pos_embed")  # left from pre-training
    published = ManualDownload(
        "https://drive.google.com/drive/folders/1PS4inLS8bWNCecpYZ0W2fE5-A04DvTcd",
        "vitb_256_mae_ce_32x4_ep300/OSTrack_ep0300.pth.tar",
    )

    @staticmethod
    def architecture() -> OSTrackNetwork:
        return OSTrackNetwork()

    def build(self, weights: Weights, device: Device) -> "OSTracker":
        return OSTracker(self.network(weights), device, self.precision)


class OSTracker(Tracker):
    def __init__(self, network: OSTrackNetwork, device: Device, precision: Precision) -> None:
        # The network itself is not kept: the batched engine has its own copy of the 370 MB.
        self._template_side, self._search_side = network.template_side, network.search_side
        self._renderer = device.renderer
        self._engine = device.engine(network, precision)
        self.batch_size = self._engine.batch_size

    def start(self, pixels: Array, box: Box) -> OSTrackState:
        window = window_around(box, TEMPLATE_SPAN)
        template = self._renderer.crops(trimmed([Image(pixels)]), [window], self._template_side)
        return OSTrackState(box, self._engine.embed(template))

    def step(self, queries: Sequence[Query]) -> Iterable[Step]:
        states = [query.state for query in queries]
        windows = [window_around(state.box, SEARCH_SPAN) for state in states]
        images = trimmed([query.image for query in queries])
        peaks = self._engine.find_peaks(
            self._renderer.crops(images, windows, self._search_side),
            [(state.box.w, state.box.h) for state in states],
            [state.embedding for state in states],
        )
        return map(_follow, queries, windows, peaks)


def window_around(box: Box, span: int) -> Window:
    side = max(2, math.ceil(math.sqrt(box.w * box.h) * span))
    left, top = round(box.x + box.w / 2 - side / 2), round(box.y + box.h / 2 - side / 2)
    return Window(left, top, side, BLACK)


def trimmed(images: Sequence[Image]) -> list[Image]:
    """Without the frame's last row and column, which the authors' padding overwrites."""
    # One view for each frame, since a renderer shares work among images with the same pixels.
    frames = {id(image.pixels): image.pixels for image in images}
    views = {identity: pixels[:-1, :-1] for identity, pixels in frames.items()}
    return [image._replace(pixels=views[id(image.pixels)]) for image in images]


def _follow(query: Query, window: Window, peak: Sequence[float]) -> Step:
    peak_x, peak_y, peak_w, peak_h, confidence = peak
    (last, embedding), side = query.state, window.side
    height, width, _ = query.image.pixels.shape
    # The authors measure from the last box's exact centre, not from the rounded window.
    x, w = _clipped(last.x + last.w / 2 + (peak_x - 0.5) * side, peak_w * side, width)
    y, h = _clipped(last.y + last.h / 2 + (peak_y - 0.5) * side, peak_h * side, height)
    box = Box(x, y, w, h)
    return Step(box, confidence, OSTrackState(box, embedding))


def _clipped(centre: float, length: float, limit: int) -> tuple[float, float]:
    """A box's start and length along one axis, inside the frame."""
    start = min(max(centre - length / 2, 0.0), limit - MIN_BOX_PIXELS)
    return start, max(min(centre + length / 2, limit) - start, MIN_BOX_PIXELS)
