"""What a crop does not show outright, but decides how a hand looks in it: where up is, and the object's 3D shape.

A rendered scene knows both. Asked for them, the encoder learns them sooner than it does from grasps alone.
"""

import numpy as np
from torch import Tensor
from torch.nn import functional

from hand_grasp_gen.geometry.camera import project, relative_depths
from hand_grasp_gen.models.view import View

_TYPICAL = (0.2, 0, -0.65, -0.7, 0.2, 0.5, 0, 0, 0.5, 0, 0.5, np.log(0.066))
# These bring each value to a spread of about 1, and up, which tells the most, to more.
_SCALES = (*[3] * 3, *[1.5] * 2, *[5] * 6, 4)
_STEP_M = 0.01
LAYOUT_VALUES = len(_SCALES)


def layout_of(
    view: View, camera_matrix: np.ndarray, wrist_m: np.ndarray, outline_m: np.ndarray, up: np.ndarray
) -> np.ndarray:
    """In the view's frame: up (3), the object's centre (2) and the root of its covariance (6), and log metres a unit.

    The wrist, points on the object and the table's normal are given in the camera's frame.
    """
    centre_m = outline_m.mean(0)
    points_m = np.vstack([wrist_m, centre_m, centre_m + _STEP_M * up, outline_m])
    depths = relative_depths(points_m, view.region.radius, camera_matrix)
    points = view.to_poses(project(points_m, camera_matrix), depths)
    centre, step = points[1], points[2] - points[1]
    variances, axes = np.linalg.eigh(np.cov(points[3:].T, bias=True))
    spread, step_length = (axes * np.sqrt(variances.clip(0))) @ axes.T, np.linalg.norm(step)
    return np.hstack([step / step_length, centre[:2], spread[np.triu_indices(3)], np.log(_STEP_M / step_length)])


def layout_loss(coarse_map: Tensor, layouts: Tensor) -> Tensor:
    """The map's first channels, averaged, are the prediction: that needs no head, and attention can read it."""
    predicted = coarse_map[:, :LAYOUT_VALUES].float().mean((2, 3))
    target = ((layouts - layouts.new_tensor(_TYPICAL)) * layouts.new_tensor(_SCALES))[:, : predicted.shape[1]]
    errors = functional.smooth_l1_loss(predicted, target.nan_to_num(), reduction="none", beta=0.5)
    return (errors * target.isfinite()).mean()
