"""The IoU paper's control."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from workers.attacks.base import FrameAttack
from workers.perturbation import Perturbation
from workers.scene import Scene


@dataclass(kw_only=True)
class MatchedNoise(FrameAttack):
    """Gaussian noise with the delivered RMS of another attack, frame by frame."""

    like: str = "iou"  # that attack's label

    def match(self, rms_by_frame: Sequence[float]) -> None:
        """Take the other attack's figures, which are NaN where it delivered no frame."""
        self._rms_by_frame = [0.0]
        for rms in rms_by_frame[1:]:
            self._rms_by_frame.append(self._rms_by_frame[-1] if math.isnan(rms) else rms)

    def perturb(self, scene: Scene) -> Perturbation:
        rms = self._rms_by_frame[scene.index]
        return scene.scaled_to(rms * scene.gaussian(), rms)
