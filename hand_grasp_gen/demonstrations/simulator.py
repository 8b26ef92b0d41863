"""A task as a policy meets it: observe, act, and be judged."""

from dataclasses import replace

import mujoco
import numpy as np

from hand_grasp_gen.demonstrations.hands import Hand
from hand_grasp_gen.demonstrations.tasks import Task, upright_box
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.vectors import cross, unit
from hand_grasp_gen.rendering.staging import affine
from hand_grasp_gen.simulation.kinds import Outcome
from hand_grasp_gen.simulation.physics import NOMINAL
from hand_grasp_gen.simulation.recording import Recorder, Recording
from hand_grasp_gen.simulation.trial import STEPS_PER_COMMAND, Referee
from hand_grasp_gen.simulation.world import World, quaternion_wxyz

FPS = 30
STATE, OBJECT, ACTION = "observation.state", "observation.environment_state", "action"
POSE_SIZE = 9
_COMMANDS_PER_ACTION = 4
_HOLD_S = 1


def pose_vectors(poses: np.ndarray) -> np.ndarray:
    """(..., 4, 4) as (..., 9): the place, the x axis and the y axis. Unlike angles and quaternions, they never jump."""
    return np.concatenate([poses[..., :3, column] for column in (3, 0, 1)], axis=-1)


def pose_of(vector: np.ndarray) -> np.ndarray:
    """The axes may have any length, and need not be quite square."""
    x_axis, z_axis = unit(vector[3:6]), unit(cross(vector[3:6], vector[6:9]))
    return affine(np.column_stack([x_axis, cross(z_axis, x_axis), z_axis]), vector[:3])


def field_names(hand: Hand) -> dict[str, list[str]]:
    def pose(name: str) -> list[str]:
        return [*(f"{name}.{a}_m" for a in "xyz"), *(f"{name}.{axis}_axis.{a}" for axis in "xy" for a in "xyz")]

    action = [*pose("wrist"), *hand.joint_fields]
    return {
        STATE: [*action, *(f"keypoint.{name}.{a}_m" for name in hand.keypoint_names for a in "xyz")],
        OBJECT: [*pose("object"), *(f"object.size_{a}_m" for a in "xyz")],
        ACTION: action,
    }


class Simulator:
    def __init__(self, hand: Hand, task: Task) -> None:
        self.hand, self.task, target = hand, task, task.scene.objects[0]
        self._world = World(task.scene, hand.spec.copy(), hand.servos, meets_itself=hand.robot is not None, turns=True)
        model = self._world.model
        model.opt.timestep = 1 / (FPS * _COMMANDS_PER_ACTION * STEPS_PER_COMMAND)
        self._wrist_slots = model.joint("wrist").qposadr + np.arange(4)
        self._joint_slots = model.jnt_qposadr[model.actuator_trnid[3:, 0]]
        self._flange = model.body("flange").id
        table_from_box, self._size_m = upright_box(target)
        self._object_from_box = np.linalg.inv(target.world_from_object) @ table_from_box
        self.reset()

    def reset(self) -> None:
        world, start = self._world, self.task.table_from_start @ self.hand.home_pose
        world.reset(NOMINAL, start[:3, 3], self.hand.all_angles(self.hand.home_angles))
        turn = quaternion_wxyz(start[:3, :3])
        world.data.qpos[self._wrist_slots] = world.model.qpos_spring[self._wrist_slots] = turn
        mujoco.mj_fwdPosition(world.model, world.data)
        self.referee, self._recorder = Referee(world), Recorder(world)
        self._keypoints_m: list[np.ndarray] = []
        self._look()

    def _look(self) -> None:
        poses, angles = self._world.body_poses(), self._world.data.qpos[self._joint_slots]
        wrist, box = poses[self._flange], poses[self._world.object_bodies[0]] @ self._object_from_box
        self._keypoints_m.append(self.hand.keypoints_m(wrist, angles))
        self.observation = {
            STATE: np.concatenate([pose_vectors(wrist), angles, self._keypoints_m[-1].ravel()], dtype=np.float32),
            OBJECT: np.concatenate([pose_vectors(box), self._size_m], dtype=np.float32),
        }

    def step(self, action: np.ndarray) -> None:
        """The servos' goals move evenly to the action, over one frame's time."""
        model, data, action = self._world.model, self._world.data, np.asarray(action, float)
        size = POSE_SIZE + len(self._joint_slots)
        if action.shape != (size,) or not np.isfinite(action).all() or not cross(action[3:6], action[6:9]).any():
            raise InputError(f"an action is {size} finite numbers: the wrist's place, two of its axes, and the joints")
        before, turn = model.qpos_spring[self._wrist_slots], quaternion_wxyz(pose_of(action)[:3, :3])
        turns = unit(np.linspace(before, turn * np.copysign(1, turn @ before), _COMMANDS_PER_ACTION + 1))
        goals = np.linspace(data.ctrl, np.append(action[:3], action[POSE_SIZE:]), _COMMANDS_PER_ACTION + 1)
        for goal, turn in zip(goals[1:], turns[1:], strict=True):
            data.ctrl[:], model.qpos_spring[self._wrist_slots] = goal, turn
            mujoco.mj_step(model, data, STEPS_PER_COMMAND)
        mujoco.mj_kinematics(model, data)  # A step leaves the bodies' poses as they were before it.
        self._recorder.add()
        self._look()

    def finish(self) -> Outcome:
        """The target must be aloft now, and after the last action has been held for another second."""
        if not self.referee.is_aloft():
            return Outcome.MISSED
        model = self._world.model
        mujoco.mj_step(model, self._world.data, round(_HOLD_S / model.opt.timestep))
        return self.referee.outcome_of_hold()

    def recording(self) -> Recording:
        """One moment for each observation so far."""
        joints_m = np.array(self._keypoints_m) if self.hand.keypoint_names else None
        return replace(self._recorder.finished(), human_joints_m=joints_m, human_side=self.hand.side)
