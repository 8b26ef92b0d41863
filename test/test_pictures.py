import json
import struct

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from support import ROOT

from hand_grasp_gen import Camera, Observation, Target
from hand_grasp_gen.geometry.skeleton import FINGERTIPS
from hand_grasp_gen.hand.model import LOWER_LIMITS, UPPER_LIMITS, human_hand
from hand_grasp_gen.images.drawing import TARGET_RGB
from hand_grasp_gen.labelling.folders import read_observation
from hand_grasp_gen.messages.observations import SensorSettings
from hand_grasp_gen.rendering.diorama import Diorama, hand_of
from hand_grasp_gen.rendering.gltf import glb_of
from hand_grasp_gen.rendering.grasp_pictures import draw_overlay, grasps_picture
from hand_grasp_gen.rendering.skin import COARSE_M, FINE_M, FLAWED_RGB, SKIN_RGB, skin_of
from hand_grasp_gen.rendering.solid import draw_solid
from hand_grasp_gen.rendering.surfaces import zero_surface

BOTTLE, BARE_TABLE = Target(395, 310), Target(300, 520)
MATRIX = np.array([[400, 0, 160], [0, 400, 120], [0, 0, 1.0]])


@pytest.fixture(scope="module")
def example():
    return read_observation(ROOT / "resource/table.jpg", None, SensorSettings())


@pytest.fixture(scope="module")
def held(generator, example):
    return generator.generate(example, BOTTLE)


def posed_m(seed, side="right", length_m=0.175):
    rng, pose = np.random.default_rng(seed), np.eye(4)
    pose[:3, :3] = Rotation.random(random_state=seed).as_matrix()
    angles = rng.uniform(0.7 * LOWER_LIMITS, 0.7 * UPPER_LIMITS).reshape(1, -1)
    joints_m = human_hand(side, length_m).posed_m(pose[None], angles)[0, :21]
    return joints_m - joints_m.mean(0) + [0, 0, 0.6]


def winding_numbers(surface, points_m):
    """1 inside an outward surface, and 0 outside it."""
    corners = surface.vertices_m[surface.faces] - points_m[:, None, None]
    a, b, c = np.moveaxis(corners / np.linalg.norm(corners, axis=-1, keepdims=True), 2, 0)
    return np.arctan2((a * np.cross(b, c)).sum(-1), 1 + (a * b + b * c + c * a).sum(-1)).sum(1) / (2 * np.pi)


def test_the_surface_of_a_balls_field_is_a_sphere():
    grid_m = np.stack(np.mgrid[-0.06:0.06:0.004, -0.07:0.06:0.004, -0.08:0.06:0.004], axis=-1)
    ball = zero_surface(np.linalg.norm(grid_m, axis=-1) - 0.05, grid_m[0, 0, 0], 0.004)
    mesh = trimesh.Trimesh(ball.vertices_m, ball.faces, process=False)
    assert mesh.is_watertight
    assert mesh.volume == pytest.approx(4 / 3 * np.pi * 0.05**3, rel=0.02)
    np.testing.assert_allclose(0.05 * ball.normals, ball.vertices_m, atol=0.004)


@pytest.mark.parametrize("triangle_m", [FINE_M, COARSE_M])
@pytest.mark.parametrize(("side", "length_m"), [("right", 0.175), ("left", 0.175), ("left", 0.12), ("right", 0.25)])
def test_one_skin_covers_every_joint_and_the_palm_closely(side, length_m, triangle_m):
    for seed in range(2):
        joints_m = posed_m(seed, side, length_m)
        skin, palm_m = skin_of(joints_m, side, triangle_m), joints_m[[[0, 5, 9], [0, 9, 13], [0, 13, 17]]].mean(1)
        assert (winding_numbers(skin, np.vstack([joints_m, palm_m])) > 0.9).all()
        gaps_m = np.linalg.norm(skin.vertices_m - joints_m[FINGERTIPS, None], axis=-1).min(1)
        assert gaps_m.max() < 0.045 * length_m
    mesh = trimesh.Trimesh(skin.vertices_m, skin.faces, process=False)
    assert mesh.body_count == 1
    assert np.median((mesh.face_normals * skin.normals[skin.faces[:, 0]]).sum(1)) > 0.9


@pytest.mark.parametrize("camera", [Camera(MATRIX), Camera(MATRIX, [-0.5, 0, 0, 0]), Camera(MATRIX, [0.0] * 4, True)])
def test_the_drawn_hand_lies_where_the_lens_puts_it(camera):
    skin, canvas = skin_of(np.add(posed_m(0), [0.3, 0, 0]), "right"), np.zeros((300, 500, 3), np.uint8)
    draw_solid(canvas, skin, SKIN_RGB, camera)
    drawn_px, expected_px = np.argwhere(canvas.any(-1))[:, ::-1], camera.pixels(skin.vertices_m)
    for end in (np.min, np.max):
        np.testing.assert_allclose(end(drawn_px, axis=0), end(expected_px, axis=0), atol=1.1)


@pytest.mark.parametrize(("wall_m", "opacity"), [(0.3, 0.3), (0.9, 1), (0, 1), (np.nan, 1), (np.inf, 1)])
def test_only_depth_in_front_makes_a_hand_faint(wall_m, opacity):
    skin, (plain, walled) = skin_of(posed_m(1), "right"), np.zeros((2, 240, 320, 3), np.uint8)
    depth_m = np.full((240, 320), 2.0)
    depth_m[:, :160] = wall_m
    draw_solid(plain, skin, SKIN_RGB, Camera(MATRIX))
    draw_solid(walled, skin, SKIN_RGB, Camera(MATRIX), depth_m)
    is_hand = plain[:, :160, 0] > 100
    assert np.median(walled[:, :160, 0][is_hand] / plain[:, :160, 0][is_hand]) == pytest.approx(opacity, abs=0.01)
    np.testing.assert_array_equal(walled[:, 160:], plain[:, 160:])


@pytest.mark.parametrize("offset_m", [(3, 0, 0), (0, 0, -2)])
def test_a_hand_out_of_sight_is_not_drawn(offset_m):
    canvas = np.zeros((240, 320, 3), np.uint8)
    draw_solid(canvas, skin_of(posed_m(0) + offset_m, "right"), SKIN_RGB, Camera(MATRIX))
    assert not canvas.any()


def test_the_example_is_held_and_a_bare_table_gets_a_grey_hand(generator, example, held):
    assert held.is_sound[0]
    assert hand_of(held, 0)[1] == SKIN_RGB
    assert hand_of(generator.generate(example, BARE_TABLE), 0)[1] == FLAWED_RGB
    changed = (draw_overlay(example, held) != example.rgb).any(-1)
    assert changed[tuple(held.keypoints[0].round().astype(int).T[::-1])].all()
    assert changed.mean() < 0.15


def test_each_side_view_shows_the_bottle_and_the_hand(example, held):
    from_above = int(held.keypoints[:, 0, 1].argmin())  # A hand from the side may cover the whole bottle.
    for azimuth_deg in (-70, 70):
        red, green, blue = Diorama.of(example, held).view(from_above, azimuth_deg, (200, 200)).astype(int).T
        assert ((red < 50) & (green > 70) & (abs(blue - green) < 20)).mean() > 0.005
        assert ((red - green > 35) & (green - blue > 15) & (red - green > 1.4 * (green - blue))).mean() > 0.03


@pytest.mark.parametrize(
    ("target", "marked_px"),
    [
        (BOTTLE, (402, 310)),
        (Target.from_box(355, 170, 440, 410), (440, 200)),
        (Target(450, 310, 90, 0), (560, 310)),
        (Target.from_mask(np.pad(np.ones((240, 80)), ((170, 190), (355, 365)))), (355, 200)),
    ],
)
def test_the_target_is_drawn(example, held, target, marked_px):
    assert np.abs(draw_overlay(example, held[:0], target)[marked_px[::-1]] - np.array(TARGET_RGB)).max() < 90


@pytest.mark.parametrize("depth_m", [None, 0.0, 0.7])
@pytest.mark.parametrize("shape", [(90, 160), (700, 40)])
def test_pictures_are_made_without_an_object_or_without_hands(generator, depth_m, shape):
    camera = Camera(np.array([[300, 0, shape[1] / 2], [0, 300, shape[0] / 2], [0, 0, 1]]))
    seen = Observation(np.full((*shape, 3), 90, np.uint8), camera, None if depth_m is None else np.full(shape, depth_m))
    grasps = generator.generate(seen, target := Target(20, 40), count=2)
    picture = grasps_picture(seen, grasps, target)
    close_up_or_side_view = picture[-250:, :250] if depth_m is None else picture[30:250, 900:1270]
    assert len(np.unique(close_up_or_side_view)) > 50
    assert grasps_picture(seen, grasps[:0], target).shape[0] < picture.shape[0]
    assert glb_of(seen, grasps).startswith(b"glTF")


def test_the_glb_has_y_up_and_loads_back_in_metres(example, held, tmp_path):
    (tmp_path / "a.glb").write_bytes(content := glb_of(example, held))
    parts = trimesh.load(tmp_path / "a.glb").geometry
    assert set(parts) == {"points", "object", "hand_1", "hand_2", "hand_3", "hand_4"}
    assert np.median(abs(parts["points"].vertices[:, 1])) < 0.003
    np.testing.assert_allclose(parts["object"].bounds[:, 1], [0, 0.188], atol=0.012)  # The bottle's height.

    document = json.loads(content[20 : 20 + struct.unpack_from("<I", content, 12)[0]])
    gltf_from_camera = np.array(document["scenes"][0]["extras"]["gltf_from_camera"])
    assert gltf_from_camera[2, 3] > 0.4  # The front faces +z.
    assert np.linalg.det(gltf_from_camera) == pytest.approx(1)
    joints_m = trimesh.transform_points(held.metric.joints_m[0], gltf_from_camera)
    assert np.linalg.norm(parts["hand_1"].vertices - joints_m[:, None], axis=-1).min(1).max() < 0.025
    assert parts["hand_1"].volume > 0
    assert {material["pbrMetallicRoughness"]["metallicFactor"] for material in document["materials"]} == {0}
