"""The universal attack: its strength, its cost in tracking, and the speed of its training."""

import tempfile
from typing import Any

import numpy as np
import torch

import orchestrator
from benchmarks.material import Material
from benchmarks.timing import median_seconds
from orchestrator.reports.terminal import describe_scores
from workers.trackers.siamese import SiameseModel
from workers.training.losses import losses_towards
from workers.training.pairs import PairSampler

BATCH_SIZE = 16


def strength(material: Material) -> None:
    job = {
        "trackers": [material.nanotrack],
        "datasets": [material.the_eight],
        "train": [
            _training(material, "sign", iterations=1024),
            _training(material, "momentum", iterations=256, optimizer="momentum"),
        ],
        "attacks": [
            "clean",
            {"name": "universal", "label": "sign", "perturbation": "sign"},
            {"name": "universal", "label": "momentum", "perturbation": "momentum"},
            {
                "name": "universal",
                "label": "gaussian",
                "perturbation": "sign",
                "pattern": "gaussian",
            },
        ],
    }
    with tempfile.TemporaryDirectory() as store:
        print(describe_scores(orchestrator.run(job, store=store)).split("\n\n")[0])
        orchestrator.run(job | {"seeds": [1, 2, 3]}, store=store, workers=1)
        sql = (
            "SELECT sum(seconds) FILTER (attack = 'sign') / sum(seconds) FILTER (attack = 'clean')"
        )
        ratio = orchestrator.query(store, f"{sql} FROM runs")[0][0].as_py()
    print(f"\ntracking under `universal` takes {ratio:.3f} x the time of clean tracking")


def training_speed(material: Material) -> None:
    job = {
        "trackers": [material.nanotrack],
        "train": [_training(material, "speed", iterations=100)],
    }
    plain = _plain_pairs_per_second(job)
    print(f"plain eager loop: {plain:.0f} pairs a second")
    rates = {}
    for workers in (1, 2):
        with tempfile.TemporaryDirectory() as store:
            orchestrator.run(job, store=store, workers=workers)
            sql = "SELECT avg(seconds) FROM training WHERE step > 2"  # the first waits for actors
            rates[workers] = BATCH_SIZE / orchestrator.query(store, sql)[0][0].as_py()
    print(f"one actor: {rates[1]:.0f} pairs a second, {rates[1] / plain:.2f} x the plain loop")
    print(f"two actors: {rates[2]:.0f} pairs a second, {rates[2] / rates[1]:.2f} x one")


def tiny_tracker(material: Material) -> None:
    job = {
        "trackers": ["siamfcpp-tiny", material.nanotrack],
        "datasets": [
            material.the_eight | {"label": "the eight"},
            material.the_seven | {"label": "the seven", "max_frames": 100},
        ],
        "attacks": ["clean"],
    }
    with tempfile.TemporaryDirectory() as store:
        print(describe_scores(orchestrator.run(job, store=store)))


def _training(material: Material, label: str, **settings: Any) -> dict[str, Any]:
    data = {"tracker": "nanotrack-v3", "datasets": [material.the_seven]}
    return {"label": label, "batch_size": BATCH_SIZE, **data, **settings}


def _plain_pairs_per_second(job: dict[str, Any]) -> float:
    """The same network, sampler and losses as one would first write them, on one thread."""
    (training,) = orchestrator.check(job).trainings
    model = training.tracker.model
    assert isinstance(model, SiameseModel)
    network = model.architecture()
    network.load_state_dict({k: torch.tensor(v) for k, v in training.tracker.weights.items()})
    network.eval().requires_grad_(False)
    sampler, rng = PairSampler(training.sources, model.framing(network)), np.random.default_rng(0)
    delta, patch = (torch.zeros(3, side, side, requires_grad=True) for side in (127, 64))
    fakes = torch.tensor([[96.0, 96, 64, 64]] * BATCH_SIZE)

    def step() -> None:
        templates, searches, _ = zip(*(sampler.draw(rng) for _ in range(BATCH_SIZE)), strict=True)
        z, x = (
            torch.tensor(np.array(c).transpose(0, 3, 1, 2).copy()) for c in (templates, searches)
        )
        x = x + torch.nn.functional.pad(patch, (96, 95, 96, 95))
        maps = network(x.clamp(0, 255), *network.embed((z + delta).clamp(0, 255)))
        torch.stack(losses_towards(network, maps, fakes)[:3]).sum().backward()

    torch.set_num_threads(1)
    return BATCH_SIZE / median_seconds(step, for_seconds=5)
