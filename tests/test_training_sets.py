import pickle
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from got10k.datasets import ImageNetVID

from orchestrator import check
from orchestrator.datasets.coco import Coco
from orchestrator.datasets.folder import Folder
from orchestrator.datasets.got10k import Got10k
from orchestrator.datasets.lasot import Lasot
from orchestrator.datasets.vid import Vid
from tests import layouts
from tests.helpers import training_job
from workers.errors import InputError
from workers.files import cache_folder

SETS = {
    "got10k": (partial(layouts.write_got10k, split="train"), partial(Got10k, split="train")),
    "lasot": (layouts.write_lasot, partial(Lasot, split="train")),
    "coco": (layouts.write_coco, Coco),
    "vid": (layouts.write_vid, Vid),
}
each_set = pytest.mark.parametrize(("write", "kind"), SETS.values(), ids=SETS)


@each_set
def test_the_hash_ignores_place_and_untidiness(tmp_path, write, kind):
    write(tmp_path / "here")
    write(tmp_path / "là bas")
    layouts.make_untidy(tmp_path / "là bas")
    here, there = (kind(root=tmp_path / name).training_clips() for name in ("here", "là bas"))
    assert here[1] == there[1]
    sent = pickle.loads(pickle.dumps(there[0]))
    assert [clip.digest() for clip in sent] == [clip.digest() for clip in here[0]]
    assert all(clip.is_visible.any() for clip in sent)


@each_set
def test_a_second_start_reads_only_the_index(tmp_path, monkeypatch, write, kind):
    write(tmp_path)
    dataset = kind(root=tmp_path)
    _, identity = dataset.training_clips()
    monkeypatch.setattr(type(dataset), "tracks", None)
    assert replace(dataset, weight=3).training_clips()[1] == identity


@each_set
def test_a_change_is_noticed(tmp_path, write, kind):
    write(tmp_path)
    dataset = kind(root=tmp_path)
    identities = [dataset.training_clips()[1]]
    for pattern in ("groundtruth.txt", "*.json", "000000.xml"):
        for path in tmp_path.rglob(pattern):
            path.write_text(path.read_text().replace("30", "130"))
    clips, identity = dataset.training_clips()
    first = tmp_path / clips[0].frames.source(0)
    first.write_text("another picture")
    assert len({*identities, identity, dataset.training_clips()[1]}) == 3
    first.unlink()
    with pytest.raises(InputError, match=r"for \d frames|has no image"):
        dataset.training_clips()


@pytest.mark.parametrize("kept", [0, 200])
def test_a_damaged_index_is_rebuilt(tmp_path, monkeypatch, kept):
    monkeypatch.setenv("TRACKSTRESS_CACHE", str(tmp_path / "cache"))
    layouts.write_coco(tmp_path)
    _, identity = Coco(root=tmp_path).training_clips()
    (index,) = (cache_folder() / "indexes").iterdir()
    index.write_bytes(index.read_bytes()[:kept])
    assert Coco(root=tmp_path).training_clips()[1] == identity


def test_packing_keeps_what_training_uses_and_drops_hidden_targets(tmp_path):
    names = layouts.write_got10k(tmp_path, "train", count=3)
    layouts.write(tmp_path / "train" / names[1] / "cover.label", "0\n" * 4)
    dataset = Got10k(root=tmp_path, split="train", max_frames=3)
    for packed, clip in zip(dataset.training_clips()[0], dataset.clips()[::2], strict=True):
        assert (packed.name, packed.frames) == (clip.name, clip.frames)
        np.testing.assert_array_equal(packed.truth_xywh, clip.truth_xywh)
        np.testing.assert_array_equal(packed.is_visible, clip.is_visible)


@pytest.mark.parametrize("images", ["train2017", "images/train2017"])
def test_coco_leaves_out_crowds_and_empty_boxes(tmp_path, images):
    layouts.write_coco(tmp_path, images)
    clips, _ = Coco(root=tmp_path).training_clips()
    assert {c.name: c.box(0) for c in clips} == {"7": (1.5, 2, 30, 40), "10": (5, 6, 7, 8)}


@pytest.mark.parametrize("split", ["train", "val"])
def test_vid_agrees_with_the_got10k_package(tmp_path, split):
    layouts.write_vid(tmp_path)
    layouts.write_vid(tmp_path, "val/ILSVRC2015_val_00000000")
    theirs = ImageNetVID(str(tmp_path), split, cache_dir=str(tmp_path / "theirs"))
    clips, _ = Vid(root=tmp_path, split=split).training_clips()
    assert [clip.name for clip in clips] == theirs.seq_names
    for clip in clips:
        paths, truth = theirs[clip.name]
        assert np.array(clip.frames.paths)[clip.is_visible].tolist() == paths
        # It counts the last row and column too.
        np.testing.assert_array_equal(clip.truth_xywh[clip.is_visible], truth - [0, 0, 1, 1])


def test_overlap_is_found_by_content(tmp_path):
    layouts.write_lasot(tmp_path / "lasot")
    for name in ("cat-1", "cat-2"):  # their images have the same file size
        shutil.copytree(tmp_path / "lasot/cat" / name, tmp_path / "mine" / f"my {name}")
    dataset = Lasot(root=tmp_path / "lasot", split="train")
    seen = dataset.seen_in_training(
        dataset.training_clips()[0], Folder(root=tmp_path / "mine").clips()
    )
    assert [clip.name for clip in seen] == ["my cat-2"]


@pytest.mark.parametrize("name", ["coco", "vid"])
def test_training_sets_cannot_be_evaluated(tmp_path, job, name):
    with pytest.raises(InputError, match=f"{name} is no tracking benchmark"):
        check(job | {"datasets": [{"name": name, "root": str(tmp_path)}]})


def test_all_four_mix_by_weight(tmp_path):
    datasets = []
    for weight, (name, (write, _)) in enumerate(SETS.items(), start=1):
        write(tmp_path / name)
        root = str(tmp_path / name)
        datasets.append({"name": name, "root": root, "split": "train", "weight": weight})
    (training,) = check(training_job(tmp_path, datasets=datasets)).trainings
    assert [(len(s.clips), s.weight) for s in training.sources] == [(2, 1), (1, 2), (2, 3), (2, 4)]
    with pytest.raises(InputError, match="has no video"):
        check(training_job(tmp_path, datasets=datasets, boxes="tracker"))


def test_first_boxes_alone_need_the_trackers_boxes(tmp_path):
    layouts.write_got10k(tmp_path, "test")
    datasets = [{"name": "got10k", "root": str(tmp_path), "split": "test"}]
    with pytest.raises(InputError, match="only a first box"):
        check(training_job(tmp_path, datasets=datasets))
    (training,) = check(training_job(tmp_path, datasets=datasets, boxes="tracker")).trainings
    assert [unit.clip.absent.any() for unit in training.labelling[0]] == [False, False]
