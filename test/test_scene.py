import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rooms import BLOCK, FURNITURE, WALL, Room, box_distances_m
from scipy import ndimage

from hand_grasp_gen import Camera, Observation, Request, Target
from hand_grasp_gen.geometry.region import transform_points
from hand_grasp_gen.grasping.finding import finding_of
from hand_grasp_gen.scene.field import Field, read
from hand_grasp_gen.scene.pinches import find_pinches
from hand_grasp_gen.scene.scene import Scene


def found(room, target=None, observation=None):
    return finding_of(Request(observation or room.observation, target or room.click()))


def in_site(room, site, points_world_m):
    return transform_points(site.support_from_camera @ np.linalg.inv(room.world_from_camera), np.array(points_world_m))


@given(st.integers(0, 2**32 - 1))
def test_the_field_is_scipys_distance_transform_and_its_gradient_is_its_slope(seed):
    rng, solid = np.random.default_rng(seed), np.zeros((18, 24, 22), bool)
    solid[:12, 6:-6, 6:-6] = ndimage.binary_dilation(rng.random((12, 12, 10)) < 0.02, iterations=2)
    solid[0, 10, 10] = True
    field = Field.of(solid, np.array([0.1, 0.2, 0]), 0.01, 6)
    outside, inside = (ndimage.distance_transform_edt(marked) for marked in (~solid, solid))
    np.testing.assert_allclose(
        field.values_m, 0.01 * np.where(solid, 1 - inside.clip(max=5), outside.clip(max=6)), atol=1e-7
    )
    cell = rng.integers(1, 16, 3) + rng.uniform(0.1, 0.9, 3)
    point_m = field.corner_m + 0.01 * cell
    distance_m, *gradient = read(field, *point_m)
    assert distance_m == pytest.approx(ndimage.map_coordinates(field.values_m, cell[::-1, None], order=1)[0], abs=1e-7)
    np.testing.assert_allclose(gradient, (field.distances_m(point_m + 1e-5 * np.eye(3)) - distance_m) / 1e-5, atol=1e-4)


@pytest.mark.parametrize("roll_deg", [0, 90, 200])
@pytest.mark.parametrize("furniture", FURNITURE)
def test_the_support_is_what_the_object_stands_on(furniture, roll_deg):
    room = Room(furniture=furniture, elevation_deg=22 if furniture == "shelf" else 45, roll_deg=roll_deg, faults=1)
    finding = found(room)
    on_support = in_site(room, finding.site, [[0, 0, 0], [0.1, 0, 0], [0, 0.1, 0], [0, 0, 0.1]])
    np.testing.assert_allclose(on_support[:, 2], [0, 0, 0, 0.1], atol=0.004)
    assert abs(box_distances_m(BLOCK, room.in_world(finding.surface_m))).max() < 0.015
    np.testing.assert_allclose(finding.site.centre_m, in_site(room, finding.site, np.mean(BLOCK, 0)), atol=0.008)


def test_the_hidden_side_of_a_block_is_solid_and_its_pinches_span_it():
    room = Room(faults=0.5)
    site, around_m = (
        found(room).site,
        np.random.default_rng(0).uniform([-0.05, -0.05, 0.04], [0.05, 0.05, 0.11], (500, 3)),
    )
    errors_m = site.solid.distances_m(in_site(room, site, around_m)) - box_distances_m(BLOCK, around_m)
    assert abs(errors_m).mean() < 0.004
    assert errors_m.max() < 0.008
    pinches, facings = find_pinches(site.solid, 300, 0.12, np.random.default_rng(0))
    assert (facings > 0.9).sum() > 30
    assert np.quantile(abs(pinches.widths_m[facings > 0.9] - 0.057), 0.9) < 0.015


def test_walls_and_neighbours_are_obstacles_and_the_object_is_not():
    neighbour = [[0.055, -0.03, 0], [0.12, 0.03, 0.06]]
    room = Room([BLOCK, neighbour], "wall", faults=1)
    site = found(room).site
    in_neighbour, on_wall, in_block, in_air = site.obstacles.distances_m(
        in_site(room, site, [np.mean(neighbour, 0), [-0.12, WALL[0][1], 0.1], np.mean(BLOCK, 0), [-0.1, 0, 0.1]])
    )
    assert in_neighbour < -0.01
    assert abs(on_wall) < 0.008
    assert min(in_block, in_air) > 0.03


def test_a_mask_or_a_box_parts_things_that_touch():
    room = Room([BLOCK, [[0.025, -0.03, 0], [0.13, 0.03, 0.05]]], elevation_deg=60)
    left, top, width, height = cv2.boundingRect((room.labels == 1).astype(np.uint8))
    targets = room.click(), Target.from_box(left, top, left + width, top + height), Target.from_mask(room.labels == 1)
    click_m, box_m, mask_m = (room.in_world(found(room, target).surface_m)[:, 0].max() for target in targets)
    assert click_m > 0.12
    assert box_m < 0.06
    assert mask_m < 0.03


def test_a_click_on_the_thin_bottom_of_a_tray_finds_the_tray():
    sides = [[[x, -0.05, 0], [x + 0.006, 0.056, 0.04]] for x in (-0.05, 0.05)]
    room = Room([*sides, *np.array(sides)[..., [1, 0, 2]]], elevation_deg=80)
    assert np.ptp(room.in_world(found(room, room.click([0, 0, 0])).surface_m)[:, :2], axis=0).min() > 0.1


def test_a_lens_does_not_bend_the_scene():
    room = Room()
    lens = Camera(room.matrix, [-0.3, 0.1, 0, 0, 0])
    ideal_px = (lens.rays(np.stack(np.meshgrid(range(640), range(480)), -1)) @ room.matrix.T)[..., :2].astype(
        np.float32
    )
    scene = Scene(cv2.remap(room.depth_m, ideal_px, None, cv2.INTER_NEAREST), lens)
    points_m = room.in_world(scene.cloud.points_m[scene.cloud.points_m[..., 2] > 0])
    assert np.quantile(abs(points_m[box_distances_m(BLOCK, points_m) > 0.02, 2]), 0.98) < 0.003


@pytest.mark.parametrize("hole", [0, np.nan, np.inf])
def test_an_object_without_depth_is_reported_and_a_small_hole_is_forgiven(hole):
    room = Room(furniture="wall")
    x, y = room.pixel([0, -0.03, 0.06]).astype(int)
    room.depth_m[y - 6 : y + 6, x - 6 : x + 6] = hole
    assert found(room).flaw == ""
    room.depth_m[room.labels == 1] = hole
    assert found(room).flaw == "no_depth"


def test_a_target_smaller_than_the_clouds_spacing_still_finds_its_object():
    room = Room()
    x, y = room.pixel([0, -0.03, 0.06]).astype(int)
    one_pixel = np.arange(480 * 640).reshape(480, 640) == 640 * y + x
    targets = Target(x, y, 1), Target.from_box(x, y, x + 1, y + 1), Target.from_mask(one_pixel)
    assert [found(room, target).flaw for target in targets] == [""] * 3


def test_a_frame_is_worked_out_once_for_all_its_targets():
    room = Room([BLOCK, np.add(BLOCK, [0.15, 0, 0])])
    seen = room.observation
    first, second = (found(room, room.click([x, -0.03, 0.06]), seen).site for x in (0, 0.15))
    assert first.cloud is second.cloud
    assert room.in_world(second.camera_from_support[:3, 3])[0] == pytest.approx(0.15, abs=0.01)


@pytest.mark.parametrize("size", [(1, 1), (2, 700), (40, 30)])
def test_any_depth_gives_an_answer(generator, size):
    depth_m = np.random.default_rng(0).uniform(0.2, 2, size)
    seen = Observation(
        np.zeros((*size, 3), np.uint8),
        Camera(np.array([[500, 0, size[1] / 2], [0, 500, size[0] / 2], [0, 0, 1]])),
        depth_m,
    )
    grasps = generator.generate(seen, Target(size[1] // 2, size[0] // 2), 3)
    assert np.isfinite(grasps.metric.joints_m).all()
    assert grasps.is_sound.tolist() == [False] * 3
