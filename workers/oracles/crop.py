"""The referee for attacks on a tracker's own crops."""

import math

from workers.attacks.base import CropAttack, CropScene
from workers.boxes import Box
from workers.clip import Clip
from workers.oracles.base import Observation, Oracle, Tracking
from workers.perturbation import Array
from workers.rendering.base import Renderer
from workers.ssim import ssim
from workers.trackers.framing import Target
from workers.trackers.siamese import SiameseTracker
from workers.universal.overlay import region_of

SSIM_FRAMES = 10  # a sequence


class CropOracle(Oracle):
    def __init__(
        self,
        tracker: SiameseTracker,
        attack: CropAttack,
        renderer: Renderer,
        seed: tuple[int | str, ...],
        clip: Clip,
    ) -> None:
        super().__init__(renderer, seed)
        self._tracker = tracker
        self._attack = attack
        self._clip = clip
        self._ssim_every = math.ceil(len(clip) / SSIM_FRAMES)

    def _start(self, pixels: Array, index: int, box: Box) -> Observation:
        view = self._tracker.framing.template_view(Target.starting_at(box), (0, 0, 0))
        similarity = math.nan

        def perturb(clean: Array) -> Array:
            nonlocal similarity
            scene = CropScene(clean, view, index, box, self._seed, self._renderer)
            template = self._attack.perturb_template(scene)
            similarity = self._ssim(template, clean)
            return template

        self._state = self._tracker.start(pixels, box, perturb)
        return Observation(box, ssim_template=similarity)

    def _track(self, pixels: Array, index: int) -> Tracking[Observation]:
        view = self._tracker.search_view(self._state)
        clean = self._tracker.crop(pixels, view)
        scene = CropScene(clean, view, index, self._clip.box(index), self._seed, self._renderer)
        crop, fake = self._attack.perturb_search(scene)
        distortion = self._renderer.distortion(crop, clean)
        similarity = math.nan
        if (index - 1) % self._ssim_every == 0:
            region = region_of(fake) if fake else ...
            similarity = self._ssim(crop[region], clean[region])
        box, confidence = yield from self._advance(pixels, crop)
        fake_box = view.to_frame(fake) if fake else None
        return Observation(box, confidence, 0, distortion, fake_box, ssim_patch=similarity)

    def _ssim(self, perturbed: Array, clean: Array) -> float:
        return ssim(self._renderer.download(perturbed), self._renderer.download(clean))
