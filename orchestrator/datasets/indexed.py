"""Training sets too large to read at every start: they are packed once, and cached."""

import hashlib
import io
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from tqdm import tqdm

from orchestrator.datasets.base import DatasetOnDisk, Readers, complete
from orchestrator.datasets.benchmark import Benchmark
from workers.clip import Clip
from workers.errors import InputError, file_errors
from workers.files import cache_folder, write_atomically
from workers.frames import ImageFiles
from workers.hashing import digest, files_digest, stamp
from workers.training.packed import PackedClips, file_size

VERSION = 1  # raise it when a reader or the packing changes
IMAGES_HASHED = 64  # all of them would be hundreds of gigabytes


class Indexed(DatasetOnDisk):
    @abstractmethod
    def watched(self) -> Iterable[Path]:
        """The files and folders whose change makes the index stale."""

    @abstractmethod
    def tracks(self) -> Iterator[Clip]:
        """The chosen training clips, read from the dataset itself."""

    def training_clips(self) -> tuple[Sequence[Clip], str]:
        clips = self._index()
        arrays = clips.names, clips.ends, clips.truth_xywh, clips.absent, clips.opening_bytes
        hashes = [hashlib.sha256(each.tobytes()).hexdigest() for each in arrays]
        return clips, digest(hashes, _sample_digest(clips))

    def has_truth(self, clips: Sequence[Clip]) -> bool:
        assert isinstance(clips, PackedClips)
        return bool(clips.has_truth.all())

    def seen_in_training(self, clips: Sequence[Clip], evaluated: Sequence[Clip]) -> Iterator[Clip]:
        """Compares only the images that have the same file size."""
        assert isinstance(clips, PackedClips)
        for clip in evaluated:
            if isinstance(clip.frames, ImageFiles):
                first = clip.frames.source(0)
                alike = np.flatnonzero(clips.opening_bytes == file_size(first)).tolist()
                others = {clips.opening(index) for index in alike}
                if any(files_digest([other]) == files_digest([first]) for other in others):
                    yield clip

    def _index(self) -> PackedClips:
        self.check_root()
        dataset = replace(self, root=self.root.absolute(), weight=1.0)
        path = cache_folder() / "indexes" / f"{digest(VERSION, repr(dataset))}.npz"
        with file_errors():
            stamps = digest([stamp(str(each)) for each in dataset.watched()])
        with suppress(OSError, EOFError, KeyError, ValueError, BadZipFile), np.load(path) as file:
            arrays = dict(file)
            state = str(arrays.pop("state"))
            clips = PackedClips(**arrays)
            if state == digest(stamps, _sample_digest(clips)):
                return clips

        tracks = (clip.head(self.max_frames) for clip in dataset.tracks())
        title = f"indexing {self.root.name}"
        clips = PackedClips.of(tqdm(tracks, title, unit=" clips", delay=2, disable=None))
        content, state = io.BytesIO(), digest(stamps, _sample_digest(clips))
        np.savez(content, state=state, **vars(clips))
        with suppress(OSError):
            write_atomically(path, content.getbuffer())
        return clips


class IndexedBenchmark(Indexed, Benchmark):
    def watched(self) -> Iterable[Path]:
        for listed in self.listed().values():
            yield from (Path(listed.source), *listed.related)

    def tracks(self) -> Iterator[Clip]:
        return self.read_chosen(self.listed, lambda each: complete(each.read(), each.source))


class TrainingOnly(Indexed):
    def find(self) -> Readers:
        raise InputError(
            f"{type(self).__name__.lower()} is no tracking benchmark, so it can only be one of "
            "the `datasets` under `train`"
        )


def _sample_digest(clips: PackedClips) -> str:
    spread = range(0, len(clips), len(clips) // IMAGES_HASHED + 1)
    return files_digest([clips.opening(index) for index in spread])
