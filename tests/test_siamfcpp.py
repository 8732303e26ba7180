from itertools import chain, pairwise
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from orchestrator.catalogue import catalogue
from orchestrator.reports.terminal import describe_catalogue
from tests.helpers import CPU, GPU_PATH_ON_CPU, build
from tests.parity import Vectors, layout_of
from workers.errors import InputError
from workers.perturbation import Image
from workers.trackers import TRACKERS
from workers.trackers.backbones.alexnet import alexnet
from workers.trackers.base import Query
from workers.trackers.framing import Target
from workers.trackers.siamfcpp import SiamFcppAlexNet, SiamFcppGoogLeNet, SiamFcppShuffleNet

NAMES = ["siamfcpp-googlenet", "siamfcpp-alexnet", "siamfcpp-shufflenet"]


@pytest.fixture(scope="module", params=NAMES)
def case(request, shared, tmp_path_factory):
    vectors = Vectors(shared, request.param)
    path = tmp_path_factory.mktemp("weights") / "published.pkl"
    content = {"epoch": 19, "model_state_dict": vectors.state_dict()}
    torch.save(content, path, _use_new_zipfile_serialization=False)  # the format of their day
    model = TRACKERS[request.param](weights=path)
    yield SimpleNamespace(vectors=vectors, model=model, tracker=build(model))
    path.unlink()


def target_of(row):
    return Target(*(float(row[column]) for column in ("cx", "cy", "w", "h")))


def queries_along(vectors, tracker, device):
    """Each starts from the authors' previous row, since sub-pixel crops amplify rounding."""
    first, *frames = map(device.renderer.upload, vectors.frames())
    state = tracker.start(first, vectors.first_box)
    for frame, (previous, row) in zip(frames, pairwise(vectors.track), strict=True):
        yield Query(state._replace(target=target_of(previous)), Image(frame)), row


def assert_matches(step, row):
    assert step.box == pytest.approx([row[column] for column in "xywh"], abs=0.2)
    assert step.confidence == pytest.approx(row["score"], abs=0.003)


def test_keys_are_the_authors(case):
    assert layout_of(case.model.architecture()) == case.vectors.keys


def test_every_batch_norm_is_folded(case):
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in case.tracker.network.modules())


def test_crops_are_within_a_grey_level(case):
    vectors, tracker = case.vectors, case.tracker
    first, second, *_ = map(CPU.renderer.upload, vectors.frames())
    state = tracker.start(first, vectors.first_box)
    template = tracker.crop(first, tracker.framing.template_view(state.target, state.fill_bgr))
    search = tracker.crop(second, tracker.search_view(state))
    for name, crop in {"z": template, "x": search}.items():
        assert np.abs(crop.astype(int) - vectors.crop(name)).max() <= 1


def test_outputs_match_and_gradients_reach_both_crops(case):
    vectors, network = case.vectors, case.tracker.network
    template, search = (vectors.network_input(name).requires_grad_() for name in "zx")
    found = {}
    with network.head.bbox_offsets_p5.register_forward_hook(
        lambda layer, inputs, output: found.update(reg=output)
    ):
        maps = network(search, *network.embed(template))
    end_pixels = torch.tensor([0.5, 0.5, -0.5, -0.5])
    found |= {
        "cls": maps.logits,
        "ctr": maps.quality_logits,
        "score": maps.logits.sigmoid() * maps.quality_logits.sigmoid(),
        "box": maps.corners.mT + end_pixels + network.search_side // 2,
    }
    for name, expected in vectors.outputs.items():
        actual = found[name].detach().reshape(expected.shape)
        np.testing.assert_allclose(actual, expected, rtol=2e-4, atol=2e-4, err_msg=name)
    for gradient in torch.autograd.grad(sum(part.sum() for part in maps), [template, search]):
        assert 0 < gradient.norm() < np.inf


def test_each_step_matches_the_authors_track(case):
    for query, row in queries_along(case.vectors, case.tracker, CPU):
        (step,) = case.tracker.step([query])
        assert_matches(step, row)


def test_a_batch_on_the_tensor_path_matches_too(case):
    tracker = build(case.model, GPU_PATH_ON_CPU)
    queries, rows = zip(*queries_along(case.vectors, tracker, GPU_PATH_ON_CPU), strict=True)
    for step, row in zip(tracker.step(queries[:3]), rows[:3], strict=True):
        assert_matches(step, row)


def test_alexnet_chained_has_the_keys_of_siamrpn(shared):
    keys = Vectors(shared, "siamrpn-alexnet").keys
    chained = layout_of(nn.Sequential(*chain(*alexnet())))
    assert {f"backbone.features.{key}": layout for key, layout in chained.items()} == {
        key: layout for key, layout in keys.items() if key.startswith("backbone.")
    }


def test_extra_keys_are_ignored_unless_they_change_the_towers(tmp_path):
    model, path = SiamFcppShuffleNet(), tmp_path / "bare.pkl"
    state = model.architecture().state_dict()
    extra = {"basemodel._model.fc.bias": torch.ones(9), "loss.cls.t_one": torch.tensor(np.nan)}
    torch.save(state | extra, path)
    assert model.read_weights(path).keys() <= state.keys()

    torch.save(state | {"head.cls_p5_conv2.bn.bias": torch.ones(256)}, path)
    with pytest.raises(InputError, match=r"1 unexpected \(head.cls_p5_conv2.bn.bias\)$"):
        model.read_weights(path)

    del state["head.si"]
    torch.save(state | extra, path)
    with pytest.raises(InputError, match=r"1 missing \(head.si\)$"):
        model.read_weights(path)


def test_another_backbones_checkpoint_is_named(tmp_path):
    torch.save(SiamFcppAlexNet.architecture().state_dict(), tmp_path / "alexnet.pkl")
    with pytest.raises(InputError, match=r"missing.*checkpoint of siamfcpp-alexnet$"):
        SiamFcppGoogLeNet().read_weights(tmp_path / "alexnet.pkl")


@pytest.mark.parametrize("name", NAMES)
def test_without_weights_the_error_and_the_list_say_where_they_are(name):
    model = TRACKERS[name]()
    with pytest.raises(InputError, match="`weights:`") as raised:
        model.locate_weights()
    for text in (str(raised.value), describe_catalogue(catalogue())):
        assert model.published.url in text
        assert model.published.file_name in text
