"""Jobs that train, on real Ray."""

import shutil

import numpy as np
import pytest

from orchestrator import InputError, check, run
from orchestrator.api import quickstart_job
from tests.helpers import all_frames, rows, training_job, write_clip
from tests.test_toolkits import as_got10k
from workers.universal.pattern import Pattern, read_pattern

on_ray = pytest.mark.usefixtures("ray_session")


@on_ray
def test_training_makes_the_tracker_follow_the_patch(tmp_path):
    job = training_job(tmp_path, iterations=48, batch_size=8, shard_size=4, optimizer="momentum")
    job["train"][0]["datasets"][0]["count"] = 200
    job["datasets"] = [{"name": "synthetic", "count": 4, "frames": 30}]
    control = {
        "name": "universal",
        "label": "control",
        "perturbation": "mine",
        "pattern": "lookalike",
    }
    job["attacks"].append(control)
    scores = {(s["attack"], s["metric"]): s["value"] for s in run(job).scores.to_pylist()}
    assert scores["universal", "fake_ao"] > 0.5 > 0.2 > scores["control", "fake_ao"]
    assert 0.2 < scores["universal", "ssim_patch"] < 1
    (mean,) = rows(job["store"], "SELECT avg(fake_iou) AS x FROM frames WHERE attack = 'universal'")
    assert mean["x"] == pytest.approx(scores["universal", "fake_ao"])


@on_ray
def test_snapshots_files_and_transfer(tmp_path):
    job = training_job(tmp_path)
    final = run(job, workers=1).perturbations["mine"]
    origin = read_pattern(final)[0].origin
    assert (origin["tracker"]["name"], origin["iteration"]) == ("siamfcpp-tiny", 4)
    assert origin["datasets"][0]["sequences"] == [f"clip-1-{number}" for number in range(4)]
    assert not check(job).pending_trainings

    job["train"][0]["snapshots"] = [2]  # asked for after the event
    job["trackers"].append({"name": "siamfcpp-tiny", "label": "other", "window": 0.1})
    job["attacks"] += [
        {"name": "universal", "label": "early", "perturbation": "mine", "iteration": 2},
        {"name": "universal", "label": "file", "perturbation": str(shutil.copy(final, tmp_path))},
    ]
    assert run(job).ok
    assert [row["step"] for row in rows(job["store"], "FROM training ORDER BY step")] == [
        1,
        2,
        3,
        4,
    ]
    assert abs(read_pattern(final.with_stem("2"))[0].parts["patch"]).max() == 6
    sql = "SELECT x, fake_x, rms FROM frames WHERE attack = '{}' ORDER BY tracker, frame"
    trained, from_file, early = (
        rows(job["store"], sql.format(a)) for a in ("universal", "file", "early")
    )
    assert len(trained) == 10
    assert trained == from_file != early


@on_ray
def test_training_on_the_trackers_own_boxes_reads_only_the_first_true_one(tmp_path):
    patterns = []
    for name, later_boxes in {"right": 0, "wrong": 25}.items():
        clip = write_clip(tmp_path / name / "clip")
        clip.truth_xywh[1:, :2] += later_boxes
        np.savetxt(tmp_path / name / "clip/groundtruth.txt", clip.truth_xywh)
        data = [{"name": "folder", "root": str(tmp_path / name)}]
        job = training_job(tmp_path, boxes="tracker", datasets=data, iterations=2, aggregate="vote")
        results = run({key: job[key] for key in ("store", "trackers", "train")})
        patterns.append(read_pattern(results.perturbations["mine"])[0].parts)
    np.testing.assert_equal(*patterns)
    assert patterns[0]["patch"].any()
    assert not all_frames(job["store"])


@on_ray
def test_a_failed_training_fails_only_what_needs_it(tmp_path):
    write_clip(tmp_path / "clip", frames=2)
    (tmp_path / "clip/2.png").write_bytes(b"")
    job = training_job(tmp_path, datasets=[{"name": "folder", "root": str(tmp_path / "clip")}])
    job["attacks"].append("clean")
    results = run(job)
    assert "2.png: does not decode" in results.training_errors["mine"]
    assert results.failures["attack"].to_pylist() == ["universal"]
    assert set(results.scores["attack"].to_pylist()) == {"clean"}


@pytest.mark.parametrize(
    ("training", "attack", "message"),
    [
        ({"datasets": []}, {}, r"train\[0\].datasets: List should have at least 1 item"),
        ({"datasets": [{"name": "folder", "root": "empty"}]}, {}, "no images here"),
        ({"datasets": ["synthetic"]}, {}, r"also evaluated \(clip-0-0\).*allow_overlap"),
        ({"tracker": "toy"}, {}, "toy offers neither its crops nor gradients"),
        ({"tracker": "siamfcpp-tny"}, {}, "did you mean 'siamfcpp-tiny'"),
        ({"patch_size": 300}, {}, "larger than the search crop"),
        ({"snapshots": [5]}, {}, "beyond the last iteration"),
        ({"optimizer": "adam"}, {}, "must be 'sign' or 'momentum'"),
        ({}, {"perturbation": "mien"}, "did you mean 'mine'"),
        ({}, {"iteration": 3}, "has no snapshot 3"),
        ({}, {"perturbation": "wide.safetensors"}, "search part is 303 px wide, but .* is 255"),
        ({}, {"trajectory_file": "short.txt"}, "short.txt: has 1 boxes for 5 frames"),
    ],
)
def test_bad_trainings_are_refused_before_any_work(
    tmp_path, monkeypatch, training, attack, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "short.txt").write_text("1,1,5,5")
    wide = Pattern.initial("uap", template=127, search=303)
    (tmp_path / "wide.safetensors").write_bytes(wide.to_bytes())
    job = training_job(tmp_path, **training)
    job["attacks"][0] |= attack
    if training.get("tracker") == "toy":
        job["trackers"].append({"name": "tests.toys:Brightest", "label": "toy"})
    with pytest.raises(InputError, match=message):
        run(job)
    assert not (tmp_path / "store").exists()


def test_overlap_is_seen_through_other_names_and_lengths_and_can_be_allowed(tmp_path):
    write_clip(tmp_path / "clip")
    shutil.copytree(tmp_path / "clip", tmp_path / "copy")
    job = training_job(tmp_path, datasets=[{"name": "folder", "root": str(tmp_path / "copy")}])
    job["datasets"] = [{"name": "folder", "root": str(tmp_path / "clip"), "max_frames": 3}]
    with pytest.raises(InputError, match="also evaluated"):
        check(job)
    job["train"][0]["allow_overlap"] = True
    assert check(job).pending_trainings


def test_noise_cannot_match_an_attack_on_crops(tmp_path):
    job = training_job(tmp_path)
    job["attacks"].append({"name": "noise", "like": "universal"})
    with pytest.raises(InputError, match="no frame to match"):
        check(job)


def test_the_quickstart_needs_nothing_from_outside(tmp_path):
    assert len(check(quickstart_job(), store=tmp_path).pending) == 48


@on_ray
def test_an_indexed_training_set_reaches_the_actors(tmp_path):
    write_clip(tmp_path / "clip")
    as_got10k(tmp_path / "got", tmp_path / "clip", "GOT-10k_Val_000001", np.full(6, 8))
    data = [{"name": "got10k", "root": tmp_path / "got", "split": "val", "weight": 3}]
    data.append({"name": "synthetic", "seed": 1})
    results = run(training_job(tmp_path, datasets=data, iterations=2))
    assert results.ok
    origin = read_pattern(results.perturbations["mine"])[0].origin
    assert [each["weight"] for each in origin["datasets"]] == [3, 1]
