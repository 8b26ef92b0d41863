"""The support: of all the planes of a frame, the one that the object stands on.

Neither size nor the image's up decides it. A wall may be larger than a shelf, and the camera may be turned any way.
"""

from dataclasses import dataclass

import numpy as np

from hand_grasp_gen.geometry.region import transform_points
from hand_grasp_gen.geometry.vectors import frames
from hand_grasp_gen.scene.cloud import UNSEEN, Cloud
from hand_grasp_gen.scene.cues import Cue
from hand_grasp_gen.scene.parts import HEIGHT_M, Parts, find_parts
from hand_grasp_gen.scene.planes import Plane

_DISC_POINTS = np.arange(96) + 0.5
_DISC = np.sqrt(_DISC_POINTS / len(_DISC_POINTS)) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * _DISC_POINTS)
_DISCS_M = np.multiply.outer([0.14, 0.26], np.column_stack([_DISC.real, _DISC.imag, 0 * _DISC.real]))
# A plane through the anchor is often the object's own face, so it must fill more, and the larger disc.
_MIN_UNDER_SHARE, _MIN_THROUGH_SHARE = 0.25, 0.6
_MIN_SEEN_SHARE = 0.08
_LOCAL_RADIUS_M = 0.25
_TOUCH_M, _MAX_GAP_M = 0.02, 0.06


@dataclass(frozen=True)
class Standing:
    plane: Plane
    support_from_camera: np.ndarray
    parts: Parts
    is_object: np.ndarray
    """For each of the parts' points. All are False on a bare surface."""


def find_standing(
    cloud: Cloud, planes: list[Plane], sparse_m: np.ndarray, cue: Cue, anchor_m: np.ndarray
) -> Standing | None:
    near_m = sparse_m[np.square(sparse_m - anchor_m).sum(1) < _LOCAL_RADIUS_M**2]
    found: list[tuple[float, Plane]] = []
    for plane in planes:
        height_m = plane.heights_m(anchor_m)
        if not -2 * plane.tolerance_m < height_m < HEIGHT_M or any(_lies_on(plane, o, anchor_m) for _, o in found):
            continue
        # Real depth bends a table by more than a flat object is thick, so each plane is fitted again nearby.
        if share := _presence(cloud, plane := plane.refitted(near_m), anchor_m):
            found.append((share, plane))
    if not found:
        return None
    # Level cameras are the most common, and for them up is -y.
    shares = np.array([share - 0.3 * plane.normal[1] for share, plane in found])
    furniture = [found[index][1] for index in np.argsort(-shares)]

    def standing_on(plane: Plane) -> Standing:
        transform = _support_from_camera(plane, anchor_m)
        parts = find_parts(cloud, transform, plane.tolerance_m, [other for other in furniture if other is not plane])
        return Standing(plane, transform, parts, cue.object_in(parts, cloud))

    first = standing_on(furniture[0])
    if len(furniture) == 1:
        return first
    if first.is_object.any():
        points_m = cloud.points_m.reshape(-1, 3)[first.parts.cells[first.is_object]]
        costs_m = [_gap_cost_m(cloud, plane, points_m) for plane in furniture] + 0.03 * np.sort(-shares)
    else:
        costs_m = np.array([abs(plane.heights_m(anchor_m)) for plane in furniture])
    return standing_on(furniture[best]) if (best := int(costs_m.argmin())) else first


def _support_from_camera(plane: Plane, anchor_m: np.ndarray) -> np.ndarray:
    """The origin is under the anchor. The nudge decides y for a camera that looks straight down."""
    up, ahead, across = frames(plane.normal, anchor_m - [1e-4, 1e-3, 0]).T
    transform = np.eye(4)
    transform[:3, :3] = -across, ahead, up
    transform[:3, 3] = across @ anchor_m, -ahead @ anchor_m, plane.offset_m
    return transform


def _lies_on(plane: Plane, larger: Plane, anchor_m: np.ndarray) -> bool:
    """Whether it is only the top of flat things, or a bulge, on the larger plane."""
    return plane.normal @ larger.normal > 0.9 and abs(plane.heights_m(anchor_m) - larger.heights_m(anchor_m)) < 0.03


def _presence(cloud: Cloud, plane: Plane, anchor_m: np.ndarray) -> float:
    """How much of the plane is really there around the anchor's foot, or 0 if too little for it to be furniture."""
    discs_m = transform_points(np.linalg.inv(_support_from_camera(plane, anchor_m)), _DISCS_M)
    sights_m, slack_m = cloud.sight_m(discs_m), 1.5 * plane.tolerance_m
    under_m = np.where(sights_m > UNSEEN, sights_m * plane.offset_m / discs_m[..., 2].clip(1e-3), UNSEEN)
    on, through = (abs(under_m) < slack_m).mean(1), (under_m > slack_m).mean(1)
    shares = on / (on + through + 1e-3)
    if plane.heights_m(anchor_m) < slack_m:
        return float(shares[1]) if shares[1] > _MIN_THROUGH_SHARE and on[1] > 3 * _MIN_SEEN_SHARE else 0.0
    disc = int(on[0] + through[0] < 2 * _MIN_SEEN_SHARE)  # A large object hides the small disc.
    return float(shares[disc]) if shares[disc] > _MIN_UNDER_SHARE and on[disc] > _MIN_SEEN_SHARE else 0.0


def _gap_cost_m(cloud: Cloud, plane: Plane, points_m: np.ndarray) -> float:
    """An object touches its support, or at least the camera cannot see between them."""
    heights_m = plane.heights_m(points_m)
    lowest = np.argsort(heights_m)[: len(heights_m) // 4 + 1]
    gap_m = float(abs(heights_m[lowest[len(lowest) // 10]]))
    if gap_m < _TOUCH_M:
        return gap_m / 2
    halfway_m = points_m[lowest] - heights_m[lowest, None] / 2 * plane.normal
    return min(gap_m, _MAX_GAP_M) + 0.1 * float((cloud.sight_m(halfway_m) > _TOUCH_M).mean())
