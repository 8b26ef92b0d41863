"""What a frame's scene says about one target: the site of its grasps, or why there is none."""

from dataclasses import dataclass

import numpy as np

from hand_grasp_gen.geometry.region import Region, transform_points
from hand_grasp_gen.geometry.targets import GRIP_TO_CENTRE_RADII, Target
from hand_grasp_gen.grasping.placing import Flaw
from hand_grasp_gen.grasping.request import Request
from hand_grasp_gen.scene.cues import Cue
from hand_grasp_gen.scene.observation import NO_DEPTH
from hand_grasp_gen.scene.scene import Scene, Site, scene_of

NOTES: dict[Flaw, str] = {
    "no_depth": f"{NO_DEPTH}: the target has no depth, as glass and black things do",
    "no_support": "the hands are not fitted: depth shows no surface that the target stands on",
    "no_object": "the hands are not fitted: nothing rises from the surface at the target; it is bare, or transparent",
    "too_large": "the hands are not fitted: no part of the target fits between a thumb and fingers",
}
_POINT_REACH_RADII, _GRIP_REACH_RADII = 0.22, 0.75
_TABLE_MARGIN_M = 0.01


@dataclass(frozen=True)
class Finding:
    surface_m: np.ndarray
    """(M, 3) points in the camera's frame: the object's, or failing that whatever was measured at the target."""
    site: Site | None
    flaw: Flaw

    def through_table(self, joints_m: np.ndarray) -> np.ndarray:
        if self.site is None:
            return np.zeros(len(joints_m), bool)
        return self.site.standing.plane.heights_m(joints_m).min(1) < -_TABLE_MARGIN_M


def cue_of(target: Target, region: Region) -> Cue:
    """`region` is one of the target's, and gives the size of a hand there."""
    if target.radius is None and target.box_width and target.box_height:
        return Cue((target.x, target.y), (target.box_width / 2, target.box_height / 2), is_box=True, mask=target.mask)
    if target.radius is None:
        return Cue((target.x, target.y), (_POINT_REACH_RADII * region.radius,) * 2, is_point=True)
    if target.arm_angle is None:
        return Cue((target.x, target.y), (region.radius,) * 2)
    x, y = region.to_pixels(np.array([-GRIP_TO_CENTRE_RADII, 0]))
    return Cue((x, y), (_GRIP_REACH_RADII * region.radius,) * 2)


def find(scene: Scene, cue: Cue) -> Finding:
    cue = cue.at_least(2 * scene.focal_px / scene.cloud.matrix[0, 0])
    surface_m = cue.measured_m(scene.cloud)
    if not len(surface_m):
        return Finding(surface_m, None, "no_depth")
    if (site := scene.site(cue, cue.anchor_m(surface_m))) is None:
        return Finding(surface_m, None, "no_support")
    if not len(site.points_m):
        return Finding(surface_m, site, "no_object")
    return Finding(transform_points(site.camera_from_support, site.points_m), site, "")


def finding_of(request: Request) -> Finding:
    return find(scene_of(request.observation), cue_of(request.target, request.regions[0]))
