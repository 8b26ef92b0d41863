"""Staged scenes, and lifts whose outcomes follow from mechanics."""

import json
import shutil
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest
import trimesh
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation
from support import ROOT, refusal, run

from hand_grasp_gen.cli.main import main
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.region import transform_points
from hand_grasp_gen.rendering.depth_faults import with_stereo_faults
from hand_grasp_gen.rendering.meshes import Mesh
from hand_grasp_gen.rendering.staging import affine
from hand_grasp_gen.simulation import job
from hand_grasp_gen.simulation.baseline import pinch_from_above
from hand_grasp_gen.simulation.convex_pieces import convex_pieces
from hand_grasp_gen.simulation.film import film_frames
from hand_grasp_gen.simulation.human import human_trial, lift_human
from hand_grasp_gen.simulation.kinds import SCENE_KINDS
from hand_grasp_gen.simulation.objects import StagedObject, resting_object
from hand_grasp_gen.simulation.physics import Physics
from hand_grasp_gen.simulation.robot import Pick, lift_robot, robot_trial
from hand_grasp_gen.simulation.scenes import staged_scene
from hand_grasp_gen.simulation.stored_trials import read_trials
from hand_grasp_gen.simulation.summary import area_under_curve, summary

X = np.array([1.0, 0, 0])
PINCH_M = pinch_from_above(np.array([0, 0, 0.04]), X, 0.07)


def block(size_m=(0.05, 0.06, 0.08), x_m=0.0, y_m=0.0, mass_kg=0.15):
    mesh, squares = trimesh.creation.box(size_m), np.square(size_m)
    inertia, pose = np.diag(squares.sum() - squares) / 12, affine(np.eye(3), [x_m, y_m, size_m[2] / 2])
    return StagedObject("block", Mesh.from_trimesh(mesh), [np.array(mesh.vertices)], mass_kg, inertia, pose, 0)


def table(*objects, walls_m=()):
    scene = staged_scene(0, "apart").with_objects(objects or [block()])
    return replace(scene, furniture_m=np.array([*scene.furniture_m, *walls_m]))


def seen(scene, world_m):
    return transform_points(np.linalg.inv(scene.world_from_camera), world_m)


def lift(scene, world_m=PINCH_M, **options):
    return lift_human(scene, seen(scene, world_m), **options)


def test_a_pinch_lifts_and_a_hand_elsewhere_does_not():
    scene = table()
    shifts_m = [0, 0, 0], [0, 0, 0.1], [0.055, 0, 0], [0, 0, 0]
    assert [lift(scene, PINCH_M + shift) for shift in shifts_m] == ["lifted", "missed", "starts_inside", "lifted"]


def test_a_grip_has_limits():
    # A thumb of 9 cm with 1 N m presses with about 11 N, so the two sides carry about 22 N times the friction.
    assert lift(table(), physics=Physics(friction=0.02)) == "missed"
    assert lift(table(), physics=Physics(stiffness=0.02)) == "missed"
    assert lift(table(), physics=Physics(closing=0)) == "missed"
    outcomes = [lift(table(), physics=Physics(mass_factor=factor)) for factor in np.geomspace(1, 40, 25)]
    assert list(dict.fromkeys(outcomes)) == ["lifted", "dropped", "missed"]


def test_a_left_hand_mirrors_a_right_one():
    scene, mirrored_m = table(), PINCH_M * [1, -1, 1]
    right, left = (
        human_trial(scene, seen(scene, joints_m), side, record=True).recording.world_from_links[-1, :, :3, 3]
        for joints_m, side in ((PINCH_M, "right"), (mirrored_m, "left"))
    )
    np.testing.assert_allclose(left * [1, -1, 1], right, atol=0.003)
    assert lift(scene, mirrored_m, side="left") == "lifted"
    assert lift(scene, mirrored_m, side="right") != "lifted"  # Its fingers bend backward.


def test_the_capsules_lie_on_the_joints():
    scene = table()
    recording = human_trial(scene, seen(scene, PINCH_M + 0.3), physics=Physics(closing=0), record=True).recording
    poses, shapes = recording.world_from_links[-1], recording.link_shapes
    for joint, (link, shape) in enumerate(shapes, 1):
        end_m = transform_points(
            poses[link], shape.bounds[1] * [0, 0, 1] - [0, 0, shape.bounds[1, 0] * (joint % 4 > 0)]
        )
        np.testing.assert_allclose(end_m, PINCH_M[joint] + [0.3, 0.3, 0.45], atol=0.003)


def test_a_neighbour_that_is_knocked_over_counts():
    pole = (0.02, 0.02, 0.3)
    assert lift(table(block(), block(pole, y_m=0.2))) == "lifted"
    assert lift(table(block(), block(pole, y_m=0.046))) == "disturbed"


def test_objects_may_start_in_touch(capfd):
    row = [block((0.02, 0.02, 0.02), y_m=y_m) for y_m in (0.0399, 0.0598)]
    assert lift(table(block(), *row)) == "lifted"
    assert "WARNING" not in "".join(capfd.readouterr())


def test_a_forearm_needs_room():
    """The forearm leans toward -x. Neither wall touches the hand, and only one is within 25 cm of the wrist."""
    scenes = [table(walls_m=[[[x_m - 0.02, -1, 0], [x_m, 1, 1]]]) for x_m in (-0.26, -0.1)]
    assert [lift(scene) for scene in scenes] == ["lifted", "blocked"]


def test_bad_joints_are_refused():
    with pytest.raises(InputError, match="21 x 3 finite"):
        lift(table(), PINCH_M * np.nan)


@pytest.fixture
def tongs(tmp_path):
    """Two fingers 11 cm apart that hang from a palm; one mimics the other. It has every kind of shape."""
    trimesh.creation.box([16, 30, 100]).export(tmp_path / "finger.ply")

    def link(name, *shapes):
        parts = (
            f'<collision><origin xyz="0 0 {z_m}"/><geometry>{shape}</geometry></collision>' for shape, z_m in shapes
        )
        visual = '<visual><geometry><mesh filename="gone.dae"/></geometry></visual>'
        return f'<link name="{name}">{visual}{"".join(parts)}</link>'

    def joint(name, x_m, more):
        return f"""<joint name="{name}" type="revolute"><parent link="world"/><child link="{name}"/>
            <origin xyz="{x_m} 0 0"/><axis xyz="0 1 0"/>{more}</joint>"""

    parts = (
        link("world", ('<cylinder radius="0.03" length="0.02"/>', 0.01), ('<sphere radius="0.02"/>', 0.03)),
        link("a", ('<mesh filename="package://tongs/finger.ply" scale="0.001 0.001 0.001"/>', -0.05)),
        link("b", ('<box size="0.016 0.03 0.1"/>', -0.05), ('<capsule radius="0.005" length="0.02"/>', -0.02)),
        joint("a", 0.055, '<limit lower="-0.3" upper="1" effort="5" velocity="1"/>'),
        joint("b", -0.055, '<limit lower="-1" upper="0.3" effort="5" velocity="1"/><mimic joint="a" multiplier="-1"/>'),
    )
    (tmp_path / "tongs.urdf").write_text(f'<robot name="tongs">{"".join(parts)}</robot>')
    return tmp_path / "tongs.urdf"


def pick(scene, height_m=0.13, turn_deg=0, names=("a",)):
    camera_from_world = np.linalg.inv(scene.world_from_camera)
    pose = affine(Rotation.from_euler("z", turn_deg, degrees=True).as_matrix(), [0, 0, height_m])
    return Pick(
        camera_from_world @ pose, camera_from_world[:3, :3] @ [0, 0, -0.1], names, *np.array([[0], [0.2], [0.6]])
    )


def test_a_robot_picks(tongs):
    scene = table(block((0.05, 0.16, 0.08)))
    trial = robot_trial(scene, tongs, pick(scene), record=True)
    assert trial.outcome == "lifted"
    assert trial.scene_after.objects[0].world_from_object[2, 3] == pytest.approx(0.19, abs=0.01)
    np.testing.assert_allclose(trial.recording.joint_angles @ [1, 1], 0, atol=0.02)
    assert len(trial.recording.link_shapes) == 5
    assert lift_robot(scene, tongs, pick(scene, turn_deg=90)) == "blocked"  # Its fingers come down on the long side.
    assert lift_robot(scene, tongs, pick(scene), Physics(friction=0.02)) == "missed"


def test_a_robots_fingers_meet_each_other(tongs):
    scene = table()
    trial = robot_trial(scene, tongs, pick(scene, height_m=0.4), record=True)
    assert trial.outcome == "missed"
    # The inner corners meet where 100 sin + 8 cos is 55 mm, short of the 0.6 that was asked for.
    assert trial.recording.joint_angles[-1, 0] == pytest.approx(0.5, abs=0.02)


def test_bad_robots_and_picks_are_refused(tongs):
    scene = table()
    with pytest.raises(InputError, match="has no joint c"):
        lift_robot(scene, tongs, pick(scene, names=["c"]))
    with pytest.raises(InputError, match="no angles for the joints a"):
        lift_robot(scene, tongs, pick(scene, names=["b"]))
    (tongs.parent / "finger.ply").unlink()
    with pytest.raises(InputError, match=r"finger\.ply does not exist"):
        lift_robot(scene, shutil.copy(tongs, tongs.with_name("other.urdf")), pick(scene))


def test_pieces_follow_a_cup():
    outline_m = np.array([[0, 0], [40, 0], [40, 90], [35, 90], [35, 5], [0, 5]]) / 1000
    pieces_m = convex_pieces(trimesh.creation.revolve(outline_m, sections=48))
    points_m = np.random.default_rng(0).uniform([-0.05, -0.05, -0.01], [0.05, 0.05, 0.1], (30_000, 3))
    planes = [ConvexHull(piece).equations for piece in pieces_m]
    outside_m = np.min([(points_m @ each[:, :3].T + each[:, 3]).max(1) for each in planes], axis=0)
    radii_m, z_m = np.linalg.norm(points_m[:, :2], axis=1), points_m[:, 2]
    to_cup_m = np.max([radii_m - 0.04, z_m - 0.09, -z_m, np.minimum(0.035 - radii_m, z_m - 0.005)], axis=0)
    assert to_cup_m[outside_m < 0].max() < 0.004
    assert outside_m[to_cup_m < 0].max() < 0.003
    assert len(convex_pieces(trimesh.creation.box([0.1, 0.05, 0.2]))) == 1


def test_objects_stay_where_they_are_put():
    rng = np.random.default_rng(0)
    for _ in range(12):
        thing = resting_object(rng, [], is_target=False)
        scene = table(thing)
        after = human_trial(scene, seen(scene, PINCH_M + 1)).scene_after.objects[0]
        assert thing.corners_world_m[:, 2].min() == pytest.approx(0, abs=1e-5)
        assert abs(after.corners_world_m - thing.corners_world_m).max() < 0.005


@pytest.mark.parametrize("kind", SCENE_KINDS)
def test_depth_lies_on_the_solids(kind):
    scene = staged_scene(5, kind)
    rows, columns = np.nonzero(scene.clean_depth_m)
    rows, columns = rows[::23], columns[::23]
    rays = scene.observation.camera.rays(np.column_stack([columns, rows]))
    points_m = transform_points(scene.world_from_camera, rays * scene.clean_depth_m[rows, columns, None])
    labels, (low_m, high_m) = scene.labels[rows, columns], scene.furniture_m.swapaxes(0, 1)
    on_furniture_m = points_m[labels == 0, None]
    assert abs(np.maximum(low_m - on_furniture_m, on_furniture_m - high_m).max(2).min(1)).max() < 1e-4
    for label, thing in enumerate(scene.objects, 1):
        own_m = transform_points(np.linalg.inv(thing.world_from_object), points_m[labels == label])
        planes = [ConvexHull(piece, qhull_options="QJ").equations for piece in thing.pieces_m]
        assert (np.min([(own_m @ p[:, :3].T + p[:, 3]).max(1) for p in planes], axis=0) < 0.004).all()
    (x, y), (left, top, right, bottom) = scene.click_px, scene.box_px
    assert scene.labels[int(y), int(x)] == 1
    assert left < x < right
    assert top < y < bottom


def test_a_scene_repeats_and_can_be_changed():
    scene, again = staged_scene(3, "crowded"), staged_scene(3, "crowded")
    np.testing.assert_array_equal(scene.observation.rgb, again.observation.rgb)
    np.testing.assert_array_equal(scene.observation.depth_m, again.observation.depth_m)
    cleared, was_target = scene.with_objects(scene.objects[1:]), scene.labels == 1
    assert (cleared.clean_depth_m != scene.clean_depth_m)[was_target].mean() > 0.98
    np.testing.assert_array_equal(cleared.clean_depth_m[~was_target], scene.clean_depth_m[~was_target])


def test_depth_faults_grow_with_distance_and_gather_at_edges():
    step_m = np.tile(np.repeat(np.float32([1, 0.5, 1]), 100), (200, 1))
    np.testing.assert_array_equal(with_stereo_faults(step_m, 600, 0, np.random.default_rng(0)), step_m)
    depth_m = with_stereo_faults(step_m, 600, 1, np.random.default_rng(0))
    errors_m = np.where(depth_m > 0, depth_m - step_m, np.nan)
    assert np.nanstd(errors_m[:, :60]) / np.nanstd(errors_m[:, 120:180]) == pytest.approx(4, rel=0.3)
    assert (depth_m[:, np.r_[90:100, 200:210]] == 0).mean() > 0.2 > (depth_m[:, 120:180] == 0).mean()
    assert (abs(depth_m - 0.75) < 0.15).any()


def test_a_film_shows_the_object_rise():
    scene = table()
    frames = list(islice(film_frames(human_trial(scene, seen(scene, PINCH_M), record=True)), 0, 33, 32))
    rows = [np.nonzero(frame[:, 640:, 2] > frame[:, 640:, 0] + 60.0)[0].mean() for frame in frames]
    assert rows[0] - rows[1] == pytest.approx(0.15 * 700 / 0.72, rel=0.15)


def test_the_auc_counts_pairs():
    rng = np.random.default_rng(0)
    scores, lifted = rng.integers(5, size=50) / 4, rng.random(50) < 0.4
    assert area_under_curve(scores, lifted) == pytest.approx(
        np.mean(np.sign(scores[lifted, None] - scores[~lifted]) + 1) / 2
    )
    assert area_under_curve(scores, lifted | True) is None


def test_the_command_resumes_and_films(tmp_path, monkeypatch, capsys):
    words, whole, broken = ("simulate", "--count", 3, "--best", 2, "--workers", 1), tmp_path / "a", tmp_path / "b"
    run(*words, "--out", whole)
    assert "starts_inside" in capsys.readouterr().out
    assert [(trial.scene, trial.rank) for trial in read_trials(whole)] == list(np.ndindex(3, 2))

    def interrupted(seed, *more):
        if seed == 2:
            raise KeyboardInterrupt
        return staged_scene(seed, *more)

    with monkeypatch.context() as patch:
        patch.setattr(job, "staged_scene", interrupted)
        assert main([*map(str, words), "--out", str(broken)]) == 130
    assert len(list(read_trials(broken))) == 4
    assert "--resume" in refusal(capsys, *words, "--out", broken)
    assert "nominal" in refusal(capsys, *words, "--out", broken, "--resume", "--nominal")
    assert "0:0 to 2:1" in refusal(capsys, *words, "--out", broken, "--resume", "--film", "1:2")
    run(*words, "--out", broken, "--resume", "--film", "1:1")
    assert list(read_trials(broken)) == list(read_trials(whole))
    assert cv2.VideoCapture(str(broken / "films/1_1.mp4")).read()[1].shape == (480, 1280, 3)


def test_the_baseline_lifts_a_users_mesh(tmp_path, capsys):
    (tmp_path / "meshes").mkdir()
    trimesh.creation.box([50, 55, 60]).export(tmp_path / "meshes/brick.stl")
    words = "simulate", "--count", 3, "--kinds", "stool", "--baseline", "top-down", "--nominal", "--workers", 1
    words += "--meshes", tmp_path / "meshes", "--out", tmp_path / "out"
    assert "brick.stl" in refusal(capsys, *words)
    run(*words, "--mesh-scale", 0.001)
    trials = list(read_trials(tmp_path / "out"))
    assert {(trial.object, trial.physics) for trial in trials} == {("brick.stl", Physics())}
    assert sum(trial.outcome == "lifted" for trial in trials) >= 2


def test_stored_trials_open(tmp_path):
    """The file is of a released format: never regenerate it."""
    trials = list(read_trials(ROOT / "test/data/v1/trials"))
    assert [(trial.scene, trial.rank) for trial in trials] == list(np.ndindex(2, 2))
    assert np.shape([trial.joints_camera_m for trial in trials]) == (4, 21, 3)
    outcomes = zip(trials, ["missed", "lifted", "blocked", "missed"], [0.9, 0.5, 0.3, 0.1], strict=True)
    text = summary(trial.model_copy(update={"outcome": outcome, "score": score}) for trial, outcome, score in outcomes)
    assert "all 2 0.00 0.25 0.50 0.67 0.00 0.50 0.50 0.00 0.00" in " ".join(text.split())
    (tmp_path / "trials.jsonl").write_text(json.dumps(trials[0].model_dump() | {"version": 2}))
    with pytest.raises(InputError, match="line 1: version"):
        list(read_trials(tmp_path))
