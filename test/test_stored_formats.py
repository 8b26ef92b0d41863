"""Files of each format version. They must open with the same results for ever, so never regenerate them."""

import json
import shutil

import numpy as np
import pytest
from support import REGION, ROOT, all_hands, run, write_seeded_model

from hand_grasp_gen import GraspGenerator, PoseStatistics
from hand_grasp_gen.datasets.dataset import Dataset, read_pictures
from hand_grasp_gen.datasets.grasps3d import read_grasps3d
from hand_grasp_gen.training.run_folder import stored_settings

STORED = ROOT / "test/data/v1"
EXPECTED = json.loads((STORED / "expected.json").read_text())


def test_a_model(photo):
    keypoints = GraspGenerator.load(STORED / "run", "cpu", backend="torch").generate(photo, REGION, 1).keypoints
    np.testing.assert_allclose(keypoints[0], EXPECTED["keypoints"], atol=0.01 * REGION.radius)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_model_of_the_default_design(photo, tmp_path, version):
    stored = ROOT / f"test/data/v{version}/default_model"
    grasps = GraspGenerator.load(write_seeded_model(stored, tmp_path), "cpu", backend="torch").generate(
        photo, REGION, 1
    )
    expected = json.loads((stored / "expected.json").read_text())
    np.testing.assert_allclose(grasps.keypoints[0], expected["keypoints"], atol=0.01 * REGION.radius)
    assert grasps.scores[0] == pytest.approx(expected["score"], abs=0.01)


def test_a_runs_settings_keep_their_losses():
    assert [stored_settings(ROOT / f"test/data/v{version}/run").layout_weight for version in (1, 2)] == [0, 0.5]
    assert not stored_settings(ROOT / "test/data/v2/run").model.sees_upright


def test_a_training_run(tmp_path):
    folder = shutil.copytree(STORED / "run", tmp_path / "run")
    run("train", "--resume", "--data", STORED / "dataset", "--steps", 3, "--device", "cpu", "--out", folder)
    last = json.loads((folder / "log.jsonl").read_text().splitlines()[-1])
    assert (last["step"], last["diffusion_loss"]) == (3, pytest.approx(EXPECTED["third_loss"], rel=0.02))


def test_a_data_set():
    assert Dataset(STORED / "dataset").splits == ["test", "train", "val"]
    picture = next(read_pictures(STORED / "dataset"))
    assert picture.hands[0].model_dump(mode="json", include=set(EXPECTED["hand"])) == EXPECTED["hand"]
    assert picture.read_depth_m()[picture.read_mask() > 0].mean() == pytest.approx(EXPECTED["object_depth_m"])


def test_3d_grasps():
    grasps = read_grasps3d([STORED / "grasps3d"])
    assert grasps.joints.sum() == pytest.approx(EXPECTED["joint_sum_m"])


@pytest.mark.filterwarnings("ignore::hand_grasp_gen.evaluation.frechet.RankWarning")
@pytest.mark.parametrize("name", ["identity", "denset", "geometric", "spectral"])
def test_reference_statistics(name):
    poses = np.array([hand.keypoints_px for hand in all_hands(STORED / "dataset")])
    score = PoseStatistics.load(STORED / f"statistics/{name}.npz", name).f_fid(poses[4:])
    assert score == pytest.approx(EXPECTED["f_fid"][name], rel=1e-5)
