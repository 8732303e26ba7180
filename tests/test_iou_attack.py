"""The search, driven by scripted boxes so that each rule of the paper can be seen alone."""

import numpy as np
import pytest

from tests.helpers import CPU, track_of, write_clip
from tests.test_rendering import scene_on, values_of
from tests.toys import BrightestTracker
from workers.attacks.iou import IouAttack
from workers.attacks.noise import MatchedNoise
from workers.boxes import Box

FRAME = np.random.default_rng(1).integers(0, 256, (240, 320, 3), np.uint8)
HOME = Box(100, 100, 100, 100)


def moved(pixels):
    return HOME._replace(x=HOME.x + pixels)


def begin(attack, index=1, clean=HOME, heavy=None):
    """Answers the two opening queries; returns the search, its heavy noise and its first step."""
    search = attack.perturb(scene_on("opencv", FRAME, index))
    _, noise = next(search)
    (first,) = search.send([clean, heavy or moved(90)])
    return search, np.clip(FRAME + values_of(noise), 0, 255) - FRAME, first


def result_of(search, answer):
    with pytest.raises(StopIteration) as end:
        search.send(answer)
    return end.value.value


def quick_win(attack, **options):
    search, _, _ = begin(attack, **options)
    search.send([moved(95)])
    search.send([moved(95)] * 10)
    return result_of(search, [moved(95)])


def started(**settings):
    attack = IouAttack(**settings)
    attack.start(HOME)
    return attack


def rms(values):
    return np.sqrt((values**2).mean())


def test_the_first_step_is_a_twentieth_of_the_way_to_the_heavy_image():
    _, heavy, first = begin(started())
    assert set(np.unique(heavy[FRAME == 128])) == {-128, 0, 127}
    np.testing.assert_allclose(values_of(first), 0.05 * heavy, atol=1e-4)


def test_tangential_steps_keep_the_distance_to_the_clean_frame():
    search, _, position = begin(started())
    for shift in range(1, 12, 2):
        neighbours = search.send([moved(shift)])
        here = values_of(position)
        for neighbour in map(values_of, neighbours):
            # 1 / sqrt(n) is 0.002 here, and the error has at most half that deviation.
            assert rms(neighbour) == pytest.approx(rms(here), rel=0.005)
            assert rms(neighbour - here) > 1
        (position,) = search.send([moved(shift + 1)] * 10)


def test_the_normal_step_leaves_from_the_best_neighbour_and_grows_until_it_does_no_harm():
    search, heavy, _ = begin(started())
    neighbours = search.send([moved(5)])
    (step,) = search.send([moved(9 if index == 7 else 6) for index in range(10)])
    (longer,) = search.send([moved(1)])
    best = values_of(neighbours[7])
    np.testing.assert_allclose(values_of(step), best + 0.05 * (heavy - best), atol=1e-3)
    np.testing.assert_allclose(values_of(longer), best + 0.05 / 0.9 * (heavy - best), atol=1e-3)


@pytest.mark.parametrize(("temporal_weight", "winner"), [(0.1, 1), (0, 0)])
def test_the_temporal_term_favours_leaving_the_previous_clean_box(temporal_weight, winner):
    attack = started(temporal_weight=temporal_weight)
    quick_win(attack, clean=moved(-30), heavy=moved(40))
    search, heavy, _ = begin(attack, index=2)
    neighbours = search.send([HOME])
    # The first is a little further from this frame's clean box, but towards the previous one.
    (step,) = search.send([moved(-21), moved(20)] + [HOME] * 8)
    expected = 0.95 * values_of(neighbours[winner]) + 0.05 * heavy
    np.testing.assert_allclose(values_of(step), expected, atol=1e-3)


@pytest.mark.parametrize("carry_weight", [0.5, 0])
def test_the_next_frame_starts_from_a_share_of_the_perturbation(carry_weight):
    attack = started(carry_weight=carry_weight)
    start = carry_weight * values_of(quick_win(attack))
    _, heavy, first = begin(attack, index=2)
    np.testing.assert_allclose(values_of(first), start + 0.05 * (heavy - start), atol=1e-3)


@pytest.mark.parametrize(("carry_weight", "share"), [(0.5, 1), (0, 0)])
def test_a_frame_that_heavy_noise_cannot_move_gets_only_what_is_carried(carry_weight, share):
    attack = started(carry_weight=carry_weight)
    carried = values_of(quick_win(attack))
    search = attack.perturb(scene_on("opencv", FRAME, 2))
    next(search)
    delivered = values_of(result_of(search, [HOME, moved(5)]))
    np.testing.assert_allclose(delivered, share * carried, atol=1e-3)


def test_noise_matches_frame_by_frame_and_holds_its_last_value(tmp_path):
    noise = MatchedNoise()
    noise.match([np.nan, 30, 0, 5, np.nan, 60])
    track = track_of(BrightestTracker(CPU), write_clip(tmp_path / "clip"), noise)
    assert track.rms == pytest.approx([0, 30, 0, 5, 5, 60], rel=2e-3)
    assert track.queries.sum() == 0
