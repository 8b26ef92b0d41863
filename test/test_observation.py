import warnings

import numpy as np
import pytest
from support import table_scene

from hand_grasp_gen import Camera, HandGraspError, Observation

RGB, DEPTH_M, MATRIX, REGION = table_scene()


@pytest.mark.parametrize("factor", [1000, 100, 10, 0.1, 0.001])
def test_depth_in_another_unit_is_named_and_not_used(generator, factor):
    with pytest.warns(UserWarning, match="unit"):
        grasps = generator.generate(RGB, REGION, 2, camera=MATRIX, depth=DEPTH_M * factor)
    assert "unit" in grasps.notes[0]
    np.testing.assert_allclose(grasps.metric.joints_m, generator.generate(RGB, REGION, 2).joints_3d(MATRIX))


def test_depth_that_may_be_a_room_or_another_unit_is_used_and_named():
    with pytest.warns(UserWarning, match="from 1.8 to 2.1 m, so its unit may be wrong"):
        assert Observation(RGB, Camera(MATRIX), DEPTH_M * 3).depth_m is not None


def test_millimetres_after_the_fact_are_refused(generator):
    with pytest.raises(HandGraspError, match="unit"):
        generator.generate(RGB, REGION, 1).joints_3d(MATRIX, DEPTH_M * 1000)


def test_a_principal_point_far_from_the_middle_is_named_and_a_crop_still_works(generator):
    with pytest.warns(UserWarning, match=r"principal point \(160, 120\) is far from the middle of the 220 x 240"):
        grasps = generator.generate(RGB[:, :220], REGION, 2, camera=MATRIX, depth=DEPTH_M[:, :220])
    assert "principal" in grasps.notes[0]
    assert grasps.metric.distance_sources[0] == "depth"


def test_a_focal_length_in_millimetres_is_named():
    with pytest.warns(UserWarning, match="focal length 4.2 cannot be in pixels"):
        Observation(RGB, Camera([[4.2, 0, 160], [0, 4.2, 120], [0, 0, 1]]))


def test_sound_frames_get_no_note():
    outdoors = np.where(DEPTH_M < 0.65, DEPTH_M, 60)
    holes = np.choose(np.arange(320) % 4, [DEPTH_M, 0, np.nan, np.inf])
    with warnings.catch_warnings(action="error"):
        for seen in (
            Observation(RGB, Camera(MATRIX, size_px=(320, 240)), outdoors),
            Observation(RGB, Camera(MATRIX), holes),
            Observation(RGB, Camera(MATRIX), DEPTH_M * 10, is_depth_scale_known=True),
            Observation(RGB[:, :220], Camera(MATRIX, is_crop=True), DEPTH_M[:, :220]),
        ):
            assert (seen.notes, seen.depth_m is None) == ((), False)
