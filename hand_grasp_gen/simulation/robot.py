"""Lifts by a robot hand, from its URDF."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import mujoco
import numpy as np

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.robot.picks import Picks
from hand_grasp_gen.simulation.kinds import Outcome
from hand_grasp_gen.simulation.physics import NOMINAL, Physics
from hand_grasp_gen.simulation.scenes import StagedScene
from hand_grasp_gen.simulation.trial import Plan, Trial, carry_out, start
from hand_grasp_gen.simulation.urdf import Mimic, read_hand
from hand_grasp_gen.simulation.world import HAND_PREFIX, Servo, World, quaternion_wxyz

_HINGE_SERVO = Servo(gain=3, damping=0.12, limit=0.7)
_SLIDE_SERVO = Servo(gain=1200, damping=48, limit=14)  # The same, at the end of a 5 cm finger.
_MAX_APPROACH_M = 1.0


@dataclass(frozen=True, eq=False)
class Pick:
    """What a robot is told, in the camera's frame."""

    base_pose: np.ndarray
    """4 x 4, of the URDF's root link at the grasp."""
    approach_m: np.ndarray
    """From the pre-grasp to the grasp."""
    joint_names: Sequence[str]
    """Of the three postures. Mimic joints follow their sources, named or not."""
    open_angles: np.ndarray
    joint_angles: np.ndarray
    closed_angles: np.ndarray

    @classmethod
    def of(cls, picks: Picks, row: int = 0) -> "Pick":
        postures = picks.open_angles[row], picks.joint_angles[row], picks.closed_angles[row]
        return cls(picks.base_poses[row], picks.approach_m[row], picks.joint_names, *postures)

    def __post_init__(self) -> None:
        postures = (self.open_angles, self.joint_angles, self.closed_angles)
        shapes = [(4, 4), (3,), *[(len(self.joint_names),)] * 3]
        for values, shape in zip((self.base_pose, self.approach_m, *postures), shapes, strict=True):
            if np.shape(values) != shape or not np.isfinite(values).all():
                raise InputError("a pick is a finite 4 x 4 pose, a 3-vector, and three angles for each joint name")
        if np.linalg.norm(self.approach_m) > _MAX_APPROACH_M:
            raise InputError(f"a pick's approach is in metres, and at most {_MAX_APPROACH_M:g} long")


@lru_cache(maxsize=4)
def _hand(urdf: Path, _changed_ns: int) -> tuple[mujoco.MjSpec, dict[str, Mimic]]:
    return read_hand(urdf)


def servos_of(hand: mujoco.MjSpec, mimics: dict[str, Mimic]) -> dict[str, Servo]:
    return {
        joint.name: _SLIDE_SERVO if joint.type == mujoco.mjtJoint.mjJNT_SLIDE else _HINGE_SERVO
        for joint in hand.joints
        if joint.name not in mimics
    }


class _Robot:
    def __init__(self, scene: StagedScene, urdf: Path, changed_ns: int) -> None:
        hand, self._mimics = _hand(urdf, changed_ns)
        self._names = [joint.name for joint in hand.joints]
        servos = servos_of(hand, self._mimics)
        self._driven = np.array([self._names.index(name) for name in servos], int)
        self.world = World(scene, hand.copy(), servos, meets_itself=True)
        joints = [self.world.model.joint(HAND_PREFIX + name) for name in self._names]
        self._limits = np.array([joint.range if joint.limited else [-np.inf, np.inf] for joint in joints]).T

    def _posture(self, names: Sequence[str], angles: np.ndarray) -> np.ndarray:
        given = dict(zip(names, angles, strict=True))
        if unknown := given.keys() - self._names:
            raise InputError(f"the hand has no joint {min(unknown)}; it has {', '.join(self._names)}")
        if missing := self._names - given.keys() - self._mimics.keys():
            raise InputError(f"the pick has no angles for the joints {', '.join(sorted(missing))}")
        posture = np.array([given.get(name, 0.0) for name in self._names]).clip(*self._limits)
        for name, follows in self._mimics.items():
            source = posture[self._names.index(follows.source)]
            posture[self._names.index(name)] = follows.offset + follows.multiplier * source
        return posture

    def aim(self, pick: Pick, closing: float) -> Plan:
        """Turn the hand as the pick says, and give the rest as a plan."""
        world_from_camera = self.world.scene.world_from_camera
        pose, approach_m = world_from_camera @ pick.base_pose, world_from_camera[:3, :3] @ pick.approach_m
        self.world.model.body("flange").quat = quaternion_wxyz(pose[:3, :3])
        squeezed = pick.joint_angles + closing * np.subtract(pick.closed_angles, pick.joint_angles)
        opened, grasping, closed = (
            self._posture(pick.joint_names, angles) for angles in (pick.open_angles, pick.joint_angles, squeezed)
        )
        return Plan(pose[:3, 3], approach_m, opened, grasping, closed, self._driven)


_robot = lru_cache(maxsize=2)(_Robot)


def robot_trial(
    scene: StagedScene, urdf: str | Path, pick: Pick, physics: Physics = NOMINAL, record: bool = False
) -> Trial:
    """The hand comes in open, along a straight line. The last scene stays compiled, so use processes, not threads."""
    urdf = Path(urdf).absolute()
    robot = _robot(scene, urdf, urdf.stat().st_mtime_ns if urdf.exists() else 0)
    plan = robot.aim(pick, physics.closing)
    start(robot.world, plan, physics)
    return carry_out(robot.world, plan, record=record)


def lift_robot(scene: StagedScene, urdf: str | Path, pick: Pick, physics: Physics = NOMINAL) -> Outcome:
    return robot_trial(scene, urdf, pick, physics).outcome
