"""What a protocol did on a frame."""

from enum import StrEnum

RESTART_DELAY = 5  # frames from a failure to the next start


class Event(StrEnum):
    SKIP = "skip"  # waiting for a restart; the tracker saw nothing
    START = "start"
    FAIL = "fail"
    TRACK = "track"

    @property
    def marker(self) -> int:
        """Its number in VOT's result files, where TRACK has a box instead."""
        return list(Event).index(self)
