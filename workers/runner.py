"""Running units on one tracker, several at a time where that fills its batches."""

import copy
import time
import traceback
from collections import deque
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import torch

from workers.attacks.base import Attack, CropAttack, FrameAttack
from workers.clip import Clip
from workers.defences import Defence, NoDefence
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
from workers.training.gradients import GradientsBySide, gradients_by_side

DECODER_THREADS = 4
OUT_OF_MEMORY = (
    "the GPU is out of memory; lower `resources.batch_size`, or raise `resources.gpus` so that "
    "fewer workers share it"
)


@dataclass(frozen=True)
class Task:
    """A unit, with all that a worker needs besides the tracker."""

    key: str
    clip: Clip
    attack: Attack
    seed: int
    protocol: str = "one-pass"
    defence: Defence = field(default_factory=NoDefence)


@dataclass(frozen=True)
class Outcome:
    key: str
    seconds: float
    track: Track | None = None
    error: str | None = None


@dataclass(eq=False)
class Flight:
    """A unit under way, paused until it has `awaited` answers."""

    task: Task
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
        self._gradients: GradientsBySide | None = None
        self.capacity = device.units_in_flight
        self._flights: list[Flight] = []
        self._returned: list[Task] = []
        self._waiting: deque[tuple[Flight, Query]] = deque()
        self._launched: tuple[list[Flight], Iterable[Step]] = [], []
        self._outcomes: list[Outcome] = []

    def add(self, task: Task, track: Track | None = None) -> None:
        clip, track = task.clip, Track(len(task.clip)) if track is None else track
        tracking = PROTOCOLS[task.protocol](
            self._oracle(task), clip, read_frames(clip.frames, self._decoders), track
        )
        self._flights.append(flight := Flight(task, track, tracking))
        self._resume(flight, None)

    def advance(self, seconds: float = float("inf")) -> list[Outcome]:
        """Work until a unit ends, none is left, or the time is up."""
        deadline = time.perf_counter() + seconds
        while (
            self._flights
            and not (self._outcomes or self._returned)
            and time.perf_counter() < deadline
        ):
            # Launch the next batch first, so that a GPU works while the attacks think.
            previous, self._launched = self._launched, self._launch()
            self._collect(*previous)
        outcomes, self._outcomes = self._outcomes, []
        return outcomes

    def take_returned(self) -> list[Task]:
        """Units that were given up for lack of memory, to be run again from their start."""
        returned, self._returned = self._returned, []
        return returned

    def progress(self) -> dict[str, tuple[int, int]]:
        """Frames and queries so far, for each unit under way."""
        return {f.task.key: (len(f.track), int(f.track.queries.sum())) for f in self._flights}

    def _oracle(self, task: Task) -> Oracle:
        tracker, attack, renderer = self._tracker, copy.deepcopy(task.attack), self._device.renderer
        seed = task.seed, task.clip.name
        if isinstance(attack, FrameAttack):
            return FrameOracle(tracker, attack, task.defence, renderer, seed, self._banks)
        assert isinstance(attack, CropAttack)
        assert isinstance(tracker, SiameseTracker)
        self._gradients = self._gradients or gradients_by_side(tracker.network, self._device)
        return CropOracle(tracker, attack, task.defence, renderer, seed, task.clip, self._gradients)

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
        if isinstance(error, torch.AcceleratorError):
            raise error  # CUDA stays broken for this process, so the actor has to be replaced
        struck = [flight for flight in self._flights if flight in flights]
        if isinstance(error, torch.OutOfMemoryError):
            error = InputError(OUT_OF_MEMORY)
            if len(self._flights) > 1:
                self.capacity = len(self._flights) // 2
                for flight in dict.fromkeys(struck + self._flights[self.capacity :]):
                    self._flights.remove(flight)
                    self._returned.append(flight.task)
                struck = []
        lines = [str(error)] if isinstance(error, InputError) else traceback.format_exception(error)
        for flight in struck:
            self._end(flight, error="".join(lines).rstrip())
        self._waiting = deque(entry for entry in self._waiting if entry[0] in self._flights)

    def _end(self, flight: Flight, track: Track | None = None, error: str | None = None) -> None:
        self._flights.remove(flight)
        seconds = time.perf_counter() - flight.began
        self._outcomes.append(Outcome(flight.task.key, seconds, track, error))
