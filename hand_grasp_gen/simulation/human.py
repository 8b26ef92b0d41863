"""Lifts by a hand of capsules, which is built on the 21 joints themselves: one body for each bone."""

from dataclasses import replace
from functools import lru_cache

import mujoco
import numpy as np

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.region import transform_points
from hand_grasp_gen.geometry.skeleton import FINGERTIPS, HAND, JOINT_COUNT, WRIST, Side, checked_side
from hand_grasp_gen.geometry.vectors import unit
from hand_grasp_gen.hand.model import human_hand
from hand_grasp_gen.hand.postures import Postures
from hand_grasp_gen.simulation.kinds import Outcome
from hand_grasp_gen.simulation.physics import NOMINAL, Physics
from hand_grasp_gen.simulation.recording import Recording
from hand_grasp_gen.simulation.scenes import StagedScene
from hand_grasp_gen.simulation.trial import Plan, Trial, carry_out, start
from hand_grasp_gen.simulation.world import HAND_GROUP, Servo, World, quaternion_wxyz

_STARTS, _ENDS = np.array(HAND.bones).T
_IS_HINGED = _STARTS != WRIST
_RADII_M = np.tile([0.012, 0.009, 0.009, 0.008], 5)
_TYPICAL_LENGTHS_M = np.tile([0.08, 0.03, 0.023, 0.017], 5)  # For the masses, which the servos' inertia outweighs.
_TIP_INSET_M = 0.007  # A fingertip's joint lies on the skin, and the others inside.
_CURL = np.tile([1.0, 0.7, 0.4], 5)
_OPENING_RAD, _SQUEEZE_RAD = 0.25, 0.45
_SERVO = Servo(gain=4, damping=0.16, limit=1)
_FOREARM_M, _WRIST_BEND_RAD = 0.25, np.radians(30)


@lru_cache(maxsize=1)
def _world(scene: StagedScene) -> World:
    hand = mujoco.MjSpec()
    bodies = {WRIST: hand.worldbody.add_body(name="wrist")}
    for (parent, joint), radius_m, length_m in zip(HAND.bones, _RADII_M, _TYPICAL_LENGTHS_M, strict=True):
        bodies[joint] = bodies[parent].add_body(name=f"bone{joint}", pos=[0, 0, length_m])
        bodies[joint].add_geom(type=mujoco.mjtGeom.mjGEOM_CAPSULE, size=[radius_m, length_m / 2, 0])
        if parent != WRIST:
            bodies[joint].add_joint(name=f"joint{parent}", pos=[0, 0, -length_m / 2], axis=[1, 0, 0])
    return World(scene, hand, {joint.name: _SERVO for joint in hand.joints}, meets_itself=False)


def jointed_hand(side: Side) -> tuple[mujoco.MjSpec, dict[str, Servo]]:
    """The same capsules on the kinematic hand, whose 20 joints can take any posture."""
    hand, chain = mujoco.MjSpec(), human_hand(side)
    hand.compiler.degree, hand.compiler.boundmass, hand.compiler.boundinertia = False, 1e-3, 1e-6
    links = [hand.worldbody.add_body(name="wrist")]
    for j, name in enumerate(Postures.angle_names):
        links.append(links[chain.parents[j]].add_body(name=name))
        limits = [chain.lower[j], chain.upper[j]]
        links[-1].add_joint(name=name, pos=chain.pivots_m[j], axis=chain.axes[j], range=limits)
    for (parent, joint), radius_m in zip(HAND.bones, _RADII_M, strict=True):
        start_m, end_m = chain.centres_m[[parent, joint]]
        ends_m = [*start_m, *end_m - _TIP_INSET_M * (joint in FINGERTIPS) * unit(end_m - start_m)]
        links[chain.links[joint]].add_geom(type=mujoco.mjtGeom.mjGEOM_CAPSULE, size=[radius_m, 0, 0], fromto=ends_m)
    return hand, dict.fromkeys(Postures.angle_names, _SERVO)


def _bone_axes(joints_m: np.ndarray, side: Side) -> np.ndarray:
    """(20, 3, 3) rotations whose z runs along each bone. Its x is the hinge's axis, but for the thumb."""
    along = unit(joints_m[_ENDS] - joints_m[_STARTS] + 1e-7)
    across = (joints_m[5] - joints_m[17]) * (1 if side == "right" else -1) + [1e-7, 2e-7, 0]
    outward = unit(np.cross(along, across))
    return np.stack([np.cross(outward, along), outward, along], axis=-1)


def _shape_hand(world: World, joints_m: np.ndarray, side: Side) -> None:
    """Move and resize the compiled bones, which takes a hundredth of the time of compiling the scene again."""
    model, axes, from_wrist_m = world.model, _bone_axes(joints_m, side), joints_m - joints_m[WRIST]
    geoms = np.flatnonzero(world.is_of_hand)
    bodies = model.geom_bodyid[geoms]
    lengths_m = np.linalg.norm(joints_m[_ENDS] - joints_m[_STARTS], axis=1) - _TIP_INSET_M * np.isin(_ENDS, FINGERTIPS)
    halves_m = lengths_m.clip(1e-3) / 2
    # The frame of each joint's bone, with the wrist's own in front.
    rotations = np.concatenate([np.eye(3)[None], axes])
    centres_m = np.vstack([np.zeros(3), from_wrist_m[_STARTS] + halves_m[:, None] * axes[..., 2]])
    model.body_pos[bodies] = np.einsum("bji,bj->bi", rotations[_STARTS], centres_m[_ENDS] - centres_m[_STARTS])
    model.body_quat[bodies] = quaternion_wxyz(rotations[_STARTS].swapaxes(1, 2) @ axes)
    model.geom_size[geoms, 1], model.geom_rbound[geoms] = halves_m, halves_m + _RADII_M
    model.geom_aabb[geoms, 5] = model.bvh_aabb[model.body_bvhadr[bodies], 5] = halves_m + _RADII_M

    hinges = model.body_jntadr[bodies[_IS_HINGED]]
    model.jnt_pos[hinges, 2] = -halves_m[_IS_HINGED]
    # Each of the thumb's hinges swings its tip toward the tips of the index and middle fingers.
    thumb_axes = np.cross(joints_m[4] - joints_m[1:4], joints_m[[8, 12]].mean(0) - joints_m[4]) + 1e-7
    model.jnt_axis[hinges[:3]] = np.einsum("bji,bj->bi", axes[1:4], unit(thumb_axes))


def _forearm_has_room(world: World, joints_m: np.ndarray) -> bool:
    """Straight behind the wrist, or bent in one of eight directions."""
    across, outward, forward = _bone_axes(joints_m, "right")[8].T
    turns = np.arange(8)[:, None] * np.pi / 4
    bent = np.sin(_WRIST_BEND_RAD) * (np.cos(turns) * across + np.sin(turns) * outward)
    groups = (np.arange(mujoco.mjNGROUP) != HAND_GROUP).astype(np.uint8)
    for direction in (-forward, *(bent - np.cos(_WRIST_BEND_RAD) * forward)):
        free_m = mujoco.mj_ray(world.model, world.data, joints_m[WRIST], direction, groups, True, -1, None)
        if free_m < 0 or free_m >= _FOREARM_M:
            return True
    return False


def _moving_joints_m(world: World, recording: Recording, joints_m: np.ndarray) -> np.ndarray:
    """Each joint lies at the far end of its bone, whose origin is the middle of its capsule."""
    links = [recording.link_names.index(name) for name in ("wrist", *(f"bone{joint}" for joint in _ENDS))]
    lengths_m = np.linalg.norm(joints_m[_ENDS] - joints_m[_STARTS], axis=1)
    poses, along_m = recording.world_from_links[:, links], lengths_m - world.model.geom_size[world.is_of_hand, 1]
    return poses[..., :3, 3] + np.append(0, along_m)[:, None] * poses[..., :3, 2]


def human_trial(
    scene: StagedScene,
    joints_camera_m: np.ndarray,
    side: Side = "right",
    physics: Physics = NOMINAL,
    record: bool = False,
) -> Trial:
    """The hand starts in place and a little open. The last scene stays compiled, so use processes, not threads."""
    if np.shape(joints_camera_m) != (JOINT_COUNT, 3) or not np.isfinite(joints_camera_m).all():
        raise InputError(f"a hand is {JOINT_COUNT} x 3 finite numbers, in metres")
    world, joints_m = _world(scene), transform_points(scene.world_from_camera, np.asarray(joints_camera_m, float))
    _shape_hand(world, joints_m, checked_side(side))
    postures = np.outer([-_OPENING_RAD, 0, physics.closing * _SQUEEZE_RAD], _CURL)
    plan = Plan(joints_m[WRIST], np.zeros(3), postures[0], postures[1], postures[2], driven=np.arange(len(_CURL)))
    start(world, plan, physics)
    trial = carry_out(world, plan, record=record, arm_has_room=_forearm_has_room(world, joints_m))
    if (recording := trial.recording) is None:
        return trial
    moving_m = _moving_joints_m(world, recording, joints_m)
    return replace(trial, recording=replace(recording, human_joints_m=moving_m, human_side=side))


def lift_human(
    scene: StagedScene, joints_camera_m: np.ndarray, side: Side = "right", physics: Physics = NOMINAL
) -> Outcome:
    return human_trial(scene, joints_camera_m, side, physics).outcome
