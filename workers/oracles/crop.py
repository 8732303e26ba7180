"""The referee for attacks on a tracker's own crops."""

import math

import torch

from workers.attacks.base import CropAttack, CropScene, OutOfQueries
from workers.boxes import Box
from workers.clip import Clip
from workers.defences import Defence
from workers.oracles.base import Observation, Oracle, Tracking
from workers.perturbation import Array, Image, Perturbation
from workers.rendering.base import Renderer
from workers.ssim import ssim
from workers.trackers.framing import Target
from workers.trackers.siamese import SiameseTracker
from workers.training.gradients import GradientsBySide
from workers.universal.overlay import region_of

SSIM_FRAMES = 10  # a sequence


class CropOracle(Oracle):
    """Counts gradients as queries, and holds the search crop to the L-infinity budget."""

    def __init__(
        self,
        tracker: SiameseTracker,
        attack: CropAttack,
        defence: Defence,
        renderer: Renderer,
        seed: tuple[int | str, ...],
        clip: Clip,
        gradients: GradientsBySide,
    ) -> None:
        super().__init__(defence, renderer, seed)
        self._tracker = tracker
        self._attack = attack
        self._budget = attack.budget
        self._clip = clip
        self._gradients = gradients
        self._ssim_every = math.ceil(len(clip) / SSIM_FRAMES)
        self._template: Array = None
        self._embedding: tuple[torch.Tensor, ...] = ()  # of that template, for its gradients
        self._queries = 0

    def _start(self, pixels: Array, index: int, box: Box) -> Observation:
        view = self._tracker.framing.template_view(Target.starting_at(box), (0, 0, 0))
        similarity = math.nan

        def perturb(clean: Array) -> Array:
            nonlocal similarity
            scene = CropScene(clean, view, index, box, self._seed, self._renderer)
            template = self._attack.perturb_template(scene)
            similarity = self._ssim(template, clean)
            self._template, self._embedding = self._as_queried(Image(template)).pixels, ()
            return self._defended(template)

        self._state = self._tracker.start(pixels, box, perturb)
        return Observation(box, ssim_template=similarity)

    def _track(self, pixels: Array, index: int) -> Tracking[Observation]:
        view, truth = self._tracker.search_view(self._state), self._clip.box(index)
        clean, renderer, self._queries = self._tracker.crop(pixels, view), self._renderer, 0
        scene = CropScene(clean, view, index, truth, self._seed, renderer, self._gradient)
        crop, fake = self._attack.perturb_search(scene)
        if (distortion := renderer.distortion(crop, clean)).linf > (linf := self._budget.linf):
            clamped = Perturbation.of(renderer.difference(crop, clean).clip(-linf, linf))
            crop = renderer.whole(Image(clean, clamped))
            distortion = renderer.distortion(crop, clean)
        similarity = math.nan
        if (index - 1) % self._ssim_every == 0:
            region = region_of(fake) if fake else ...
            similarity = self._ssim(crop[region], clean[region])
        box, confidence = yield from self._advance(pixels, self._defended(crop))
        fake_box = view.to_frame(fake) if fake else None
        return Observation(
            box, confidence, self._queries, distortion, fake_box, ssim_patch=similarity
        )

    def _gradient(self, crop: Array, box: Box, loss: str) -> torch.Tensor:
        """Taken at the defended crop, as if the defence had no slope of its own."""
        if self._queries == self._budget.queries:
            raise OutOfQueries(f"the attack's budget allows {self._queries} queries a frame")
        self._queries += 1
        gradients = self._gradients(len(crop), loss)
        seen = self._template, self._as_queried(Image(crop)).pixels, torch.tensor(box).float()
        template, *inputs = (torch.as_tensor(each, device=gradients.device)[None] for each in seen)
        self._embedding = self._embedding or gradients.embed(template)
        return gradients(self._embedding, *inputs).search[0].nan_to_num()

    def _ssim(self, perturbed: Array, clean: Array) -> float:
        return ssim(self._renderer.download(perturbed), self._renderer.download(clean))
