import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support import random_hands_m, random_hands_px, table_scene

from hand_grasp_gen import Camera, Grasps, HandGraspError, Region, Target
from hand_grasp_gen.geometry.camera import camera_matrix_of, project, relative_depths
from hand_grasp_gen.geometry.transforms import quaternion_xyzw, wrist_rotations
from hand_grasp_gen.hand.model import flat_hand_m
from hand_grasp_gen.images.crops import crop_region, pixels_from_crop
from hand_grasp_gen.images.lollipop import lollipop_from_region, lollipop_mask, region_from_lollipop

regions = st.builds(Region, st.floats(150, 250), st.floats(150, 250), st.floats(15, 300), st.floats(-7, 7))
sides = st.sampled_from(["right", "left"])
MATRIX = camera_matrix_of(600, 610, 320, 240)


@given(regions, sides)
def test_the_frame_agrees_with_complex_arithmetic(region, side):
    points = random_hands_px(1)[0]
    expected = (points @ [1, 1j] - complex(region.x, region.y)) / (region.radius * np.exp(1j * region.arm_angle))
    in_frame = region.to_frame(points, side)
    np.testing.assert_allclose(in_frame @ [1, 1j], expected if side == "right" else expected.conj(), atol=1e-9)
    np.testing.assert_allclose(region.to_pixels(in_frame, side), points, atol=1e-7)


def test_a_mirrored_hand_of_the_other_side_is_the_same_in_its_frame():
    hand = random_hands_px(1)[0]
    mirrored = hand * [-1, 1] + [200, 0]
    right = Region.from_keypoints(hand).to_frame(hand, "right")
    np.testing.assert_allclose(Region.from_keypoints(mirrored).to_frame(mirrored, "left"), right, atol=1e-4)
    assert np.linalg.norm(right, axis=1).max() == pytest.approx(1, abs=1e-3)
    assert right[0, 0] > 0
    assert right[0, 1] == pytest.approx(0, abs=1e-5)


@given(regions, sides)
def test_a_spot_lands_in_the_crop_where_the_transform_says(region, side):
    spot = region.to_pixels(np.array([-0.2, 0.1]), side)
    rows, columns = np.mgrid[:400, :400]
    image = 255 * np.exp(-((columns - spot[0]) ** 2 + (rows - spot[1]) ** 2) / (0.08 * region.radius) ** 2)
    crop = crop_region(image.round().astype(np.uint8), region, side, 64, 3.2, border=0).astype(float)
    found = [(crop * grid).sum() / crop.sum() for grid in np.mgrid[:64, :64][::-1]]
    np.testing.assert_allclose(
        (pixels_from_crop(region, side, 64, 3.2) @ [*found, 1])[:2], spot, atol=0.01 * region.radius
    )


@pytest.mark.parametrize("period_px", [2, 3, 7])
@pytest.mark.parametrize("radius_px", [950, 1080, 1700])
def test_fine_stripes_on_a_4k_image_do_not_alias(period_px, radius_px):
    stripes = np.tile((127.5 + 127 * np.cos(2 * np.pi * np.arange(3840) / period_px)).astype(np.uint8), (2160, 1))
    crop = crop_region(stripes, Region(1920, 1080, radius_px, 0.3), "right", 128, 3.2)
    assert crop[48:80, 48:80].std() < 6


def test_lollipops_convert_both_ways():
    region = region_from_lollipop([0.015625, -0.21875, 0.684653, 0, 2.5], 256)
    assert (region.x, region.y, region.arm_angle) == pytest.approx((130, 100, np.pi / 2))
    assert 30 <= region.radius < 33
    np.testing.assert_allclose(lollipop_from_region(region, 256), [0.015625, -0.21875, 0.684653, 0, 1], atol=1e-6)
    mask = lollipop_mask(Region(32, 20, 10, np.pi / 2).pixels_from_frame(), 64)
    assert [mask[20, 40], mask[60, 35], mask[60, 39], mask[5, 32]] == [255, 255, 0, 0]


def as_grasps(joints_m, camera, size_px=(640, 480)):
    keypoints = camera.pixels(joints_m)
    region = Region.from_keypoints(keypoints)
    radius_px = 605 * camera.unit_radius(region.x, region.y, region.radius)
    depths = relative_depths(joints_m, radius_px, MATRIX)
    return Grasps(keypoints[None], np.ones(1), depths[None], (region,), "right", size_px)


@pytest.mark.parametrize(
    "camera", [Camera(MATRIX), Camera(MATRIX, [-0.3, 0.1, 0.002, -0.001, 0]), Camera(MATRIX, [0.05, -0.02, 0, 0], True)]
)
def test_the_size_of_a_hand_gives_its_distance_through_any_lens(camera):
    for joints_m in random_hands_m(5) + np.array([0.2, 0.12, 0]):
        lifted_m = as_grasps(joints_m, camera).joints_3d(camera)[0]
        scale = lifted_m[0, 2] / joints_m[0, 2]
        assert scale == pytest.approx(1, abs=0.04)
        np.testing.assert_allclose(lifted_m / scale, joints_m, atol=2e-4)


@pytest.mark.parametrize("hand_scale", [0.6, 1, 1.5])
def test_depth_puts_the_fingertips_on_the_object_and_not_on_the_wall(hand_scale):
    joints_m = random_hands_m(1, distance_m=0.6)[0] * hand_scale
    depth_m = np.full((480, 640), 3.0, np.float32)
    for tip_m in joints_m[4::4]:
        cv2.circle(depth_m, project(tip_m, MATRIX).astype(int).tolist(), 14, float(tip_m[2]) - 0.01, -1)
    depth_m[::7], depth_m[:, ::9] = 0, np.nan
    hands = as_grasps(joints_m, Camera(MATRIX)).lifted(MATRIX, depth_m)
    assert hands.distance_sources.tolist() == ["depth"]
    assert np.linalg.norm(hands.joints_m[0] - joints_m, axis=1).max() < 0.025


def test_depth_of_only_holes_falls_back_to_the_size_of_a_hand():
    grasps = as_grasps(random_hands_m(1)[0], Camera(MATRIX))
    hands = grasps.lifted(MATRIX, np.full((480, 640), np.nan))
    assert hands.distance_sources.tolist() == ["hand_size"]
    np.testing.assert_array_equal(hands.joints_m, grasps.joints_3d(MATRIX))


def test_grasps_through_the_table_are_flagged_and_come_last(generator):
    rgb, depth_m, matrix, region = table_scene()
    depth_m[depth_m < 0.7] = 0.685
    grasps = generator.generate(rgb, region, 256, camera=matrix, depth=depth_m, fit=False)
    flags = grasps.metric.through_table
    assert 0 < flags.sum() < len(flags)
    assert flags.tolist() == sorted(flags)
    np.testing.assert_array_equal(flags, grasps.metric.joints_m[..., 2].max(1) > 0.71)


@pytest.mark.parametrize(("side", "mirror"), [("right", 1), ("left", -1)])
def test_wrist_axes(side, mirror):
    turn = Rotation.from_rotvec([2.0, -1.0, 2.1])
    rotation = wrist_rotations(turn.apply(flat_hand_m() * [1, mirror, 1])[None], side)[0]
    np.testing.assert_allclose(rotation, turn.as_matrix(), atol=1e-9)
    np.testing.assert_allclose(Rotation.from_quat(quaternion_xyzw(rotation)).as_matrix(), rotation, atol=1e-9)


def test_a_target_takes_its_radius_from_depth_then_from_its_box():
    camera, near, far = Camera(MATRIX), np.full((480, 640), 0.5), np.full((480, 640), 1.0)
    radii = [Target(320, 240).regions((640, 480), camera, depth)[0].radius for depth in (near, far)]
    assert radii[0] == pytest.approx(2 * radii[1])
    assert 0.05 < radii[1] / 605 < 0.09
    small, large = (Target.from_box(300, 200, 300 + side, 200 + side).regions((640, 480)) for side in (40, 80))
    assert large[0].radius == pytest.approx(2 * small[0].radius)
    assert len({region.arm_angle for region in small}) == 8
    assert {(region.x, region.y, region.radius) for region in Target(9, 8, 7).regions((640, 480))} == {(9, 8, 7)}


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Region(np.nan, 0, 1, 0), "finite"),
        (lambda: Region(0, 0, -1, 0), "positive"),
        (lambda: Target(700, 10).regions((640, 480)), "outside the 640 x 480"),
        (lambda: Target(1, 1, 1e30).regions((640, 480)), "radius"),
        (lambda: Target.from_box(10, 10, 5, 20), "box"),
        (lambda: Camera(MATRIX.T), "transposed"),
        (lambda: Camera(np.zeros((3, 3))), "focal"),
        (
            lambda: as_grasps(random_hands_m(1)[0], Camera(MATRIX)).joints_3d(MATRIX, np.ones((480, 640), "u2")),
            "metres",
        ),
        (lambda: as_grasps(random_hands_m(1)[0], Camera(MATRIX)).joints_3d(MATRIX, np.ones((10, 10))), "aligned"),
    ],
)
def test_bad_geometry_names_its_cause(make, cause):
    with pytest.raises(HandGraspError, match=cause):
        make()
