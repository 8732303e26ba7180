import argparse
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from tests.helpers import CPU, DEVICES
from tests.parity import Vectors, layout_of
from workers.boxes import Box
from workers.perturbation import Image, Layer, Perturbation
from workers.rendering.base import Window
from workers.trackers import ostrack
from workers.trackers.backbones.vit import PRUNING_BLOCKS
from workers.trackers.base import Query
from workers.trackers.ostrack import OSTrack256, OSTrackState, trimmed, window_around


@pytest.fixture(scope="module")
def vectors(shared):
    return Vectors(shared, "ostrack-256")


@pytest.fixture(scope="module")
def network(vectors, tmp_path_factory):
    """From a file like the authors' trainer's, with its own objects beside the weights."""
    path = tmp_path_factory.mktemp("weights") / "OSTrack_ep0300.pth.tar"
    foreign = {"settings": argparse.Namespace(folder=path.parent), "stats": SimpleNamespace(n=1)}
    torch.save({"epoch": 300, "net": vectors.state_dict(), **foreign}, path)
    model = OSTrack256()
    weights = model.read_weights(path)
    path.unlink()
    return model.network(weights)


def test_keys_are_the_authors_but_for_two_unused(vectors):
    unused = {"backbone.cls_token", "backbone.pos_embed"}
    used = {key: layout for key, layout in vectors.keys.items() if key not in unused}
    assert layout_of(OSTrack256.outline()) == used


def test_crops_are_exact(vectors):
    for name, frame, span, side in zip("zx", vectors.frames(), (2, 4), (128, 256), strict=False):
        window = window_around(vectors.first_box, span)
        (crop,) = CPU.renderer.crops(trimmed([Image(frame)]), [window], side)
        np.testing.assert_array_equal(crop, vectors.crop(name))


def test_outputs_and_dropped_tokens_match(vectors, network):
    found = {}

    def note_dropped(level):
        return lambda block, inputs, output: found.update(
            {f"dropped_{level}": np.setdiff1d(inputs[1], output[1])}
        )

    def note_maps(head, inputs, output):
        found.update(zip(["score_map", "offset_map", "size_map"], output, strict=True))

    blocks = network.backbone.blocks
    hooks = [blocks[level].register_forward_hook(note_dropped(level)) for level in PRUNING_BLOCKS]
    hooks.append(network.box_head.register_forward_hook(note_maps))
    template, search = (torch.from_numpy(vectors.crop(name))[None] for name in "zx")
    network(search, torch.ones(1, 2), *network.embed(template))
    for hook in hooks:
        hook.remove()
    for name, expected in vectors.outputs.items():
        actual = found[name].reshape(expected.shape)
        np.testing.assert_allclose(actual, expected, rtol=2e-4, atol=2e-4, err_msg=name)


@pytest.mark.parametrize("device", DEVICES.values(), ids=DEVICES)
def test_the_last_row_and_column_are_black_even_when_perturbed(device):
    renderer = device.renderer
    pixels = renderer.upload(np.full((8, 8, 3), 100, np.uint8))
    noise = Perturbation({Layer(renderer.upload(np.ones((8, 8, 3), np.float32))): 5.0})
    images = trimmed([Image(pixels), Image(pixels, noise)])
    crops = renderer.download(renderer.crops(images, [Window(0, 0, 8, (0, 0, 0))] * 2, 8))
    for crop, level in zip(crops, (100, 105), strict=True):
        assert (crop[:-1, :-1] == level).all()
        assert not crop[-1].any()
        assert not crop[:, -1].any()


@pytest.mark.parametrize(
    ("peak", "expected"),
    [
        ((0.5, 0.5, 0.01, 0.25), (49.5, 27.5, 10, 25)),
        ((0.0, 1.0, 0.4, 0.4), (0, 70, 20, 10)),
        ((2.0, -1.0, 0.2, 0.2), (90, 0, 10, 10)),
    ],
)
def test_boxes_stay_in_the_frame_and_ten_pixels_wide(peak, expected):
    query = Query(OSTrackState(Box(40, 30, 20, 20), ()), Image(np.zeros((80, 100, 3), np.uint8)))
    step = ostrack._follow(query, Window(0, 0, 100, (0, 0, 0)), (*peak, 0.5))
    assert step.box == pytest.approx(expected)
