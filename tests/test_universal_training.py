"""Algorithm 1, without Ray."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from orchestrator.running.parameter_server import NotFinite, ParameterServer
from tests.helpers import CPU
from workers.randomness import generator_for
from workers.synthetic.film import SyntheticClips
from workers.trackers.framing import Framing
from workers.trackers.siamfcpp_tiny import BUNDLED_WEIGHTS, SiamFcppTiny
from workers.training.losses import losses_towards
from workers.training.pairs import PairSampler, Source
from workers.universal.pattern import COLOURS, Pattern
from workers.universal.recipe import Recipe
from workers.universal.shards import Contribution, ShardWorker, objective_gradient

MODEL = SiamFcppTiny()
WEIGHTS = MODEL.read_weights(BUNDLED_WEIGHTS)
SOURCES = [Source(SyntheticClips(1, 20, 30))]


def some_pattern(method):
    start = Pattern.initial(method, template=127, search=255, patch=32)
    rng = np.random.default_rng(0)
    parts = {n: p + rng.normal(0, 9, p.shape).astype(np.float32) for n, p in start.parts.items()}
    return replace(start, parts=parts)


def plain_gradient(pattern, samples, recipe):
    """Eq. 10 for the whole batch, by autograd from the pattern onwards."""
    network = MODEL.network(WEIGHTS)
    parts = {name: torch.tensor(part, requires_grad=True) for name, part in pattern.parts.items()}
    bgr = {name: part @ torch.tensor(COLOURS[pattern.method][name]) for name, part in parts.items()}

    def as_image(values):
        image = values.detach().round().clamp(0, 255)
        follows = (image > 0) & (image < 255) | (pattern.method == "paste")
        return image + follows * (values - values.detach())

    templates, searches = [], []
    for (template, search, _), (x, y, w, h) in samples:
        templates.append(as_image(torch.tensor(template).float() + bgr.get("template", 0)))
        search = torch.tensor(search).float() + bgr.get("search", 0)
        if "patch" in bgr:
            below = 0 if pattern.method == "paste" else search[y : y + h, x : x + w]
            search[y : y + h, x : x + w] = below + bgr["patch"]
        searches.append(as_image(search))
    z, x = (torch.stack(crops).permute(0, 3, 1, 2) for crops in (templates, searches))
    fakes = torch.tensor([fake for _, fake in samples]).float()
    *terms, positives = losses_towards(network, network(x, *network.embed(z)), fakes)
    loss = sum(weight * term for weight, term in zip(recipe.loss_weights, terms, strict=True))
    penalty = recipe.penalty_weight * sum(part.square().mean() for part in parts.values())
    (loss / positives + penalty).backward()
    return {name: part.grad.numpy() for name, part in parts.items()}


@pytest.mark.parametrize("method", COLOURS)
def test_the_sharded_gradient_equals_the_whole_batchs(method):
    recipe = Recipe(method=method, patch_size=32, batch_size=5, shard_size=2, quality_weight=3)
    worker, pattern = ShardWorker(MODEL, WEIGHTS, SOURCES, recipe, CPU), some_pattern(method)
    shards = worker.contribute(pattern, 7, recipe.shards)
    summed = {name: sum(shard.gradients[name] for shard in shards) for name in pattern.parts}
    ours = objective_gradient(summed, sum(shard.positives for shard in shards), pattern, recipe)

    samples = [sample.result() for shard in recipe.shards for sample in worker.samples(7, shard)]
    assert len(samples) == 5
    for name, expected in plain_gradient(pattern, samples, recipe).items():
        assert np.linalg.norm(ours[name] - expected) < 0.01 * np.linalg.norm(expected)


def test_a_vote_is_one_bit_an_element_and_follows_the_shards_own_sign():
    recipe, pattern = Recipe(patch_size=32, batch_size=2), some_pattern("universal")
    (mean,), (vote,) = (
        ShardWorker(MODEL, WEIGHTS, SOURCES, replace(recipe, aggregate=rule), CPU).contribute(
            pattern, 0, [0]
        )
        for rule in ("mean", "vote")
    )
    assert vote.gradients["patch"].nbytes == 32 * 32 * 3 / 8
    own = objective_gradient(mean.gradients, mean.positives, pattern, recipe)["patch"]
    np.testing.assert_array_equal(np.unpackbits(vote.gradients["patch"]), own.ravel() > 0)


def server_for(start=(0, 0, 0), **settings):
    pattern = Pattern("universal", {"patch": np.array([[start]], np.float32)})
    return ParameterServer(Recipe(**settings), pattern, {}, 0)


def sent(gradient, is_finite=True):
    return Contribution({"patch": np.array(gradient)}, np.array([2.0, 4, 6]), 1, is_finite)


def values(server):
    return server.pattern.parts["patch"].ravel().tolist()


def test_the_sign_step_and_the_penalty_by_hand():
    server = server_for(start=(30, 30, 0))
    # The penalty's gradient is 2 x 0.005 x 30 / 3 = 0.1; the shards' sum is divided by 2 positives.
    row = server.step([sent([[[-0.1, -0.1, 1]]]), sent([[[-0.08, -0.12, -1]]])])
    assert values(server) == pytest.approx([29.9, 30.1, 0])
    assert row == pytest.approx(
        {"step": 1, "loss": 15, "class_loss": 2, "quality_loss": 4, "box_loss": 6, "penalty": 3}
    )


def test_momentum_by_hand():
    server = server_for(optimizer="momentum", iterations=2, penalty=0)
    server.step([sent([[[1.0, 1, -1]]])])
    server.step([sent([[[-0.7, -0.9, 0]]])])
    assert values(server) == pytest.approx([-1.25 - 0.05, -1.25 + 0.05, 1.25 + 0.05])


def test_the_majority_decides_and_a_tie_does_not_move():
    server = server_for(aggregate="vote")
    ballots = [1, 1, 0], [1, 1, 0], [1, 0, 0], [0, 0, 1]
    server.step([sent(np.packbits(ballot)) for ballot in ballots])
    assert values(server) == pytest.approx([-0.1, 0, 0.1])


@pytest.mark.parametrize("aggregate", ["mean", "vote"])
def test_values_that_are_not_finite_are_refused(aggregate):
    recipe, pattern = (
        Recipe(patch_size=32, batch_size=1, aggregate=aggregate),
        some_pattern("universal"),
    )
    overflowing = WEIGHTS | {"head.bi": np.float32(1e3)}
    shards = ShardWorker(MODEL, overflowing, SOURCES, recipe, CPU).contribute(pattern, 0, [0])
    server = ParameterServer(recipe, pattern, {}, 0)
    with pytest.raises(NotFinite, match="iteration 1"):
        server.step(shards)
    assert (server.pattern, server.iteration) == (pattern, 0)


@pytest.mark.parametrize("framing", [Framing(127, 255), MODEL.framing_kind(127, 303)])
def test_a_pairs_box_is_where_the_target_appears_in_its_crop(framing, tmp_path):
    from tests.helpers import write_clip

    clip = write_clip(tmp_path / "clip", frames=3, contrast=100, size=(200, 200))
    sampler = PairSampler([Source([clip])], framing)
    for seed in range(10):
        _, search, (x, y, w, h) = sampler.draw(generator_for(seed))
        rows, columns = np.nonzero(search[:, :, 0] > 150)
        painted = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        # pysot's whole-pixel windows may be off by a frame pixel, which is up to 7 crop pixels.
        slack = 8 if type(framing) is Framing else 2.5
        assert painted == pytest.approx((x, y, x + w, y + h), abs=slack)
