"""What the public benchmarks share: a layout of their own or pysot's index, images optional."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar, NamedTuple

from orchestrator.datasets import pysot
from orchestrator.datasets.base import DatasetOnDisk, Readers, complete, startable
from orchestrator.datasets.listing import inside, subfolders
from orchestrator.text import read_text
from workers.clip import Clip
from workers.errors import InputError
from workers.frames import ImageFiles


class Listed(NamedTuple):
    """A sequence that is not read yet."""

    source: Path | str  # its ground truth, which errors name
    read: Callable[[], Clip]  # with whatever images there are, however many
    related: Sequence[Path] = ()  # the other files and folders that `read` depends on


class Benchmark(DatasetOnDisk):
    layout: ClassVar[str]  # for the error when nothing is found
    index_name: ClassVar[str | None] = None  # pysot's, where it is not the benchmark's
    has_polygons: ClassVar[bool] = False

    @abstractmethod
    def in_folder(self) -> dict[str, Listed]:
        """The sequences in `root` by the benchmark's own annotation files."""

    @abstractmethod
    def image_folders(self, base: Path, name: str) -> list[Path]:
        """Where copies keep a sequence's images, the likeliest first."""

    def in_split(self, names: Sequence[str]) -> Sequence[str]:
        return names

    def from_index(self, clip: Clip) -> Clip:
        return clip

    def listed(self) -> dict[str, Listed]:
        found = self.in_folder() if self.root.is_dir() else {}
        if not any(Path(each.source).is_file() for each in found.values()):
            index = pysot.locate(self.root, self.index_name or self.benchmark)
            found = self._in_index(index) if index else found
        if not found:
            raise InputError(
                f"{self.root}: no {self.benchmark} sequences ({self.layout}) or pysot index here"
            )
        return {name: found[name] for name in self.in_split(list(found))}

    def find(self) -> Readers:
        return {name: partial(_to_track, each) for name, each in self.listed().items()}

    def annotations(self) -> list[Clip]:
        self.check_root()
        return [clip.head(self.max_frames) for clip in self.read_chosen(self.listed, _to_score)]

    def _in_index(self, index: Path) -> dict[str, Listed]:
        def listed(name: str, entry: pysot.Entry) -> Listed:
            source, base = f"{index}: {name}", index.parent
            folders = [*pysot.image_folders(base, entry), *self.image_folders(base, name)]
            read = partial(pysot.read_clip, name, entry, folders, source, self.has_polygons)
            return Listed(source, lambda: self.from_index(read()), [index, *folders])

        return {name: listed(name, entry) for name, entry in pysot.read_index(index).items()}


def named_folders(parent: Path) -> list[Path]:
    """Those in its list.txt, so that a lost one is reported; without a list, all of them."""
    if (listing := inside(parent, "list.txt")).is_file():
        return [parent / name for name in read_names(listing)]
    return subfolders(parent)


def read_names(path: Path) -> list[str]:
    return [name for line in read_text(path).splitlines() if (name := line.strip())]


def _to_track(listed: Listed) -> Clip:
    return startable(complete(listed.read(), listed.source), listed.source)


def _to_score(listed: Listed) -> Clip:
    clip = listed.read()
    if len(clip) != len(clip.truth_xywh):  # scoring needs only the count, and one image's size
        first = clip.frames.source(0) if len(clip) else f"{listed.source} (no image)"
        clip = replace(clip, frames=ImageFiles((first,) * len(clip.truth_xywh)))
    return startable(clip, listed.source) if clip.has_truth else clip
