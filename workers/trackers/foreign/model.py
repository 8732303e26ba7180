"""The job entry for a tracker of the user's own."""

import copy
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from workers.device import Device
from workers.errors import InputError
from workers.nested import map_leaves
from workers.trackers.base import TrackerModel, Weights
from workers.trackers.foreign.copying import CannotCopy, WeightsChanged
from workers.trackers.foreign.self_check import check_queries_are_pure
from workers.trackers.foreign.styles import ImageKind
from workers.trackers.foreign.tracker import ForeignTracker, Snapshot


@dataclass(frozen=True, kw_only=True)
class Foreign(TrackerModel):
    """A class, or a function that makes an object, in the got10k, pysot or pytracking style."""

    target: str = ""  # its import path
    args: dict[str, Any] = field(default_factory=dict)
    image: ImageKind | None = None  # if it wants another kind than its toolkit gives
    snapshot: Snapshot | None = None  # by default the cheapest that works

    is_foreign = True

    def __post_init__(self) -> None:
        if self.precision != "float32":
            raise ValueError("`precision` applies to built-in trackers only; pass yours `args`")

    def make(self) -> Any:
        return resolve_name(self.target)(**map_leaves(_plain, self.args))

    def build(self, weights: Weights, device: Device) -> ForeignTracker:
        if self.snapshot:
            return self._checked(self.snapshot, device)
        try:
            try:
                return self._checked("share", device)
            except WeightsChanged:
                return self._checked("copy", device)
        except CannotCopy:
            return self._checked("fork", device)

    def _checked(self, snapshot: Snapshot, device: Device) -> ForeignTracker:
        try:
            tracker = ForeignTracker(self.make, snapshot, self.image, device.renderer)
            tracker.can_have_twin = check_queries_are_pure(tracker, device.renderer)
        except InputError:
            raise
        except Exception as error:  # the user's code may raise anything
            where = traceback.extract_tb(error.__traceback__)[-1]
            cause = f"{type(error).__name__}: {error} ({where.filename}:{where.lineno})"
            raise InputError(f"{self.target} fails on a test clip with {cause}") from error
        return tracker


@dataclass(frozen=True, kw_only=True)
class OpenCvMil(Foreign):
    """OpenCV's multiple-instance-learning tracker, which learns online and has no network."""

    target: str = "cv2:TrackerMIL.create"
    snapshot: Snapshot | None = "fork"


def _plain(value: Any) -> Any:
    """A copy, with a path as the string that the job gave."""
    return str(value) if isinstance(value, Path) else copy.deepcopy(value)
