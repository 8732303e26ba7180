"""Rendering on the CPU, where OpenCV fuses the last sum with rounding and clipping."""

import math
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from numpy.typing import NDArray

from workers.perturbation import EVERYWHERE, Array, Image, Layer, Perturbation
from workers.rendering.base import Colour, Distortion, Renderer, Window

Rows = slice | NDArray[np.intp]
Region = tuple[Rows, slice]
Terms = Sequence[tuple[Array, float]]  # values and their weight

SPARSE_ZOOM = 3  # window pixels for each crop pixel, from which gathering rows pays
ROUNDING_PIXELS = 0.02  # OpenCV places its samples in float32
WARP = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


class OpenCvRenderer(Renderer):
    def __init__(self) -> None:
        self._canvas: Canvas | None = None

    def upload(self, values: NDArray[Any]) -> Array:
        return values

    def download(self, values: Array) -> NDArray[Any]:
        return values

    def crops(self, images: Sequence[Image], windows: Sequence[Window], side: int) -> Array:
        crops = np.empty((len(images), side, side, 3), np.uint8)
        for image, window, crop in zip(images, windows, crops, strict=True):
            pixels = self._window(image, window, side)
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
        return _perturbed(image.pixels, _whole_terms(image.perturbation))

    def total(self, perturbation: Perturbation) -> Array:
        values, weight = _weighted_sum(_whole_terms(perturbation))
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

    def _window(self, image: Image, window: Window, crop_side: int) -> Array:
        visible = image.pixels[window.visible(image.pixels.shape)]
        if visible.shape[:2] == (window.side, window.side) and not image.perturbation.weights:
            return visible
        purpose = window, crop_side, image.pixels.shape
        if not (self._canvas and self._canvas.purpose == purpose):
            self._canvas = Canvas(*purpose)
        return self._canvas.showing(image)


class Canvas:
    """A window at the frame's own scale. A frame's queries share one, so it is padded once.

    Of a large window, only the rows that resampling reads are ever painted.
    """

    def __init__(self, window: Window, crop_side: int, frame_shape: tuple[int, ...]) -> None:
        self.purpose = window, crop_side, frame_shape
        self._pixels = np.empty((window.side, window.side, 3), np.uint8)
        rows, columns = window.visible(frame_shape)
        self._is_sparse = window.side > SPARSE_ZOOM * crop_side
        read = _rows_read(window, crop_side) if self._is_sparse else slice(None)
        self._pixels[read] = np.tile(np.array(window.fill_bgr, np.uint8), (window.side, 1))
        own_rows: Rows = slice(rows.start - window.top, rows.stop - window.top)
        self._in_frame: Region = rows, columns
        if isinstance(read, np.ndarray):
            own_rows = read[(read + window.top >= rows.start) & (read + window.top < rows.stop)]
            self._in_frame = own_rows + window.top, columns
        self._in_window = own_rows, slice(columns.start - window.left, columns.stop - window.left)
        self._gathered: WeakKeyDictionary[Layer, Array] = WeakKeyDictionary()

    def showing(self, image: Image) -> Array:
        if not (clean := image.pixels[self._in_frame]).size:
            return self._pixels
        terms = [(self._part_of(layer), w) for layer, w in image.perturbation.weights.items()]
        if terms and not self._is_sparse:
            _perturbed(clean, terms, out=self._pixels[self._in_window])
        else:
            self._pixels[self._in_window] = _perturbed(clean, terms)
        return self._pixels

    def _part_of(self, layer: Layer) -> Array:
        if layer.is_white or not self._is_sparse:  # it is read once, or reading it copies nothing
            return layer.values[self._in_frame]
        if layer not in self._gathered:
            self._gathered[layer] = layer.values[self._in_frame]
        return self._gathered[layer]


def _rows_read(window: Window, crop_side: int) -> NDArray[np.intp]:
    """The two around each sample, and a third where rounding could decide between them."""
    steps = np.arange(crop_side)
    if window.subpixel_xy is None:
        samples = (steps + 0.5) * window.side / crop_side - 0.5
    else:
        samples = window.subpixel_xy[1] + steps * window.warp_step(crop_side)
    above = np.floor([samples - ROUNDING_PIXELS, samples + ROUNDING_PIXELS]).astype(np.intp)
    return np.unique(np.clip([above, above + 1], 0, window.side - 1))


def _perturbed(clean: Array, terms: Terms, out: Array = None) -> Array:
    if not terms:
        return clean
    values, weight = _weighted_sum(terms)
    return cv2.addWeighted(clean, 1, values, weight, 0, dst=out, dtype=cv2.CV_8U)


def _whole_terms(perturbation: Perturbation) -> Terms:
    return [(layer.values[EVERYWHERE], weight) for layer, weight in perturbation.weights.items()]


def _weighted_sum(terms: Terms) -> tuple[Array, float]:
    """The sum as values x weight, which leaves a lone layer's scaling to the caller's own pass."""
    (total, total_weight), *others = terms
    scratch = None
    for values, weight in others:
        scratch = cv2.addWeighted(total, total_weight, values, weight, 0, dst=scratch)
        total, total_weight = scratch, 1.0
    return total, total_weight
