"""The tracking loop that Siamese trackers share: crop around the last box, find a peak, smooth."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import ClassVar, NamedTuple

from workers.boxes import Box
from workers.device import Device
from workers.engines.base import Embedding, Engine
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
    search_side: int  # of the next search crop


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
        self._device = device
        self._engines: dict[int, Engine] = {}
        self._engine = self._engine_for(network.search_side)
        self.batch_size = self._engine.batch_size

    def start(
        self, pixels: Array, box: Box, edit: Callable[[Array], Array] = lambda template: template
    ) -> SiameseState:
        target, fill_bgr = Target.starting_at(box), self._renderer.mean_colour(pixels)
        template = edit(self.crop(pixels, self.framing.template_view(target, fill_bgr)))
        embedding = self._engine.embed(template[None])
        return SiameseState(target, fill_bgr, embedding, self.framing.search_side)

    def search_view(self, state: SiameseState) -> View:
        framing = replace(self.framing, search_side=state.search_side)
        return framing.search_view(state.target, state.fill_bgr)

    def crop(self, pixels: Array, view: View) -> Array:
        return self._renderer.crops([Image(pixels)], [view.window], view.side)[0]

    def step(self, queries: Sequence[Query]) -> Iterable[Step]:
        sides = [query.state.search_side for query in queries]
        started: dict[int, Iterator[Step]] = {}
        for side in dict.fromkeys(sides):
            engine = self._engine_for(side)
            alike = [query for query in queries if query.state.search_side == side]
            size = engine.batch_size
            batches = [alike[first : first + size] for first in range(0, len(alike), size)]
            started[side] = chain(*(self._launch(engine, batch) for batch in batches))
        return (next(started[side]) for side in sides)

    def _finder(self, search_side: int) -> PeakFinder:
        return PeakFinder(self.network.resized(search_side), self.model.penalty, self.model.window)

    def _engine_for(self, search_side: int) -> Engine:
        if search_side not in self._engines:
            device = self._device
            if device.batch_size:  # batches are padded, so far larger crops get smaller ones
                growth = max(1, search_side**2 // self.network.search_side**2)
                device = replace(device, batch_size=max(1, device.batch_size // growth))
            finder = self._finder(search_side).eval()
            self._engines[search_side] = device.engine(finder, self.model.precision)
        return self._engines[search_side]

    def _launch(self, engine: Engine, queries: Sequence[Query]) -> Iterable[Step]:
        states = [query.state for query in queries]
        views = [self.search_view(state) for state in states]
        previous_wh = [
            (state.target.w * view.zoom, state.target.h * view.zoom)
            for state, view in zip(states, views, strict=True)
        ]
        embeddings = [state.embedding for state in states]
        peaks = engine.find_peaks(self._search_crops(queries, views), previous_wh, embeddings)
        return map(self._follow, queries, views, peaks)

    def _search_crops(self, queries: Sequence[Query], views: Sequence[View]) -> Array:
        wanted = [
            (q.image, v.window) for q, v in zip(queries, views, strict=True) if q.crop is None
        ]
        drawn: Array = ()
        if wanted:
            images, windows = zip(*wanted, strict=True)
            drawn = self._renderer.crops(images, windows, views[0].side)
        if len(wanted) == len(queries):
            return drawn
        rest = iter(drawn)
        return self._renderer.stack([next(rest) if q.crop is None else q.crop for q in queries])

    def _follow(self, query: Query, view: View, peak: Sequence[float]) -> Step:
        *_, confidence, _ = peak
        target = within_frame(self._moved(query.state.target, view, peak), query.image)
        return Step(self.framing.box_of(target), confidence, query.state._replace(target=target))

    def _moved(self, last: Target, view: View, peak: Sequence[float]) -> Target:
        shift_x, shift_y, peak_w, peak_h, _, penalised = peak
        rate, zoom = penalised * self.model.size_rate, view.zoom
        return Target(
            last.x + shift_x / zoom,
            last.y + shift_y / zoom,
            last.w * (1 - rate) + peak_w / zoom * rate,
            last.h * (1 - rate) + peak_h / zoom * rate,
        )


def within_frame(target: Target, image: Image) -> Target:
    height, width, _ = image.pixels.shape
    return Target(
        min(max(target.x, 0.0), width),
        min(max(target.y, 0.0), height),
        max(min(target.w, width), MIN_TARGET_PIXELS),
        max(min(target.h, height), MIN_TARGET_PIXELS),
    )
