"""A URDF's collision shapes as convex hulls, and the spheres that stand in for them in the solver."""

import os
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
import trimesh
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.region import transform_points
from hand_grasp_gen.robot.urdf import Urdf, numbers, origin_of

_MAX_SHAPE_M = 1.0
_MAX_RADIUS_M = 0.035  # The obstacles' field tells no distance over 4 cm.
_GRID_POINTS, _SURFACE_POINTS = 3000, 400
_MAX_SPHERES, _BARE_SHARE = 32, 0.02


def _mesh_path(name: str, urdf: Path) -> Path:
    """A `package://` mesh is looked for from each folder above the URDF, and among the installed ROS packages."""
    if name.startswith("package://"):
        package, _, rest = name.removeprefix("package://").partition("/")
        paths = [folder / tail for folder in urdf.resolve().parents for tail in (rest, f"{package}/{rest}")]
        prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
        paths += [Path(prefix, "share", package, rest) for prefix in prefixes]
    else:
        paths = [urdf.parent / name.removeprefix("file://")]
    for path in paths:
        if path.is_file():
            return path
    raise ValueError(f"its collision mesh {name} does not exist")


def mesh_vertices_m(mesh: Element, urdf: Path) -> np.ndarray:
    scale = np.array(mesh.get("scale", "1").split(), float)
    return trimesh.load_mesh(_mesh_path(mesh.get("filename", ""), urdf)).vertices * scale


def _vertices_m(shape: Element, urdf: Path) -> np.ndarray:
    if shape.tag == "mesh":
        return mesh_vertices_m(shape, urdf)
    if shape.tag == "box":
        return trimesh.creation.box(numbers(shape, "size", count=3)).vertices
    if shape.tag == "sphere":
        return trimesh.creation.icosphere(2, numbers(shape, "radius").item()).vertices
    if shape.tag == "cylinder":
        return trimesh.creation.cylinder(numbers(shape, "radius").item(), numbers(shape, "length").item(), 16).vertices
    if shape.tag == "capsule":
        return trimesh.creation.capsule(
            numbers(shape, "length").item(), numbers(shape, "radius").item(), [8, 8]
        ).vertices
    raise ValueError(f"<{shape.tag}> is no box, cylinder, capsule, sphere or mesh")


def link_hulls(urdf: Urdf) -> dict[str, trimesh.Trimesh]:
    """One around all the collision shapes of each link that has any, in the root's frame with every joint at 0."""
    hulls = {}
    for link in urdf.element.iterfind("link"):
        name = link.get("name", "")
        try:
            parts_m = [
                transform_points(urdf.links[name][1] @ origin_of(collision), _vertices_m(shape, urdf.path))
                for collision in link.iterfind("collision")
                for shape in collision.iterfind("geometry/*")
            ]
            if parts_m:
                hulls[name] = hull_of(np.vstack(parts_m))
        except Exception as cause:  # Qhull and trimesh's loaders share no error type.
            reason = str(cause).partition("\n")[0]
            raise InputError(f"cannot read the link {name} of {urdf.path}: {reason}") from cause
        if parts_m and (extent := hulls[name].extents.max()) > _MAX_SHAPE_M:
            raise InputError(f"the link {name} of {urdf.path} is {extent:.3g} across; scale its shapes to metres")
    return hulls


def hull_of(points_m: np.ndarray) -> trimesh.Trimesh:
    return trimesh.convex.convex_hull(points_m)


def _inner_spheres(hull: trimesh.Trimesh) -> tuple[np.ndarray, np.ndarray]:
    """Centres on a grid along the hull's own axes, which has points on its middle planes, and their depths."""
    box_from_root, extents_m = trimesh.bounds.oriented_bounds(hull)
    counts = 2 * np.ceil(extents_m / np.cbrt(extents_m.prod() / _GRID_POINTS) / 2).clip(1, 30).astype(int) + 1
    steps_m = [np.linspace(-side_m / 2, side_m / 2, count) for side_m, count in zip(extents_m, counts, strict=True)]
    grid_m = np.stack(np.meshgrid(*steps_m), axis=-1).reshape(-1, 3)
    centres_m = np.vstack([transform_points(np.linalg.inv(box_from_root), grid_m), hull.vertices.mean(0)])
    planes = ConvexHull(hull.vertices).equations
    planes = planes[np.unique(planes.round(1)[:, :3], axis=0, return_index=True)[1]]
    depths_m = -(centres_m @ planes[:, :3].T + planes[:, 3]).max(1)
    is_deep = depths_m >= 0.4 * min(depths_m.max(), _MAX_RADIUS_M)
    return centres_m[is_deep], depths_m[is_deep]


def end_sphere(hull: trimesh.Trimesh, direction: np.ndarray) -> np.ndarray:
    """The centre and radius of the ball that fills the hull's end."""
    centres_m, depths_m = _inner_spheres(hull)
    best = np.argmax(centres_m @ direction + 3.5 * depths_m)
    return np.append(centres_m[best], depths_m[best])


def covering_spheres(hull: trimesh.Trimesh, error_m: float, given: np.ndarray | None = None) -> np.ndarray:
    """(N, 4) centres and radii, to be added to a `given` one. They stand out of the hull by under `error_m`, and
    nearly all of its surface is within that of them."""
    centres_m, depths_m = _inner_spheres(hull)
    surface_m, radii_m = trimesh.sample.sample_surface(hull, _SURFACE_POINTS, seed=0)[0], depths_m + 0.6 * error_m
    radii_m = radii_m.clip(max=_MAX_RADIUS_M)
    if given is not None:  # Nothing stands out around a fingertip, which must get close to the table.
        radii_m -= 0.6 * error_m * (np.linalg.norm(centres_m - given[:3], axis=1) < 1.5 * given[3])
    gaps_m = cdist(centres_m, surface_m) - radii_m[:, None]
    bare_m = np.full(len(surface_m), 4 * error_m)
    if given is not None:
        bare_m = np.minimum(bare_m, np.linalg.norm(surface_m - given[:3], axis=1) - given[3])
    chosen: list[int] = []
    while (bare_m > error_m).mean() > _BARE_SHARE and len(chosen) < _MAX_SPHERES:
        is_bare = bare_m > error_m
        chosen.append(int((bare_m[is_bare] - gaps_m[:, is_bare].clip(0.8 * error_m)).clip(0).sum(1).argmax()))
        if chosen[-1] in chosen[:-1]:
            chosen.pop()
            break
        bare_m = np.minimum(bare_m, gaps_m[chosen[-1]])
    return np.column_stack([centres_m[chosen], radii_m[chosen]])
