"""Timing a short call."""

import statistics
import time
from collections.abc import Callable


def median_seconds(call: Callable[[], object], for_seconds: float = 2.0) -> float:
    call()
    durations: list[float] = []
    while len(durations) < 3 or sum(durations) < for_seconds:
        began = time.perf_counter()
        call()
        durations.append(time.perf_counter() - began)
    return statistics.median(durations)
