"""The universal targeted attack (Li et al.), Algorithm 2: nothing but additions."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from workers.attacks.base import CropAttack, CropScene, Forgery
from workers.boxes import Box, Floats, is_valid
from workers.perturbation import Array
from workers.randomness import generator_for
from workers.settings import Count, GreyLevels
from workers.universal.overlay import Overlay, patch_near
from workers.universal.pattern import Pattern

GAP_PIXELS = 2  # between the real box and the patch, in the crop
DRIFT_PIXELS = 3  # a frame, along each axis


@dataclass(kw_only=True)
class UniversalAttack(CropAttack):
    """Adds a trained perturbation to the template, and a patch that the tracker follows."""

    perturbation: str  # a label under `train:`, or a .safetensors file
    iteration: Count | None = None  # one of that training's snapshots
    trajectory: Literal["beside", "direction"] = "beside"
    trajectory_file: Path | None = None
    apply: Literal["both", "template", "search"] = "both"
    pattern: Literal["trained", "gaussian", "lookalike"] = "trained"
    sigma: GreyLevels = 50.0

    def bind(self, trained: Pattern, path_xywh: Floats | None) -> None:
        """Take what the settings name: the pattern, and the user's trajectory for this sequence."""
        self._trained = trained
        self._path_xywh = path_xywh
        self._overlay: Overlay | None = None

    def perturb_template(self, scene: CropScene) -> Array:
        if self._overlay is None:  # a restart keeps the pattern and the direction
            rng = generator_for(*scene.seed, "universal")
            self._drift_xy = DRIFT_PIXELS * rng.choice([-1, 1], 2)
            self._overlay = Overlay(self._chosen_pattern(rng), scene.renderer)
        self._start = scene.index, scene.truth
        self._guide = scene.truth
        return self._overlay.on_template(scene.crop)

    def perturb_search(self, scene: CropScene) -> Forgery:
        assert self._overlay
        patch = self._patch_box(scene) if "patch" in self._trained.parts else None
        return Forgery(self._overlay.on_search(scene.crop, patch), patch)

    def _patch_box(self, scene: CropScene) -> Box:
        side = len(self._trained.parts["patch"])
        guide = self._guide_now(scene)
        if is_valid(np.array([guide]))[0]:  # else it stays where it last was
            self._guide = guide
        x, y, w, h = scene.view.to_crop(self._guide)
        centre_x, centre_y = x + w / 2, y + h / 2
        if self.trajectory == "beside" and self._path_xywh is None:
            if w > h:
                centre_y = y - GAP_PIXELS - side / 2
            else:
                centre_x = x - GAP_PIXELS - side / 2
        return patch_near(centre_x, centre_y, side, scene.view.side)

    def _guide_now(self, scene: CropScene) -> Box:
        """The box in the frame that the patch is placed by."""
        if self._path_xywh is not None:
            return Box(*self._path_xywh[scene.index].tolist())
        if self.trajectory == "beside":
            return scene.truth
        index, first = self._start
        shift_x, shift_y = ((scene.index - index) * self._drift_xy).tolist()
        return first._replace(x=first.x + shift_x, y=first.y + shift_y)

    def _chosen_pattern(self, rng: np.random.Generator) -> Pattern:
        parts = self._trained.parts
        if self.pattern == "gaussian":
            parts = {
                name: self.sigma * rng.standard_normal(part.shape, np.float32)
                for name, part in parts.items()
            }
        elif self.pattern == "lookalike":
            parts = {name: _with_random_phase(part, rng) for name, part in parts.items()}
        names = {"both": parts, "template": ["template"], "search": ["search", "patch"]}
        return replace(self._trained, parts=parts).only(*names[self.apply])


def _with_random_phase(part: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.float32]:
    """The same strength, colours and grain, in another arrangement."""
    phase = np.angle(np.fft.fft2(rng.standard_normal(part.shape[:2])))
    phase[0, 0] = 0  # keeps the mean
    spectrum = np.fft.fft2(part, axes=(0, 1)) * np.exp(1j * phase)[:, :, None]
    return np.fft.ifft2(spectrum, axes=(0, 1)).real.astype(np.float32)
