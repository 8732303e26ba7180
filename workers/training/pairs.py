"""Template and search crops drawn from annotated clips."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workers.boxes import Box
from workers.clip import Clip
from workers.frames import Frame
from workers.perturbation import Image
from workers.rendering.opencv import OpenCvRenderer
from workers.trackers.framing import Framing, Target

MAX_GAP_FRAMES = 100
MAX_SHIFT_PIXELS = 48  # in the search crop
MAX_LOG_SCALE = 0.25


class Source(NamedTuple):
    clips: Sequence[Clip]  # each with at least one annotated frame
    weight: float = 1.0


class Pair(NamedTuple):
    template: Frame
    search: Frame
    box: Box  # the real target, in the search crop's pixels


class PairSampler:
    def __init__(self, sources: Sequence[Source], framing: Framing) -> None:
        self._sources = sources
        weights = np.array([source.weight for source in sources])
        self._chances = weights / weights.sum()
        self._framing = framing

    def draw(self, rng: np.random.Generator) -> Pair:
        clips = self._sources[rng.choice(len(self._sources), p=self._chances)].clips
        clip = clips[int(rng.integers(len(clips)))]
        annotated = np.flatnonzero(clip.is_visible)
        first = int(rng.choice(annotated))
        second = int(rng.choice(annotated[abs(annotated - first) <= MAX_GAP_FRAMES]))
        framing, renderer = self._framing, OpenCvRenderer()  # its own, so threads can draw at once

        frame = clip.frames.read(first)
        fill_bgr = renderer.mean_colour(frame)
        view = framing.template_view(Target.starting_at(clip.box(first)), fill_bgr)
        (template,) = renderer.crops([Image(frame)], [view.window], view.side)

        frame = frame if second == first else clip.frames.read(second)
        view = framing.search_view(self._jittered(rng, clip.box(second)), fill_bgr)
        (search,) = renderer.crops([Image(frame)], [view.window], view.side)
        return Pair(template, search, view.to_crop(clip.box(second)))

    def _jittered(self, rng: np.random.Generator, box: Box) -> Target:
        """Where a tracker might have thought the target was."""
        x, y, w, h = Target.starting_at(box)
        scale = math.exp(rng.uniform(-MAX_LOG_SCALE, MAX_LOG_SCALE))
        resized = Target(x, y, w * scale, h * scale)
        reach = MAX_SHIFT_PIXELS * resized.context_side / self._framing.template_side
        shift_x, shift_y = rng.uniform(-reach, reach, 2).tolist()
        return resized._replace(x=x + shift_x, y=y + shift_y)
