"""The mosaic attack against scripted boxes, and the grids that it is drawn from."""

import numpy as np
import pytest

from tests.helpers import DEVICES
from workers.attacks.base import TWIN
from workers.attacks.mosaic import Mosaic
from workers.boxes import Box
from workers.perturbation import Image
from workers.randomness import NoiseBanks
from workers.rendering.base import Window
from workers.scene import Scene

REAL = Box(30, 20, 20, 20)
LOST = Box(60, 20, 20, 20)


@pytest.fixture(params=DEVICES)
def renderer(request):
    return DEVICES[request.param].renderer


@pytest.fixture
def scene(renderer):
    pixels = renderer.upload(np.full((60, 80, 3), 100, np.uint8))
    return Scene(pixels, 1, (0, "clip"), renderer, NoiseBanks(renderer))


def drawn(scene, renderer, perturbation):
    return renderer.download(renderer.total(perturbation))


def play(attack, scene, boxes, twin=REAL):
    """Answers the queries after the twin's with `boxes`, all of which must be asked for."""
    search = attack.perturb(scene)
    assert next(search) == [TWIN]
    *answers, last = twin, *boxes
    candidates = [search.send([box])[0] for box in answers]
    with pytest.raises(StopIteration) as end:
        search.send([last])
    return candidates, end.value.value


def started(**settings):
    attack = Mosaic(**settings)
    attack.start(REAL)
    return attack


@pytest.mark.parametrize(("x", "y"), [(10, 20), (-7, -3), (70, 55), (200, 0)])
def test_a_grid_draws_like_its_whole_frame(scene, renderer, x, y):
    grid = np.arange(18).reshape(2, 3, 3) - 9
    canvas = np.zeros((300, 300, 3))
    canvas[20 + y : 30 + y, 20 + x : 32 + x] = grid.repeat(5, 0).repeat(4, 1)
    expected = canvas[20:80, 20:100]
    lazy, plain = scene.tiled(grid, Box(x, y, 12, 10)), scene.pattern(expected)
    for perturbation in lazy, scene.clipped(lazy), 2 * lazy - plain:
        np.testing.assert_array_equal(drawn(scene, renderer, perturbation), expected)
    assert scene.rms(lazy) == pytest.approx(scene.rms(plain))
    images = [Image(scene.pixels, lazy), Image(scene.pixels, plain)]
    for left in -5, 40, 300:
        crops = renderer.crops(images, [Window(left, -4, 70, (1, 2, 3))] * 2, 31)
        np.testing.assert_array_equal(*renderer.download(crops))


def test_the_control_covers_the_square_and_asks_only_the_twin(scene, renderer):
    _, result = play(started(search=False, linf=7), scene, [])
    expected = np.zeros((60, 80, 3))
    expected[10:50, 20:60] = 7
    np.testing.assert_array_equal(abs(drawn(scene, renderer, result)), expected)


@pytest.mark.parametrize(("trajectory", "best"), [(None, 1), ("beside", 2)])
def test_the_best_candidate_is_delivered_and_carried(scene, renderer, trajectory, best):
    attack = started(queries=5, trajectory=trajectory)
    candidates, result = play(attack, scene, [REAL._replace(x=x) for x in (30, 40, 25, 31)])
    carried, _ = play(attack, scene, [REAL] * 4)
    expected = drawn(scene, renderer, candidates[best])
    assert (expected != drawn(scene, renderer, candidates[0])).any()
    for perturbation in result, carried[0]:
        np.testing.assert_array_equal(drawn(scene, renderer, perturbation), expected)
    assert attack.fake_box == (trajectory and Box(8, 20, 20, 20))


@pytest.mark.parametrize("boxes", [[LOST], [REAL, REAL, LOST]])
def test_the_search_stops_once_the_track_is_lost(scene, boxes):
    play(started(), scene, boxes)


@pytest.mark.parametrize("empty", [Box(0, 0, 0, 0), Box(*[np.nan] * 4)])
def test_empty_boxes_are_survived(scene, renderer, empty):
    _, result = play(started(queries=2), scene, [empty], twin=empty)
    assert np.isfinite(drawn(scene, renderer, result)).all()
