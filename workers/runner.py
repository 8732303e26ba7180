"""Running units on one tracker, several at a time where that fills its batches."""

import copy
import time
import traceback
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice

from workers.attacks.base import Attack, CropAttack, FrameAttack
from workers.clip import Clip
from workers.device import Device
from workers.errors import InputError
from workers.frames import read_frames
from workers.oracles.base import Oracle, Tracking
from workers.oracles.crop import CropOracle
from workers.oracles.frame import FrameOracle
from workers.protocols import PROTOCOLS
from workers.randomness import NoiseBanks
from workers.track import Track
from workers.trackers.base import Query, Step, Tracker
from workers.trackers.siamese import SiameseTracker

DECODER_THREADS = 4


@dataclass(frozen=True)
class Task:
    """A unit, with all that a worker needs besides the tracker."""

    key: str
    clip: Clip
    attack: Attack
    seed: int
    protocol: str = "one-pass"


@dataclass(frozen=True)
class Outcome:
    key: str
    seconds: float
    track: Track | None = None
    error: str | None = None


@dataclass(eq=False)
class Flight:
    """A unit under way, paused until it has `awaited` answers."""

    key: str
    track: Track
    tracking: Tracking[None]
    began: float = field(default_factory=time.perf_counter)
    awaited: int = 0
    answers: list[Step] = field(default_factory=list)


class Runner:
    def __init__(self, tracker: Tracker, device: Device) -> None:
        self._tracker = tracker
        self._device = device
        self._banks = NoiseBanks(device.renderer)
        # Threads pay only when the network runs somewhere else.
        self._decoders = ThreadPoolExecutor(DECODER_THREADS) if device.batch_size else None
        self._flights: set[Flight] = set()
        self._waiting: deque[tuple[Flight, Query]] = deque()
        self._launched: tuple[list[Flight], Iterable[Step]] = [], []
        self._outcomes: list[Outcome] = []

    def run(self, tasks: Iterable[Task]) -> Iterator[Outcome]:
        """Every task's outcome, in the order of finishing."""
        remaining = iter(tasks)
        while True:
            for task in islice(remaining, self._device.units_in_flight - len(self._flights)):
                self.add(task)
            if not (outcomes := self.advance()):
                return
            yield from outcomes

    def add(self, task: Task) -> None:
        clip, track = task.clip, Track(len(task.clip))
        tracking = PROTOCOLS[task.protocol](
            self._oracle(task), clip, read_frames(clip.frames, self._decoders), track
        )
        self._flights.add(flight := Flight(task.key, track, tracking))
        self._resume(flight, None)

    def advance(self, seconds: float = float("inf")) -> list[Outcome]:
        """Work until a unit ends, none is left, or the time is up."""
        deadline = time.perf_counter() + seconds
        while self._flights and not self._outcomes and time.perf_counter() < deadline:
            # Launch the next batch first, so that a GPU works while the attacks think.
            previous, self._launched = self._launched, self._launch()
            self._collect(*previous)
        outcomes, self._outcomes = self._outcomes, []
        return outcomes

    def progress(self) -> dict[str, tuple[int, int]]:
        """Frames and queries so far, for each unit under way."""
        return {f.key: (len(f.track), int(f.track.queries.sum())) for f in self._flights}

    def _oracle(self, task: Task) -> Oracle:
        tracker, attack, renderer = self._tracker, copy.deepcopy(task.attack), self._device.renderer
        seed = task.seed, task.clip.name
        if isinstance(attack, FrameAttack):
            return FrameOracle(tracker, attack, renderer, seed, self._banks)
        assert isinstance(attack, CropAttack)
        assert isinstance(tracker, SiameseTracker)
        return CropOracle(tracker, attack, renderer, seed, task.clip)

    def _launch(self) -> tuple[list[Flight], Iterable[Step]]:
        count = min(len(self._waiting), self._tracker.batch_size)
        if not count or (count < self._tracker.batch_size and self._launched[0]):
            return [], []  # the running batch's answers will bring more queries
        batch = [self._waiting.popleft() for _ in range(count)]
        flights = [flight for flight, _ in batch]
        try:
            return flights, self._tracker.step([query for _, query in batch])
        except Exception as error:
            self._fail(flights, error)
            return [], []

    def _collect(self, flights: list[Flight], steps: Iterable[Step]) -> None:
        try:
            answered = list(zip(flights, steps, strict=True))
        except Exception as error:
            self._fail(flights, error)
            return
        for flight, step in answered:
            flight.answers.append(step)
            if len(flight.answers) == flight.awaited and flight in self._flights:
                self._resume(flight, flight.answers)

    def _resume(self, flight: Flight, answers: list[Step] | None) -> None:
        try:
            queries = next(flight.tracking) if answers is None else flight.tracking.send(answers)
        except StopIteration:
            self._end(flight, track=flight.track)
        except Exception as error:
            self._fail([flight], error)
        else:
            flight.awaited, flight.answers = len(queries), []
            self._waiting.extend((flight, query) for query in queries)

    def _fail(self, flights: list[Flight], error: Exception) -> None:
        lines = [str(error)] if isinstance(error, InputError) else traceback.format_exception(error)
        for flight in self._flights.intersection(flights):
            self._end(flight, error="".join(lines).rstrip())
        self._waiting = deque(entry for entry in self._waiting if entry[0] in self._flights)

    def _end(self, flight: Flight, track: Track | None = None, error: str | None = None) -> None:
        self._flights.remove(flight)
        seconds = time.perf_counter() - flight.began
        self._outcomes.append(Outcome(flight.key, seconds, track, error))
