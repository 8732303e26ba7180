"""The settings of Algorithm 1. The defaults are the paper's."""

from dataclasses import dataclass
from typing import Literal

from workers.settings import Count, NonNegative, Positive, Seed
from workers.universal.pattern import Method

MOMENTUM_STEP_FALL = 25  # the first step over the last


@dataclass(frozen=True, kw_only=True)
class Recipe:
    method: Method = "universal"
    patch_size: Count = 64
    iterations: Count = 8192
    batch_size: Count = 96
    shard_size: Count = 8
    optimizer: Literal["sign", "momentum"] = "sign"
    aggregate: Literal["mean", "vote"] = "mean"
    step: Positive | None = None
    penalty: NonNegative | None = None
    class_weight: NonNegative = 1.0
    quality_weight: NonNegative = 1.0
    box_weight: NonNegative | None = None
    seed: Seed = 0

    @property
    def shards(self) -> range:
        """Each shard's first sample. The last shard may be short."""
        return range(0, self.batch_size, self.shard_size)

    @property
    def loss_weights(self) -> tuple[float, float, float]:
        # Momentum's few steps find the patch at once, but need the extra pull to fit its edges.
        default = 2.0 if self.optimizer == "momentum" else 1.0
        box_weight = default if self.box_weight is None else self.box_weight
        return self.class_weight, self.quality_weight, box_weight

    @property
    def penalty_weight(self) -> float:
        """Of the mean square, in grey levels. The paper writes a sum; its code takes the mean."""
        default = 1e-5 if self.method == "paste" else 0.005
        return default if self.penalty is None else self.penalty

    def step_at(self, iteration: int) -> float:
        """In grey levels."""
        if self.optimizer == "sign":
            return self.step or (0.5 if self.method == "paste" else 0.1)
        progress = iteration / max(self.iterations - 1, 1)
        return (self.step or 1.25) * (1 - progress + progress / MOMENTUM_STEP_FALL)
