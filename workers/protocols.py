"""How a benchmark leads a tracker through a sequence."""

from collections.abc import Iterable

from workers.clip import Clip
from workers.frames import Frame
from workers.oracles.base import Oracle, Tracking
from workers.track import Event, Track


def one_pass(oracle: Oracle, clip: Clip, frames: Iterable[Frame], track: Track) -> Tracking[None]:
    """Start from the first box and never intervene."""
    for index, frame in enumerate(frames):
        if index == 0:
            track.add(Event.START, frame, oracle.start(frame, 0, clip.box(0)))
        else:
            track.add(Event.TRACK, frame, (yield from oracle.track(frame, index)))
