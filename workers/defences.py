"""Defences: what is done to an image before the tracker sees it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np
from annotated_types import Interval

from workers.frames import Frame, through_jpeg
from workers.registry import Registry


@dataclass(frozen=True, kw_only=True)
class Defence(ABC):
    """Its fields are the settings that a job may give."""

    # Whether the attack's queries pass through it. If not, the defence looks better than it is.
    adaptive: bool = True

    @abstractmethod
    def apply(self, image_bgr: Frame) -> Frame:
        """A uint8 image of the same shape that depends on nothing else."""


class NoDefence(Defence):
    """The image as it is."""

    def apply(self, image_bgr: Frame) -> Frame:
        return image_bgr


@dataclass(frozen=True, kw_only=True)
class Jpeg(Defence):
    """JPEG compression."""

    quality: Annotated[int, Interval(ge=1, le=100)] = 75

    def apply(self, image_bgr: Frame) -> Frame:
        return through_jpeg(image_bgr, self.quality)


@dataclass(frozen=True, kw_only=True)
class Blur(Defence):
    """Gaussian blur."""

    sigma: Annotated[float, Interval(gt=0, le=50)] = 1.0  # in pixels

    def apply(self, image_bgr: Frame) -> Frame:
        return np.asarray(cv2.GaussianBlur(image_bgr, (0, 0), self.sigma), np.uint8)


@dataclass(frozen=True, kw_only=True)
class Median(Defence):
    """A median filter."""

    size: Annotated[int, Interval(ge=3, le=99)] = 3

    def __post_init__(self) -> None:
        if self.size % 2 == 0:
            raise ValueError("`size` must be odd")

    def apply(self, image_bgr: Frame) -> Frame:
        return np.asarray(cv2.medianBlur(image_bgr, self.size), np.uint8)


@dataclass(frozen=True, kw_only=True)
class BitDepth(Defence):
    """Rounds each channel to fewer bits."""

    bits: Annotated[int, Interval(ge=1, le=8)] = 4

    def apply(self, image_bgr: Frame) -> Frame:
        step = 255 / (2**self.bits - 1)
        levels = np.rint(np.rint(np.arange(256) / step) * step).astype(np.uint8)
        return np.asarray(cv2.LUT(image_bgr, levels), np.uint8)


DEFENCES: Registry[Defence] = Registry(
    "defence",
    Defence,
    {
        "none": "workers.defences:NoDefence",
        "jpeg": "workers.defences:Jpeg",
        "blur": "workers.defences:Blur",
        "median": "workers.defences:Median",
        "bit-depth": "workers.defences:BitDepth",
    },
)
