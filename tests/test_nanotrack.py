import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

from orchestrator.datasets.otb import Otb
from tests.helpers import CPU, DEVICES, build, track_of
from workers.attacks.clean import Clean
from workers.attacks.iou import IouAttack
from workers.boxes import overlaps
from workers.errors import InputError
from workers.frames import decode, read_frames
from workers.perturbation import Image
from workers.randomness import NoiseBanks
from workers.scene import Scene
from workers.trackers import TRACKERS
from workers.trackers.base import Query
from workers.trackers.framing import Target
from workers.trackers.nanotrack import NanoTrackV2, NanoTrackV3

on_each_device = pytest.mark.parametrize("device", DEVICES.values(), ids=DEVICES)


def published(shared, version=3, device=CPU):
    weights = shared / f"weights/nanotrackv{version}.pth"
    return build(TRACKERS[f"nanotrack-v{version}"](weights=weights), device)


def otb(shared, name, frames=None):
    (clip,) = Otb(root=shared / "data/otb", sequences=[name], max_frames=frames).clips()
    return clip


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("sequence", ["Couple", "Crossing", "Dog"])
@on_each_device
def test_each_step_matches_the_authors_track(shared, version, sequence, device):
    tracker = published(shared, version, device)
    clip = otb(shared, sequence, 12 if device.batch_size else None)
    expected = np.loadtxt(shared / f"parity/nanotrack-v{version}/{sequence}.txt", delimiter=",")
    first, *frames = map(device.renderer.upload, read_frames(clip.frames))
    state = tracker.start(first, clip.box(0))
    for frame, (_, x, y, w, h, score) in zip(frames, expected[1 : len(clip)], strict=True):
        (step,) = tracker.step([Query(state, Image(frame))])
        assert step.box == pytest.approx((x, y, w, h), abs=0.01)
        assert step.confidence == pytest.approx(score, abs=1e-4)
        state = state._replace(target=Target(x + w / 2, y + h / 2, w, h))


@on_each_device
def test_queries_leave_the_state_untouched_and_windows_give_the_boxes_of_whole_frames(
    shared, device
):
    tracker, renderer = published(shared, device=device), device.renderer
    clip = otb(shared, "CarScale", 2)  # its window hangs over the frame's edge
    first, second = (renderer.upload(decode(path)) for path in clip.frames.paths)
    state = tracker.start(first, clip.box(0))
    scene = Scene(second, 1, (0,), renderer, NoiseBanks(renderer))

    def box_on(image):
        (step,) = tracker.step([Query(state, image)])
        return step.box

    def snapshot():
        return state[:2], [np.asarray(part).tobytes() for part in state.embedding]

    before, clean_box = snapshot(), box_on(Image(second))
    for size in (5, 20, 60):
        candidate = Image(second, size * scene.gaussian() + 0.3 * size * scene.ternary())
        assert box_on(candidate) == pytest.approx(
            box_on(Image(renderer.whole(candidate))), abs=1e-3
        )
        assert box_on(candidate) != pytest.approx(clean_box, abs=0.01)
    assert snapshot() == before
    assert box_on(Image(second)) == clean_box


def test_the_iou_attack_hurts_the_real_tracker(shared):
    tracker, clip = published(shared), otb(shared, "Surfer", 40)
    clean, attacked = (track_of(tracker, clip, attack) for attack in (Clean(), IouAttack()))
    clean_ao, attacked_ao = (
        overlaps(t.boxes_xywh, clip.truth_xywh).mean() for t in (clean, attacked)
    )
    assert attacked_ao < clean_ao - 0.15


def test_another_trackers_checkpoint_is_named(tmp_path):
    torch.save({"state_dict": NanoTrackV2.architecture().state_dict()}, tmp_path / "v2.pth")
    with pytest.raises(
        InputError, match=r"v2\.pth.*missing \(backbone.*checkpoint of nanotrack-v2"
    ):
        NanoTrackV3().read_weights(tmp_path / "v2.pth")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize(
    "save", [torch.save, lambda content, f: f.write_bytes(pickle.dumps(content))]
)
def test_a_checkpoint_cannot_run_code(tmp_path, save):
    save({"state_dict": Trap(tmp_path / "ran")}, tmp_path / "trap.pth")
    with pytest.raises(InputError, match="objects other than weights"):
        NanoTrackV3().read_weights(tmp_path / "trap.pth")
    assert not (tmp_path / "ran").exists()
