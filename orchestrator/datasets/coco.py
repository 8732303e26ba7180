"""COCO 2017's object instances (Lin et al., 2014)."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from orchestrator.datasets.indexed import TrainingOnly
from orchestrator.datasets.listing import images_in, inside
from orchestrator.datasets.pysot import read_json
from workers.clip import Clip
from workers.errors import InputError
from workers.frames import ImageFiles

# Dropping the outlines while parsing saves gigabytes.
KEPT_KEYS = frozenset(["images", "annotations", "id", "file_name", "image_id", "bbox", "iscrowd"])


class Photo(NamedTuple):
    stem: str
    path: str | None
    instances: list[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Coco(TrainingOnly):
    """COCO 2017, for training: every instance but a crowd is a clip of one frame."""

    split: Literal["train", "val"] = "train"

    has_motion = False

    @property
    def _annotations(self) -> Path:
        return inside(self.root, "annotations", f"instances_{self.split}2017.json")

    @property
    def _images(self) -> Path:
        nested = inside(self.root, "images", f"{self.split}2017")
        return nested if nested.is_dir() else inside(self.root, f"{self.split}2017")

    def watched(self) -> list[Path]:
        return [self._annotations, self._images]

    def tracks(self) -> Iterator[Clip]:
        return chain.from_iterable(self.read_chosen(self._photos, self._read))

    def _photos(self) -> dict[str, Photo]:
        paths = {Path(path).stem: path for path in images_in(self._images)}
        if not paths:
            raise InputError(f"{self._images}: no images here, or in images/{self._images.name}")
        coco = read_json(self._annotations, lambda o: {k: o[k] for k in o.keys() & KEPT_KEYS})
        try:
            stems = {image["id"]: Path(image["file_name"]).stem for image in coco["images"]}
            photos = {stem: Photo(stem, paths.get(stem), []) for stem in stems.values()}
            for instance in coco["annotations"]:
                if not instance.get("iscrowd"):
                    photos[stems[instance["image_id"]]].instances.append(instance)
        except (AttributeError, KeyError, TypeError) as error:
            raise InputError(f"{self._annotations}: is not in COCO's format ({error!r})") from error
        return {stem: photo for stem, photo in photos.items() if photo.instances}

    def _read(self, photo: Photo) -> list[Clip]:
        if not photo.path:
            raise InputError(f"{self._images}: has no image {photo.stem}")
        frames = ImageFiles((photo.path,))
        try:
            return [
                Clip(str(each["id"]), frames, np.array(each["bbox"], np.float64).reshape(1, 4))
                for each in photo.instances
            ]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{self._annotations}: an instance in {photo.stem} lacks an id or a box x,y,w,h"
            ) from error
