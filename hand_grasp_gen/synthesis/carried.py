"""Recorded hands as starts. Each keeps its tilt, and looks for a place that fills it as its own object did."""

from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial import KDTree

from hand_grasp_gen.datasets.grasps3d import Grasps3d
from hand_grasp_gen.geometry.skeleton import GRIP_TIPS
from hand_grasp_gen.hand.model import JOINT_RADII_M, PADS_M
from hand_grasp_gen.scene.mesh_files import load_mesh
from hand_grasp_gen.scene.pinches import Pinches, grips_between
from hand_grasp_gen.synthesis.starts import CARRIED, Starts, paired, placed_on

_FREEDOM_RAD = np.radians([8, 22, 18, 12])
_SURFACE_SAMPLES, _HANDS_OFFERED = 10_000, 1500
_CONTACT_REACH_M, _MAX_REACH_UNDER_M = 0.008, 0.03
_DEEPEST_SHARE = 0.01
_THUMB_PADS, _FINGER_PADS = [3, 4], [6, 7, 8, 10, 11, 12]


class RecordedHands:
    def __init__(self, grasps: Grasps3d) -> None:
        self._grasps, nearest_m, undersides_m = grasps, np.empty_like(grasps.joints), np.empty(len(grasps))
        for path in np.unique(grasps.mesh):
            surface_m = trimesh.sample.sample_surface(load_mesh(Path(path)), _SURFACE_SAMPLES, seed=0)[0]
            rows = grasps.mesh == path
            nearest_m[rows] = surface_m[KDTree(surface_m).query(grasps.joints[rows])[1]]
            undersides_m[rows] = [(surface_m @ up).min() for up in grasps.up[rows]]
        # Grasps are often recorded after the lift, when fingers have closed under thin things. A carried hand may too.
        lowest_m = ((grasps.joints * grasps.up[:, None]).sum(-1) - JOINT_RADII_M).min(1)
        self._floors_m = (lowest_m - undersides_m).clip(-_MAX_REACH_UNDER_M, 0)
        self.floor_m = float(np.quantile(self._floors_m, _DEEPEST_SHARE))
        """How low these hands go, outliers aside."""

        self._gaps_m = (np.linalg.norm(nearest_m - grasps.joints, axis=-1) - JOINT_RADII_M).clip(0)
        touches = np.exp(-self._gaps_m / _CONTACT_REACH_M) + 1e-6
        # Fingers that wrap hold the object behind their tips, so the grip lies between all that touches.
        touching_m = touches[..., None] * (grasps.joints + nearest_m) / 2
        thumbs_m, fingers_m = (
            touching_m[:, pads].sum(1) / touches[:, pads].sum(1, keepdims=True) for pads in (_THUMB_PADS, _FINGER_PADS)
        )
        self._grips, self._weights = grips_between(thumbs_m, fingers_m, 2 / 3 * PADS_M), touches / 2
        self._gaps_m[:, GRIP_TIPS], self._weights[:, GRIP_TIPS] = 0, 1

    def starts(self, pinches: Pinches, count: int, rng: np.random.Generator) -> Starts:
        grasps = self._grasps
        offered = rng.integers(len(grasps), size=_HANDS_OFFERED)
        hands, places = paired(self._grips[offered], grasps.up[offered], pinches, count, rng)
        rows, freedom = offered[hands], np.broadcast_to(_FREEDOM_RAD, (count, 5, 4))
        rest_m = placed_on(grasps.joints[rows], self._grips[rows], grasps.up[rows], pinches[places])
        contacts = self._gaps_m[rows], self._weights[rows], self._floors_m[rows]
        return Starts(
            rest_m, rest_m, grasps.side[rows], 0 * freedom, -freedom, freedom, *contacts, np.full(count, CARRIED)
        )
