"""The objects of a frame: the parts that stand on a support, and have a size that a hand can take."""

import cv2
import numpy as np

from hand_grasp_gen.scene.cues import Cue
from hand_grasp_gen.scene.parts import FURNITURE, REACH_M
from hand_grasp_gen.scene.planes import Plane
from hand_grasp_gen.scene.scene import Scene
from hand_grasp_gen.scene.support import Standing

_FURNITURE_SHARE = 0.2
_MAX_DISTANCE_M = 2.0
_MAX_LOOKS = 24
_SEED_REACH_M, _DISMISSED_M = 0.015, 0.06
_MIN_POINTS, _WIDTH_RANGE_M, _SPAN_RANGE_M = 20, (0.008, 0.28), (0.02, 0.4)
_BOARD_M = (0.22, 0.025)  # What is longer and thinner than this is the wall of a bin or a shelf.
_BORDER_CELLS, _MAX_CUT_OFF_M = 4, 0.22  # What is taller and leaves the image is often the robot's own arm.
_MAX_LIFT_M = 0.07
_SAME_OBJECT_M, _MAX_VESSEL_M = 0.012, 0.2
_SURFACE_STEP_M, _ATTACHED_SHARE = 0.02, 0.4
_RIPPLE_PER_M2 = 0.011  # A stereo camera's noise grows with the square of the distance.


def find_objects(scene: Scene) -> list[tuple[float, float]]:
    """A pixel on each, well inside its outline. Those of which the camera sees most come first.

    Each look starts at a point that no earlier one explained, and takes all that stands around it on the same support.
    """
    cloud, seeds_m, found = scene.cloud, scene.sparse_m, list[tuple[np.ndarray, Plane]]()
    is_open, is_taken = seeds_m[:, 2] < _MAX_DISTANCE_M, np.zeros(cloud.nearest_m.size, bool)
    for plane in scene.planes:
        is_on = abs(plane.heights_m(seeds_m)) < 1.5 * plane.tolerance_m
        is_open &= ~is_on | (is_on.mean() < _FURNITURE_SHARE)
    for _ in range(_MAX_LOOKS):
        if not is_open.any():
            break
        seed = np.flatnonzero(is_open)[np.linalg.norm(seeds_m[is_open], axis=1).argmin()]
        reach_px = _SEED_REACH_M * scene.focal_px / seeds_m[seed, 2]
        cue = Cue(tuple(cloud.pixels.reshape(-1, 2)[scene.sparse_cells[seed]]), (reach_px, reach_px), is_point=True)
        site, is_explained = scene.site(cue, seeds_m[seed]), np.zeros_like(is_taken)
        if site is not None:
            is_explained[site.standing.parts.cells[site.standing.is_object]] = True
            is_open &= abs(site.standing.plane.heights_m(seeds_m)) > site.standing.plane.tolerance_m
            for cells in _standing_objects(site.standing, site.eye_m):
                if not is_taken[cells].any() and not _is_piece_of_furniture(scene, site.standing, cells):
                    found.append((cells, site.standing.plane))
                is_taken[cells] = True
        is_open &= ~(is_explained | is_taken)[scene.sparse_cells]
        is_open &= np.linalg.norm(seeds_m - seeds_m[seed], axis=1) > (
            _SEED_REACH_M if is_explained.any() else _DISMISSED_M
        )
    # A stool stands on the floor as an object does, but another object stands on it.
    flat_m, supports = cloud.points_m.reshape(-1, 3), {id(plane): plane for _, plane in found}.values()
    objects = [
        cells
        for cells, own in found
        if not any(
            other is not own and (abs(other.heights_m(flat_m[cells])) < other.tolerance_m).mean() > 0.5
            for other in supports
        )
    ]
    return [_innermost_px(cells, cloud.pixels) for cells in sorted(objects, key=len, reverse=True)]


def _standing_objects(standing: Standing, eye_m: np.ndarray) -> list[np.ndarray]:
    """Each one's cells of the cloud."""
    parts, objects, outlines = standing.parts, [], list[np.ndarray]()
    sizes = np.bincount(parts.numbers, minlength=1)
    sizes[FURNITURE] = 0
    for number in np.argsort(-sizes)[: (sizes >= _MIN_POINTS).sum()]:
        points_m = parts.points_m[is_own := parts.numbers == number]
        plan_m, low_m, high_m = points_m[:, :2].astype(np.float32), points_m.min(0), points_m.max(0)
        width_m, length_m = sorted(cv2.minAreaRect(plan_m)[1])
        # From above, the foot of an object is hidden under its top.
        is_from_above = np.hypot(*(plan_m.mean(0) - eye_m[:2])) < 0.6 * eye_m[2]
        is_fragment = any(cv2.pointPolygonTest(o, plan_m.mean(0).tolist(), True) > -_SAME_OBJECT_M for o in outlines)
        if (
            _SPAN_RANGE_M[0] < (high_m - low_m).max() < _SPAN_RANGE_M[1]
            and _WIDTH_RANGE_M[0] < width_m < _WIDTH_RANGE_M[1]
            and high_m[2] > max(1.6 * standing.plane.tolerance_m, _RIPPLE_PER_M2 * np.square(high_m - eye_m).sum())
            and (is_from_above or low_m[2] < _MAX_LIFT_M)
            and abs(plan_m).max() < REACH_M - 0.01
            and not is_fragment
            and not (length_m > _BOARD_M[0] and width_m < _BOARD_M[1])
        ):
            objects.append(parts.cells[is_own])
            outlines += [cv2.convexHull(plan_m)] * (width_m < _MAX_VESSEL_M)
    return objects


def _is_piece_of_furniture(scene: Scene, standing: Standing, cells: np.ndarray) -> bool:
    """Whether its surface goes on past its outline, other than into its support; or it is tall and cut off."""
    flat_m, (height, width) = scene.cloud.points_m.reshape(-1, 3), scene.cloud.nearest_m.shape
    rows, columns = np.divmod(cells, width)
    if (
        min(rows.min(), columns.min(), height - 1 - rows.max(), width - 1 - columns.max()) < _BORDER_CELLS
        and standing.plane.heights_m(flat_m[cells]).max() > _MAX_CUT_OFF_M
    ):
        return True
    beside = (cells[:, None] + [-2, 2, -2 * width, 2 * width]).clip(0, len(flat_m) - 1)
    rows, sides = np.nonzero(~np.isin(beside, cells, kind="table"))
    own_m, beyond_m = flat_m[cells[rows]], flat_m[beside[rows, sides]]
    goes_on = np.linalg.norm(beyond_m - own_m, axis=1) < _SURFACE_STEP_M
    return (goes_on & (standing.plane.heights_m(beyond_m) > 2 * standing.plane.tolerance_m)).mean() > _ATTACHED_SHARE


def _innermost_px(cells: np.ndarray, pixels: np.ndarray) -> tuple[float, float]:
    inside = np.zeros(pixels.shape[:2], np.uint8)
    inside.flat[cells] = 1
    insets = cv2.distanceTransform(np.pad(inside, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    x, y = pixels.reshape(-1, 2)[insets.argmax()]
    return float(x), float(y)
