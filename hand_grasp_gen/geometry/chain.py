"""Any jointed hand, human or robot: a tree of hinges and sliders that carries spheres."""

from typing import NamedTuple

import numpy as np

from hand_grasp_gen.compiled import kernel

Vector = tuple[float, float, float]


class Chain(NamedTuple):
    """All vectors are in the base's frame, with every joint at 0. Link 0 is the base, and joint j moves link j + 1.

    J joints follow D angles: each is `gain * angle + offset` of its driver, which makes mimic joints plain ones.
    """

    parents: np.ndarray
    """(J,) the link that each joint sits on. Parents come first."""
    pivots_m: np.ndarray
    axes: np.ndarray
    slides: np.ndarray
    drivers: np.ndarray
    gains: np.ndarray
    offsets: np.ndarray
    lower: np.ndarray
    """(D,)."""
    upper: np.ndarray
    links: np.ndarray
    """(P,) the link that carries each sphere."""
    centres_m: np.ndarray
    radii_m: np.ndarray
    pairs: np.ndarray
    """(K, 2) spheres that must stay out of each other."""

    @classmethod
    def of(cls, **arrays: object) -> "Chain":
        """With the types that the kernels were compiled for."""
        kinds = {"slides": bool} | dict.fromkeys(("parents", "drivers", "links", "pairs"), np.int64)
        return cls(**{name: np.array(array, kinds.get(name, np.float64), order="C") for name, array in arrays.items()})

    def posed_m(self, poses: np.ndarray, angles: np.ndarray) -> np.ndarray:
        """The (B, P, 3) centres for (B, 4, 4) poses of the base and (B, D) angles."""
        centres_m, links = np.empty((len(poses), *self.centres_m.shape)), np.empty((len(self.parents) + 1, 4, 4))
        _pose_all(self, np.array(poses, float, order="C"), np.array(angles, float, order="C"), links, centres_m)
        return centres_m


@kernel
def turned(vector: Vector, axis: Vector, cos: float, sin: float) -> Vector:
    """Rodrigues' formula, for a unit axis."""
    (x, y, z), (a, b, c) = vector, axis
    along = (a * x + b * y + c * z) * (1 - cos)
    return (
        x * cos + (b * z - c * y) * sin + a * along,
        y * cos + (c * x - a * z) * sin + b * along,
        z * cos + (a * y - b * x) * sin + c * along,
    )


@kernel
def row(vectors: np.ndarray, i: int) -> Vector:
    return vectors[i, 0], vectors[i, 1], vectors[i, 2]


@kernel
def mapped(poses: np.ndarray, i: int, vector: Vector, shift: float) -> Vector:
    """Through pose i. `shift` is 1 for a point and 0 for a direction."""
    x, y, z = vector
    return (
        poses[i, 0, 0] * x + poses[i, 0, 1] * y + poses[i, 0, 2] * z + poses[i, 0, 3] * shift,
        poses[i, 1, 0] * x + poses[i, 1, 1] * y + poses[i, 1, 2] * z + poses[i, 1, 3] * shift,
        poses[i, 2, 0] * x + poses[i, 2, 1] * y + poses[i, 2, 2] * z + poses[i, 2, 3] * shift,
    )


@kernel
def move_pose(
    poses: np.ndarray, source: int, goal: int, pivot: Vector, axis: Vector, angle: float, shift: Vector
) -> None:
    """Write pose `source`, turned about the line through `pivot` and then shifted, to pose `goal`."""
    cos, sin = np.cos(angle), np.sin(angle)
    for k in range(4):
        share = 1.0 if k == 3 else 0.0
        x, y, z = poses[source, 0, k], poses[source, 1, k], poses[source, 2, k]
        x, y, z = turned((x - share * pivot[0], y - share * pivot[1], z - share * pivot[2]), axis, cos, sin)
        poses[goal, 0, k], poses[goal, 1, k] = x + share * (pivot[0] + shift[0]), y + share * (pivot[1] + shift[1])
        poses[goal, 2, k] = z + share * (pivot[2] + shift[2])


@kernel
def pose_links(
    chain: Chain, poses: np.ndarray, hand: int, angles: np.ndarray, links: np.ndarray, centres_m: np.ndarray
) -> None:
    """Fill in the (J + 1, 4, 4) poses of one hand's links, and its (P, 3) centres."""
    for i in range(3):
        for k in range(4):
            links[0, i, k] = poses[hand, i, k]
    for j in range(len(chain.parents)):
        parent, value = chain.parents[j], chain.gains[j] * angles[chain.drivers[j]] + chain.offsets[j]
        pivot, axis = mapped(links, parent, row(chain.pivots_m, j), 1.0), mapped(links, parent, row(chain.axes, j), 0.0)
        slid = value if chain.slides[j] else 0.0
        move_pose(links, parent, j + 1, pivot, axis, value - slid, (axis[0] * slid, axis[1] * slid, axis[2] * slid))
    for i in range(len(centres_m)):
        centres_m[i, 0], centres_m[i, 1], centres_m[i, 2] = mapped(links, chain.links[i], row(chain.centres_m, i), 1.0)


@kernel
def _pose_all(chain: Chain, poses: np.ndarray, angles: np.ndarray, links: np.ndarray, centres_m: np.ndarray) -> None:
    for hand in range(len(poses)):
        pose_links(chain, poses, hand, angles[hand], links, centres_m[hand])
