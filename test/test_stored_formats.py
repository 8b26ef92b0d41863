"""Files of each released format. They must open with the same results for ever, so never regenerate them."""

import json
import shutil

import numpy as np
import pytest
from rosbags.rosbag2 import Reader
from support import REGION, ROOT, all_hands, refusal, run, write_seeded_model

from hand_grasp_gen import GraspGenerator, HandGraspError, PoseStatistics
from hand_grasp_gen.datasets.dataset import Dataset, read_pictures
from hand_grasp_gen.datasets.grasps3d import read_grasps3d
from hand_grasp_gen.messages.typestore import typestore

STORED = ROOT / "test/data/v1"
EXPECTED = json.loads((STORED / "expected.json").read_text())
RUN, EXPECTED_OF_RUN = ROOT / "test/data/v2/run", json.loads((ROOT / "test/data/v2/expected.json").read_text())


def test_a_model(photo):
    keypoints = GraspGenerator.load(RUN, "cpu", backend="torch").generate(photo, REGION, 1).keypoints
    np.testing.assert_allclose(keypoints[0], EXPECTED_OF_RUN["keypoints"], atol=0.01 * REGION.radius)


@pytest.mark.parametrize("name", ["default_model", "model_without_ramp"])
def test_a_model_of_the_default_design(photo, tmp_path, name):
    stored = ROOT / "test/data/v3" / name
    grasps = GraspGenerator.load(write_seeded_model(stored, tmp_path), "cpu", backend="torch").generate(
        photo, REGION, 1
    )
    expected = json.loads((stored / "expected.json").read_text())
    np.testing.assert_allclose(grasps.keypoints[0], expected["keypoints"], atol=0.01 * REGION.radius)
    assert grasps.scores[0] == pytest.approx(expected["score"], abs=0.01)


def test_older_models_and_runs_are_refused(tmp_path, capsys):
    folder = shutil.copytree(RUN, tmp_path / "run")
    for name, version in (("config.json", 2), ("training.json", 1)):
        (folder / name).write_text(json.dumps(json.loads((folder / name).read_text()) | {"format_version": version}))
    with pytest.raises(HandGraspError, match=r"format_version.* 2\b.* 3\b"):
        GraspGenerator.load(folder)
    assert "format_version 1, but only runs of 2" in refusal(capsys, "train", "--resume", "--out", folder)


def test_a_training_run(tmp_path):
    folder = shutil.copytree(RUN, tmp_path / "run")
    run("train", "--resume", "--data", STORED / "dataset", "--steps", 3, "--device", "cpu", "--out", folder)
    last = json.loads((folder / "log.jsonl").read_text().splitlines()[-1])
    assert (last["step"], last["diffusion_loss"]) == (3, pytest.approx(EXPECTED_OF_RUN["third_loss"], rel=0.02))


def test_a_data_set():
    assert Dataset(STORED / "dataset").splits == ["test", "train", "val"]
    picture = next(read_pictures(STORED / "dataset"))
    assert picture.hands[0].model_dump(mode="json", include=set(EXPECTED["hand"])) == EXPECTED["hand"]
    assert picture.read_depth_m()[picture.read_mask() > 0].mean() == pytest.approx(EXPECTED["object_depth_m"])


def test_an_unfinished_job(tmp_path, capsys):
    folder = shutil.copytree(STORED / "unfinished_job", tmp_path / "resumed")
    flags = ("render", STORED / "grasps3d", "--count", 4, "--size", 48, 36, "--workers", 1)
    assert "its grasps was /data/grasps3d" in refusal(capsys, *flags, "--resume", "--out", folder)
    file = folder / "annotations.json"
    file.write_text(file.read_text().replace('"/data/grasps3d"', json.dumps(str((STORED / "grasps3d").resolve()))))
    run(*flags, "--resume", "--out", folder)
    run(*flags, "--out", tmp_path / "straight")
    for resumed, straight in zip(all_hands(folder), all_hands(tmp_path / "straight"), strict=True):
        assert (resumed.id, resumed.split) == (straight.id, straight.split)
        np.testing.assert_allclose(resumed.keypoints, straight.keypoints, atol=0.05)


def test_a_bag():
    with Reader(STORED / "bag") as bag:
        messages = {link.topic: typestore().deserialize_cdr(raw, link.msgtype) for link, _, raw in bag.messages()}
        for link in bag.connections:  # ROS replays a topic only if its type's hash is unchanged.
            assert typestore().hash_rihs01(link.msgtype) == link.digest
    assert [grasp.score for grasp in messages["/grasps"].grasps] == pytest.approx(EXPECTED["bag_scores"], abs=1e-3)


def test_a_report_still_has_every_field_of_a_stored_one(tmp_path):
    def fields(document, above=()):
        inner = [fields(value, (*above, name)) for name, value in document.items() if isinstance(value, dict)]
        return {(*above, name) for name in document}.union(*inner)

    flags = ("--data", STORED / "dataset", "--split", "all", "--samples", 4, "--count", 2, "--model", RUN)
    run("evaluate", *flags, "--out", tmp_path)
    stored, fresh = (fields(json.loads((folder / "report.json").read_text())) for folder in (STORED, tmp_path))
    assert stored - fresh == set()


def test_3d_grasps():
    grasps = read_grasps3d([STORED / "grasps3d"])
    assert grasps.joints.sum() == pytest.approx(EXPECTED["joint_sum_m"])


@pytest.mark.filterwarnings("ignore::hand_grasp_gen.evaluation.frechet.RankWarning")
@pytest.mark.parametrize("name", ["identity", "denset", "geometric", "spectral"])
def test_reference_statistics(name):
    poses = np.array([hand.keypoints_px for hand in all_hands(STORED / "dataset")])
    score = PoseStatistics.load(STORED / f"statistics/{name}.npz", name).f_fid(poses[4:])
    assert score == pytest.approx(EXPECTED["f_fid"][name], rel=1e-5)
