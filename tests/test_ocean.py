from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from tests.parity import Vectors, layout_of
from workers.boxes import Box
from workers.device import Device
from workers.perturbation import Image
from workers.trackers.base import Query
from workers.trackers.checkpoints import read_checkpoint
from workers.trackers.framing import Target
from workers.trackers.ocean import Ocean, OceanAlign
from workers.trackers.ocean_head import WIDTH, AlignedClassifier
from workers.trackers.ocean_tracker import OceanTracker

EAGER = Device("cpu", batch_size=1)  # spares an export
MODELS = {"ocean": Ocean(), "ocean-align": OceanAlign()}


@pytest.fixture(scope="module", params=MODELS)
def case(request, shared, tmp_path_factory):
    vectors, model = Vectors(shared, request.param), MODELS[request.param]
    path = tmp_path_factory.mktemp("weights") / "Ocean.pth"
    state = vectors.state_dict() | {"classifier.weight": torch.ones(1)}
    torch.save({"state_dict": {f"module.feature_extractor.{k}": v for k, v in state.items()}}, path)
    tracker = model.build(model.read_weights(path), EAGER)
    path.unlink()
    frames = [EAGER.renderer.upload(frame) for frame in vectors.frames()]
    start = tracker.start(frames[0], vectors.first_box)
    return SimpleNamespace(
        vectors=vectors, model=model, tracker=tracker, frames=frames, start=start
    )


def test_keys_are_the_authors(case):
    assert layout_of(case.model.outline()) == case.vectors.keys
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in case.tracker.network.modules())


def test_a_backbone_named_feature_extractor_keeps_its_prefix(tmp_path):
    torch.save({"feature_extractor.conv1.weight": torch.ones(1)}, tmp_path / "other.pth")
    assert list(read_checkpoint(tmp_path / "other.pth")) == ["feature_extractor.conv1.weight"]


def test_crops_are_exact(case):
    tracker, state = case.tracker, case.start
    views = tracker.framing.template_view(state.target, state.fill_bgr), tracker.search_view(state)
    for name, frame, view in zip("zx", case.frames, views, strict=False):
        np.testing.assert_array_equal(tracker.crop(frame, view), case.vectors.crop(name))


def test_outputs_match_and_gradients_reach_both_crops(case):
    vectors, network = case.vectors, case.tracker.network
    template, search = (vectors.network_input(name).requires_grad_() for name in "zx")
    found = {}
    with (
        network.connect_model.register_forward_hook(
            lambda head, inputs, output: found.update(cls=output[0], ltrb=output[1])
        ),
        getattr(network, "align_head", nn.Identity()).register_forward_hook(
            lambda head, inputs, output: found.update(cls_align=output)
        ),
    ):
        maps = network(search, *network.embed(template))
    for name, expected in vectors.outputs.items():
        actual = found[name].detach().reshape(expected.shape)
        np.testing.assert_allclose(actual, expected, rtol=2e-4, atol=2e-4, err_msg=name)
    row = vectors.track[1]
    score = maps.logits.detach().sigmoid()[0, int(row["index"])]
    assert float(score) == pytest.approx(row["score"], abs=1e-4)
    for gradient in torch.autograd.grad(maps.logits.sum() + maps.corners.sum(), [template, search]):
        assert 0 < gradient.norm() < np.inf


def test_a_small_target_gets_the_larger_search_crop(case):
    model = replace(case.model, **case.model.presets["vot2019"])
    tracker = OceanTracker(model, case.tracker.network, EAGER)
    first, second, *_ = case.frames
    assert tracker.search_view(tracker.start(first, case.vectors.first_box)).side == 255
    state = tracker.start(first, Box(300, 150, 20, 20))
    assert tracker.search_view(state).side == model.small_target_search_side > 255
    (step,) = tracker.step([Query(state, Image(second))])
    assert np.isfinite(step.box).all()
    assert step.state.search_side == state.search_side


def test_at_the_corner_the_reported_box_is_moved_but_the_kept_one_is_not(case):
    state = case.start._replace(target=Target.starting_at(Box(0, 0, 40, 20)))
    query, view = Query(state, Image(case.frames[0])), case.tracker.search_view(state)
    step = case.tracker._follow(query, view, (-500, -500, 1, 1, 0.0, 0.0))
    assert step.box == (0, 0, 40, 20)
    assert case.tracker.framing.box_of(step.state.target) == (-20, -10, 40, 20)


def test_aligned_samples_are_bilinear_and_zero_beyond_the_map():
    torch.manual_seed(0)
    head, features = AlignedClassifier().requires_grad_(False), torch.randn(2, WIDTH, 5, 5)
    near = torch.rand(2, 2, 25) * -40
    far = near + torch.rand(2, 2, 25) * 80
    x, y = (torch.stack([near - 1, (near + far - 1) / 2, far], dim=3) / 16).unbind(1)
    grid = torch.stack(torch.broadcast_tensors(x[:, :, None], y[..., None]), dim=4).flatten(1, 2)
    samples = nn.functional.grid_sample(features, grid, align_corners=True)
    expected = head.rpn_cls(head.rpn_conv["conv"](samples).relu()).flatten(1)
    torch.testing.assert_close(head(features, torch.cat([near, far], dim=1), 8), expected)


def test_a_search_side_that_the_authors_never_used_is_refused():
    with pytest.raises(ValueError, match="search_side must be one of 255, 271, 287"):
        Ocean(search_side=260)
