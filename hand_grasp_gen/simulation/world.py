"""A staged scene and one hand as a MuJoCo model. It is compiled once, and changed in place for each trial."""

from dataclasses import dataclass

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from hand_grasp_gen.simulation.physics import Physics
from hand_grasp_gen.simulation.scenes import StagedScene

STEP_S = 0.004
HAND_PREFIX = "hand/"
HAND_GROUP = 1
"""Of the hand's geoms; all others are in group 0."""
_CONTACT = {"solref": [2 * STEP_S, 1], "friction": [0.5, 0.005, 0.0005]}
_ARMATURE_KG_M2 = 0.002
_SCENERY_BIT, _HAND_BIT = 1, 2
# A neighbour can only start asleep if nothing awake touches it, so the hand and the target are compiled far above.
_PARKED_M, _TARGET_PARKED_M = (0.0, 0.0, 3.0), (0.0, 0.0, 6.0)


@dataclass(frozen=True)
class Servo:
    """In newtons and metres for a sliding joint, and in newton metres and radians for a hinge."""

    gain: float
    damping: float
    limit: float


_ARM = Servo(gain=6000, damping=120, limit=60)
_WRIST = {"stiffness": 200, "damping": 4, "armature": 0.02}


def quaternion_wxyz(rotations: np.ndarray) -> np.ndarray:
    return np.roll(Rotation.from_matrix(rotations).as_quat(), 1, axis=-1)


def _drive(spec: mujoco.MjSpec, joint: str, servo: Servo) -> None:
    actuator = spec.add_actuator(target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    actuator.set_to_position(kp=servo.gain)
    actuator.forcerange = [-servo.limit, servo.limit]
    spec.joint(joint).damping[0] = servo.damping


def _add_furniture(spec: mujoco.MjSpec, scene: StagedScene) -> None:
    support_m, floor_m, *walls_m = scene.furniture_m
    # A plane is much faster than a box, and does for a table whose edges are out of the hand's reach.
    has_near_edges = scene.kind in ("stool", "shelf")
    ground_z_m = floor_m[1, 2] if has_near_edges else 0
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], pos=[0, 0, ground_z_m], **_CONTACT)
    boxes_m = {f"wall{number}": wall_m for number, wall_m in enumerate(walls_m)}
    for name, (low_m, high_m) in (boxes_m | ({"support": support_m} if has_near_edges else {})).items():
        centre_m, half_m = (low_m + high_m) / 2, (high_m - low_m) / 2
        spec.worldbody.add_geom(name=name, type=mujoco.mjtGeom.mjGEOM_BOX, pos=centre_m, size=half_m, **_CONTACT)


def _add_objects(spec: mujoco.MjSpec, scene: StagedScene) -> None:
    for number, thing in enumerate(scene.objects):
        pose = thing.world_from_object
        body = spec.worldbody.add_body(name=f"object{number}", pos=pose[:3, 3], quat=quaternion_wxyz(pose[:3, :3]))
        body.add_freejoint(name=body.name)
        if not number:
            body.pos = _TARGET_PARKED_M
        # A neighbour costs nothing until something touches it.
        body.sleep = mujoco.mjtSleepPolicy.mjSLEEP_INIT if number else mujoco.mjtSleepPolicy.mjSLEEP_NEVER
        body.explicitinertial, body.mass, body.ipos = True, thing.mass_kg, np.zeros(3)
        body.fullinertia = thing.mass_kg * thing.unit_inertia_m2[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
        for index, piece_m in enumerate(thing.pieces_m):
            mesh = spec.add_mesh(name=f"piece{number}_{index}", uservert=piece_m.ravel())
            body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh.name, condim=4, **_CONTACT)


def _add_hand(spec: mujoco.MjSpec, hand: mujoco.MjSpec, meets_itself: bool, turns: bool) -> None:
    """On an arm that slides along the world's axes. If it `turns`, a spring pulls its wrist to `qpos_spring`."""
    arm = spec.worldbody.add_body(name="arm", gravcomp=1, explicitinertial=True, mass=1, inertia=[0.01] * 3)
    arm.ipos, arm.pos = np.zeros(3), _PARKED_M
    for name, axis, parked_m in zip("xyz", np.eye(3), _PARKED_M, strict=True):
        arm.add_joint(name=name, type=mujoco.mjtJoint.mjJNT_SLIDE, axis=axis, ref=parked_m)
        _drive(spec, name, _ARM)
    for geom in hand.geoms:
        geom.contype, geom.conaffinity = _HAND_BIT * meets_itself, _SCENERY_BIT | _HAND_BIT
        geom.group, geom.condim, geom.priority = HAND_GROUP, 4, 1  # By its priority, the hand's friction counts.
        geom.solref, geom.friction = _CONTACT["solref"], _CONTACT["friction"]
    for body in hand.bodies[1:]:
        body.gravcomp = 1
    for joint in hand.joints:
        joint.armature, joint.frictionloss = _ARMATURE_KG_M2, 0
    flange = arm.add_body(name="flange")
    if turns:
        flange.add_joint(name="wrist", type=mujoco.mjtJoint.mjJNT_BALL, **_WRIST)
    spec.attach(hand, prefix=HAND_PREFIX, frame=flange.add_frame())


class World:
    """Its controls are the arm's x, y and z, and then the hand's driven joints."""

    def __init__(
        self,
        scene: StagedScene,
        hand: mujoco.MjSpec,
        servos: dict[str, Servo],
        *,
        meets_itself: bool,
        turns: bool = False,
    ) -> None:
        spec = mujoco.MjSpec()
        spec.compiler.degree = False
        spec.option.timestep, spec.option.integrator = STEP_S, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10  # Or held things creep.
        spec.option.enableflags |= mujoco.mjtEnableBit.mjENBL_SLEEP
        _add_furniture(spec, scene)
        _add_objects(spec, scene)
        _add_hand(spec, hand, meets_itself, turns)
        for joint, servo in servos.items():
            _drive(spec, HAND_PREFIX + joint, servo)
        self.scene, self.model = scene, spec.compile()
        model, self.data = self.model, mujoco.MjData(self.model)
        self.object_bodies = np.array([model.body(f"object{number}").id for number in range(len(scene.objects))])
        self.is_of_hand = model.geom_group == HAND_GROUP
        self.is_of_target = model.geom_bodyid == self.object_bodies[0]
        self.hand_slots = model.jnt_qposadr[[model.joint(joint.name).id for joint in hand.joints]]
        self.arm_slots = model.jnt_qposadr[model.actuator_trnid[:3, 0]]
        self._walls = [model.geom(geom.name).id for geom in spec.worldbody.geoms if geom.name.startswith("wall")]
        self._masses_kg, self._inertias = model.body_mass[self.object_bodies], model.body_inertia[self.object_bodies]
        self._gains, self._limits = model.actuator_gainprm[3:, 0].copy(), model.actuator_forcerange[3:].copy()

    def set_walls(self, solid: bool) -> None:
        self.has_walls = solid
        self.model.geom_contype[self._walls] = self.model.geom_conaffinity[self._walls] = _SCENERY_BIT * solid

    def reset(self, physics: Physics, place_m: np.ndarray, angles: np.ndarray) -> None:
        """Put the objects back, the hand's origin at a place, and all its joints at `angles`."""
        model, data = self.model, self.data
        self.set_walls(solid=True)
        model.geom_friction[self.is_of_hand, 0] = physics.friction
        model.body_mass[self.object_bodies] = physics.mass_factor * self._masses_kg
        model.body_inertia[self.object_bodies] = physics.mass_factor * self._inertias
        model.actuator_gainprm[3:, 0] = physics.stiffness * self._gains
        model.actuator_biasprm[3:, 1] = -physics.stiffness * self._gains
        model.actuator_forcerange[3:] = physics.stiffness * self._limits
        mujoco.mj_setConst(model, data)
        mujoco.mj_resetData(model, data)
        data.qpos[self.arm_slots], data.qpos[self.hand_slots] = place_m, angles
        data.joint("object0").qpos[:3] = self.scene.objects[0].world_from_object[:3, 3]
        data.ctrl[:] = data.qpos[model.jnt_qposadr[model.actuator_trnid[:, 0]]]
        mujoco.mj_fwdPosition(model, data)

    def body_poses(self) -> np.ndarray:
        """(B, 4, 4), in the world."""
        poses = np.tile(np.eye(4), (self.model.nbody, 1, 1))
        poses[:, :3, :3], poses[:, :3, 3] = self.data.xmat.reshape(-1, 3, 3), self.data.xpos
        return poses
