"""The units still to run: longest first, and each after the unit that it needs."""

import heapq
from collections import defaultdict
from collections.abc import Mapping

from orchestrator.planning.units import Unit


class Backlog:
    def __init__(self, pending: Mapping[str, Unit]) -> None:
        self._units = pending
        self._ready: dict[str, list[tuple[int, str]]] = defaultdict(list)  # heaps, by tracker id
        self._blocked: dict[str, list[Unit]] = defaultdict(list)
        for unit in pending.values():
            if unit.needs and unit.needs in pending:
                self._blocked[unit.needs].append(unit)
            else:
                self.add(unit)

    def add(self, unit: Unit) -> None:
        most_evaluations = len(unit.clip) * (1 + unit.attack.attack.budget.queries)
        heapq.heappush(self._ready[unit.tracker.id], (-most_evaluations, unit.key))

    def take(self, tracker_id: str) -> Unit | None:
        ready = self._ready[tracker_id]
        return self._units[heapq.heappop(ready)[1]] if ready else None

    def next_tracker(self, held: str | None) -> str | None:
        """The one held if it has work, since loading another is slow; else the longest unit's."""
        with_work = {tracker_id: ready[0] for tracker_id, ready in self._ready.items() if ready}
        return (
            held if held in with_work else min(with_work, key=with_work.__getitem__, default=None)
        )

    def unblock(self, key: str) -> list[Unit]:
        """The units that were waiting for this one."""
        return self._blocked.pop(key, [])
