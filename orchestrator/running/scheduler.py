"""Feeding units to actors, and deciding what becomes of those that an actor loses."""

import math
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field

import ray

from orchestrator.planning.units import Unit
from orchestrator.running.backlog import Backlog
from orchestrator.running.binding import Binder
from orchestrator.running.placement import Placement
from orchestrator.running.pool import MAX_ATTEMPTS, Member, Pool, input_error_in
from orchestrator.running.progress import Progress
from orchestrator.running.recorder import Recorder
from orchestrator.store.folder import Store
from workers.actor import Report, Worker
from workers.errors import InputError
from workers.runner import Outcome, Task


@dataclass(eq=False)
class Seat:
    """What the driver knows an actor to hold."""

    capacity: int
    tracker_id: str | None = None
    units: dict[str, Unit] = field(default_factory=dict)


class Scheduler:
    def __init__(self, store: Store, pending: Mapping[str, Unit], placement: Placement) -> None:
        self._binder = Binder(store)
        self._recorder = Recorder(store)
        self._pool = Pool(placement, Worker)
        self._backlog = Backlog(pending)
        self._progress = Progress(pending)
        self._unfinished = len(pending)
        self._seats: dict[Member, Seat] = {}
        self._attempts: Counter[str] = Counter()
        trackers = {unit.tracker.id: unit.tracker for unit in pending.values()}
        self._trackers = {key: ray.put((t.model, t.weights)) for key, t in trackers.items()}

    def run(self) -> None:
        with self._recorder, self._pool as pool, closing(self._progress):
            while self._unfinished:
                pool.grow(self._unfinished - len(self._recorder))
                for member in pool.idle():
                    self._feed(member)
                is_working = any(seat.units for seat in self._seats.values())
                if is_working or not self._recorder:
                    for member, answer in pool.answers():
                        self._receive(member, answer)
                for unit, outcome in self._recorder.written(wait=not is_working):
                    self._settle(unit, outcome)
                self._progress.show()

    def _feed(self, member: Member) -> None:
        assert member.greeting
        seat = self._seats.setdefault(member, Seat(member.greeting.capacity))
        held = seat.tracker_id
        if not seat.units:
            seat.tracker_id = self._backlog.next_tracker(held) or held
        tasks = self._deal(seat)
        if seat.units:
            tracker = self._trackers[seat.tracker_id or ""] if seat.tracker_id != held else None
            self._pool.ask(member, member.actor.advance.remote(tasks, tracker))
        elif len(self._pool.members) > self._unfinished:  # lets an autoscaler take its node back
            del self._seats[member]
            self._pool.dismiss(member)
        else:
            seat.tracker_id = held

    def _deal(self, seat: Seat) -> list[Task]:
        """No more than its share, so that actors which are still starting find work too."""
        share = math.ceil(self._unfinished / max(self._pool.room, 1))
        tasks = []
        while len(seat.units) < min(seat.capacity, share):
            if any(map(self._runs_alone, seat.units.values())):
                break
            if not (unit := self._backlog.take(seat.tracker_id or "")):
                break
            if seat.units and self._runs_alone(unit):
                self._backlog.add(unit)
                break
            try:
                tasks.append(task := self._binder.task(unit))
                seat.units[unit.key] = unit._replace(clip=task.clip)
            except InputError as error:
                self._recorder.add(unit, Outcome(unit.key, 0, error=str(error)))
        return tasks

    def _runs_alone(self, unit: Unit) -> bool:
        """A last attempt does, so that one fatal unit cannot take others with it. So does a
        foreign tracker's unit, since the tracker may keep state outside its object.
        """
        return self._attempts[unit.key] == MAX_ATTEMPTS - 1 or unit.tracker.model.is_foreign

    def _receive(self, member: Member, answer: Report | Exception) -> None:
        assert member.greeting
        if isinstance(answer, Exception):
            if error := input_error_in(answer):
                raise InputError(f"on {member.greeting.node}: {error}") from answer
            for unit in self._seats.pop(member).units.values():
                self._retry(unit, answer)
            return
        seat = self._seats[member]
        seat.capacity = answer.capacity
        for key, (frames, queries) in answer.progress.items():
            self._progress.update(key, frames, queries)
        for key in answer.returned:
            self._backlog.add(seat.units.pop(key))
        finished = [(seat.units.pop(outcome.key), outcome) for outcome in answer.outcomes]
        self._feed(member)  # first, so that it does not wait for the recording
        for unit, outcome in finished:
            self._recorder.add(unit, outcome, member.greeting.device, answer.versions)

    def _retry(self, unit: Unit, error: Exception) -> None:
        self._attempts[unit.key] += 1
        if self._attempts[unit.key] < MAX_ATTEMPTS:
            self._backlog.add(unit)
        else:
            cause = f"its worker failed {MAX_ATTEMPTS} times: {error}"
            self._recorder.add(unit, Outcome(unit.key, 0, error=cause))

    def _settle(self, unit: Unit, outcome: Outcome) -> None:
        track = outcome.track
        self._unfinished -= 1
        self._progress.finish(unit.key, int(track.queries.sum()) if track else 0)
        for waiting in self._backlog.unblock(unit.key):
            if track:
                self._backlog.add(waiting)
            else:
                cause = f"it needs {unit.attack.label!r}, which failed: {outcome.error}"
                self._recorder.add(waiting, Outcome(waiting.key, 0, error=cause))
