"""Procedural objects of household size, at rest on z = 0, in metres."""

from collections.abc import Callable

import numpy as np
import trimesh
from trimesh.transformations import rotation_matrix

_SECTIONS = 32
_PROFILE_STEP_M = 0.012


def _turned(profile: list[tuple[float, float]], squareness: float = 0.0, oval: float = 1.0) -> trimesh.Trimesh:
    """A (radius, height) outline, from the axis to the axis, swept round a section between circle and square."""
    points = [np.array(profile[0])]
    for start, end in zip(np.array(profile), np.array(profile[1:]), strict=False):
        inner = np.linspace(0.04, 0.96, 2 + int(np.linalg.norm(end - start) / _PROFILE_STEP_M))
        points += [*(start + share * (end - start) for share in inner), end]  # Rings near corners keep them crisp.
    mesh = trimesh.creation.revolve(np.array(points), sections=_SECTIONS)
    across, radii = mesh.vertices[:, :2], np.linalg.norm(mesh.vertices[:, :2], axis=1, keepdims=True).clip(1e-9)
    section = np.sign(across) * abs(across / radii).round(6) ** (1 - 0.93 * squareness)
    mesh.vertices = np.column_stack([section * radii * [1, oval], mesh.vertices[:, 2]])
    return mesh


def _block(rng: np.random.Generator, size_m: np.ndarray | list[float], squareness: float) -> trimesh.Trimesh:
    radius, height, bevel = size_m[0] / 2, size_m[2], min(size_m) * rng.uniform(0.02, 0.35) * (1.1 - squareness)
    sides = [(radius - bevel, 0), (radius, bevel), (radius, height - bevel), (radius - bevel, height)]
    return _turned([(0, 0), *sides, (0, height)], squareness, size_m[1] / size_m[0])


def _box(rng: np.random.Generator) -> trimesh.Trimesh:
    size_m = rng.permutation([rng.uniform(0.02, 0.085), rng.uniform(0.04, 0.16), rng.uniform(0.05, 0.24)])
    return _block(rng, size_m, squareness=rng.choice([1.0, 1.0, rng.uniform(0.3, 0.9)]))


def _bottle(rng: np.random.Generator) -> trimesh.Trimesh:
    """Also cans, jars and vases."""
    radius, height, shares = rng.uniform(0.022, 0.052), rng.uniform(0.05, 0.26), np.linspace(0, 1, 14)
    belly = 1 + rng.choice([0, 0.15, 0.35]) * np.sin(shares * rng.uniform(2, 8) + rng.uniform(-2, 1))
    neck = np.interp(shares, np.cumsum(rng.uniform([0.45, 0.08], [0.75, 0.25])), [1, rng.choice([1, 0.75, 0.45, 0.3])])
    outline = zip(radius * belly * neck, height * shares, strict=True)
    return _turned([(0, 0), *outline, (0, height)], rng.choice([0, 0, 0.5]), rng.choice([1, 1, 0.6]))


def _vessel(rng: np.random.Generator, radius: float, height: float, foot_share: float) -> trimesh.Trimesh:
    shares, wall = np.linspace(0, 1, 8), rng.uniform(0.003, 0.006)
    radii = radius * (foot_share + (1 - foot_share) * shares ** rng.uniform(0.45, 1))
    outside = list(zip(radii, height * shares, strict=True))
    inside = [(r - wall, max(z, wall * (1 + z / height))) for r, z in reversed(outside)]
    return _turned([(0, 0), *outside, *inside, (0, wall)], rng.choice([0, 0, 0, 0.6]))


def _bowl(rng: np.random.Generator) -> trimesh.Trimesh:
    return _vessel(rng, rng.uniform(0.05, 0.1), rng.uniform(0.04, 0.08), rng.uniform(0.35, 0.8))


def _with_handle(body: trimesh.Trimesh, rng: np.random.Generator) -> trimesh.Trimesh:
    (radius, _, height), ring = body.bounds[1], min(body.extents[2] * rng.uniform(0.28, 0.38), 0.055)
    handle = trimesh.creation.torus(ring, rng.uniform(0.005, 0.01), 20, 8, rotation_matrix(np.pi / 2, [1, 0, 0]))
    handle.update_faces(handle.triangles_center[:, 0] > -0.55 * ring)
    handle.remove_unreferenced_vertices()
    return trimesh.util.concatenate([body, handle.apply_translation([0.92 * radius + 0.35 * ring, 0, 0.55 * height])])


def _mug(rng: np.random.Generator) -> trimesh.Trimesh:
    """Also jugs."""
    return _with_handle(_vessel(rng, rng.uniform(0.033, 0.06), rng.uniform(0.075, 0.18), rng.uniform(0.85, 1)), rng)


def _ball(rng: np.random.Generator) -> trimesh.Trimesh:
    """Fruit, stones and toys: a lumpy ellipsoid."""
    mesh = trimesh.creation.icosphere(3)
    lumps = np.sin(mesh.vertices @ rng.normal(0, 2, (3, 3))).sum(1, keepdims=True) * rng.uniform(0, 0.12)
    mesh.vertices = mesh.vertices * (1 + lumps) * rng.uniform(0.025, 0.048) * np.exp(rng.normal([0.2, 0, 0], 0.2))
    return mesh


def _tool(rng: np.random.Generator) -> trimesh.Trimesh:
    """A handle and a head, lying down. Some have a foot too, and may stand on it."""
    has_foot = rng.random() < 0.5
    thickness, length = rng.uniform([0.028, 0.1], [0.045, 0.15]) if has_foot else rng.uniform([0.01, 0.1], [0.04, 0.22])
    parts = [_block(rng, [thickness, thickness * rng.uniform(1, 1.4), length], rng.uniform(0, 0.6))]
    head_m = rng.uniform([0.4, 0.015, 0.03], [1.6, 0.18, 0.08]) * [thickness, 1, 1]
    parts.append(_block(rng, head_m, rng.random()).apply_translation([0, rng.normal(0, head_m[1] / 6), length - 0.005]))
    if has_foot:
        parts.append(_block(rng, rng.uniform([0.045, 0.05, 0.01], [0.08, 0.11, 0.035]), rng.random()))
    tool = trimesh.util.concatenate(parts)
    return tool if has_foot and rng.random() < 0.8 else tool.apply_transform(rotation_matrix(np.pi / 2, [0, 1, 0]))


def _composite(rng: np.random.Generator) -> trimesh.Trimesh:
    """Kettles, shoes and toys, roughly: a body with smaller parts on it."""
    parts = [(_box, _bottle, _ball, _ball)[rng.integers(4)](rng)]
    parts[0].apply_translation([0, 0, -parts[0].bounds[0, 2]])
    if rng.random() < 0.3 and parts[0].extents[2] > 0.07:
        parts[0] = _with_handle(parts[0], rng)
    for _ in range(rng.integers(1, 4)):
        part = (_box, _bottle, _ball)[rng.integers(3)](rng).apply_scale(rng.uniform(0.35, 0.8))
        part.apply_transform(rotation_matrix(rng.choice([0, 0.7, np.pi / 2]), [0, 1, 0]))
        part.apply_translation(parts[0].vertices[rng.integers(len(parts[0].vertices))] - part.bounds.mean(0))
        parts.append(part.apply_translation([0, 0, max(-part.bounds[0, 2], 0)]))
    return trimesh.util.concatenate(parts)


def _can(rng: np.random.Generator) -> trimesh.Trimesh:
    width = rng.uniform(0.045, 0.105)
    return _block(rng, [width, width, rng.uniform(0.03, 0.2)], squareness=0.0) if rng.random() < 0.5 else _tin(rng)


def _tin(rng: np.random.Generator) -> trimesh.Trimesh:
    """Also tubs, which widen toward the lid."""
    radius, height = rng.uniform(0.025, 0.055), rng.uniform(0.035, 0.15)
    return _turned([(0, 0), (radius * rng.choice([1, 1, 0.8]), 0), (radius, height), (0, height)])


def _carton(rng: np.random.Generator) -> trimesh.Trimesh:
    return _block(rng, rng.uniform([0.04, 0.12, 0.16], [0.08, 0.21, 0.3]), squareness=1.0)


def _flat(rng: np.random.Generator) -> trimesh.Trimesh:
    """Books, phones, sponges and plates."""
    if rng.random() < 0.2:
        return _vessel(rng, rng.uniform(0.06, 0.11), rng.uniform(0.018, 0.035), rng.uniform(0.5, 0.7))
    return _block(rng, rng.uniform([0.04, 0.07, 0.01], [0.12, 0.19, 0.035]), rng.choice([1.0, 0.8, 0.4]))


def _small(rng: np.random.Generator) -> trimesh.Trimesh:
    mesh = (_box, _bottle, _ball, _tin)[rng.integers(4)](rng)
    return mesh.apply_scale(max(rng.uniform(0.03, 0.07) / mesh.extents.max(), 0.015 / mesh.extents.min()))


def _large(rng: np.random.Generator) -> trimesh.Trimesh:
    """Wider than a hand opens, whichever way."""
    return _block(rng, rng.uniform([0.15, 0.16, 0.15], [0.24, 0.3, 0.26]), rng.choice([1.0, 0.5, 0.0]))


def _shoe(rng: np.random.Generator) -> trimesh.Trimesh:
    length, width, height = rng.uniform([0.17, 0.06, 0.06], [0.29, 0.1, 0.12])
    heel = _vessel(rng, width / 2, height, 0.95).apply_scale([0.55 * length / width, 1, 1])
    front = _block(rng, [0.62 * length, width, 0.8 * height], rng.uniform(0.2, 0.5))
    slope = np.interp(front.vertices[:, 0], front.bounds[:, 0], [1, rng.uniform(0.3, 0.55)])
    front.vertices = front.vertices * np.column_stack([np.ones((len(slope), 2)), slope])
    return trimesh.util.concatenate([heel, front.apply_translation([0.41 * length, 0, 0])])


def _toy(rng: np.random.Generator) -> trimesh.Trimesh:
    """An animal: a body on four legs, with a head and a tail."""
    radii, leg = rng.uniform([0.035, 0.018, 0.02], [0.08, 0.04, 0.04]), rng.uniform(0.01, 0.05)
    parts = [trimesh.creation.icosphere(2).apply_scale(radii)]
    for x, y in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
        limb = _block(rng, [0.6 * radii[1], 0.6 * radii[1], leg + radii[2]], 0.0)
        parts.append(limb.apply_translation([0.55 * x * radii[0], 0.55 * y * radii[1], -leg - radii[2]]))
    for end, sizes in ((1, ([0.8, 0.5, 0.5], [1.3, 0.9, 1.2])), (-1, ([0.6, 0.2, 0.2], [1.6, 0.4, 0.4]))):
        part = trimesh.creation.icosphere(2).apply_scale(radii[1] * rng.uniform(*sizes))
        parts.append(part.apply_translation([end * radii[0], 0, rng.uniform(0, 0.7) * radii[2]]))
    return trimesh.util.concatenate(parts)


SHAPES: dict[str, Callable[[np.random.Generator], trimesh.Trimesh]] = {
    "box": _box,
    "bottle": _bottle,
    "bowl": _bowl,
    "mug": _mug,
    "ball": _ball,
    "tool": _tool,
    "composite": _composite,
}
"""What the synthesiser makes grasps for."""

HOUSEHOLD_SHAPES = SHAPES | {
    "can": _can,
    "carton": _carton,
    "flat": _flat,
    "small": _small,
    "large": _large,
    "shoe": _shoe,
    "toy": _toy,
}
"""What simulated scenes hold: also things that are hard or impossible to pick up."""


def procedural_mesh(kind: str, rng: np.random.Generator) -> trimesh.Trimesh:
    mesh = HOUSEHOLD_SHAPES[kind](rng)
    return mesh.apply_translation([0, 0, -mesh.bounds[0, 2]])
