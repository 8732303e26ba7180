"""A textured shape that moves, turns, grows and bends."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from workers.boxes import Floats
from workers.frames import Frame
from workers.synthetic.motion import Wander, rotation

ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)
HARMONICS = np.arange(2, 8)
LOBES = np.concatenate([wave(np.outer(HARMONICS, ANGLES)) for wave in (np.cos, np.sin)])
BEND_GRID = 4
SUBPIXEL_BITS = 4


class Sprite:
    """Its outline is a unit circle, squared off and lobed, under an affine map that wanders."""

    def __init__(
        self,
        rng: np.random.Generator,
        texture: Frame,
        centre_xy: ArrayLike,
        size_wh: ArrayLike,
        travel_xy: ArrayLike,
    ) -> None:
        self.texture = texture
        self.size_wh = np.asarray(size_wh)
        self._centre_xy = np.asarray(centre_xy)
        power = rng.choice([2, 2.5, 4, 12])
        self._radii = (abs(np.cos(ANGLES)) ** power + abs(np.sin(ANGLES)) ** power) ** (-1 / power)
        raggedness, suppleness = rng.random(2) ** 2
        self._lobes = rng.normal(0, 0.01 + 0.11 * raggedness, len(LOBES))
        self._flexing = Wander(rng, np.full(len(LOBES), 0.14 * suppleness), 40)
        self._bending = Wander(rng, np.full(2 * BEND_GRID**2, 0.04 + 0.35 * suppleness), 60)
        self._path = Wander(rng, travel_xy, 150)
        turning = rng.choice([0.1, 0.4, 1.2], p=[0.5, 0.4, 0.1])
        # Log scale, log aspect, angle, log brightness, and the texture's slide as it turns away.
        self._pose = Wander(rng, [0.4, 0.2, turning, 0.35, 0.35, 0.15], 180)

    def boxes_xywh(self, frames: ArrayLike) -> Floats:
        """The outline's exact bounds, hidden parts included."""
        outlines = self._outlines(frames)
        near, far = outlines.min(axis=1), outlines.max(axis=1)
        return np.hstack([near, far - near])

    def draw(self, canvas: Frame, frame: int, enlarged: float = 1) -> None:
        """`enlarged` shows more around the outline, as a head does around a face."""
        (centre,), (axes,) = self._placement([frame])
        outline = centre + enlarged * (self._outlines([frame])[0] - centre)
        left, top = corner = np.maximum(outline.min(axis=0).astype(int) - 2, 0)
        right, bottom = np.maximum(outline.max(axis=0).astype(int) + 3, 0)
        area = canvas[top:bottom, left:right]
        if not area.size:
            return
        height, width, _ = area.shape
        mask = np.zeros((height, width), np.uint8)
        # Box coordinates put pixel i between i and i + 1; OpenCV draws through its centre.
        points = np.rint((outline - corner - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32)
        cv2.fillPoly(mask, [points], 255, cv2.LINE_8, SUBPIXEL_BITS)
        opacity = cv2.GaussianBlur(mask, (3, 3), 0.7).astype(np.float32) / 255

        *_, log_brightness, slide_x, slide_y = self._pose.at(frame)
        pixels = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
        to_unit = np.linalg.inv(axes)
        offset = to_unit @ (corner + 0.5 - centre) + (slide_x, slide_y)
        bend = self._bending.at(frame).reshape(BEND_GRID, BEND_GRID, 2).astype(np.float32)
        bend_here = cv2.resize(bend, (width, height), interpolation=cv2.INTER_CUBIC)
        unit = cv2.add(cv2.transform(pixels, np.column_stack([to_unit, offset])), bend_here)
        where = np.asarray((unit / 2.6 + 0.5) * len(self.texture), np.float32)
        skin = cv2.remap(self.texture, where, None, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
        skin = cv2.convertScaleAbs(skin, alpha=np.exp(log_brightness))
        area[:] = cv2.blendLinear(skin, area, opacity, 1 - opacity)

    def _placement(self, frames: ArrayLike) -> tuple[Floats, Floats]:
        log_scale, log_aspect, angle = self._pose.at(frames).T[:3]
        half_size = self.size_wh / 2 * np.exp(log_scale[:, None] + np.outer(log_aspect, [1, -1]))
        return self._centre_xy + self._path.at(frames), rotation(angle) * half_size[:, None]

    def _outlines(self, frames: ArrayLike) -> Floats:
        """(frames, points, xy)."""
        centres, axes = self._placement(frames)
        radii = self._radii * np.exp((self._lobes + self._flexing.at(frames)) @ LOBES)
        unit = np.stack([radii * np.cos(ANGLES), radii * np.sin(ANGLES)], axis=1)
        return centres[:, None] + (axes @ unit).transpose(0, 2, 1)
