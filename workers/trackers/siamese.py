"""The tracking loop that Siamese trackers share: crop around the last box, find a peak, smooth."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

import torch

from workers.boxes import Box
from workers.device import Device
from workers.engines.base import Embedding
from workers.errors import InputError
from workers.perturbation import Array, Image
from workers.rendering.base import Colour, Window
from workers.settings import Fraction, NonNegative
from workers.trackers import TRACKERS
from workers.trackers.base import Query, Step, Tracker, TrackerModel, Weights
from workers.trackers.checkpoints import describe_mismatch, needed_shapes, read_checkpoint
from workers.trackers.layers import freeze
from workers.trackers.network import PeakFinder, SiameseNetwork

MIN_TARGET_PIXELS = 10.0


class Target(NamedTuple):
    """Centre and size, in frame pixels."""

    x: float
    y: float
    w: float
    h: float

    @property
    def context_side(self) -> float:
        """The side of the square that a template shows."""
        context = (self.w + self.h) / 2
        return math.sqrt((self.w + context) * (self.h + context))


class SiameseState(NamedTuple):
    target: Target
    fill_bgr: Colour
    embedding: Embedding


@dataclass(frozen=True, kw_only=True)
class SiameseModel(TrackerModel):
    penalty: NonNegative  # against changes of scale and aspect
    window: Fraction  # the Hann window's share in the ranking of cells
    size_rate: Fraction  # how fast the size follows a confident prediction

    unused_prefixes: ClassVar[tuple[str, ...]] = ()

    @staticmethod
    @abstractmethod
    def architecture() -> SiameseNetwork: ...

    def read_weights(self, path: Path) -> Weights:
        weights = read_checkpoint(path)
        if mismatch := self._mismatch(weights):
            for name in TRACKERS.import_paths:
                other = TRACKERS[name]
                if issubclass(other, SiameseModel) and not other._mismatch(weights):
                    mismatch += f". It looks like a checkpoint of {name}"
            raise InputError(f"{path}: these weights do not fit the tracker: {mismatch}")
        return {key: weights[key] for key in needed_shapes(self.architecture())}

    def network(self, weights: Weights) -> SiameseNetwork:
        network = self.architecture()
        network.load_state_dict({key: torch.tensor(values) for key, values in weights.items()})
        freeze(network)
        return network

    def build(self, weights: Weights, device: Device) -> "SiameseTracker":
        return SiameseTracker(self, self.network(weights), device)

    def window_around(self, target: Target, side: float, fill_bgr: Colour) -> Window:
        whole_side = max(1, round(side))
        left, top = (math.floor(centre - whole_side / 2) for centre in (target.x, target.y))
        return Window(left, top, whole_side, fill_bgr)

    @classmethod
    def _mismatch(cls, weights: Weights) -> str:
        return describe_mismatch(weights, cls.architecture(), cls.unused_prefixes)


class SiameseTracker(Tracker):
    def __init__(self, model: SiameseModel, network: SiameseNetwork, device: Device) -> None:
        self.model = model
        self.network = network
        self._renderer = device.renderer
        self._engine = device.engine(PeakFinder(network, model.penalty, model.window).eval())
        self.batch_size = self._engine.batch_size

    def start(self, pixels: Array, box: Box) -> SiameseState:
        target = Target(box.x + (box.w - 1) / 2, box.y + (box.h - 1) / 2, box.w, box.h)
        fill_bgr = self._renderer.mean_colour(pixels)
        window = self.model.window_around(target, target.context_side, fill_bgr)
        template = self._renderer.crops([Image(pixels)], [window], self.network.template_side)
        return SiameseState(target, fill_bgr, self._engine.embed(template))

    def step(self, queries: Sequence[Query]) -> Iterable[Step]:
        states, images = zip(*queries, strict=True)
        side = self.network.search_side
        zooms, windows, previous_wh = [], [], []
        for target, fill_bgr, _ in states:
            zooms.append(zoom := self.network.template_side / target.context_side)
            windows.append(self.model.window_around(target, side / zoom, fill_bgr))
            previous_wh.append((target.w * zoom, target.h * zoom))
        crops = self._renderer.crops(images, windows, side)
        peaks = self._engine.find_peaks(crops, previous_wh, [state.embedding for state in states])
        return map(self._follow, states, images, zooms, peaks)

    def _follow(
        self, state: SiameseState, image: Image, zoom: float, peak: Sequence[float]
    ) -> Step:
        shift_x, shift_y, peak_w, peak_h, confidence, penalised = peak
        last = state.target
        rate = penalised * self.model.size_rate
        height, width, _ = image.pixels.shape
        x = min(max(last.x + shift_x / zoom, 0.0), width)
        y = min(max(last.y + shift_y / zoom, 0.0), height)
        w = max(min(last.w * (1 - rate) + peak_w / zoom * rate, width), MIN_TARGET_PIXELS)
        h = max(min(last.h * (1 - rate) + peak_h / zoom * rate, height), MIN_TARGET_PIXELS)
        next_state = SiameseState(Target(x, y, w, h), state.fill_bgr, state.embedding)
        # The authors subtract w / 2 here although they added (w - 1) / 2 at the start.
        return Step(Box(x - w / 2, y - h / 2, w, h), confidence, next_state)
