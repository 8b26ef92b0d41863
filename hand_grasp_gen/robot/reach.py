"""What the arm can reach: a cone of approaches, and a box for the hand's base."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.region import transform_points
from hand_grasp_gen.geometry.vectors import frames, unit

DEFAULT_CONE_DEG = 30.0


def _checked(values: ArrayLike, shape: tuple[int, ...], wanted: str) -> np.ndarray:
    try:
        array = np.array(values, float).reshape(shape)
    except (ValueError, TypeError):
        array = np.array(np.nan)
    if not np.isfinite(array).all():
        raise InputError(f"{wanted}, not {values!r}")
    return array


@dataclass(frozen=True, eq=False, init=False)
class Reach:
    direction: np.ndarray | None
    cone_deg: float
    box_m: np.ndarray | None
    camera_from_frame: np.ndarray = field(repr=False)

    def __init__(
        self,
        direction: ArrayLike | None = None,
        cone_deg: float = DEFAULT_CONE_DEG,
        box_m: ArrayLike | None = None,
        camera_from_frame: ArrayLike | None = None,
    ) -> None:
        """The hand travels within `cone_deg` of `direction`, and its base stays in `box_m`: a low and a high corner.

        Both are in the camera's frame, or in the one whose 4 x 4 pose is `camera_from_frame`.
        """
        if direction is not None:
            direction = _checked(direction, (3,), "the approach's direction is three finite numbers")
            if not direction.any():
                raise InputError("the approach's direction must not be 0 0 0")
            direction = unit(direction / abs(direction).max())
        if not 0 <= (cone_deg := _checked(cone_deg, (), "the approach's cone is a number of degrees").item()) <= 180:
            raise InputError(f"the approach's cone must be from 0 to 180 degrees, not {cone_deg:g}")
        if box_m is not None:
            box_m = _checked(box_m, (2, 3), "the workspace is a low and a high corner, six finite numbers")
            if (box_m[0] >= box_m[1]).any():
                raise InputError(f"the workspace's first corner must be below its second, not {box_m.tolist()}")
        pose = np.eye(4) if camera_from_frame is None else camera_from_frame
        pose = _checked(pose, (4, 4), "camera_from_frame is a finite 4 x 4 pose")
        if not np.allclose(pose[:3, :3].T @ pose[:3, :3], np.eye(3), atol=1e-3) or pose[3].tolist() != [0, 0, 0, 1]:
            raise InputError("camera_from_frame must be a rigid pose, whose last row is 0 0 0 1")
        vars(self).update(direction=direction, cone_deg=cone_deg, box_m=box_m, camera_from_frame=pose)

    def seen_from(self, other_from_camera: np.ndarray) -> "Reach":
        """The same limits, for points and directions of another frame."""
        return replace(self, camera_from_frame=other_from_camera @ self.camera_from_frame)

    @property
    def axis(self) -> np.ndarray | None:
        """Of the cone."""
        return None if self.direction is None else unit(self.camera_from_frame[:3, :3] @ self.direction)

    def nearest(self, directions: np.ndarray, share: float = 1.0) -> np.ndarray:
        """For (..., 3) unit vectors, the nearest ones within this share of the cone's angle."""
        if (axis := self.axis) is None:
            return directions
        limit, cosines = share * np.radians(self.cone_deg), (directions @ axis)[..., None]
        # The nudge decides for a direction that is opposite to the axis.
        outward = frames(axis, directions + 1e-6 * np.eye(3)[abs(axis).argmin()])[..., 1]
        return np.where(cosines >= np.cos(limit), directions, np.cos(limit) * axis + np.sin(limit) * outward)

    def outside_m(self, points_m: np.ndarray) -> np.ndarray:
        """How far (..., 3) points lie outside the box."""
        if self.box_m is None:
            return np.zeros(points_m.shape[:-1])
        own_m = transform_points(np.linalg.inv(self.camera_from_frame), points_m)
        return np.linalg.norm(own_m - own_m.clip(*self.box_m), axis=-1)


ANYWHERE = Reach()
