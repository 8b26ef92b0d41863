import shutil
from collections import Counter

import numpy as np
import pytest
from label_files import prepared, write_coco
from scipy.spatial.transform import Rotation
from support import all_hands, random_hands_m, random_hands_px, run

from hand_grasp_gen.datasets.dataset import Dataset
from hand_grasp_gen.datasets.grasps3d import read_grasps3d, write_grasps3d
from hand_grasp_gen.datasets.splits import split_of_group, splits_of, with_test_share


def write_grasps(folder, hands_m, sequences=None):
    rows = [{"joints": hand, "up": [0, 0, 1], "object": f"o{n % 3}", "side": "right"} for n, hand in enumerate(hands_m)]
    write_grasps3d(folder, [row | ({"sequence": sequences[n]} if sequences else {}) for n, row in enumerate(rows)])
    return folder


def test_training_never_has_what_render_holds_out(grasps3d, dataset, tmp_path):
    grasps = read_grasps3d([grasps3d])
    learned = set(grasps.sequence[grasps.training_and_validation_rows()[0]])
    flags = ("--count", len(grasps), "--size", 32, 32, "--true-shapes", "--workers", 1, "--out", tmp_path)
    run("render", grasps3d, "--exclude", f"sequence={grasps.sequence[grasps.split == 'val'][0]}", *flags)
    for folder in (dataset, tmp_path):
        tested = {hand.sequence for hand in all_hands(folder) if hand.split == "test"}
        assert tested
        assert not tested & learned


def test_a_sequence_keeps_its_split_whatever_is_added_or_left_out(tmp_path):
    names = [f"take{number // 2}" for number in range(120)]
    first = write_grasps(tmp_path / "a", random_hands_m(120), names)
    second = write_grasps(tmp_path / "b", random_hands_m(90, seed=1), [f"other{number}" for number in range(90)])
    alone = read_grasps3d([first])
    assert dict(zip(alone.sequence, alone.split, strict=True)) == split_of_group(names)
    assert Counter(alone.split) == {"train": 96, "val": 12, "test": 12}
    held_out = set(alone.sequence[alone.split != "train"])
    for folders, exclude, validate_on in (([second, first, first], [], []), ([first], ["object=o1"], ["object=o2"])):
        grasps = read_grasps3d(folders, exclude)
        training, validation = grasps.training_and_validation_rows(validate_on)
        assert not set(grasps.sequence[training]) & (held_out | set(grasps.sequence[validation]))
    assert set(alone.sequence[with_test_share(alone.group, alone.split, 0.2) == "test"]) == held_out


def test_turned_copies_of_a_3d_grasp_share_a_split(tmp_path):
    hands_m = np.tile(random_hands_m(30), (3, 1, 1)) @ Rotation.random(90, 0).as_matrix()
    splits = read_grasps3d([write_grasps(tmp_path, hands_m)]).split.reshape(3, 30)
    assert (splits == splits[0]).all()
    assert Counter(splits[0]) == {"train": 24, "val": 3, "test": 3}


def test_splits_do_not_depend_on_how_a_path_is_spelled(tmp_path, monkeypatch):
    file = write_coco(tmp_path / "in/labels.json", random_hands_px(30))
    shutil.copytree(file.parent, tmp_path / "moved")
    monkeypatch.chdir(tmp_path)
    sources = (file, "in", "in/../moved/labels.json")
    splits = [[hand.split for hand in prepared("coco", path, tmp_path / f"out{n}")] for n, path in enumerate(sources)]
    assert splits[0] == splits[1] == splits[2]
    assert Counter(splits[0]) == {"train": 24, "val": 3, "test": 3}


@pytest.mark.parametrize("copies", ["same", "augmented", "named"])
def test_copies_of_a_pose_share_a_split(tmp_path, copies):
    rng, files = np.random.default_rng(0), None
    hands_px = np.tile(random_hands_px(20, centre_px=0, pixels_per_m=1200), (3, 1, 1))
    if copies == "augmented":  # Turned, mirrored, stretched, and rounded to whole pixels.
        turns = np.linalg.qr(rng.normal(size=(60, 2, 2)))[0]
        hands_px = (hands_px @ turns * rng.uniform(0.8, 1.2, (60, 1, 2))).round()
    if copies == "named":  # Roboflow's names tell the copies, whatever became of their joints.
        hands_px, files = random_hands_px(60), [f"photo{n % 20}_jpg.rf.{n:032x}.jpg" for n in range(60)]
    file = write_coco(tmp_path / "in/labels.json", hands_px + 200, files=files)
    splits = np.reshape([hand.split for hand in prepared("coco", file, tmp_path / "out")], (3, 20))
    assert (splits == splits[0]).all()
    assert Counter(splits[0]) == {"train": 16, "val": 2, "test": 2}
    training, validation = Dataset(file).training_and_validation_rows()
    assert len(validation) == 3
    assert not set(training % 20) & set(validation % 20)


def test_stored_splits_stay_and_an_unsplit_copy_follows_its_twin(tmp_path, caplog):
    fields = [{"split": split} for split in ("train", "test", "valid", None)]
    file = write_coco(tmp_path / "in/labels.json", random_hands_px(2)[[0, 0, 1, 1]], fields=fields)
    assert [hand.split for hand in prepared("coco", file, tmp_path / "out")] == ["train", "test", "val", "val"]
    assert "1 hands that the source puts in train have a twin" in caplog.text


def test_a_group_with_most_of_the_rows_trains():
    assert splits_of(np.array([0] * 20 + [1, 2, 3])).tolist() == ["train"] * 20 + ["val", "test", "train"]
