"""The human hand and robots' hands, as a demonstration needs them. The wrist of a robot is its URDF's root link."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from hand_grasp_gen.contact.human import grips_of
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.skeleton import JOINT_COUNT, JOINT_NAMES, Side
from hand_grasp_gen.geometry.vectors import UP, unit
from hand_grasp_gen.grasping.grasps import Grasps
from hand_grasp_gen.hand.model import CLOSING, human_hand
from hand_grasp_gen.rendering.staging import affine
from hand_grasp_gen.robot.hand import RobotHand
from hand_grasp_gen.robot.picks import APPROACH_M
from hand_grasp_gen.robot.seating import approaches_of
from hand_grasp_gen.simulation.human import jointed_hand
from hand_grasp_gen.simulation.robot import Pick, servos_of
from hand_grasp_gen.simulation.urdf import Mimic, read_hand
from hand_grasp_gen.simulation.world import Servo

_RELAXED_RAD = np.radians([[45, -5, 10, 10], *[[0, 20, 25, 15]] * 4]).ravel()
_OPENING_RAD, _SQUEEZE_RAD = 0.4, 0.45
_THUMB_SHARES = np.array([1, 1, 0.7, 0.4])


@dataclass(eq=False)
class Hand(ABC):
    name: str
    side: Side
    spec: mujoco.MjSpec
    servos: dict[str, Servo]
    """In the order of the states and actions."""
    mimics: dict[str, Mimic]
    home_pose: np.ndarray
    """Of the wrist, when the hand reaches down to the origin with its thumb toward -y."""
    home_angles: np.ndarray
    robot: RobotHand | None = None
    keypoint_names: tuple[str, ...] = ()

    @property
    def joint_fields(self) -> list[str]:
        slides = {joint.name for joint in self.spec.joints if joint.type == mujoco.mjtJoint.mjJNT_SLIDE}
        return [f"{name}.{'m' if name in slides else 'rad'}" for name in self.servos]

    def all_angles(self, angles: np.ndarray) -> np.ndarray:
        """With the mimic joints, in the order of `spec`."""
        known = dict(zip(self.servos, angles, strict=True))
        known |= {name: mimic.offset + mimic.multiplier * known[mimic.source] for name, mimic in self.mimics.items()}
        return np.array([known[joint.name] for joint in self.spec.joints])

    @abstractmethod
    def keypoints_m(self, pose: np.ndarray, angles: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def pick(self, grasps: Grasps, row: int) -> Pick:
        """In the camera's frame, with the joints of `servos`."""


class Human(Hand):
    def __init__(self, side: Side) -> None:
        self._chain = human_hand(side)
        joints_m = self.keypoints_m(np.eye(4), _RELAXED_RAD)[None]
        onto_table = [approaches_of(joints_m)[0], joints_m[0, [8, 12]].mean(0) - joints_m[0, 4]]
        turn = Rotation.align_vectors([-UP, [0, 1, 0]], onto_table, weights=[np.inf, 1])[0].as_matrix()
        home = affine(turn, -turn @ grips_of(joints_m).centres_m[0])
        super().__init__(f"human_{side}", side, *jointed_hand(side), {}, home, _RELAXED_RAD, None, JOINT_NAMES)

    def keypoints_m(self, pose: np.ndarray, angles: np.ndarray) -> np.ndarray:
        return self._chain.posed_m(pose[None], angles[None])[0, :JOINT_COUNT]

    def _closing(self, angles: np.ndarray) -> np.ndarray:
        """The fingers curl. Each of the thumb's joints turns as far as it swings the tip toward them."""
        nudged = angles + 1e-3 * np.eye(5, len(angles), -1)
        joints_m = self._chain.posed_m(np.tile(np.eye(4), (5, 1, 1)), nudged)
        swings, toward = unit(joints_m[1:, 4] - joints_m[0, 4]), unit(joints_m[0, [8, 12]].mean(0) - joints_m[0, 4])
        return np.append(_THUMB_SHARES * (swings @ toward), CLOSING[4:])

    def pick(self, grasps: Grasps, row: int) -> Pick:
        postures, chain = grasps.postures(), self._chain
        pose, angles = postures.wrist_poses[row], postures.angles[row]
        approach_m = APPROACH_M * approaches_of(self.keypoints_m(pose, angles)[None])[0]
        stages = angles + np.outer([-_OPENING_RAD, 0, _SQUEEZE_RAD], self._closing(angles))
        return Pick(pose, approach_m, list(self.servos), *stages.clip(chain.lower, chain.upper))


class Robot(Hand):
    def __init__(self, robot: RobotHand) -> None:
        robot.prepare()
        spec, mimics = read_hand(robot.urdf)
        servos, table = servos_of(spec, mimics), robot.gripper.table
        if missing := servos.keys() - set(robot.joint_names):
            raise InputError(f"the joint order must name every driven joint, and lacks {', '.join(sorted(missing))}")
        servos = {name: servos[name] for name in robot.joint_names if name in servos}
        self._columns = [robot.joint_names.index(name) for name in servos]
        middle = 0, len(table.widths_m) // 2
        home = affine(Rotation.from_rotvec(np.pi / 2 * UP).as_matrix(), np.zeros(3)) @ table.poses[middle]
        angles = robot.named_angles(table.angles[middle])[self._columns]
        super().__init__(spec.modelname, robot.side, spec, servos, mimics, home, angles, robot)

    def keypoints_m(self, pose: np.ndarray, angles: np.ndarray) -> np.ndarray:
        return np.empty((0, 3))

    def pick(self, grasps: Grasps, row: int) -> Pick:
        assert grasps.robot is not None
        pick = Pick.of(grasps.robot, row)
        stages = np.array([pick.open_angles, pick.joint_angles, pick.closed_angles])[:, self._columns]
        return Pick(pick.base_pose, pick.approach_m, list(self.servos), *stages)


def hand_of(robot: RobotHand | None, side: Side | None) -> Hand:
    return Human(side or "right") if robot is None else Robot(robot)
