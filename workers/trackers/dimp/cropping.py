"""DiMP's crops: subsampled when large, padded with the frame's edge, and left as floats."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from workers.boxes import Box
from workers.perturbation import Image, Layer, Perturbation
from workers.rendering.base import Renderer
from workers.trackers.framing import Target


class View(NamedTuple):
    """Where a crop is taken to lie in the frame."""

    x: float
    y: float
    scale: float  # frame pixels to a crop pixel
    side: int

    def box_of(self, target: Target) -> Box:
        middle = (self.side - 1) / 2
        x, y = (target.x - self.x) / self.scale, (target.y - self.y) / self.scale
        return Target(x + middle, y + middle, target.w / self.scale, target.h / self.scale).box

    def target_of(self, box: Box) -> Target:
        # Half a crop pixel away from the inverse of `box_of`, as in the authors' tracks.
        middle = (self.side - 1) / 2
        x, y = box.x + box.w / 2 - middle, box.y + box.h / 2 - middle
        w, h = box.w * self.scale, box.h * self.scale
        return Target(self.x + x * self.scale, self.y + y * self.scale, w, h)


def crop(
    renderer: Renderer, image: Image, x: float, y: float, extent: float, side: int
) -> tuple[Tensor, View]:
    """A square of `extent` frame pixels around (x, y), as (1, BGR, side, side)."""
    stride = max(int(extent / side - 0.1), 1)
    count = max(round(extent / stride), 2)
    height, width, _ = image.pixels.shape
    rows, row_padding, middle_y = _span(int(y), count, stride, height)
    columns, column_padding, middle_x = _span(int(x), count, stride, width)
    pixels = renderer.whole(_part(image, (rows, columns)))
    if isinstance(pixels, np.ndarray):
        pixels = torch.from_numpy(pixels.astype(np.float32))
    patch = pixels[None].float().permute(0, 3, 1, 2)
    if any(padding := (*column_padding, *row_padding)):
        patch = nn.functional.pad(patch, padding, "replicate")
    view = View(middle_x, middle_y, stride * (count + 0.5) / side, side)
    return nn.functional.interpolate(patch, (side, side), mode="bilinear"), view


def _span(
    centre: int, count: int, stride: int, length: int
) -> tuple[slice, tuple[int, int], float]:
    """Along one axis: the pixels to read, the padding at each end, and the nominal middle."""
    centre, phase = divmod(centre, stride)
    # The authors' ends are fractional: truncated to cut the patch, but not to place it.
    low, high = centre - (count - 1) / 2, centre + count / 2 + 1
    start, stop = int(low), int(high)
    available = range(min(phase, length - 1), length, stride)
    first, last = (min(max(end, 0), len(available) - 1) for end in (start, stop - 1))
    missing = (stop - start) - (last + 1 - first)
    before = min(max(first - start, 0), missing)
    read = slice(available[first], available[last] + 1, stride)
    return read, (before, missing - before), (stride * (low + high) - 1) / 2


def _part(image: Image, region: tuple[slice, slice]) -> Image:
    """Still undrawn, so that a query pays for these pixels alone."""
    weights = image.perturbation.weights
    layers = {Layer(layer.values[region]): weight for layer, weight in weights.items()}
    return Image(image.pixels[region], Perturbation(layers))
