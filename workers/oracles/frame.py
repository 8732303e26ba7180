"""The referee for attacks on whole frames."""

from workers.attacks.base import FrameAttack, OutOfQueries
from workers.boxes import Box
from workers.oracles.base import Observation, Oracle, Tracking
from workers.perturbation import Array, Image, Perturbation
from workers.randomness import NoiseBanks
from workers.rendering.base import Renderer
from workers.scene import Scene
from workers.trackers.base import Query, Tracker


class FrameOracle(Oracle):
    """Counts and caps the queries, and holds the delivered frame to the budget."""

    def __init__(
        self,
        tracker: Tracker,
        attack: FrameAttack,
        renderer: Renderer,
        seed: tuple[int | str, ...],
        banks: NoiseBanks,
    ) -> None:
        super().__init__(renderer, seed)
        self._tracker = tracker
        self._attack = attack
        self._budget = attack.budget
        self._banks = banks

    def _start(self, pixels: Array, index: int, box: Box) -> Observation:
        self._state = self._tracker.start(pixels, box)
        self._attack.start(box)
        return Observation(box)

    def _track(self, pixels: Array, index: int) -> Tracking[Observation]:
        scene = Scene(pixels, index, self._seed, self._renderer, self._banks)
        perturbation, queries = yield from self._search(scene)
        if scene.deliver(perturbation).distortion.rms > self._budget.rms:
            perturbation = scene.scaled_to(perturbation, self._budget.rms)
        _, delivered, distortion = scene.deliver(perturbation)
        box, confidence = yield from self._advance(delivered)
        return Observation(box, confidence, queries, distortion)

    def _search(self, scene: Scene) -> Tracking[tuple[Perturbation, int]]:
        search = self._attack.perturb(scene)
        if isinstance(search, Perturbation):
            return search, 0
        queries, cap = 0, self._budget.queries
        try:
            batch = next(search)
            while batch and queries + len(batch) <= cap:
                queries += len(batch)
                steps = yield [Query(self._state, Image(scene.pixels, each)) for each in batch]
                batch = search.send([step.box for step in steps])
            if not batch:
                raise RuntimeError("the attack yielded a batch with no candidates")
            search.throw(OutOfQueries(f"the attack's budget allows {cap} queries a frame"))
        except StopIteration as end:
            return end.value, queries
        raise RuntimeError("the attack went on asking after its queries had run out")
