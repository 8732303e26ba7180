"""The baseline."""

from workers.attacks.base import FrameAttack
from workers.perturbation import NOTHING, Perturbation
from workers.scene import Scene


class Clean(FrameAttack):
    """No attack: the frames as they are."""

    def perturb(self, scene: Scene) -> Perturbation:
        return NOTHING
