"""`demonstrate`: its files as pyarrow and PyAV read them, and its episodes in the simulator."""

import json
import shutil

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from support import ROOT, refusal, run

from hand_grasp_gen.cli.main import main
from hand_grasp_gen.datasets import lerobot
from hand_grasp_gen.datasets.lerobot import Episode, EpisodeWriter, StoredEpisodes
from hand_grasp_gen.demonstrations import job
from hand_grasp_gen.demonstrations.hands import Human
from hand_grasp_gen.demonstrations.playing import Playground
from hand_grasp_gen.demonstrations.simulator import ACTION, OBJECT, STATE, Simulator, pose_of, pose_vectors
from hand_grasp_gen.demonstrations.tasks import Tasks
from hand_grasp_gen.errors import InputError

SMALL = ("--count", 3, "--test-share", 0.34, "--objects", "box", "can", "--video-width", 160, "--wrist-camera")
EXAMPLE = ROOT / "docs" / "examples" / "small_hand"
ROBOT = ("--urdf", f"{EXAMPLE}.urdf", "--retargeting", f"{EXAMPLE}.yml")


def table_of(folder):
    return pa.concat_tables(map(pq.read_table, sorted(folder.glob("*/*.parquet"))))


def meta(folder, name):
    return json.loads((folder / "meta" / f"{name}.json").read_text())


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def frames_of(folder, key, row):
    place = {name: row[f"videos/{key}/{name}"] for name in ("chunk_index", "file_index")}
    with av.open(folder / meta(folder, "info")["video_path"].format(video_key=key, **place)) as video:
        times_s, frames = zip(*((f.time, f.to_ndarray(format="rgb24")) for f in video.decode(video=0)), strict=True)
    assert times_s == pytest.approx(np.arange(row["length"]) / 30, abs=1e-4)  # LeRobot's tolerance.
    return np.array(frames)


@pytest.fixture(scope="module")
def human(tmp_path_factory):
    run("demonstrate", *SMALL, "--workers", 1, "--out", folder := tmp_path_factory.mktemp("episodes"))
    return folder


@pytest.fixture
def meshes(tmp_path):
    (folder := tmp_path / "meshes").mkdir()
    trimesh.creation.box([0.05, 0.06, 0.07]).export(folder / "tea_tin.stl")
    trimesh.creation.box([0.04, 0.05, 0.09]).export(folder / "toy_brick.stl")
    return folder


@pytest.mark.parametrize("is_stored", [False, True])
def test_the_layout_and_statistics_are_lerobots(human, is_stored):
    folder = ROOT / "test" / "data" / "v1" / "demonstrations" if is_stored else human
    info, statistics, data = meta(folder, "info"), meta(folder, "stats"), table_of(folder / "data")
    rows, tasks = table_of(folder / "meta" / "episodes").to_pylist(), pq.read_table(folder / "meta" / "tasks.parquet")
    assert (info["codebase_version"], info["fps"]) == ("v3.0", 30)
    assert (info["total_episodes"], info["total_frames"], info["total_tasks"]) == (len(rows), len(data), len(tasks))
    assert tasks.schema.pandas_metadata["index_columns"] == ["task"]
    assert data["index"].to_pylist() == list(range(len(data)))
    assert statistics.keys() == info["features"].keys()
    for number, row in enumerate(rows):
        own = data[row["dataset_from_index"] : row["dataset_to_index"]].to_pydict()
        assert (own["episode_index"], own["frame_index"]) == ([number] * row["length"], list(range(row["length"])))
        assert own["timestamp"] == pytest.approx(np.arange(row["length"]) / 30)
        assert [tasks["task"][own["task_index"][0]].as_py()] == row["tasks"]
    for key, feature in info["features"].items():
        found = {name: np.array(value) for name, value in statistics[key].items()}
        if feature["dtype"] == "video":
            frames = np.concatenate([frames_of(folder, key, row) for row in rows])
            assert (list(frames.shape[1:]), found["std"].shape) == (feature["shape"], (3, 1, 1))
            assert found["mean"].ravel() == pytest.approx(frames.mean((0, 1, 2)) / 255, abs=0.03)
            continue
        values = np.array(data[key].to_pylist(), float).reshape(len(data), *feature["shape"])
        assert len(set(feature["names"] or [key])) == values.shape[1]
        for name in ("min", "max", "mean", "std"):
            assert found[name] == pytest.approx(getattr(values, name)(0), abs=1e-9)
        exact = np.quantile(values, 0.9, axis=0, method="inverted_cdf")
        assert (abs(found["q90"] - exact) <= np.ptp(values, axis=0) / 4096).all()
    assert set(Playground(folder).replay()) == {"lifted"}


def test_the_states_follow_smooth_actions_and_the_object_rises(human):
    assert meta(human, "info")["splits"] == {"train": "0:2", "test": "2:3"}
    for episode in StoredEpisodes(human):
        states, objects, actions = (episode.columns[key] for key in (STATE, OBJECT, ACTION))
        assert objects[0, 2] == pytest.approx(objects[0, 11] / 2, abs=1e-3)
        assert objects[-1, 2] - objects[0, 2] > 0.05
        assert abs(np.diff(actions[:, :3], 2, axis=0)).max() * 30**2 < 5
        misses_m = [abs(states[lag : lag + 30, :3] - actions[:30, :3]).mean() for lag in range(4)]
        assert np.argmin(misses_m) in (1, 2)
        assert states[:, 29:32] == pytest.approx(states[:, :3], abs=1e-6)


def test_the_stored_cameras_show_the_hand_where_the_state_has_it(human):
    for episode in StoredEpisodes(human):
        facts, state = episode.facts, episode.columns[STATE][-1]
        for name, pose in (
            ("scene", facts["cameras/scene/table_from_camera"]),
            ("wrist", pose_of(state) @ facts["cameras/wrist/wrist_from_camera"]),
        ):
            joints_m = np.c_[state[29:].reshape(21, 3), np.ones(21)][[2, 5, 6, 9]] @ np.linalg.inv(pose)[:3].T
            x, y = (facts[f"cameras/{name}/matrix"] @ (joints_m.T / joints_m[:, 2]))[:2].round().astype(int)
            rgb = frames_of(human, f"observation.images.{name}", facts)[-1][y.clip(0, 119), x.clip(0, 159)]
            assert np.median(rgb / rgb[:, :1].clip(1), axis=0) == pytest.approx([1, 0.73, 0.6], abs=0.12)


def test_an_interrupted_job_resumes_to_the_same_bytes_with_more_workers(human, tmp_path, monkeypatch, capsys):
    def until_the_second(self, number, whole=job.Demonstrator.__call__):
        if number:
            raise KeyboardInterrupt
        return whole(self, number)

    with monkeypatch.context() as patch:
        patch.setattr(job.Demonstrator, "__call__", until_the_second)
        assert main([*map(str, ("demonstrate", *SMALL, "--workers", 1, "--out", tmp_path))]) == 130
    assert "--resume" in capsys.readouterr().err
    with pytest.raises(InputError, match="no finished data set"):
        Playground(tmp_path)
    run("demonstrate", *SMALL, "--workers", 2, "--out", tmp_path, "--resume")
    assert contents(tmp_path) == contents(human)


@pytest.mark.parametrize("saved", [1, 3, 4])
def test_what_a_killed_job_wrote_past_its_state_is_not_doubled(tmp_path, monkeypatch, saved):
    def write(folder, stop):
        names, splits = {"action": ["a", "b"]}, {"train": range(8)}
        with EpisodeWriter(folder, {}, True, robot_type="none", fps=30, names=names, splits=splits) as writer:
            for n in range(writer.progress.units, stop):
                writer.add(Episode(f"task {n % 3}", {"action": np.full((n + 1, 2), n, np.float32)}, {}, {}))

    monkeypatch.setattr(lerobot, "_EPISODES_PER_FILE", 3)
    write(tmp_path / "whole", 8)
    write(killed := tmp_path / "killed", saved)
    state = (killed / lerobot.JOB_FILE).read_bytes()
    write(killed, 7)
    (killed / lerobot.JOB_FILE).write_bytes(state)
    write(killed, 8)
    assert contents(killed) == contents(tmp_path / "whole")
    assert [episode.columns["action"].sum() for episode in StoredEpisodes(killed)] == [
        2 * n * (n + 1) for n in range(8)
    ]


def test_a_robot_lifts_users_meshes_which_may_move(meshes, tmp_path):
    flags = ("--count", 2, "--test-share", 0.5, "--no-video", "--workers", 1)
    run("demonstrate", *ROBOT, "--meshes", meshes, *flags, "--out", out := tmp_path / "out")
    assert [episode.task for episode in StoredEpisodes(out)] == ["Pick up the tea tin.", "Pick up the toy brick."]
    assert meta(out, "info")["features"][STATE]["shape"] == [9 + 12]
    assert not (out / "videos").exists()
    moved = shutil.move(meshes, tmp_path / "moved")
    with pytest.raises(InputError, match="meshes="):
        Playground(out)
    assert list(Playground(out, meshes=moved).replay()) == ["lifted"] * 2


def test_no_test_target_is_in_a_training_scene(meshes):
    tasks = Tasks(meshes=sorted(meshes.iterdir()))
    assert {o.kind for seed in range(5) for o in tasks.task(seed, "crowded", "train").scene.objects} == {"tea_tin.stl"}
    train, test = ({Tasks(["box"]).task(n, "alone", s).object_name for n in range(20)} for s in ("train", "test"))
    assert not train & test


def test_a_policy_that_holds_still_lifts_nothing_and_a_bad_action_is_refused(human):
    playground = Playground(human)
    assert list(playground.roll_out(lambda: lambda seen: seen[STATE][:29], 1, seconds=0.5)) == ["missed"]
    for action in (np.zeros(29), np.ones(5), np.full(29, np.nan)):
        with pytest.raises(InputError, match="29 finite numbers"):
            playground.new_scene(0).step(action)


@pytest.mark.parametrize("side", ["right", "left"])
def test_the_simulated_hand_turns_as_told_and_is_the_kinematic_one(side):
    simulator = Simulator(hand := Human(side), Tasks(["box"]).task(0, "alone", "train"))
    goal, angles = pose_of(simulator.observation[STATE].astype(float)), hand.home_angles + 0.2
    for _ in range(40):  # More than a whole turn.
        goal[:3, :3] = Rotation.from_rotvec([0, 0, 0.2]).as_matrix() @ goal[:3, :3]
        simulator.step(action := np.append(pose_vectors(goal), angles))
    for _ in range(15):
        simulator.step(action)
    assert simulator.observation[STATE][:29] == pytest.approx(action, abs=0.01)
    recording = simulator.recording()
    tip = recording.world_from_links[-1, recording.link_names.index("thumb_flex3")]
    flat_tip_m = hand.keypoints_m(np.eye(4), np.zeros(20))[4]
    assert (tip @ [*flat_tip_m, 1])[:3] == pytest.approx(recording.human_joints_m[-1, 4], abs=1e-6)


def test_what_cannot_be_used_is_refused_before_any_work(meshes, tmp_path, capsys):
    (meshes / "torn.obj").write_text("v 0 0 0\n")
    (urdf := tmp_path / "torn.urdf").write_text("<robot")
    for flags, cause in (
        (("--meshes", meshes), "torn.obj"),
        (("--urdf", urdf, *ROBOT[2:]), "torn.urdf"),
        (("--objects", "bal"), "did you mean 'ball'"),
    ):
        assert cause in refusal(capsys, "demonstrate", *flags, "--count", 1, "--out", tmp_path / "out")
        assert not (tmp_path / "out").exists()


def test_a_hand_that_lifts_nothing_ends_the_job_with_the_causes(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(job, "_MAX_SCENES", 1)
    monkeypatch.setattr(job.Simulator, "finish", lambda _: "dropped")
    assert "dropped" in refusal(capsys, "demonstrate", *SMALL, "--workers", 1, "--out", tmp_path / "out")


def test_held_out_meshes_that_cannot_be_lifted_stop_the_job_at_its_start(meshes, tmp_path, monkeypatch, capsys):
    trimesh.creation.box([0.3, 0.3, 0.2]).export(meshes / "trunk.stl")
    monkeypatch.setattr(job, "_MAX_SCENES", 2)
    flags = ("--meshes", meshes, "--count", 10, "--workers", 1, "--out", tmp_path / "out")
    assert "trunk.stl" in refusal(capsys, "demonstrate", *flags)
    assert not (tmp_path / "out").exists()
