import json
import re
import shutil

import numpy as np
import pytest
import torch
from support import TINY, all_hands, flat_keypoints, random_hands_px, refusal, run

from hand_grasp_gen import f_fid
from hand_grasp_gen.datasets.dataset import read_pictures
from hand_grasp_gen.evaluation import vanilla_fid
from hand_grasp_gen.evaluation.scores import Score
from hand_grasp_gen.models.mobilenet import MobileNetEncoder

pytestmark = pytest.mark.filterwarnings("ignore::hand_grasp_gen.evaluation.frechet.RankWarning")


def report_of(folder):
    return json.loads((folder / "report.json").read_text())


@pytest.fixture
def untrained_features(monkeypatch):
    """The stand-in of Vanilla FID, without its download."""

    def initialise(encoder):
        for name, weight in encoder.named_parameters():
            if name.endswith("conv.weight"):
                torch.nn.init.kaiming_normal_(weight, generator=torch.Generator().manual_seed(0))

    monkeypatch.setattr(MobileNetEncoder, "load_pretrained", initialise)
    vanilla_fid._feature_network.cache_clear()


def test_the_shipped_model_beats_blind_hands_and_the_page_stands_alone(dataset, tmp_path, capsys):
    own = "my_descriptors:fingertip_spread"
    run("evaluate", "--data", dataset, "--split", "all", "--descriptor", own, "--out", tmp_path)
    scores = report_of(tmp_path)["scores"]
    for name in ("denset", "geometric", "spectral", "identity", own):
        assert scores["method"][f"{name}_fid"]["value"] > 0
        assert scores["real"][f"{name}_fid"]["value"] > 0
    assert scores["method"]["energy"]["value"] < scores["blind"]["energy"]["value"]
    assert scores["method"]["contact"]["interval"][0] > scores["blind"]["contact"]["value"]
    assert scores["method"]["energy"]["value"] < scores["swapped"]["energy"]["value"]
    assert scores["method"]["vanilla_b"] == {"value": None, "interval": None, "note": "needs --vanilla"}
    assert "denset_fid" in capsys.readouterr().out
    sources = re.findall(r'(?:src|href)="(.{10})', (tmp_path / "report.html").read_text())
    assert set(sources) == {"data:image"}
    assert "already exists" in refusal(capsys, "evaluate", "--data", dataset, "--out", tmp_path)


def test_predictions_in_any_number_with_text_that_stays_text(dataset, tmp_path):
    data = shutil.copytree(dataset, tmp_path / "<script>alert(1)")
    shutil.rmtree(data / "masks")
    document = json.loads((data / "annotations.json").read_text())
    for image in document["images"]:
        del image["mask"]
    (data / "annotations.json").write_text(json.dumps(document))
    entries = [
        {"annotation_id": hand.id, "keypoints": hand.keypoints} for hand in all_hands(data) for _ in range(hand.id % 3)
    ]
    (tmp_path / "true.json").write_text(json.dumps([*entries, {"annotation_id": 3, "keypoints": [0] * 63}]))
    run(
        "evaluate", "--data", data, "--split", "all", "--predictions", tmp_path / "true.json", "--out", tmp_path / "out"
    )
    report = report_of(tmp_path / "out")
    assert report["scores"]["method"]["energy"]["value"] == pytest.approx(0, abs=1e-9)
    assert report["scores"]["method"]["contact"]["note"] == "needs object masks"
    assert report["skipped"]["counts"] == {"prediction: placeholder pose": 1, "annotation without a prediction": 13}
    assert "<script>" not in (tmp_path / "out/report.html").read_text()


def test_two_files_of_poses_and_saved_statistics(tmp_path, capsys):
    real, generated = random_hands_px(300), random_hands_px(100, seed=1, pixels_per_m=400)
    np.save(tmp_path / "real.npy", np.concatenate([real, np.zeros((2, 21, 2))]))
    (tmp_path / "generated.json").write_text(json.dumps(generated.tolist()))
    scored = ("evaluate", "--generated", tmp_path / "generated.json")
    run(*scored, "--real", tmp_path / "real.npy", "--frame", "as_given", "--out", tmp_path / "a")
    run(*scored, "--statistics", tmp_path / "a/statistics", "--frame", "as_given", "--out", tmp_path / "b")
    for name in "ab":
        assert report_of(tmp_path / name)["scores"]["method"]["denset_fid"]["value"] == pytest.approx(
            f_fid(real, generated)
        )
    assert report_of(tmp_path / "a")["skipped"]["counts"] == {"placeholder pose": 2}
    assert report_of(tmp_path / "b")["scores"]["method"]["mmd"]["note"] == "needs real poses"
    assert "frame as_given" in refusal(
        capsys, *scored, "--statistics", tmp_path / "a/statistics", "--out", tmp_path / "c"
    )
    run(*scored, "--real", tmp_path / "real.npy", "--out", tmp_path / "d")
    assert report_of(tmp_path / "d")["scores"]["method"]["denset_fid"]["value"] < 2
    (tmp_path / "generated.json").write_text(
        json.dumps([np.reshape(flat_keypoints(hand), (21, 3)).tolist() for hand in real])
    )
    assert "visibility" in refusal(capsys, *scored, "--real", tmp_path / "real.npy", "--out", tmp_path / "e")


@pytest.mark.usefixtures("untrained_features")
def test_vanilla_fid_sees_worse_hands_and_depends_on_colour():
    real, other = (random_hands_px(48, seed, centre_px=0, pixels_per_m=11) for seed in (0, 1))
    grey, coloured = (vanilla_fid.VanillaReference(real, "mobilenet", is_coloured) for is_coloured in (False, True))
    assert coloured.score(real) < 1e-6 * coloured.score(other) < 1e-6 * coloured.score(other * 0.4)
    assert grey.score(other) != pytest.approx(coloured.score(other), rel=0.01)


def test_table_2_resumes(dataset, tmp_path, capsys):
    flags = ("paper", "table2", "--data", dataset, "--presets", "posenet", "--losses", "none", "denset", "--seeds", 2)
    flags += (*TINY, "--unet-width", 4, "--sampling-steps", 20, "--out", tmp_path)
    run(*flags, "--steps", 2)
    rows = json.loads((tmp_path / "table2.json").read_text())["rows"]
    assert [(row.get("loss"), row.get("seed")) for row in rows[:3]] == [("none", 0), ("denset", 0), ("none", 1)]
    assert rows[3]["denset_fid"] == pytest.approx(abs(rows[0]["denset_fid"] - rows[2]["denset_fid"]))
    (tmp_path / "posenet_denset_0/scores.json").unlink()
    capsys.readouterr()
    run(*flags, "--steps", 2)
    assert capsys.readouterr().out.count("cell ") == 1
    assert json.loads((tmp_path / "table2.json").read_text())["rows"] == rows
    assert "other settings" in refusal(capsys, *flags, "--steps", 3)


def test_table_1_and_the_stability_study(dataset, tmp_path):
    run("paper", "table1", "--data", dataset, "--sizes", 50, "--out", tmp_path)
    assert len(json.loads((tmp_path / "table1.json").read_text())["rows"]) == 5
    run("paper", "stability", "--data", dataset, "--out", tmp_path)
    rows = json.loads((tmp_path / "stability.json").read_text())["rows"]
    moved = [row for row in rows if row["corruption"].startswith("moved")]
    assert [row["denset_fid"] for row in moved] == pytest.approx([1, 1, 1], rel=1e-4)
    assert moved[-1]["identity_fid"] > 1.5


def test_the_benchmark_times_the_tuned_path_beside_the_loop(tiny_model, tmp_path):
    run("benchmark", "python", "--model", tiny_model, "--seconds", 0.01, "--out", tmp_path)
    cases = [row["case"] for row in json.loads((tmp_path / "python.json").read_text())["rows"]]
    assert cases[:2] == ["16 grasps, VGA", "plain loop, 50 steps"]


def test_the_standard_inception_is_loaded_and_fed_as_torch_fidelity_expects(monkeypatch):
    """Its real network, with its initial weights in place of the download."""
    inception = pytest.importorskip("torch_fidelity.feature_extractor_inceptionv3", reason="needs the inception extra")
    urls = []
    monkeypatch.setattr(inception, "load_state_dict_from_url", lambda url, **_: urls.append(url))
    monkeypatch.setattr(inception.FeatureExtractorInceptionV3, "load_state_dict", lambda *_: None)
    features = vanilla_fid.drawing_features(random_hands_px(2, centre_px=0, pixels_per_m=11), "inception", True)
    vanilla_fid._feature_network.cache_clear()
    assert (features.shape, len(urls)) == ((2, 2048), 1)
    assert (features[0] != features[1]).any()


def test_the_interval_of_a_share_ends_at_one():
    assert Score.mean_of([1, 1, 1, 1, 0], is_share=True).interval == pytest.approx((0.8 - 1.96 * 0.2, 1))
    assert Score.mean_of([1, 1, 1, 1, 0], is_share=False).interval[1] == pytest.approx(0.8 + 1.96 * 0.2)


def test_3d_grasps_are_sent_to_render(grasps3d, tmp_path, capsys):
    assert "`render`" in refusal(capsys, "evaluate", "--data", grasps3d, "--out", tmp_path)


def pose_scores(folder, real, generated):
    run("evaluate", "--real", real, "--generated", generated, "--out", folder)
    return report_of(folder)


def test_pose_files_in_another_order_with_marks_or_with_left_hands(tmp_path, capsys, caplog):
    poses, real, made = random_hands_px(60), tmp_path / "real.npy", tmp_path / "made.npz"
    np.save(real, poses - poses[:, :1])
    np.savez(made, poses[:, [0, 5, 6, 7, 9, 10, 11, 17, 18, 19, 13, 14, 15, 1, 2, 3, 4, 8, 12, 16, 20]])
    assert "order mano" in refusal(capsys, "evaluate", "--real", real, "--generated", made, "--out", tmp_path / "a")

    marked = poses[:3].copy()
    marked[0, 4], marked[1, 0], marked[2, 20] = -1, 0, np.nan
    mirrored = np.concatenate([poses[:30], poses[30:] * [-1, 1], marked])
    np.savez(made, keypoints=mirrored, side=["right"] * 30 + ["left"] * 33)
    report = pose_scores(tmp_path / "a", real, made)
    assert (report["real_poses"], report["skipped"]["counts"]) == (60, {"unlabelled joints": 3})
    assert report["scores"]["method"]["identity_fid"]["value"] < 1e-4

    np.savez(made, np.random.default_rng(0).normal(size=(60, 21, 2)))
    assert pose_scores(tmp_path / "b", real, made)["scores"]["method"]["denset_fid"]["value"] > 5
    assert "not a hand's" in caplog.text


def test_our_own_outputs_are_scored(dataset, tmp_path, capsys):
    run("export", "npz", dataset, "--out", tmp_path / "npz")
    assert pose_scores(tmp_path / "a", dataset, tmp_path / "npz")["scores"]["method"]["identity_fid"]["value"] < 1e-4
    assert "--generated" in refusal(capsys, "evaluate", "--data", tmp_path / "npz", "--out", tmp_path / "b")

    picture = list(read_pictures(dataset))[7]
    x, y, radius, angle = picture.hands[0].region
    region = ("--region", x, y, radius, np.degrees(angle), "--side", picture.hands[0].side)
    run("generate", picture.file_name, *region, "--count", 8, "--out", tmp_path / "one")
    assert pose_scores(tmp_path / "b", dataset, tmp_path / "one/grasps.json")["grasps"] == 8

    document = json.loads((dataset / "annotations.json").read_text())
    (tmp_path / "some.json").write_text(json.dumps(document | {"annotations": document["annotations"][20:30]}))
    run("generate", dataset, "--regions", tmp_path / "some.json", "--count", 2, "--out", tmp_path / "bulk")
    for name, annotations in (("one/grasps.json", 1), ("bulk/annotations.json", 10)):
        out = tmp_path / f"scored{annotations}"
        run("evaluate", "--data", dataset, "--split", "all", "--predictions", tmp_path / name, "--out", out)
        report = report_of(out)
        assert report["annotations"] == annotations
        assert report["scores"]["method"]["centre_error"]["value"] < 0.3
