"""Progress on standard error: a bar in a terminal, and a line now and then in a log."""

import sys
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from tqdm import tqdm

from orchestrator.planning.units import Unit

LOG_SECONDS = 15


class Meter:
    def __init__(self, total: int, counted: str) -> None:
        self._total, self._counted = total, counted
        self._began = time.monotonic()
        self._logged = -float(LOG_SECONDS)
        layout = "{percentage:3.0f}%|{bar}| {desc}"
        self._bar = tqdm(total=total, bar_format=layout, disable=None, leave=False, miniters=0)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    def show(self, count: int, status: str, work_done: float, work_left: float) -> None:
        """The work is in any unit that time is proportional to."""
        if not work_done:
            return
        left = tqdm.format_interval(self.elapsed * work_left / work_done)
        text = f"{count:,}/{self._total:,} {self._counted}, {status}, {left} left"
        if not self._bar.disable:
            self._bar.set_description_str(text, refresh=False)
            self._bar.update(count - self._bar.n)
        elif self.elapsed - self._logged >= LOG_SECONDS or count == self._total:
            self._logged = self.elapsed
            print(text, file=sys.stderr)

    def close(self) -> None:
        self._bar.close()


@dataclass
class AttackProgress:
    most_queries: int = 0  # a frame
    total_frames: int = 0
    frames: int = 0
    queries: int = 0

    @property
    def evaluations_left(self) -> float:
        queries_a_frame = self.queries / self.frames if self.queries else self.most_queries
        return (self.total_frames - self.frames) * (1 + queries_a_frame)


class Progress:
    """Time goes by evaluations, not frames: one attack's frame may cost a hundred of another's."""

    def __init__(self, units: Mapping[str, Unit]) -> None:
        self._units = units
        self._attacks: dict[str, AttackProgress] = defaultdict(AttackProgress)
        for unit in units.values():
            attack = self._attacks[unit.attack.id]
            attack.most_queries = unit.attack.attack.budget.queries
            attack.total_frames += len(unit.clip)
        self._seen: dict[str, tuple[int, int]] = {}
        self._finished = 0
        self._meter = Meter(sum(each.total_frames for each in self._attacks.values()), "frames")

    def update(self, key: str, frames: int, queries: int) -> None:
        """Takes a unit's totals so far, which fall if it is retried."""
        earlier_frames, earlier_queries = self._seen.get(key, (0, 0))
        self._seen[key] = frames, queries
        attack = self._attacks[self._units[key].attack.id]
        attack.frames += frames - earlier_frames
        attack.queries += queries - earlier_queries

    def finish(self, key: str, queries: int) -> None:
        self.update(key, len(self._units[key].clip), queries)
        del self._seen[key]
        self._finished += 1

    def show(self) -> None:
        attacks = self._attacks.values()
        frames, queries = sum(a.frames for a in attacks), sum(a.queries for a in attacks)
        rate = queries / (self._meter.elapsed or 1)
        status = f"{self._finished}/{len(self._units)} units, {rate:,.0f} queries/s"
        self._meter.show(frames, status, frames + queries, sum(a.evaluations_left for a in attacks))

    def close(self) -> None:
        self._meter.close()
