"""A generated clip: a target among look-alikes and occluders, seen by a moving camera."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from workers.clip import Clip
from workers.frames import Frame, Frames, through_jpeg
from workers.hashing import digest
from workers.randomness import generator_for
from workers.synthetic.motion import Wander, rotation
from workers.synthetic.sprite import Sprite
from workers.synthetic.texture import random_texture, recoloured

VERSION = 1  # raise it when a change alters the pixels
SIZE_WH = np.array([320, 240])


class Film:
    def __init__(self, seed: int, number: int) -> None:
        rng = generator_for("synthetic", seed, number)
        self._ground = random_texture(rng, 384, smallest_share=0.4)
        self._camera = Wander(rng, [90, 40, 0.2, 0.08], 200)  # pan, tilt, log zoom, roll
        self._lens = Wander(rng, [0.35, 0.8], 70)  # log exposure, blur
        self._softness = rng.uniform(-0.2, 0.6)
        self._is_grey = rng.random() < 0.2
        self._jpeg_quality = int(rng.integers(40, 96))

        side = np.exp(rng.uniform(np.log(22), np.log(72)))
        size = side * np.exp(np.clip(rng.normal(-0.1, 0.33), -0.7, 0.6) * np.array([1, -1]))
        travel = np.minimum(np.maximum(SIZE_WH / 2 - 0.6 * size, 0), 2.5 * side)
        self.target = Sprite(rng, _outfit(rng, side), SIZE_WH / 2, size, travel)
        self._surround = rng.uniform(1.1, 1.7) if rng.random() < 0.2 else 1

        def neighbour(texture: Frame, scale: float) -> Sprite:
            centre = SIZE_WH / 2 + rng.uniform(-1, 1, 2) * (travel + side)
            return Sprite(rng, texture, centre, scale * size * rng.uniform(0.7, 1.4, 2), travel)

        self._behind = [neighbour(_outfit(rng, side), 1.3) for _ in range(rng.integers(1, 4))]
        for _ in range(rng.integers(3)):
            look_alike = recoloured(rng, self.target.texture[:: rng.choice([-1, 1]), ::-1], 0.7)
            self._behind.append(neighbour(look_alike, 1))
        self._in_front = [neighbour(_outfit(rng, side), 0.6) for _ in range(rng.integers(3))]

    def render(self, frame: int) -> Frame:
        *pan, log_zoom, roll = self._camera.at(frame)
        view = rotation(roll) * np.exp(log_zoom)
        shift = len(self._ground) / 2 + np.array(pan) - view @ (SIZE_WH / 2)
        canvas: Frame = cv2.warpAffine(  # type: ignore[assignment]
            self._ground,
            np.column_stack([view, shift]),
            SIZE_WH.tolist(),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REFLECT,
        )
        for sprite in (*self._behind, self.target, *self._in_front):
            sprite.draw(canvas, frame, self._surround if sprite is self.target else 1)
        return self._through_lens(canvas, frame)

    def _through_lens(self, canvas: Frame, frame: int) -> Frame:
        log_exposure, blur = self._lens.at(frame)
        picture = cv2.cvtColor(canvas, cv2.COLOR_BGR2GRAY) if self._is_grey else canvas
        picture = cv2.convertScaleAbs(picture, alpha=np.exp(log_exposure))
        if (sigma := self._softness + blur) > 0.3:
            picture = cv2.GaussianBlur(picture, (5, 5), sigma)
        return through_jpeg(np.asarray(picture, np.uint8), self._jpeg_quality)


def _outfit(rng: np.random.Generator, side: float) -> Frame:
    """One texture, or two stacked like a shirt and trousers."""
    texture = random_texture(rng, int(1.5 * side), smallest_share=0.12)
    if rng.random() < 0.5:
        waist = int(len(texture) * rng.uniform(0.3, 0.7))
        texture[waist:] = random_texture(rng, len(texture), smallest_share=0.08)[waist:]
    return texture


_film = lru_cache(maxsize=128)(Film)


@dataclass(frozen=True)
class SyntheticFrames(Frames):
    seed: int
    number: int
    length: int

    def __len__(self) -> int:
        return self.length

    def read(self, index: int) -> Frame:
        return _film(self.seed, self.number).render(index)

    def head(self, count: int | None) -> "SyntheticFrames":
        return replace(self, length=min(self.length, count or self.length))

    def digest(self) -> str:
        return digest(VERSION, self.seed, self.number, self.length)

    def size_wh(self) -> tuple[int, int]:
        return int(SIZE_WH[0]), int(SIZE_WH[1])

    def source(self, index: int) -> str:
        return f"frame {index} of synthetic clip {self.number}, seed {self.seed}"


@dataclass(frozen=True)
class SyntheticClips(Sequence[Clip]):
    """Made on demand, so there can be millions."""

    seed: int
    clips: int
    length: int

    def __len__(self) -> int:
        return self.clips

    def name(self, number: int) -> str:
        return f"clip-{self.seed}-{number}"

    def __getitem__(self, number: int) -> Clip:  # type: ignore[override]
        number = range(self.clips)[number]
        truth = _film(self.seed, number).target.boxes_xywh(np.arange(self.length))
        frames = SyntheticFrames(self.seed, number, self.length)
        # Rounded, so that a clip's key does not hang on a processor's last digit.
        return Clip(self.name(number), frames, truth.round(2))
