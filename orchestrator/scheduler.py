"""Feeding units to actors and recording what comes back.

The driver owns the queue: Ray's own retries would rerun a call on an actor that has lost its state.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import ray
from ray.exceptions import RayError

from orchestrator.backlog import Backlog
from orchestrator.binding import Binder
from orchestrator.cluster import MAX_ATTEMPTS, Placement
from orchestrator.planning.units import Unit
from orchestrator.progress import Progress
from orchestrator.store.folder import Store
from orchestrator.store.rows import unit_table
from workers.actor import Report, Worker
from workers.errors import InputError
from workers.runner import Outcome, Task


@dataclass(eq=False)
class Seat:
    """An actor, as far as the driver knows it."""

    actor: Any = None
    held_tracker: str | None = None
    units: dict[str, Unit] = field(default_factory=dict)


class Scheduler:
    def __init__(self, store: Store, pending: Mapping[str, Unit], placement: Placement) -> None:
        self._store = store
        self._binder = Binder(store)
        self._placement = placement
        self._backlog = Backlog(pending)
        self._progress = Progress({key: len(unit.clip) for key, unit in pending.items()})
        self._seats = [Seat() for _ in range(min(placement.workers, len(pending)))]
        self._calls: dict[Any, Seat] = {}
        self._attempts: Counter[str] = Counter()
        trackers = {unit.tracker.id: unit.tracker for unit in pending.values()}
        self._trackers = {key: ray.put((t.model, t.weights)) for key, t in trackers.items()}

    def run(self) -> None:
        try:
            while self._dispatch():
                (call,), _ = ray.wait(list(self._calls))
                self._receive(self._calls.pop(call), call)
                self._progress.show()
        finally:
            self._progress.close()
            for seat in self._seats:
                self._vacate(seat)

    def _dispatch(self) -> bool:
        """Deal units to the actors that await orders, one each in turn. False when all is over."""
        busy = set(self._calls.values())
        dealt: dict[Seat, list[Task]] = {seat: [] for seat in self._seats if seat not in busy}
        hungry = list(dealt)
        while hungry := [seat for seat in hungry if self._deal(seat, dealt[seat])]:
            pass
        for seat, tasks in dealt.items():
            if seat.units:
                self._calls[self._call(seat, tasks)] = seat
        return bool(self._calls)

    def _deal(self, seat: Seat, hand: list[Task]) -> bool:
        # A foreign tracker may keep state outside its object, so it gets one sequence at a time.
        is_foreign = any(unit.tracker.model.is_foreign for unit in islice(seat.units.values(), 1))
        if is_foreign or len(seat.units) >= self._placement.device.units_in_flight:
            return False
        tracker = _tracker_in_use(seat) or self._backlog.next_tracker(seat.held_tracker)
        if not (unit := self._backlog.take(tracker) if tracker else None):
            return False
        try:
            hand.append(task := self._binder.task(unit))
            seat.units[unit.key] = unit._replace(clip=task.clip)
        except InputError as error:
            self._record(unit, Outcome(unit.key, 0, error=str(error)))
        return True

    def _call(self, seat: Seat, tasks: list[Task]) -> Any:
        if seat.actor is None:
            seat.actor = self._placement.start(Worker)
        held, seat.held_tracker = seat.held_tracker, _tracker_in_use(seat)
        change = self._trackers[seat.held_tracker] if seat.held_tracker != held else None
        return seat.actor.advance.remote(tasks, change)

    def _receive(self, seat: Seat, call: Any) -> None:
        try:
            report: Report = ray.get(call)
        except RayError as error:
            self._recover(seat, error)
            return
        for key, (frames, queries) in report.progress.items():
            self._progress.update(key, frames, queries)
        for outcome in report.outcomes:
            self._record(seat.units.pop(outcome.key), outcome, report.device, report.versions)

    def _recover(self, seat: Seat, error: RayError) -> None:
        units = list(seat.units.values())
        self._vacate(seat)
        for unit in units:
            self._attempts[unit.key] += 1
            if self._attempts[unit.key] < MAX_ATTEMPTS:
                self._backlog.add(unit)
            else:
                cause = f"its worker failed {MAX_ATTEMPTS} times: {error}"
                self._record(unit, Outcome(unit.key, 0, error=cause))

    def _record(self, unit: Unit, outcome: Outcome, *provenance: Any) -> None:
        track = outcome.track
        write = self._store.write_done if track else self._store.write_failed
        write(unit.key, unit_table(unit, outcome, *provenance))
        self._progress.finish(unit.key, int(track.queries.sum()) if track else 0)
        for waiting in self._backlog.unblock(unit.key):
            if track:
                self._backlog.add(waiting)
            else:
                cause = f"it needs {unit.attack.label!r}, which failed: {outcome.error}"
                self._record(waiting, Outcome(waiting.key, 0, error=cause))

    def _vacate(self, seat: Seat) -> None:
        if seat.actor is not None:
            ray.kill(seat.actor)
        seat.actor, seat.held_tracker, seat.units = None, None, {}


def _tracker_in_use(seat: Seat) -> Any:
    return next((unit.tracker.id for unit in seat.units.values()), None)
