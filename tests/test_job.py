import shutil
import sys
from dataclasses import fields

import pytest

from orchestrator import InputError, check
from orchestrator.job.loading import load_job
from tests.helpers import save_job, write_clip
from tests.test_datasets import write_otb
from workers.attacks.iou import IouAttack

TEXT = """\
trackers: ["tests.toys:Brightest"]
datasets:
  - {name: folder, root: clips}
attacks:
  - clean
  - name: iou
    rms: 20
"""


def keys(job):
    return [unit.key for unit in check(job).units]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("attacks:", "atacks:", "job.yaml:4: atacks: unknown key 'atacks'; did you mean 'attacks'"),
        ("rms:", "rsm:", "job.yaml:7: attacks[1].rsm: unknown key 'rsm'; did you mean 'rms'"),
        (
            "- clean",
            "- claen",
            "job.yaml:5: attacks[0]: unknown attack 'claen'; did you mean 'clean'",
        ),
        ("tests.toys:Brightest", "nanotrack3", "did you mean 'nanotrack-v3'"),
        ("Brightest", "Dimmest", "cannot import tracker 'tests.toys:Dimmest'"),
        ("20", "-1", "job.yaml:7: attacks[1].rms: must be greater than or equal to 0 (got '-1')"),
        ("20", "nan", "attacks[1].rms: must be"),
        ("20", "20\n    rms: 30", "job.yaml:8: attacks[1].rms: is given twice"),
        ("root: clips", "root: clpis", "clpis: no such folder"),
        (", root: clips", "", "job.yaml:3: datasets[0].root: is missing"),
        ("clips", '"${NOT_SET}"', "job.yaml:3: datasets[0].root: the environment variable NOT_SET"),
        ("- clean", "- iou", "'iou' is used twice; give one of them a `label`"),
        ("- clean", "- {name: noise, like: io}", "attacks[0].like: unknown attack label to match"),
        ("- clean", "- [clean", "not valid YAML"),
        ("attacks:", "seeds: [1, 1]\nattacks:", "a seed is listed twice"),
        ("attacks:", "store: job.yaml\nattacks:", "a file is in the way"),
        (
            '"tests.toys:Brightest"',
            "{name: nanotrack-v3, weights: job.yaml}",
            "not a torch checkpoint",
        ),
        ('"tests.toys:Brightest"', "{name: nanotrack-v3, weights: a.pth}", "a.pth: no such file"),
        ("root: clips", "root: ~clips", "~clips: no such folder"),
        ("attacks:", "defences: [{name: jpeg, label: none}]\nattacks:", "kept for the baseline"),
        (TEXT, "", "a job is a mapping"),
        (TEXT, "a: &a [*a]", "contains itself"),
    ],
)
@pytest.mark.usefixtures("job")
def test_bad_jobs_name_the_place_and_the_cause(tmp_path, old, new, message):
    (tmp_path / "job.yaml").write_text(TEXT.replace(old, new))
    with pytest.raises(InputError) as error:
        check(tmp_path / "job.yaml")
    assert message in str(error.value)


def test_oversized_jobs_are_refused(tmp_path):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 12)]
    for text in ("\n".join(["a0: &a0 x", *levels]), "#" * (2 << 20)):
        (tmp_path / "job.yaml").write_text(text)
        with pytest.raises(InputError, match="at most"):
            check(tmp_path / "job.yaml")


def test_a_job_as_people_write_it(tmp_path, monkeypatch):
    write_clip(tmp_path / "data/001")
    monkeypatch.setenv("FOLDER", "data")
    text = TEXT.replace("clips", '"${FOLDER}", sequences: [001]').replace("20", "2e1")
    text = text.replace("- name: iou", "- &base\n    name: iou") + "  - {<<: *base, label: no}\n"
    (tmp_path / "job.yaml").write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    plan = check(tmp_path / "job.yaml")
    assert plan.store.root == tmp_path / "results"
    assert [(unit.attack.label, unit.clip.name) for unit in plan.units] == [
        ("clean", "001"),
        ("iou", "001"),
        ("no", "001"),
    ]
    assert plan.units[2].attack.attack.rms == 20


def test_keys_ignore_labels_paths_and_spelt_out_defaults(job, tmp_path):
    before = keys(job)
    shutil.copytree(tmp_path / "clips", tmp_path / "moved")
    job["datasets"] = [{"name": "folder", "label": "mine", "root": str(tmp_path / "moved")}]
    job["attacks"][1:] = [
        {"name": "iou", "label": "b", "rms": 36.9},
        {"name": "noise", "like": "b"},
    ]
    assert keys(save_job(tmp_path, job)) == before
    assert len(set(before)) == 6


@pytest.mark.parametrize("setting", [field.name for field in fields(IouAttack)])
def test_every_setting_changes_its_attacks_keys_and_its_controls(job, setting):
    before = keys(job)
    job["attacks"][1] = {"name": "iou", setting: 2 * getattr(IouAttack, setting)}
    assert [a == b for a, b in zip(keys(job), before, strict=True)] == [True] * 2 + [False] * 4


@pytest.mark.parametrize("name", ["3.png", "groundtruth.txt"])
def test_an_edit_that_keeps_a_files_size_changes_its_sequences_keys(job, tmp_path, name):
    before = keys(job)
    path = tmp_path / "clips/two" / name
    path.write_bytes(path.read_bytes()[:-2] + b"7\n")
    assert [a == b for a, b in zip(keys(job), before, strict=True)] == [True, False] * 3


def test_editing_ones_own_attack_changes_its_keys(job, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "my_attack", raising=False)
    source = "from tests.toys import Slow\nclass Mine(Slow):\n    pass\n"
    (tmp_path / "my_attack.py").write_text(source)
    path = save_job(tmp_path, job | {"attacks": ["my_attack:Mine"]})
    before = keys(path)
    (tmp_path / "my_attack.py").write_text(source.replace("pass", "perturb = None"))
    assert not set(keys(path)) & set(before)

    (tmp_path / "my_attack.py").write_text(source + "def later():\n    import my_helper\n")
    versions = [(tmp_path / "my_helper.py").write_text(text) and keys(path) for text in "aba"]
    assert versions[0] == versions[2] != versions[1]

    other = shutil.copytree(tmp_path, tmp_path / "other")
    with pytest.raises(InputError, match="is imported under that name"):
        check(other / "job.yaml")


def test_training_takes_a_benchmarks_training_split_by_default():
    data = [{"name": "got10k", "root": "."}, {"name": "lasot", "root": "."}]
    train = [{"label": "a", "tracker": "siamfcpp-tiny", "datasets": data}]
    job = load_job(
        {"trackers": ["siamfcpp-tiny"], "datasets": data, "train": train, "attacks": ["clean"]}
    )
    assert [entry.component.split for entry in job.datasets] == ["val", "test"]
    assert [entry.component.split for entry in job.trainings[0].datasets] == ["train", "train"]


def test_presets_follow_the_dataset_unless_the_job_says_otherwise(job, tmp_path):
    write_otb(tmp_path / "otb", "Dog", 2, boxes=2)
    job["datasets"].append({"name": "otb", "root": str(tmp_path / "otb")})

    def settings(**given):
        trackers = [{"name": "tests.toys:Tuned", **given}]
        units = check(job | {"trackers": trackers, "attacks": ["clean"]}).units[1:]
        assert len({unit.tracker.label_id for unit in units}) == 1
        return [(unit.tracker.model.a, unit.tracker.model.b) for unit in units]

    assert settings() == [(0, 0), (1, 2)]
    assert settings(a=0) == [(0, 0), (0, 2)]
    assert settings(preset="otb") == [(1, 2)] * 2
    assert settings(preset="none") == [(0, 0)] * 2
    with pytest.raises(InputError, match="did you mean 'otb'"):
        settings(preset="otb2")
