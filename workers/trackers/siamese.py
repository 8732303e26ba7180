"""The tracking loop that Siamese trackers share: crop around the last box, find a peak, smooth."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from workers.boxes import Box
from workers.device import Device
from workers.engines.base import Embedding
from workers.perturbation import Array, Image
from workers.rendering.base import Colour
from workers.settings import Fraction, NonNegative
from workers.trackers.base import Query, Step, Tracker, Weights
from workers.trackers.framing import Framing, Target, View
from workers.trackers.network import PeakFinder, SiameseNetwork
from workers.trackers.network_model import NetworkModel

MIN_TARGET_PIXELS = 10.0


def tuned(penalty: float, window: float, size_rate: float) -> dict[str, float]:
    """One benchmark's preset."""
    return {"penalty": penalty, "window": window, "size_rate": size_rate}


class SiameseState(NamedTuple):
    target: Target
    fill_bgr: Colour
    embedding: Embedding


@dataclass(frozen=True, kw_only=True)
class SiameseModel(NetworkModel[SiameseNetwork]):
    penalty: NonNegative  # against changes of scale and aspect
    window: Fraction  # the Hann window's share in the ranking of cells
    size_rate: Fraction  # how fast the size follows a confident prediction

    framing_kind: ClassVar[type[Framing]] = Framing

    def framing(self, network: SiameseNetwork) -> Framing:
        return self.framing_kind(network.template_side, network.search_side)

    def build(self, weights: Weights, device: Device) -> "SiameseTracker":
        return SiameseTracker(self, self.network(weights), device)


class SiameseTracker(Tracker):
    """Besides `start` and `step`, it lets crop-space attacks edit its crops."""

    def __init__(self, model: SiameseModel, network: SiameseNetwork, device: Device) -> None:
        self.model = model
        self.network = network
        self.framing = model.framing(network)
        self._renderer = device.renderer
        self._engine = device.engine(
            PeakFinder(network, model.penalty, model.window).eval(), model.precision
        )
        self.batch_size = self._engine.batch_size

    def start(
        self, pixels: Array, box: Box, edit: Callable[[Array], Array] = lambda template: template
    ) -> SiameseState:
        target, fill_bgr = Target.starting_at(box), self._renderer.mean_colour(pixels)
        template = edit(self.crop(pixels, self.framing.template_view(target, fill_bgr)))
        return SiameseState(target, fill_bgr, self._engine.embed(template[None]))

    def search_view(self, state: SiameseState) -> View:
        return self.framing.search_view(state.target, state.fill_bgr)

    def crop(self, pixels: Array, view: View) -> Array:
        return self._renderer.crops([Image(pixels)], [view.window], view.side)[0]

    def step(self, queries: Sequence[Query]) -> Iterable[Step]:
        states = [query.state for query in queries]
        views = [self.search_view(state) for state in states]
        previous_wh = [
            (state.target.w * view.zoom, state.target.h * view.zoom)
            for state, view in zip(states, views, strict=True)
        ]
        embeddings = [state.embedding for state in states]
        peaks = self._engine.find_peaks(self._search_crops(queries, views), previous_wh, embeddings)
        return map(self._follow, queries, views, peaks)

    def _search_crops(self, queries: Sequence[Query], views: Sequence[View]) -> Array:
        wanted = [
            (q.image, v.window) for q, v in zip(queries, views, strict=True) if q.crop is None
        ]
        drawn: Array = ()
        if wanted:
            images, windows = zip(*wanted, strict=True)
            drawn = self._renderer.crops(images, windows, self.framing.search_side)
        if len(wanted) == len(queries):
            return drawn
        rest = iter(drawn)
        return self._renderer.stack([next(rest) if q.crop is None else q.crop for q in queries])

    def _follow(self, query: Query, view: View, peak: Sequence[float]) -> Step:
        shift_x, shift_y, peak_w, peak_h, confidence, penalised = peak
        (last, fill_bgr, embedding), zoom = query.state, view.zoom
        rate = penalised * self.model.size_rate
        height, width, _ = query.image.pixels.shape
        target = Target(
            min(max(last.x + shift_x / zoom, 0.0), width),
            min(max(last.y + shift_y / zoom, 0.0), height),
            max(min(last.w * (1 - rate) + peak_w / zoom * rate, width), MIN_TARGET_PIXELS),
            max(min(last.h * (1 - rate) + peak_h / zoom * rate, height), MIN_TARGET_PIXELS),
        )
        return Step(
            self.framing.box_of(target), confidence, SiameseState(target, fill_bgr, embedding)
        )
