"""One lift, whatever the hand: come in, close, lift and shake, and say what happened."""

from dataclasses import dataclass

import mujoco
import numpy as np

from hand_grasp_gen.geometry.vectors import UP
from hand_grasp_gen.simulation.kinds import Outcome
from hand_grasp_gen.simulation.physics import Physics
from hand_grasp_gen.simulation.recording import Recorder, Recording
from hand_grasp_gen.simulation.scenes import StagedScene
from hand_grasp_gen.simulation.world import STEP_S, World

STEPS_PER_COMMAND = 2
_MAX_OVERLAP_M = _MAX_PLACE_ERROR_M = 0.01
_APPROACH_M_PER_S = 0.2
_LIFT_M, _MIN_RISE_M = 0.15, 0.05
_SHAKES_M = 0.03 * np.array([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 0], [0, 0, 0]])
_MAX_NEIGHBOUR_SHIFT_M = 0.03
_COMMANDS_PER_CHECK = 8


@dataclass(frozen=True, eq=False)
class Plan:
    """In the world. The postures hold all the hand's joints; `driven` says which of them have servos."""

    place_m: np.ndarray
    approach_m: np.ndarray
    opened: np.ndarray
    grasping: np.ndarray
    closed: np.ndarray
    driven: np.ndarray


@dataclass(frozen=True, eq=False)
class Trial:
    outcome: Outcome
    scene_after: StagedScene
    """With every object where the trial left it; a lifted target is in the air."""
    recording: Recording | None


class Referee:
    """What has become of the objects since it was made."""

    def __init__(self, world: World) -> None:
        self._world, self._data, self._starts_m = world, world.data, world.data.xpos[world.object_bodies]

    def _target_touches(self) -> np.ndarray:
        """The geoms that the target touches."""
        pairs = self._data.contact.geom
        return pairs[self._world.is_of_target[pairs][:, ::-1]]

    def _is_held(self) -> bool:
        return bool(self._world.is_of_hand[self._target_touches()].any())

    def _rise_m(self) -> float:
        return float(self._data.xpos[self._world.object_bodies[0], 2] - self._starts_m[0, 2])

    def is_aloft(self) -> bool:
        touches_furniture = (self._world.model.geom_bodyid[self._target_touches()] == 0).any()
        return self._rise_m() > _MIN_RISE_M and self._is_held() and not touches_furniture

    def outcome_of_hold(self) -> Outcome:
        """For a target that has come up."""
        if not self.is_aloft():
            return Outcome.DROPPED
        shifts_m = np.linalg.norm(self._data.xpos[self._world.object_bodies] - self._starts_m, axis=1)
        return Outcome.DISTURBED if (shifts_m[1:] > _MAX_NEIGHBOUR_SHIFT_M).any() else Outcome.LIFTED


class _Attempt(Referee):
    def __init__(self, world: World, plan: Plan, recorder: Recorder | None) -> None:
        super().__init__(world)
        self._plan, self._recorder = plan, recorder

    def _is_lost(self) -> bool:
        hand_rise_m = self._data.qpos[self._world.arm_slots[2]] - self._plan.place_m[2]
        return hand_rise_m - self._rise_m() > 0.02 and not self._is_held()

    def _move(self, offset_m: np.ndarray, angles: np.ndarray, seconds: float, carrying: bool = False) -> None:
        """Ease the servos' goals to a posture and an offset from the grasp. Unless filmed, a lost carry ends early."""
        count, ctrl = round(seconds / (STEP_S * STEPS_PER_COMMAND)), self._data.ctrl
        shares = np.sin(np.pi / 2 * np.arange(1, count + 1) / count) ** 2
        goal = np.concatenate([self._plan.place_m + offset_m, angles[self._plan.driven]])
        for number, command in enumerate(ctrl + np.outer(shares, goal - ctrl)):
            ctrl[:] = command
            mujoco.mj_step(self._world.model, self._data, STEPS_PER_COMMAND)
            if self._recorder:
                self._recorder.add()
            elif carrying and number % _COMMANDS_PER_CHECK == 0 and self._is_lost():
                return

    def outcome(self, arm_has_room: bool) -> Outcome:
        world, plan, contacts, there = self._world, self._plan, self._data.contact, np.zeros(3)
        if not arm_has_room:
            return Outcome.BLOCKED
        if (contacts.dist[world.is_of_hand[contacts.geom].any(1)] < -_MAX_OVERLAP_M).any():
            return Outcome.STARTS_INSIDE
        self._move(there, plan.opened, 0.1 + float(np.linalg.norm(plan.approach_m)) / _APPROACH_M_PER_S)
        self._move(there, plan.opened, 0.06)
        if np.linalg.norm(self._data.qpos[world.arm_slots] - plan.place_m) > _MAX_PLACE_ERROR_M:
            return Outcome.BLOCKED
        self._move(there, plan.grasping, 0.2)
        self._move(there, plan.closed, 0.3)
        world.set_walls(solid=False)  # The way out of a shelf or bin is for the arm's planner, and no fault of a grasp.
        self._move(_LIFT_M * UP, plan.closed, 0.6, carrying=True)
        if not self.is_aloft():
            return Outcome.MISSED
        for shake_m in _SHAKES_M:
            self._move(_LIFT_M * UP + shake_m, plan.closed, 0.2, carrying=True)
        return self.outcome_of_hold()


def start(world: World, plan: Plan, physics: Physics) -> None:
    world.reset(physics, plan.place_m - plan.approach_m, plan.opened)


def carry_out(world: World, plan: Plan, *, record: bool, arm_has_room: bool = True) -> Trial:
    """Run a plan from its `start`."""
    recorder = Recorder(world) if record else None
    outcome = _Attempt(world, plan, recorder).outcome(arm_has_room)
    poses = world.body_poses()[world.object_bodies]
    objects = [thing.moved(pose) for thing, pose in zip(world.scene.objects, poses, strict=True)]
    return Trial(outcome, world.scene.with_objects(objects), recorder.finished() if recorder else None)
