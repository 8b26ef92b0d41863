"""Where everything was at each moment of a trial."""

from dataclasses import dataclass

import mujoco
import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from hand_grasp_gen.geometry.skeleton import Side
from hand_grasp_gen.rendering.staging import affine
from hand_grasp_gen.simulation.scenes import StagedScene
from hand_grasp_gen.simulation.world import HAND_PREFIX, World


@dataclass(frozen=True, eq=False)
class Recording:
    """T moments: the start, and then one after each command."""

    scene: StagedScene
    times_s: np.ndarray
    world_from_objects: np.ndarray
    """(T, objects, 4, 4)."""
    link_names: list[str]
    world_from_links: np.ndarray
    """(T, links, 4, 4), the hand's root first."""
    link_shapes: list[tuple[int, trimesh.Trimesh]]
    """Each collision shape of the hand: its link's index, and its mesh in that link's frame."""
    joint_names: list[str]
    joint_angles: np.ndarray
    """(T, joints), as measured."""
    commands: np.ndarray
    """(T, 3 + driven joints): the goals of the root's place in the world, and of the joints that have servos."""
    has_walls: np.ndarray
    """(T,): walls are taken away once the hand has closed."""
    human_joints_m: np.ndarray | None = None
    """(T, 21, 3) in the world, if the hand is human."""
    human_side: Side = "right"


def _shape(model: mujoco.MjModel, geom: int) -> trimesh.Trimesh:
    size_m, kinds = model.geom_size[geom], mujoco.mjtGeom
    match kinds(model.geom_type[geom]):
        case kinds.mjGEOM_SPHERE:
            mesh = trimesh.creation.icosphere(2, size_m[0])
        case kinds.mjGEOM_CAPSULE:
            mesh = trimesh.creation.capsule(2 * size_m[1], size_m[0], count=[12, 12])
        case kinds.mjGEOM_CYLINDER:
            mesh = trimesh.creation.cylinder(size_m[0], 2 * size_m[1])
        case kinds.mjGEOM_BOX:
            mesh = trimesh.creation.box(2 * size_m)
        case _:
            first, count = model.mesh_vertadr[model.geom_dataid[geom]], model.mesh_vertnum[model.geom_dataid[geom]]
            mesh = trimesh.convex.convex_hull(model.mesh_vert[first : first + count])
    rotation = Rotation.from_quat(np.roll(model.geom_quat[geom], -1))
    return mesh.apply_transform(affine(rotation.as_matrix(), model.geom_pos[geom]))


class Recorder:
    def __init__(self, world: World) -> None:
        self._world = world
        self._moments: list[tuple[float, np.ndarray, np.ndarray, np.ndarray, bool]] = []
        self.add()

    def add(self) -> None:
        world, data = self._world, self._world.data
        angles = data.qpos[world.hand_slots]
        self._moments.append((data.time, world.body_poses(), angles, data.ctrl.copy(), world.has_walls))

    def finished(self) -> Recording:
        world, model = self._world, self._world.model
        times_s, poses, angles, commands, has_walls = map(np.array, zip(*self._moments, strict=True))
        links = [body for body in range(model.nbody) if model.body(body).name.startswith(HAND_PREFIX)]
        joints = np.flatnonzero(np.isin(model.jnt_qposadr, world.hand_slots))
        return Recording(
            world.scene,
            times_s,
            poses[:, world.object_bodies],
            [model.body(link).name.removeprefix(HAND_PREFIX) for link in links],
            poses[:, links],
            [
                (links.index(model.geom_bodyid[geom]), _shape(model, geom))
                for geom in np.flatnonzero(world.is_of_hand).tolist()
            ],
            [model.joint(joint).name.removeprefix(HAND_PREFIX) for joint in joints],
            angles,
            commands,
            has_walls,
        )
