"""`score` against pysot's own figures, and `export` against the got10k package."""

import csv
import json
import re
import shutil

import numpy as np
import pytest

from orchestrator import InputError, export, run, score
from tests.helpers import rows, trackstress, write_clip

METRICS = {"EAO": "eao", "lost": "failures", "AUC": "success", "precision20": "precision"}
on_ray = pytest.mark.usefixtures("ray_session")


@pytest.mark.parametrize(
    ("benchmark", "tracker"),
    [
        ("VOT2018", "DaSiamRPN"),
        ("VOT2018", "NanoTrackV3"),
        ("VOT2019", "NanoTrackV3"),
        ("OTB100", "CCOT"),
        ("OTB100", "KCF"),
    ],
)
def test_published_results_get_pysots_scores(shared, benchmark, tracker):
    with (shared / "data/results/expected.tsv").open() as file:
        expected = {
            METRICS.get(row["metric"], row["metric"]): float(row["pysot_value"])
            for row in csv.DictReader(file, delimiter="\t")
            if (row["benchmark"], row["tracker"]) == (benchmark, tracker)
        }
    finished = trackstress(
        *("score", shared / "data/results" / benchmark.lower() / tracker, "--format", "json"),
        *("--dataset", benchmark.lower().removesuffix("100")),
        *("--root", shared / f"data/annotations/{benchmark}.json"),
    )
    found = json.loads(finished.stdout)
    assert len(expected) >= 2
    assert {metric: found[metric] for metric in expected} == pytest.approx(expected, abs=2e-4)
    assert ("partial" in found, finished.stderr) == (False, "")


def test_short_results_are_named_and_missing_ones_make_a_score_partial(tmp_path):
    for name in ("one", "two", "three"):
        write_clip(tmp_path / "data" / name)
    (results := tmp_path / "results").mkdir()
    lines = (tmp_path / "data/one/groundtruth.txt").read_text().splitlines()
    (results / "ONE.TXT").write_text("\r\n".join(lines).replace(",", "\t"))
    found = score(results, "folder", tmp_path / "data")
    assert (found["ao"], found.partial) == (1, True)
    assert "no results for three, two" in found.notes

    (results / "two.txt").write_text("\n".join(lines[:-1]))
    (results / "three.txt").write_text("\n".join(lines * 2))
    with pytest.raises(
        InputError, match=r"(?s)three\.txt: has 12 rows.*two\.txt: has 5 rows for 6"
    ):
        score(results, "folder", tmp_path / "data")


def our_scores(results, attack):
    return {s["metric"]: s["value"] for s in results.scores.to_pylist() if s["attack"] == attack}


def as_got10k(root, clip_folder, name, cover):
    folder = shutil.copytree(clip_folder, root / "val" / name)
    for image in list(folder.glob("*.png")):
        image.rename(folder / f"{int(image.stem):08d}.jpg")
    (folder / "meta_info.ini").write_text("[METAINFO]\nresolution: (128, 96)\n")
    for label, flags in {"cover": cover, "absence": 0 * cover, "cut_by_image": 0 * cover}.items():
        np.savetxt(folder / f"{label}.label", flags, fmt="%d")
    with (root / "val/list.txt").open("a") as listing:
        print(name, file=listing)


@on_ray
def test_got10k_gives_our_got10k_scores(job, tmp_path, monkeypatch):
    from got10k.experiments import ExperimentGOT10k

    monkeypatch.setattr(ExperimentGOT10k, "plot_curves", lambda *_: None)
    for number, name in enumerate(["one", "two"], start=1):
        cover = np.array([8, 8, number - 1, 8, 3, 8])
        as_got10k(tmp_path / "got", tmp_path / "clips" / name, f"GOT-10k_Val_00000{number}", cover)
    job |= {"datasets": [{"name": "got10k", "label": "GOT-10k", "root": str(tmp_path / "got")}]}
    ours = our_scores(run(job | {"attacks": ["iou"], "seeds": [0, 1, 2]}), "iou")
    (folder,) = export(job["store"], tmp_path / "out")
    experiment = ExperimentGOT10k(tmp_path / "got", "val", tmp_path / "out", tmp_path / "reports")
    theirs = experiment.report([folder.name])[folder.name]["overall"]
    assert 0 < ours["ao"] < 1
    assert (theirs["ao"], theirs["sr"]) == pytest.approx((ours["ao"], ours["sr50"]))
    assert score(folder, "got10k", tmp_path / "got") == pytest.approx(ours)


@on_ray
def test_got10k_gives_our_otb_scores(shared, tmp_path, monkeypatch):
    from got10k.datasets import OTB
    from got10k.experiments import ExperimentOTB

    # The package insists on all of OTB, and would download what is missing.
    monkeypatch.setattr(OTB, "_download", lambda *_: None)
    monkeypatch.setattr(OTB, "_check_integrity", lambda *_: None)
    monkeypatch.setattr(ExperimentOTB, "plot_curves", lambda *_: None)
    names = ["Football1", "Jogging", "Skiing"]
    (tmp_path / "otb").mkdir()
    for name in names:
        (tmp_path / "otb" / name).symlink_to(shared / "data/otb" / name)
    job = {
        "store": tmp_path / "store",
        "trackers": ["siamfcpp-tiny"],
        "datasets": [{"name": "otb", "label": "OTB2015", "root": tmp_path / "otb"}],
        "attacks": ["clean"],
    }
    ours = our_scores(run(job), "clean")
    (folder,) = export(job["store"], tmp_path / "out")
    experiment = ExperimentOTB(str(tmp_path / "otb"), 2015, tmp_path / "out", tmp_path / "reports")
    report = experiment.report([folder.name])[folder.name]
    assert len(report["seq_wise"]) == 4
    theirs = report["overall"]["success_score"], report["overall"]["precision_score"]
    assert theirs == pytest.approx((ours["success"], ours["precision"]))


@on_ray
def test_real_vot_sequences_restart_as_the_protocol_says(shared, tmp_path):
    root = shared / "data/vot"
    job = {
        "store": tmp_path / "store",
        "trackers": [{"name": "nanotrack-v3", "weights": shared / "weights/nanotrackv3.pth"}],
        "datasets": [{"name": "vot2018", "root": root, "sequences": ["book"]}],
        "attacks": ["clean", "iou", "noise"],
    }
    results = run(job)
    sql = (
        "SELECT attack, list(event ORDER BY frame) AS events FROM frames GROUP BY attack, sequence"
    )
    failures = dict.fromkeys(["clean", "iou", "noise"], 0)
    for row in rows(job["store"], sql):
        letters = "".join(
            {"start": "S", "track": "t", "fail": "F", "skip": "-"}[e] for e in row["events"]
        )
        assert re.fullmatch(r"(St*F----)*St*(F-{0,4})?", letters)
        failures[row["attack"]] += letters.count("F")
    assert failures["iou"] > 0
    for folder in export(job["store"], tmp_path / "out"):
        ours = our_scores(results, attack := folder.name.split("+")[1])
        assert ours["failures"] == failures[attack]
        assert score(folder, "vot2018", root) == pytest.approx(ours)


@on_ray
def test_long_term_results_survive_export(job, tmp_path):
    for name in ("one", "two"):
        folder = tmp_path / "clips" / name
        lines = (folder / "groundtruth.txt").read_text().splitlines()
        lines[3] = "nan,nan,nan,nan"
        (folder / "groundtruth.txt").write_text("\n".join(lines))
    job["datasets"][0] |= {"name": "vot2018-lt", "label": "../up"}
    ours = our_scores(run(job | {"attacks": ["iou"]}), "iou")
    (folder,) = export(job["store"], tmp_path / "out")
    assert folder.parents[1] == tmp_path / "out"
    assert (folder / "longterm/one/one_001.txt").read_text().startswith("1\n")
    assert (folder / "longterm/one/one_001_confidence.value").read_text().startswith("\n0.")
    assert 0 < ours["f_score"] < 1
    assert score(folder, "vot2018-lt", tmp_path / "clips") == pytest.approx(ours)
    with pytest.raises(InputError, match="exists already"):
        export(job["store"], tmp_path / "out")
