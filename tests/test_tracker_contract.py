"""What every built-in tracker must do, on the GPU's code path. Each family's tests add ONNX."""

from typing import NamedTuple

import numpy as np
import pytest
import torch

from benchmarks.weights import some_weights
from tests.helpers import track_of
from tests.parity import Vectors
from workers.attacks.iou import IouAttack
from workers.boxes import Box
from workers.clip import Clip
from workers.device import Device
from workers.frames import ImageFiles, decode
from workers.perturbation import Image
from workers.trackers import TRACKERS
from workers.trackers.base import Query
from workers.trackers.checkpoints import needed_shapes

DEVICE = Device("cuda" if torch.cuda.is_available() else "cpu", batch_size=2)
SETTINGS = {"dimp50": {"random_shift": 0, "dropout_samples": 0, "jittered_boxes": 0}}


class Case(NamedTuple):
    tracker: object
    clip: Clip
    state: object
    authors_box: object  # on the second frame, where there are vectors


@pytest.fixture(scope="module", params=TRACKERS.import_paths)
def case(request, shared):
    name = request.param
    model = TRACKERS[name](**SETTINGS.get(name, {}))
    paths, track = sorted(shared.glob("parity/frames/*.png")), None
    if name.startswith("nanotrack"):
        paths = sorted(shared.glob("data/otb/Dog/img/*.jpg"))
        weights = model.read_weights(shared / f"weights/{name.replace('-', '')}.pth")
        track = shared / "parity" / name / "Dog.txt"
    elif (shared / "parity" / name).exists():
        weights = {
            key: tensor.numpy() for key, tensor in Vectors(shared, name).state_dict().items()
        }
        weights = {key: weights[key] for key in needed_shapes(model.outline())}
        track = shared / "parity" / name / "track.txt"
    else:
        weights = some_weights(model)
    first, second = (
        np.loadtxt(track, delimiter=",")[:2, 1:5]
        if track
        else (np.array([316.0, 140, 106, 119]), None)
    )
    clip = Clip(name, ImageFiles(tuple(map(str, paths[:2]))), np.array([first, first]))
    tracker = model.build(weights, DEVICE)
    return Case(tracker, clip, tracker.start(pixels(clip, 0), Box(*first.tolist())), second)


def pixels(clip, index):
    return DEVICE.renderer.upload(decode(clip.frames.paths[index]))


def test_parity_pure_queries_and_batches(case):
    tracker, clip, state, authors_box = case
    plain, other = (
        Query(state, Image(each)) for each in (pixels(clip, 1), pixels(clip, 0).flip(1))
    )

    def answers(*queries):
        size = tracker.batch_size
        batches = (queries[start : start + size] for start in range(0, len(queries), size))
        return [(*step.box, step.confidence) for batch in batches for step in tracker.step(batch)]

    (first,), (second,) = answers(plain), answers(other)
    assert answers(other, plain) == [second, first]
    if authors_box is not None:
        assert first != second
        assert first[:4] == pytest.approx(authors_box, abs=0.2 if "siamfcpp" in clip.name else 0.01)


def test_a_short_iou_run(case, monkeypatch):
    monkeypatch.setattr("workers.attacks.iou.UNMOVED_IOU", 2)  # search even if nothing moves
    track = track_of(case.tracker, case.clip, IouAttack(queries=4, candidates=1), DEVICE)
    assert track.queries.tolist() == [0, 4]
    assert 0 < track.rms[1] <= 36.9
    assert np.isfinite(track.boxes_xywh).all()
