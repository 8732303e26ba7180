"""Rendering on the CPU, where OpenCV fuses the last sum with rounding and clipping."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from workers.perturbation import EVERYWHERE, Array, Image, Perturbation
from workers.rendering.base import Colour, Distortion, Renderer, Window

Region = tuple[slice, slice]
WARP = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


class OpenCvRenderer(Renderer):
    def __init__(self) -> None:
        # A frame's queries all read one window, so its padding is painted once.
        self._canvas: Array = None
        self._canvas_for: tuple[Window, Region] | None = None

    def upload(self, values: NDArray[Any]) -> Array:
        return values

    def download(self, values: Array) -> NDArray[Any]:
        return values

    def crops(self, images: Sequence[Image], windows: Sequence[Window], side: int) -> Array:
        crops = np.empty((len(images), side, side, 3), np.uint8)
        for image, window, crop in zip(images, windows, crops, strict=True):
            pixels = self._window(image, window)
            if window.subpixel_xy is None:
                cv2.resize(pixels, (side, side), dst=crop)
            else:
                (x, y), step = window.subpixel_xy, window.warp_step(side)
                to_window = np.array([[step, 0, x], [0, step, y]])
                cv2.warpAffine(pixels, to_window, (side, side), crop, WARP, cv2.BORDER_REPLICATE)
        return crops

    def stack(self, crops: Sequence[Array]) -> Array:
        return np.array(crops)

    def whole(self, image: Image) -> Array:
        if not image.perturbation.weights:
            return image.pixels
        pixels = np.empty_like(image.pixels)
        _draw(image, EVERYWHERE, pixels)
        return pixels

    def total(self, perturbation: Perturbation) -> Array:
        weight, values = _weighted_sum(perturbation, EVERYWHERE)
        return values if weight == 1 else np.float32(weight) * values

    def difference(self, pixels: Array, clean: Array) -> Array:
        return cv2.subtract(pixels, clean, dtype=cv2.CV_32F)

    def mean_product(self, a: Array, b: Array) -> float:
        # Row by row, which keeps float32 sums accurate and BLAS on one thread.
        by_row = np.vecdot(a.reshape(len(a), -1), b.reshape(len(b), -1))
        return float(by_row.sum(dtype=np.float64)) / a.size

    def distortion(self, pixels: Array, clean: Array) -> Distortion:
        rms = math.sqrt(cv2.norm(pixels, clean, cv2.NORM_L2SQR) / clean.size)
        return Distortion(rms, cv2.norm(pixels, clean, cv2.NORM_INF))

    def mean_colour(self, pixels: Array) -> Colour:
        area = pixels.shape[0] * pixels.shape[1]
        blue, green, red = (int(total) // area for total in cv2.sumElems(pixels)[:3])
        return blue, green, red

    def _window(self, image: Image, window: Window) -> Array:
        rows, columns = region = window.visible(image.pixels.shape)
        visible = image.pixels[region]
        if visible.shape[:2] == (window.side, window.side) and not image.perturbation.weights:
            return visible
        if self._canvas_for != (window, region):
            self._canvas = np.empty((window.side, window.side, 3), np.uint8)
            self._canvas_for = window, region
            cv2.rectangle(self._canvas, (0, 0), (window.side,) * 2, window.fill_bgr, cv2.FILLED)
        if visible.size:
            top, left = rows.start - window.top, columns.start - window.left
            height, width, _ = visible.shape
            _draw(image, region, self._canvas[top : top + height, left : left + width])
        return self._canvas


def _draw(image: Image, region: Region, out: Array) -> None:
    if image.perturbation.weights:
        weight, values = _weighted_sum(image.perturbation, region)
        cv2.addWeighted(image.pixels[region], 1, values, weight, 0, dst=out, dtype=cv2.CV_8U)
    else:
        out[:] = image.pixels[region]


def _weighted_sum(perturbation: Perturbation, region: Region) -> tuple[float, Array]:
    """The sum as weight x values, which leaves a lone layer's scaling to the caller's own pass."""
    (first, total_weight), *others = perturbation.weights.items()
    total, scratch = first.values[region], None
    for layer, weight in others:
        scratch = cv2.addWeighted(total, total_weight, layer.values[region], weight, 0, dst=scratch)
        total, total_weight = scratch, 1.0
    return total_weight, total
