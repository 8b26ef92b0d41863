"""The things in a simulated scene: procedural or from users' meshes, each at rest on z = 0."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import trimesh
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from hand_grasp_gen.geometry.region import transform_points
from hand_grasp_gen.geometry.vectors import UP, unit
from hand_grasp_gen.rendering.meshes import Mesh
from hand_grasp_gen.rendering.staging import affine
from hand_grasp_gen.scene.mesh_files import load_object
from hand_grasp_gen.simulation.convex_pieces import convex_pieces
from hand_grasp_gen.synthesis.shapes import procedural_mesh

# Each kind's share of the objects in percent, and how often it is set down upright; otherwise it is dropped.
_KINDS = {
    "box": (15, 0.6),
    "carton": (5, 0.75),
    "can": (9, 0.7),
    "bottle": (12, 0.7),
    "bowl": (7, 0.85),
    "mug": (7, 0.75),
    "ball": (7, 0.0),
    "tool": (8, 0.7),
    "composite": (8, 0.6),
    "shoe": (4, 0.85),
    "toy": (6, 0.65),
    "flat": (5, 1.0),
    "small": (5, 0.5),
    "large": (2, 1.0),
}
OBJECT_KINDS = tuple(_KINDS)
_TARGET_VARIANTS, _NEIGHBOUR_VARIANTS = (
    24,
    3,
)  # Of each kind. Cutting a shape into pieces is slow, and stretching is not.
_LOG_STRETCH = 0.16
_MASS_RANGE_KG = (0.05, 0.4)
_MIN_TIPPING_RAD = np.radians(4)


class MeshFile(NamedTuple):
    path: Path
    metres_per_unit: float | None


@dataclass(frozen=True, eq=False)
class StagedObject:
    """Its own frame has its origin at the centre of mass."""

    kind: str
    """A procedural kind, or a mesh file's name."""
    mesh: Mesh
    pieces_m: list[np.ndarray]
    """The (N, 3) corners of each convex piece."""
    mass_kg: float
    unit_inertia_m2: np.ndarray
    """The 3 x 3 inertia of one kilogram."""
    world_from_object: np.ndarray
    look_seed: int

    @property
    def corners_world_m(self) -> np.ndarray:
        return transform_points(self.world_from_object, np.vstack(self.pieces_m))

    def moved(self, world_from_object: np.ndarray) -> "StagedObject":
        return replace(self, world_from_object=world_from_object)


def _centred(kind: str, source: trimesh.Trimesh) -> tuple[StagedObject, np.ndarray]:
    """The object at the origin, and the covariance of its material."""
    pieces_m = convex_pieces(source)
    hulls = [ConvexHull(piece, qhull_options="QJ") for piece in pieces_m]
    triangles_m = [hull.points[hull.simplices] for hull in hulls]
    cells_m = np.vstack([np.insert(each, 0, each.mean((0, 1)), axis=1) for each in triangles_m])  # Tetrahedra.
    shares = abs(np.linalg.det(cells_m[:, 1:] - cells_m[:, :1]))
    shares /= shares.sum()
    centre_m = shares @ cells_m.mean(1)
    terms_m = np.concatenate([cells_m - centre_m, (cells_m - centre_m).sum(1, keepdims=True)], axis=1)
    covariance = np.einsum("t,tki,tkj->ij", shares, terms_m, terms_m) / 20
    mesh = Mesh.from_trimesh(source)
    mesh = replace(mesh, vertices_m=(mesh.vertices_m - centre_m).astype(np.float32))
    return StagedObject(kind, mesh, [piece - centre_m for piece in pieces_m], 1, np.eye(3), np.eye(4), 0), covariance


@cache
def _procedural(kind: str, variant: int) -> tuple[StagedObject, np.ndarray]:
    return _centred(kind, procedural_mesh(kind, np.random.default_rng([variant, *kind.encode()])))


@cache
def _from_file(file: MeshFile) -> tuple[StagedObject, np.ndarray]:
    return _centred(file.path.name, load_object(*file))


def _downward(corners_m: np.ndarray, down: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The normal of the face on which a body comes to rest, if it is set down gently and then nudged a few times."""
    planes = ConvexHull(corners_m, qhull_options="QJ").equations
    normals, heights_m = planes[:, :3], -planes[:, 3]

    def settled(direction: np.ndarray) -> int:
        """It tips onto the face that lies under its centre of mass, which gets lower each time."""
        face = int((normals @ direction / heights_m).argmax())
        while heights_m[below := int((normals @ normals[face] / heights_m).argmax())] < heights_m[face]:
            face = below
        return face

    face = settled(down)
    for nudge in unit(rng.normal(size=(12, 3))):
        face = min(face, settled(normals[face] + _MIN_TIPPING_RAD * nudge), key=lambda each: heights_m[each])
    return normals[face]


def _random_shape(rng: np.random.Generator, is_target: bool) -> tuple[str, int]:
    kinds = [kind for kind in _KINDS if is_target or kind != "large"]
    shares = np.array([_KINDS[kind][0] for kind in kinds])
    kind = str(rng.choice(kinds, p=shares / shares.sum()))
    return kind, int(rng.integers(_TARGET_VARIANTS if is_target else _NEIGHBOUR_VARIANTS))


def resting_object(
    rng: np.random.Generator, meshes: Sequence[MeshFile], is_target: bool, shape: tuple[str, int] | None = None
) -> StagedObject:
    """With its centre of mass above the origin: one of `meshes` at its own size, or a kind's variant, or any shape."""
    if meshes:
        (thing, covariance), scale, upright_share = _from_file(meshes[int(rng.integers(len(meshes)))]), np.ones(3), 0.5
    else:
        kind, variant = shape or _random_shape(rng, is_target)
        thing, covariance = _procedural(kind, variant)
        scale, upright_share = np.exp(rng.uniform(-_LOG_STRETCH, _LOG_STRETCH, 2))[[0, 0, 1]], _KINDS[kind][1]
        scale[1] *= rng.choice([1, rng.uniform(0.85, 1.1)])
    pieces_m, covariance = [piece * scale for piece in thing.pieces_m], covariance * np.outer(scale, scale)
    corners_m = np.vstack(pieces_m)
    down = _downward(corners_m, -UP if rng.random() < upright_share else rng.normal(size=3), rng)
    rotation = Rotation.from_rotvec(rng.uniform(0, 2 * np.pi) * UP) * Rotation.align_vectors(-UP, down)[0]
    vertices_m, normals = (thing.mesh.vertices_m * scale).astype("f4"), unit(thing.mesh.normals / scale).astype("f4")
    return StagedObject(
        thing.kind,
        replace(thing.mesh, vertices_m=vertices_m, normals=normals),
        pieces_m,
        float(np.exp(rng.uniform(*np.log(_MASS_RANGE_KG)))),
        np.trace(covariance) * np.eye(3) - covariance,
        affine(rotation.as_matrix(), UP * (corners_m @ down).max()),
        int(rng.integers(2**31)),
    )
