"""`format_1/` is frozen. Every later version must open it whole."""

import shutil
from pathlib import Path

import pytest

from orchestrator import check, compact, export, report
from tests.helpers import all_frames, rows


@pytest.fixture
def store(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "store")


def values(store, sql):
    return [tuple(row.values()) for row in rows(store, sql)]


def test_every_view_gives_what_was_stored(store):
    assert values(store, "SELECT attack, frames, queries, error FROM runs ORDER BY ALL") == [
        ("clean", 3, 0, None),
        ("mosaic", 3, 4, None),
        ("refusing", 0, 0, "fails on purpose"),
        ("universal", 3, 0, None),
    ]
    last = "SELECT round(x, 3), round(rms, 3), fake_iou FROM frames WHERE frame = 2 ORDER BY attack"
    assert values(store, last) == [(185.242, 0, None), (187.642, 17.578, None), (185.247, 2.038, 0)]
    scores = "SELECT round(value, 4) FROM scores WHERE metric = 'ao' ORDER BY attack"
    assert values(store, scores) == [(0.8588,), (0.8156,), (0.8549,)]
    losses = "SELECT label, round(loss, 2) FROM training ORDER BY step"
    assert values(store, losses) == [("mine", 14.52), ("mine", 20.12)]


def test_every_command_takes_it(store, tmp_path):
    assert "fails on purpose" in report(store, tmp_path / "report.html").read_text()
    assert len(export(store, tmp_path / "export")) == 3
    before = all_frames(store)
    assert compact(store) == (1, 1)
    assert all_frames(store) == before


def test_its_perturbation_can_be_used(store):
    (path,) = store.glob("perturbations/*/2.safetensors")
    attacks = [{"name": "universal", "perturbation": str(path)}]
    plan = check({"trackers": ["siamfcpp-tiny"], "datasets": ["synthetic"], "attacks": attacks})
    pattern = plan.units[0].attack.pattern
    assert (pattern.method, pattern.parts["patch"].shape) == ("paste", (16, 16, 3))
