"""Each tracker's time per query on one thread, beside its own plain eager float32 network."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import torch

from benchmarks.material import Material
from benchmarks.timing import median_seconds
from benchmarks.weights import some_weights, unfolded
from orchestrator.reports.formats import aligned
from workers.boxes import Box
from workers.device import Device, tune_process
from workers.perturbation import Image
from workers.randomness import NoiseBanks
from workers.scene import Scene
from workers.synthetic.film import SyntheticClips
from workers.trackers import TRACKERS
from workers.trackers.base import Query, Tracker
from workers.trackers.dimp.network import Trunk
from workers.trackers.foreign.model import Foreign
from workers.trackers.nanotrack import NanoTrackV3
from workers.trackers.network_model import NetworkModel
from workers.trackers.siamese import SiameseModel

CPU = Device()
FRAME = cv2.resize(SyntheticClips(0, 2, 2)[1].frames.read(0), (640, 480))
BOX = Box(280, 200, 80, 80)
SECONDS = 1.0


def beside_their_networks(material: Material) -> None:
    tune_process(threads=1)
    rows = []
    for name in TRACKERS.import_paths:
        if issubclass(kind := TRACKERS[name], NetworkModel):
            model = kind()
            weights = some_weights(model)
            eager = median_seconds(_eager(model), SECONDS)
            rows.append([name, 1e3 * eager])
            for variant in model, replace(model, precision="bf16"):
                ours = median_seconds(_query(variant.build(weights, CPU)), SECONDS)
                rows[-1] += [1e3 * ours, eager / ours]
    print(aligned(["tracker", "eager ms", "float32 ms", "x", "bf16 ms", "x"], rows, digits=2))


def wrapping_cost(material: Material) -> None:
    tune_process(threads=1)
    direct = EagerNanoTrack()
    direct.init(FRAME, BOX)
    wrapped = Foreign(target=f"{__name__}:EagerNanoTrack").build({}, CPU)
    calls = (lambda: direct.track(FRAME)), _query(wrapped, noise=0), _query(wrapped)
    alone, clean, noisy = np.min(
        [[median_seconds(c, 0.5) for c in calls] for _ in range(4)], axis=0
    )
    print(f"called directly: {1e3 * alone:.2f} ms; wrapped: {clean / alone:.2f} x")
    print(f"wrapped, with a whole noisy 640x480 frame drawn for each query: {noisy / alone:.2f} x")


class EagerNanoTrack:
    """The cost of a small tracker in pysot's style, which keeps its template in its model."""

    def __init__(self) -> None:
        self.model: Any = unfolded(NanoTrackV3())

    def init(self, image: Any, box: Box) -> None:
        self.model.template = self.model.embed(self._crop(image, 127))

    def track(self, image: Any) -> dict[str, Any]:
        maps = self.model(self._crop(image, 255), *self.model.template)
        return {"bbox": maps.corners[0, :, maps.logits.argmax()].tolist()}

    def _crop(self, image: Any, side: int) -> torch.Tensor:
        crop = cv2.resize(image[80:400, 160:480], (side, side))
        return torch.from_numpy(crop.transpose(2, 0, 1).astype(np.float32, order="C"))[None]


def _query(tracker: Tracker, noise: float = 10) -> Callable[[], object]:
    """One candidate, with its rendering, crop and decoding."""
    state = tracker.start(FRAME, BOX)
    scene = Scene(FRAME, 1, (0,), CPU.renderer, NoiseBanks(CPU.renderer))
    return lambda: list(tracker.step([Query(state, Image(FRAME, noise * scene.gaussian()))]))


def _eager(model: Any) -> Callable[[], object]:
    """The network alone, with template-side work done beforehand."""
    network = unfolded(model)
    if isinstance(model, SiameseModel):
        z, x = (255 * torch.rand(1, 3, s, s) for s in (network.template_side, network.search_side))
        embedding = network.embed(z)
        return lambda: network(x, *embedding)
    if hasattr(network, "blank_inputs"):
        inputs = network.blank_inputs(1)
        return lambda: network(*inputs)
    # DiMP, without box refinement.
    trunk, crop = Trunk(network, 288).eval(), 255 * torch.rand(1, 3, 288, 288)
    return lambda: trunk(crop)
