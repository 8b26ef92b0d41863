"""A robot hand as the solver takes it: spheres in place of its collision shapes, sorted by finger."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import trimesh

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.chain import Chain
from hand_grasp_gen.geometry.vectors import cross, unit
from hand_grasp_gen.robot.layout import Layout, held_but_for
from hand_grasp_gen.robot.shapes import covering_spheres, end_sphere, hull_of
from hand_grasp_gen.robot.urdf import carrying, in_base_m, moved_by

# How far the spheres may differ from the shapes, in lengths of a finger.
_TIP_ERROR, _FINGER_ERROR, _PALM_ERROR, _ARM_ERROR = 0.035, 0.055, 0.07, 0.12
_ARM_FROM_LENGTHS = 1.1


@dataclass(frozen=True, eq=False)
class Body:
    layout: Layout
    chain: Chain
    """Only the fingers move; a wrist is held straight."""
    starts: np.ndarray
    """(F + 1,): the first sphere of each finger, and of the rest. A finger starts with its pad and its last joint."""

    @property
    def pads(self) -> np.ndarray:
        return self.starts[:-1]

    @cached_property
    def sides(self) -> np.ndarray:
        """(F,): of a pinch; -1 for the thumb, and 1 for the fingers."""
        return np.r_[-1, np.ones(len(self.pads) - 1)]

    @cached_property
    def fingers(self) -> np.ndarray:
        """(P,): each sphere's finger, or F."""
        return np.searchsorted(self.starts, np.arange(len(self.chain.links)), "right") - 1

    @cached_property
    def finger_angles(self) -> np.ndarray:
        """(F, D): the angles that move each finger."""
        return self.layout.finger_joints @ np.eye(len(self.chain.lower), dtype=bool)[self.chain.drivers]

    @cached_property
    def palm(self) -> np.ndarray:
        """Four spheres, far apart, that hold the base."""
        own = np.arange(self.starts[-1], len(self.fingers))
        centres_m = self.chain.centres_m[own]
        apart_m = np.linalg.norm(centres_m - self.layout.roots_m.mean(0), axis=1)
        return own[spread_out(centres_m, 4, apart_m < apart_m.min() + self.layout.finger_length_m)]

    @cached_property
    def outer(self) -> Chain:
        """It carries only the spheres of the fingers' last links."""
        chain = self.chain
        own = np.isin(chain.links, chain.links[self.pads]) & (chain.radii_m > 0)
        return carrying(chain, chain.links[own], chain.centres_m[own], chain.radii_m[own])

    @cached_property
    def _levers(self) -> Chain:
        """It carries the pads, and two points on each joint's axis."""
        chain, joints = self.chain, np.arange(len(self.chain.parents)) + 1
        points_m = np.vstack([chain.centres_m[self.pads], chain.pivots_m, chain.pivots_m + chain.axes])
        return carrying(chain, [*chain.links[self.pads], *joints, *joints], points_m)

    def torques(self, poses: np.ndarray, angles: np.ndarray, forces: np.ndarray) -> np.ndarray:
        """(B, F, D): what the drives must give for each pad to press with its (B, F, 3) force."""
        chain, count = self.chain, len(self.pads)
        pads_m, pivots_m, ends_m = np.split(self._levers.posed_m(poses, angles), [count, -len(chain.parents)], axis=1)
        axes, turned = (ends_m - pivots_m).transpose(0, 2, 1), cross(pivots_m, ends_m - pivots_m).transpose(0, 2, 1)
        torques = np.where(chain.slides, forces @ axes, cross(pads_m, forces) @ axes + forces @ turned)
        return (torques * self.layout.finger_joints * chain.gains) @ np.eye(len(chain.lower))[chain.drivers]


def spread_out(points_m: np.ndarray, count: int, allowed: np.ndarray) -> list[int]:
    """Each next point is the furthest from those before."""
    chosen, apart_m = [], np.linalg.norm(points_m - points_m[allowed].mean(0), axis=1)
    for _ in range(count):
        chosen.append(int(np.where(allowed, apart_m, -1).argmax()))
        own_m = np.linalg.norm(points_m - points_m[chosen[-1]], axis=1)
        apart_m = own_m if len(chosen) == 1 else np.minimum(apart_m, own_m)
    return chosen


def _finger_spheres(layout: Layout, finger: int, hulls: dict[int, trimesh.Trimesh]) -> list[tuple[int, np.ndarray]]:
    chain, length_m = layout.chain, layout.finger_length_m
    last, tip_m = chain.links[layout.tips[finger]], chain.centres_m[layout.tips[finger]]
    # A file may name a link short of the tip.
    while beyond := [link for link in hulls if chain.parents[link - 1] == last]:
        last = beyond[0]
    if last not in hulls:
        raise InputError(f"picks need <collision> shapes on the fingertips, and {layout.urdf.path} lacks some")
    pivot_m = chain.pivots_m[last - 1]
    if last != chain.links[layout.tips[finger]] or np.linalg.norm(tip_m - pivot_m) < 0.1 * length_m:
        tip_m = hulls[last].centroid
    pad = end_sphere(hulls[last], unit(tip_m - pivot_m))
    spheres = [(last, pad), (last, np.append(pivot_m, 0))]
    spheres += [(last, sphere) for sphere in covering_spheres(hulls[last], _TIP_ERROR * length_m, pad)]
    for link in hulls.keys() - {last}:
        spheres += [(link, sphere) for sphere in covering_spheres(hulls[link], _FINGER_ERROR * length_m)]
    return spheres


def _pairs(body: Body) -> np.ndarray:
    """Spheres of different fingers, or of a finger's outer links and the rest, but for those that touch as built."""
    chain, fingers = body.chain, body.fingers
    first, second = np.triu_indices(len(fingers), 1)
    depths = (moved_by(chain) @ body.layout.finger_joints.any(0).astype(int))[chain.links]
    is_outer = depths >= np.append(depths[body.pads] - 1, 0)[fingers]
    kept = (fingers[first] != fingers[second]) & (is_outer[first] | (fingers[second] < len(body.pads)))
    pairs = np.column_stack([first, second])[kept & (chain.radii_m[first] * chain.radii_m[second] > 0)]
    return pairs[pair_gaps_m(chain._replace(pairs=pairs), in_base_m(chain, body.layout.bent(0)[None]))[0] > 0]


def pair_gaps_m(chain: Chain, centres_m: np.ndarray) -> np.ndarray:
    """(..., K) from (..., P, 3)."""
    first, second = chain.pairs.T
    across_m = centres_m.take(first, -2) - centres_m.take(second, -2)
    return np.sqrt(np.einsum("...i,...i", across_m, across_m)) - chain.radii_m[first] - chain.radii_m[second]


def body_of(layout: Layout, hulls: dict[str, trimesh.Trimesh]) -> Body:
    if (
        len(layout.tips) < 3
        or not 0 < layout.human_joints[layout.tips[0]] <= 4
        or not layout.finger_joints.any(1).all()
    ):
        raise InputError("picks need a retargeting file that names a thumb and at least two fingers, which all move")
    chain, length_m, finger_count = layout.chain, layout.finger_length_m, len(layout.tips)
    shared = moved_by(chain) @ layout.finger_joints.T.astype(int)
    finger_of = np.where(shared.any(1), shared.argmax(1), finger_count)
    parts: list[dict[int, trimesh.Trimesh]] = [{} for _ in range(finger_count)]
    rest = [(0, np.append(root_m, 0)) for root_m in layout.roots_m]
    for name, hull in hulls.items():
        link = layout.urdf.links[name][0]
        if finger_of[link] < finger_count:
            own = parts[finger_of[link]]
            own[link] = hull_of(np.vstack([own[link].vertices, hull.vertices])) if link in own else hull
            continue
        is_arm = np.linalg.norm(hull.centroid - layout.roots_m.mean(0)) > _ARM_FROM_LENGTHS * length_m
        rest += [(link, s) for s in covering_spheres(hull, (_ARM_ERROR if is_arm else _PALM_ERROR) * length_m)]
    groups = [*(_finger_spheres(layout, finger, own) for finger, own in enumerate(parts)), rest]
    links, spheres = map(np.array, zip(*(entry for group in groups for entry in group), strict=True))
    is_free = np.isin(np.arange(len(chain.lower)), chain.drivers[layout.finger_joints.any(0)])
    chain = held_but_for(carrying(chain, links, spheres[:, :3], spheres[:, 3]), is_free)
    body = Body(layout, chain, np.cumsum([0, *map(len, groups[:-1])]))
    return Body(layout, chain._replace(pairs=np.ascontiguousarray(_pairs(body))), body.starts)
