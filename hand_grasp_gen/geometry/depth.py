"""Points from a depth image."""

import numpy as np

from hand_grasp_gen.geometry.camera import Camera

DEPTH_RANGE_M = (0.03, 30.0)


def points_around(
    depth_m: np.ndarray, camera: Camera, centre_px: tuple[float, float], span_px: float, grid: int
) -> np.ndarray:
    """The (N, 3) points under a square grid of pixels. Holes are left out."""
    offsets = np.linspace(-span_px, span_px, grid)
    columns, rows = (
        np.unique(np.clip(np.round(centre + offsets), 0, limit - 1)).astype(int)
        for centre, limit in zip(centre_px, depth_m.shape[::-1], strict=True)
    )
    depths_m = depth_m[np.ix_(rows, columns)]
    at_row, at_column = np.nonzero((depths_m > DEPTH_RANGE_M[0]) & (depths_m < DEPTH_RANGE_M[1]))
    return camera.rays(np.column_stack([columns[at_column], rows[at_row]])) * depths_m[at_row, at_column, None]
