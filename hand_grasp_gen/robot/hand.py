"""`RobotHand`: any hand, from its URDF and a retargeting file."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors import SafetensorError

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.chain import Chain
from hand_grasp_gen.geometry.skeleton import JOINT_COUNT, checked_side, side_in_name
from hand_grasp_gen.models.lift_score import LiftScore, load_lift_score
from hand_grasp_gen.models.location import SHIPPED_MODEL
from hand_grasp_gen.robot.layout import read_layout
from hand_grasp_gen.robot.retargeting import RobotGrasp, retargeted
from hand_grasp_gen.robot.urdf import carrying

if TYPE_CHECKING:
    import trimesh

    from hand_grasp_gen.robot.body import Body
    from hand_grasp_gen.robot.pinching import PinchTable
    from hand_grasp_gen.robot.seating import Probes

PICK_SCORE_FILE = "pick_score.safetensors"
SHIPPED_PICK_SCORE = SHIPPED_MODEL / PICK_SCORE_FILE
_HAND_SPAN_RANGE_M = (0.005, 2.0)


@dataclass(frozen=True, eq=False)
class Gripper:
    """What picks need of a hand."""

    body: "Body"
    table: "PinchTable"
    probes: "Probes"


class RobotHand:
    def __init__(
        self,
        urdf: str | Path,
        retargeting: str | Path,
        joint_order: Sequence[str] | None = None,
        side: str | None = None,
        score: str | Path | None = None,
    ) -> None:
        """`retargeting` is a dex-retargeting file of the type `position`. Without `side`, the files' names give it, or
        else the hand's build. `score` is the file that `calibrate` wrote for this hand."""
        urdf, retargeting = Path(urdf), Path(retargeting)
        self.layout = read_layout(urdf, retargeting)
        self.side = checked_side(side or side_in_name(urdf.name) or side_in_name(retargeting.name) or self.layout.side)
        self.urdf, names = self.layout.urdf.path, self.layout.urdf.joint_names
        self.joint_names = list(joint_order or names)
        if set(self.joint_names) - set(names) or len(set(self.joint_names)) < len(self.joint_names):
            raise InputError(f"the joint order must name each joint at most once, from: {', '.join(names)}")
        self._score_path = SHIPPED_PICK_SCORE if score is None else Path(score)
        self._order = [names.index(name) for name in self.joint_names]

    @cached_property
    def _hulls(self) -> dict[str, "trimesh.Trimesh"]:
        from hand_grasp_gen.robot.shapes import link_hulls

        return link_hulls(self.layout.urdf)

    @cached_property
    def gripper(self) -> Gripper:
        """Worked out at first use, in about a second. Goal poses do without it, and so without the URDF's meshes."""
        from hand_grasp_gen.robot.body import body_of
        from hand_grasp_gen.robot.pinching import pinch_table
        from hand_grasp_gen.robot.seating import Probes

        table = pinch_table(body := body_of(self.layout, self._hulls))
        return Gripper(body, table, Probes.of(body, table))

    @cached_property
    def score(self) -> LiftScore:
        try:
            score = load_lift_score(self._score_path)
        except (OSError, KeyError, SafetensorError) as cause:
            raise InputError(f"cannot read the pick score {self._score_path}: {cause}") from cause
        if [[*map(np.shape, layer)] for layer in score.layers] != [
            [*map(np.shape, layer)] for layer in load_lift_score(SHIPPED_PICK_SCORE).layers
        ]:
            raise InputError(f"{self._score_path} is no pick score of this version; `calibrate --urdf` writes one")
        return score

    def prepare(self) -> None:
        """Do now what the first pick would, and raise if this hand cannot pick."""
        _ = self.gripper, self.score

    def named_angles(self, angles: np.ndarray) -> np.ndarray:
        """(..., J) in the order of `joint_names`, from the solver's."""
        return self.layout.urdf.joint_angles(angles)[..., self._order]

    def _posed_m(self, chain: Chain, base_pose: np.ndarray, joint_angles: np.ndarray) -> np.ndarray:
        given = dict(zip(self.joint_names, joint_angles, strict=True))
        angles = np.array([[given.get(name, 0.0) for name in self.layout.urdf.driver_names]])
        return chain.posed_m(base_pose[None], angles)[0]

    def links_m(self, base_pose: np.ndarray, joint_angles: np.ndarray) -> np.ndarray:
        """(21, 3): where the links are that stand for human joints, and NaN for the other joints."""
        links_m = np.full((JOINT_COUNT, 3), np.nan)
        links_m[self.layout.human_joints] = self._posed_m(self.layout.chain, base_pose, joint_angles)
        return links_m

    def fingertip_error_m(self, base_pose: np.ndarray, joint_angles: np.ndarray, joints_m: np.ndarray) -> float:
        errors_m = np.linalg.norm(self.links_m(base_pose, joint_angles) - joints_m, axis=1)
        return float(errors_m[self.layout.human_joints[self.layout.tips]].mean())

    def mesh(self, base_pose: np.ndarray, joint_angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(V, 3) vertices and (T, 3) faces of the links' convex hulls, in the frame of the 4 x 4 pose."""
        urdf, hulls = self.layout.urdf, self._hulls
        counts = [len(hull.vertices) for hull in hulls.values()]
        links = np.repeat([urdf.links[name][0] for name in hulls], counts)
        chain = carrying(urdf.chain, links, np.vstack([hull.vertices for hull in hulls.values()]))
        faces = [hull.faces + start for hull, start in zip(hulls.values(), np.cumsum([0, *counts]), strict=False)]
        return self._posed_m(chain, base_pose, joint_angles), np.vstack(faces)

    def check_side(self, side: str | None) -> None:
        if side not in (None, self.side):
            raise InputError(f"the robot is a {self.side} hand, and this grasp is a {side} one")

    def retarget(self, joints_m: np.ndarray, side: str | None = None) -> RobotGrasp:
        """One hand's (21, 3) joints in metres. The result does not depend on earlier calls."""
        joints_m = np.asarray(joints_m, float)
        if joints_m.shape != (JOINT_COUNT, 3) or not np.isfinite(joints_m).all():
            raise InputError(f"retargeting takes one hand's finite (21, 3) joints, not the shape {joints_m.shape}")
        self.check_side(side)
        if not _HAND_SPAN_RANGE_M[0] < np.ptp(joints_m, axis=0).max() < _HAND_SPAN_RANGE_M[1]:
            raise InputError(f"the hand is {np.ptp(joints_m, axis=0).max():.3g} across; joints must be in metres")
        return retargeted(self.layout, joints_m, self.side, self._order)
