"""White-box attacks on each search crop: Eq. 11 to 13 of the universal paper."""

from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from annotated_types import Interval

from workers.attacks.base import Budget, CropAttack, CropScene, Forgery
from workers.attacks.targeted import Targeted
from workers.boxes import Box
from workers.perturbation import Array
from workers.settings import Count, Positive

FAKE_SIDE = 64  # in the crop, as the universal patch is
REACH = 2.5  # the default steps add up to this many times `linf`, so they can cross the whole ball


@dataclass(kw_only=True)
class Fgsm(Targeted, CropAttack):
    """White-box: one step of the whole budget along the sign of the gradient."""

    linf: Annotated[int, Interval(ge=0, le=255)] = 8
    warm_start: bool = False  # begin each frame from the last one's perturbation
    loss: Literal["overlap", "training"] | None = None  # by default the stronger for the purpose

    @property
    def budget(self) -> Budget:
        return Budget(queries=len(self.step_sizes()), linf=self.linf)

    def step_sizes(self) -> list[float]:
        return [self.linf]

    def perturb_template(self, scene: CropScene) -> Array:
        self.set_out(scene.index, scene.truth, scene.seed)
        self._truth = scene.truth
        self._change = torch.zeros(())
        return scene.crop

    def perturb_search(self, scene: CropScene) -> Forgery:
        assert scene.gradient
        if scene.truth.w > 0 and scene.truth.h > 0:  # else the last annotation stands
            self._truth = scene.truth
        fake: Box | None = self.fake_in_crop(scene, FAKE_SIDE) if self.is_targeted else None
        # Towards the fake box's labels, or away from the real box's.
        label, direction = (fake, -1) if fake else (scene.view.to_crop(self._truth), 1)
        loss = self.loss or ("training" if fake else "overlap")

        clean = torch.as_tensor(scene.crop)
        is_warm = self.warm_start and self._change.shape == clean.shape
        change = self._change if is_warm else torch.zeros_like(clean, dtype=torch.float32)
        for size in self.step_sizes():
            gradient = scene.gradient(_as_image(clean + change, scene.crop), label, loss)
            change = (change + direction * size * gradient.sign()).clamp(-self.linf, self.linf)
        self._change = change
        return Forgery(_as_image(clean + change, scene.crop), fake)


@dataclass(kw_only=True)
class Bim(Fgsm):
    """White-box: several small steps along the sign of the gradient."""

    steps: Count = 10
    step: Positive | None = None  # in grey levels

    def step_sizes(self) -> list[float]:
        return [self.step or REACH * self.linf / self.steps] * self.steps


def _as_image(values: torch.Tensor, like: Array) -> Array:
    image = values.round().clamp(0, 255).to(torch.uint8)
    return image if isinstance(like, torch.Tensor) else image.numpy()
