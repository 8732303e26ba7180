"""The perturbation under training, and its update (Algorithm 1, lines 13 and 14).

It lives in the driver: as an actor of its own, a step took half as long again.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from workers.universal.pattern import Parts, Pattern
from workers.universal.recipe import Recipe
from workers.universal.shards import Contribution, objective_gradient

MOMENTUM = 0.8


class NotFinite(ArithmeticError):
    """The sign of NaN would pass for a step, so it is refused."""


class ParameterServer:
    def __init__(self, recipe: Recipe, pattern: Pattern, momentum: Parts, iteration: int) -> None:
        self.recipe = recipe
        self.pattern = pattern
        self.momentum = momentum
        self.iteration = iteration

    def step(self, contributions: Sequence[Contribution]) -> dict[str, float]:
        """Takes every shard, in order: float sums depend on it. Returns the terms of Eq. 10."""
        if not all(each.is_finite for each in contributions):
            raise NotFinite(f"a loss or gradient is not finite at iteration {self.iteration + 1}")
        recipe, parts = self.recipe, self.pattern.parts
        positives = sum(each.positives for each in contributions)
        terms = np.sum([each.losses for each in contributions], axis=0) / max(positives, 1)
        penalty = recipe.penalty_weight * sum(np.square(part).mean() for part in parts.values())

        direction = self._aggregate(contributions, positives)
        if recipe.optimizer == "momentum":
            direction = {
                n: self.momentum.get(n, 0 * g) * np.float32(MOMENTUM) + g
                for n, g in direction.items()
            }
            self.momentum = direction
        size = np.float32(recipe.step_at(self.iteration))
        parts = {n: np.subtract(part, size * np.sign(direction[n])) for n, part in parts.items()}
        if recipe.method == "paste":
            parts = {name: part.clip(0, 255) for name, part in parts.items()}
        self.pattern = replace(self.pattern, parts=parts)
        self.iteration += 1

        losses = dict(zip(("class_loss", "quality_loss", "box_loss"), terms.tolist(), strict=True))
        total = float(terms @ recipe.loss_weights + penalty)
        return {"step": self.iteration, "loss": total, **losses, "penalty": float(penalty)}

    def _aggregate(self, contributions: Sequence[Contribution], positives: float) -> Parts:
        totals = {name: np.zeros_like(part) for name, part in self.pattern.parts.items()}
        is_vote = self.recipe.aggregate == "vote"
        for contribution in contributions:
            for name, total in totals.items():
                sent = contribution.gradients[name]
                total += (
                    np.unpackbits(sent, count=total.size).reshape(total.shape) if is_vote else sent
                )
        if is_vote:
            return {name: np.sign(ayes - len(contributions) / 2) for name, ayes in totals.items()}
        return objective_gradient(totals, positives, self.pattern, self.recipe)
