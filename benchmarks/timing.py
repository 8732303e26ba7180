"""Timing a short call."""

import statistics
import time
from collections.abc import Callable


def seconds_of(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def median_seconds(call: Callable[[], object], for_seconds: float = 2.0) -> float:
    call()
    durations: list[float] = []
    while len(durations) < 3 or sum(durations) < for_seconds:
        durations.append(seconds_of(call))
    return statistics.median(durations)
