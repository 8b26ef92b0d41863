import json
import shutil

import numpy as np
import pytest
from rooms import BLOCK, Room
from support import PHOTO, ROOT, all_hands, refusal, run, skip_counts

from hand_grasp_gen import HandGraspError

EXAMPLE = ROOT / "resource/table.jpg"


def labels_found(generator, room):
    targets = generator.find_targets(room.rgb, camera=room.matrix, depth=room.depth_m)
    return [int(room.labels[round(target.y), round(target.x)]) for target in targets]


@pytest.mark.parametrize("roll_deg", [0, 130])
@pytest.mark.parametrize("furniture", ["table", "wall", "stool"])
def test_each_object_is_found_once_and_the_largest_first(generator, furniture, roll_deg):
    small, large = [[-0.11, -0.02, 0], [-0.07, 0.02, 0.03]], [[0.055, -0.05, 0], [0.125, 0.05, 0.13]]
    room = Room([BLOCK, small, large], furniture, 55, roll_deg, faults=1)
    assert labels_found(generator, room) == [3, 1, 2]


@pytest.mark.parametrize("things", [[], [[[-0.2, -0.1, 0], [0.25, 0.3, 0.1]]], [[[-0.03, 0, 0], [0.03, 0.06, 1]]]])
def test_a_bare_table_a_crate_and_a_post_give_no_target(generator, things):
    assert labels_found(generator, Room(things, faults=1)) == []


def test_without_depth_the_user_is_asked_for_a_target(generator, photo, capsys, tmp_path):
    with pytest.raises(HandGraspError, match="only with depth"):
        generator.find_targets(photo)
    assert "say where to grasp" in refusal(capsys, "generate", PHOTO, "--out", tmp_path / "out")


def test_a_photo_and_a_folder_without_targets_get_grasps_on_every_object(tmp_path):
    (tmp_path / "in").mkdir()
    for path in (PHOTO, *EXAMPLE.parent.glob("table*")):
        shutil.copy(path, tmp_path / "in")
    run("generate", EXAMPLE, "--count", 2, "--out", tmp_path / "one")
    run("generate", tmp_path / "in", "--count", 2, "--out", tmp_path / "all")
    hands = json.loads((tmp_path / "one/grasps.json").read_text())["annotations"]
    expected = np.repeat(range(5), 2).tolist()
    assert [hand["target"] for hand in hands] == [hand.target for hand in all_hands(tmp_path / "all")] == expected
    assert skip_counts(tmp_path / "all")["no target given, and no depth to find one"] == 1
