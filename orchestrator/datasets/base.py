"""What every dataset reader shares: choosing sequences and reporting all the bad ones."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar, TypeAlias

from annotated_types import Ge, MinLen

from workers.boxes import Floats, is_valid
from workers.clip import Clip
from workers.errors import InputError, unknown
from workers.frames import ImageFiles
from workers.hashing import digest
from workers.settings import Positive

Readers: TypeAlias = dict[str, Callable[[], Clip]]


@dataclass(frozen=True, kw_only=True)
class Dataset(ABC):
    """Its fields are the settings that a job may give."""

    sequences: Annotated[list[str], MinLen(1)] | None = None
    max_frames: Annotated[int, Ge(2)] | None = None
    weight: Positive = 1.0  # its share of the pairs, among a training's datasets

    benchmark: ClassVar[str] = "folder"  # whose rules score it
    official_size: ClassVar[tuple[int, int] | None] = None  # sequences, frames

    @abstractmethod
    def find(self) -> Readers:
        """For each sequence, how to read it."""

    def select(self, wanted: str, names: Sequence[str]) -> list[str]:
        """The sequences that a name in the job stands for."""
        return [wanted] if wanted in names else []

    def is_whole(self, clips: Sequence[Clip]) -> bool:
        return (len(clips), sum(map(len, clips))) == self.official_size

    def clips(self) -> list[Clip]:
        try:
            readers = self.find()
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from error
        names = list(readers)
        clips, faults = {}, []
        for wanted in self.sequences or names:
            if not (chosen := [wanted] if wanted in readers else self.select(wanted, names)):
                faults.append(unknown("sequence", wanted, names))
            for name in chosen:
                try:
                    clips[name] = readers[name]().head(self.max_frames)
                except InputError as error:
                    faults.append(str(error))
        if faults:
            heading = [f"{len(faults)} bad sequences:"] if len(faults) > 1 else []
            raise InputError("\n  ".join(heading + faults))
        return list(clips.values())

    def annotations(self) -> list[Clip]:
        """The same clips for scoring, where their images need not be at hand."""
        return self.clips()

    def training_clips(self) -> tuple[Sequence[Clip], str]:
        """The clips, which may be made on demand, and a hash of them all."""
        clips = self.clips()
        return clips, digest([clip.digest() for clip in clips])

    def seen_in_training(self, clips: Sequence[Clip], evaluated: Sequence[Clip]) -> Iterator[Clip]:
        """The evaluated clips that open with the same picture as a training clip."""
        openings = {clip.frames.head(1).digest() for clip in clips}
        return (clip for clip in evaluated if clip.frames.head(1).digest() in openings)


@dataclass(frozen=True, kw_only=True)
class DatasetOnDisk(Dataset):
    root: Path

    def clips(self) -> list[Clip]:
        if not self.root.is_dir():
            raise InputError(f"{self.root}: no such folder")
        return super().clips()


def checked_clip(name: str, frames: Sequence[str], truth_xywh: Floats, source: Path) -> Clip:
    """`source` is the ground-truth file, which errors name."""
    if len(frames) != len(truth_xywh):
        raise InputError(f"{source}: has {len(truth_xywh)} boxes for {len(frames)} frames")
    if len(frames) < 2:
        raise InputError(f"{source}: a sequence needs at least 2 frames, not {len(frames)}")
    if not is_valid(truth_xywh[:1]).all():
        first = ",".join(f"{value:g}" for value in truth_xywh[0])
        raise InputError(f"{source}: the first box ({first}) is empty, so no tracker can start")
    return Clip(name, ImageFiles(tuple(frames)), truth_xywh)
