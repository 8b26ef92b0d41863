"""Where a camera stands in a world whose z points up."""

import numpy as np
from scipy.spatial.transform import Rotation


def looking_at(focus_m: np.ndarray, distance_m: float, elevation_deg: float, azimuth_deg: float) -> np.ndarray:
    """An upright camera's pose in the world. At an azimuth of 0 it looks along +y."""
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("xz", [-90 - elevation_deg, azimuth_deg], degrees=True).as_matrix()
    pose[:3, 3] = focus_m - distance_m * pose[:3, 2]
    return pose
