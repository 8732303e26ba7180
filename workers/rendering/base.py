"""What trackers, attacks and the oracle may ask of a device."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from workers.perturbation import Array, Image, Perturbation

Colour = tuple[int, int, int]


class Window(NamedTuple):
    """A square of a frame. Where it leaves the frame it shows `fill_bgr`."""

    left: int
    top: int
    side: int
    fill_bgr: Colour
    # Without it the window is resized as by `cv2.resize`. With it, it is sampled as by
    # `cv2.warpAffine`: from this fraction of its first pixel to the same fraction of its last
    # but one.
    subpixel_xy: tuple[float, float] | None = None

    def warp_step(self, crop_side: int) -> float:
        return (self.side - 2) / (crop_side - 1)

    def visible(self, frame_shape: Sequence[int]) -> tuple[slice, slice]:
        """The frame's rows and columns that lie inside the window; there may be none."""
        rows, columns = (
            slice(min(max(start, 0), length), min(max(start + self.side, 0), length))
            for start, length in ((self.top, frame_shape[0]), (self.left, frame_shape[1]))
        )
        return rows, columns


class Distortion(NamedTuple):
    """In grey levels."""

    rms: float
    linf: float


class Renderer(ABC):
    @abstractmethod
    def upload(self, values: NDArray[Any]) -> Array: ...

    @abstractmethod
    def download(self, values: Array) -> NDArray[Any]: ...

    @abstractmethod
    def crops(self, images: Sequence[Image], windows: Sequence[Window], side: int) -> Array:
        """Each image's window, resampled: (batch, side, side, 3) uint8."""

    @abstractmethod
    def stack(self, crops: Sequence[Array]) -> Array:
        """A batch that copies these crops."""

    @abstractmethod
    def whole(self, image: Image) -> Array:
        """The whole uint8 frame."""

    @abstractmethod
    def total(self, perturbation: Perturbation) -> Array:
        """The float32 sum of one or more layers."""

    @abstractmethod
    def difference(self, pixels: Array, clean: Array) -> Array:
        """The float32 difference of two uint8 frames."""

    @abstractmethod
    def mean_product(self, a: Array, b: Array) -> float: ...

    @abstractmethod
    def distortion(self, pixels: Array, clean: Array) -> Distortion: ...

    @abstractmethod
    def mean_colour(self, pixels: Array) -> Colour:
        """Truncated, as it is when the reference trackers pad a uint8 image with it."""
