"""Progress on standard error: a bar in a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Mapping
from typing import Any

from tqdm import tqdm

LOG_SECONDS = 15


def step_bar(name: str, first: int, last: int) -> "tqdm[Any]":
    seconds = 0.1 if sys.stderr.isatty() else LOG_SECONDS
    return tqdm(
        desc=name, initial=first, total=last, unit=" steps", mininterval=seconds, maxinterval=60
    )


class Progress:
    def __init__(self, frames_by_key: Mapping[str, int]) -> None:
        self._frames_by_key = frames_by_key
        self._seen: dict[str, tuple[int, int]] = {}
        self._units = self._frames = self._queries = 0
        self._total = sum(frames_by_key.values())
        self._began = time.monotonic()
        self._logged = -float(LOG_SECONDS)
        self._bar = tqdm(total=self._total, unit=" frames", disable=None, smoothing=0, leave=False)

    def update(self, key: str, frames: int, queries: int) -> None:
        """Takes a unit's totals so far, which fall if it is retried."""
        earlier_frames, earlier_queries = self._seen.get(key, (0, 0))
        self._seen[key] = frames, queries
        self._frames += frames - earlier_frames
        self._queries += queries - earlier_queries

    def finish(self, key: str, queries: int) -> None:
        self.update(key, self._frames_by_key[key], queries)
        del self._seen[key]
        self._units += 1

    def show(self) -> None:
        elapsed = time.monotonic() - self._began
        units = f"{self._units}/{len(self._frames_by_key)} units"
        status = f"{units}, {self._queries / (elapsed or 1):,.0f} queries/s"
        is_due = elapsed - self._logged >= LOG_SECONDS or self._frames == self._total
        if not self._bar.disable:
            self._bar.set_postfix_str(status, refresh=False)
            self._bar.update(self._frames - self._bar.n)
        elif self._frames and is_due:  # before the first frame, no time left can be told
            self._logged = elapsed
            left = elapsed * (self._total - self._frames) / self._frames
            frames = f"{self._frames:,}/{self._total:,} frames"
            print(f"{frames}, {status}, {tqdm.format_interval(left)} left", file=sys.stderr)

    def close(self) -> None:
        self._bar.close()
