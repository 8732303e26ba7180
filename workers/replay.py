"""Running one unit in this process, to watch it or to time it."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

from workers.device import Device
from workers.errors import InputError
from workers.events import Event
from workers.frames import Frame
from workers.oracles.base import Observation
from workers.runner import Runner, Task
from workers.track import Track
from workers.trackers.base import Tracker

# Is given a frame's number, the clean frame, the delivered one, and what the tracker said.
Watcher = Callable[[int, Frame, Frame, Observation | None], None]
SAMPLE_SECONDS, SAMPLE_FRAMES = 2, 30


class Sample(NamedTuple):
    """For each attacked frame."""

    seconds: float
    queries: float
    error: str | None = None


def replay(tracker: Tracker, device: Device, task: Task, watch: Watcher | None = None) -> Track:
    class Watched(Track):
        def add(self, event: Event, frame: Frame, observation: Observation | None = None) -> None:
            if watch:
                delivered = observation.delivered if observation else None
                seen = frame if delivered is None else device.renderer.download(delivered)
                watch(len(self), frame, seen, observation)
            super().add(event, frame, observation)

    runner = Runner(tracker, device)
    runner.add(task, track := Watched(len(task.clip)))
    (outcome,) = runner.advance()
    if outcome.error:
        raise InputError(outcome.error)
    return track


def sample(tracker: Tracker, device: Device, task: Task) -> Sample:
    """The cost of its first frames, for about two seconds; NaN if it fails."""
    runner = Runner(tracker, device)
    runner.add(task, track := Track(len(task.clip)))
    began = last_frame_at = time.perf_counter()
    frames, outcomes = len(track), runner.advance(0)
    while (
        not outcomes
        and frames < SAMPLE_FRAMES
        and (frames < 2 or last_frame_at - began < SAMPLE_SECONDS)
    ):
        outcomes = runner.advance(0.005)
        if len(track) > frames:
            frames, last_frame_at = len(track), time.perf_counter()
    if outcomes and outcomes[0].error:
        return Sample(math.nan, math.nan, outcomes[0].error)
    return Sample((last_frame_at - began) / (frames - 1), int(track.queries.sum()) / (frames - 1))
