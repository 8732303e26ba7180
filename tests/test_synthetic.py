import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.datasets.otb import Otb
from tests.helpers import build, track_of
from workers.attacks.clean import Clean
from workers.boxes import is_valid, overlaps
from workers.synthetic.film import Film, SyntheticClips
from workers.trackers.siamfcpp_tiny import BUNDLED_WEIGHTS, SiamFcppTiny, TinyNetwork
from workers.training import tiny

CLIPS = SyntheticClips(seed=7, clips=1000, length=60)


def clean_ao(clips):
    tracker = build(SiamFcppTiny())
    tracks = (track_of(tracker, clip, Clean()).boxes_xywh for clip in clips)
    return np.mean(
        [overlaps(t, c.truth_xywh)[1:].mean() for t, c in zip(tracks, clips, strict=True)]
    )


@given(st.integers(0, 999), st.integers(0, 59))
def test_the_ground_truth_bounds_the_pixels_that_the_target_paints(number, frame):
    target = Film(7, number).target
    target.texture = np.full_like(target.texture, 255)
    canvas = np.zeros((240, 320, 3), np.uint8)
    target.draw(canvas, frame)
    opacity = canvas[:, :, 0] / canvas.max()
    x, y, w, h = CLIPS[number].box(frame)
    true_edges = np.clip([x, y, x + w, y + h], 0, [320, 240] * 2) * [-1, -1, 1, 1]

    def edges(mask):
        rows, columns = np.nonzero(mask)
        return np.array([-columns.min(), -rows.min(), columns.max() + 1, rows.max() + 1])

    assert (edges(opacity > 0.5) <= true_edges + 1.5).all()
    if min(x, y) > 0 and x + w < 320 and y + h < 240:
        assert (edges(opacity > 0) >= true_edges).all()
    assert is_valid(CLIPS[number].truth_xywh).all()


def test_clips_are_seeded():
    frame = CLIPS[3].frames.read(9)
    np.testing.assert_array_equal(Film(7, 3).render(9), frame)
    assert (Film(8, 3).render(9) != frame).mean() > 0.9


def test_the_bundled_tracker_is_small_and_tracks():
    assert BUNDLED_WEIGHTS.stat().st_size <= 4_000_000
    assert clean_ao([CLIPS[number] for number in range(4)]) > 0.6


def test_the_bundled_tracker_reaches_its_target_on_real_video(shared):
    eight = ["Bird2", "Bolt2", "CarScale", "Couple", "Crossing", "Dog", "Man", "Surfer"]
    assert clean_ao(Otb(root=shared / "data/otb", sequences=eight, max_frames=100).clips()) >= 0.67


def test_its_training_learns_and_leaves_the_backbone_alone():
    torch.manual_seed(0)
    network, bundled = TinyNetwork(), SiamFcppTiny().read_weights(BUNDLED_WEIGHTS)
    backbone = {k: torch.tensor(v) for k, v in bundled.items() if k.startswith("backbone.")}
    network.load_state_dict(backbone, strict=False)
    history = tiny.train(network, steps=30)
    assert np.mean(history[-5:]) < 0.8 * np.mean(history[:5])
    assert all(torch.equal(network.state_dict()[key], value) for key, value in backbone.items())
