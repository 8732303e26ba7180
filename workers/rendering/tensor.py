"""Rendering with torch, for GPUs: few launches a query, and one resize for a whole batch."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from workers.perturbation import EVERYWHERE, Array, Image, Layer, Perturbation
from workers.rendering.base import Colour, Distortion, Renderer, Window
from workers.rendering.resample import Placement, resample_windows


class TensorRenderer(Renderer):
    def __init__(self, device: torch.device) -> None:
        self.device = device

    def upload(self, values: NDArray[Any]) -> Array:
        return torch.from_numpy(values).to(self.device)

    def download(self, values: Array) -> NDArray[Any]:
        return values.cpu().numpy()

    def crops(self, images: Sequence[Image], windows: Sequence[Window], side: int) -> Array:
        patches, placements, start = [], [], 0
        for window, (rows, columns), patch in _visible_patches(images, windows):
            height, width, _ = patch.shape
            top, left = rows.start - window.top, columns.start - window.left
            placements.append(Placement(start, top, left, height, width))
            patches.append(patch.reshape(-1, 3))
            start += height * width
        return resample_windows(_quantise(torch.cat(patches)), placements, windows, side)

    def stack(self, crops: Sequence[Array]) -> Array:
        return torch.stack(list(crops))

    def whole(self, image: Image) -> Array:
        if not image.perturbation.weights:
            return image.pixels
        return _quantise(_add(image.pixels, image.perturbation.weights.items()))

    def total(self, perturbation: Perturbation) -> Array:
        (first, weight), *others = perturbation.weights.items()
        return _add(first.values[EVERYWHERE] * weight, others)

    def difference(self, pixels: Array, clean: Array) -> Array:
        return pixels.float().sub_(clean)

    def mean_product(self, a: Array, b: Array) -> float:
        return float((a * b).mean())

    def distortion(self, pixels: Array, clean: Array) -> Distortion:
        difference = self.difference(pixels, clean)
        l2 = torch.linalg.vector_norm(difference, dtype=torch.float64)
        linf = torch.linalg.vector_norm(difference, math.inf, dtype=torch.float64)
        l2, linf = torch.stack([l2, linf]).tolist()
        return Distortion(l2 / math.sqrt(clean.numel()), linf)

    def mean_colour(self, pixels: Array) -> Colour:
        area = pixels.shape[0] * pixels.shape[1]
        blue, green, red = (total // area for total in pixels.sum(dim=(0, 1)).tolist())
        return blue, green, red


def _visible_patches(
    images: Sequence[Image], windows: Sequence[Window]
) -> Iterator[tuple[Window, tuple[slice, slice], Tensor]]:
    """Unrounded sums. Neighbours that differ only in their last layer share the rest's sum."""
    shared_by = None
    for (pixels, perturbation), window in zip(images, windows, strict=True):
        terms = list(perturbation.weights.items())
        if shared_by != (identity := (id(pixels), window, terms[:-1])):
            shared_by, region = identity, window.visible(pixels.shape)
            shared = _add(pixels[region], terms[:-1], region)
        yield window, region, _add(shared, terms[-1:], region) if terms else shared.float()


def _add(total: Tensor, terms: Iterable[tuple[Layer, float]], region: Any = EVERYWHERE) -> Tensor:
    for layer, weight in terms:
        total = torch.add(total, layer.values[region], alpha=weight)
    return total


def _quantise(own_values: Tensor) -> Tensor:
    return own_values.round_().clamp_(0, 255).to(torch.uint8)
