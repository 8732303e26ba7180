"""Proof, before a run, that queries leave a tracker's track alone."""

import numpy as np

from workers.errors import InputError
from workers.perturbation import Image
from workers.randomness import generator_for
from workers.rendering.base import Renderer
from workers.synthetic.film import SyntheticClips
from workers.trackers.base import Query, Tracker

FRAMES = 12  # some trackers update only every tenth frame
TOLERANCE_PIXELS = 0.01


def check_queries_are_pure(tracker: Tracker, renderer: Renderer) -> bool:
    """Returns whether a second copy can also run beside it unnoticed."""
    clip = SyntheticClips(seed=0, clips=2, length=FRAMES)[1]
    first, *frames = clip.frames.stream()
    noise = generator_for("self-check").integers(0, 96, first.shape, np.uint8)

    def track(*, with_queries: bool) -> list[tuple[float, ...]]:
        state, boxes = tracker.start(renderer.upload(first), clip.box(0)), []
        for frame in frames:
            if with_queries:
                misleading = np.roll(frame // 2 + noise, 9, axis=(0, 1))
                list(tracker.step([Query(state, Image(renderer.upload(misleading)))]))
            (step,) = tracker.step([Query(state, Image(renderer.upload(frame)), is_kept=True)])
            state = step.state
            boxes.append((*step.box, step.confidence))
        return boxes  # type: ignore[return-value]

    def is_unchanged(*, with_queries: bool) -> bool:
        return np.allclose(track(with_queries=with_queries), alone, 0, TOLERANCE_PIXELS, True)

    alone = track(with_queries=False)
    if is_unchanged(with_queries=True):
        state = tracker.start(renderer.upload(first), clip.box(0))
        twin = tracker.start(renderer.upload(frames[-1]), clip.box(FRAMES - 1))
        _, step = (
            next(iter(tracker.step([Query(each, Image(renderer.upload(frames[0])), is_kept=True)])))
            for each in (twin, state)
        )
        return np.allclose(step.box, alone[0][:4], 0, TOLERANCE_PIXELS)
    if not is_unchanged(with_queries=False):
        raise InputError(
            "the tracker gives two different tracks for one clip, so no attack on it could be "
            "measured. It has random numbers of its own, or state that starting does not reset"
        )
    raise InputError(
        "queries change the tracker's track, so every figure would be wrong. It keeps state "
        "outside its own object, such as in a class or a module; `snapshot: fork` may help"
    )
