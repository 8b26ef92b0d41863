"""Fitting jointed hands to distance fields, by damped Gauss-Newton steps on the base's pose and the joints' angles.

Every cost is a weight times a square, in metres and radians.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hand_grasp_gen.compiled import kernel
from hand_grasp_gen.geometry.chain import Chain, Vector, mapped, move_pose, pose_links, row
from hand_grasp_gen.scene.field import Field, read, within

CM = 0.01
_BASE_FREEDOMS = 6
_TOUCH_REACH_M = 0.012  # A sphere that is further from its place is soon left alone: it has nothing to touch.
_BRAKE_REACH_M, _BRAKE_SHARE = 0.003, 0.15
_SHIFT_DAMPING, _TURN_DAMPING, _BEND_DAMPING = 3000.0, 8.0, 1.5
_MAX_SHIFT_M, _MAX_BEND = 0.02, 0.4


class Goals(NamedTuple):
    """What B hands of P spheres and D angles want. Make them with `of`."""

    anchors_m: np.ndarray
    """(B, P, 3) places to which the centres are drawn, with (B, P) weights."""
    anchor_weights: np.ndarray
    gaps_m: np.ndarray
    """(B, P) wanted gaps between the spheres and the object, with (B, P) weights."""
    touch_weights: np.ndarray
    rest_angles: np.ndarray
    """(B, D), to which the (D, D) `stiffness` pulls."""
    stiffness: np.ndarray
    sweep_bends: np.ndarray
    """(B, S, D) angles and (B, S, 3) shifts that are added to give S postures that must be free. The first adds 0."""
    sweep_shifts_m: np.ndarray
    margins_m: np.ndarray
    """(B, S, 3): how far each of those must stay from the object, from the obstacles and from the support."""
    clearance_weight: float

    @classmethod
    def of(
        cls, chain: Chain, rest_angles: np.ndarray, sweeps: int = 1, clearance_weight: float = 0.0, **given: ArrayLike
    ) -> "Goals":
        """What is given is broadcast to its shape, and the rest is 0."""
        (hands, angles), spheres = rest_angles.shape, len(chain.radii_m)
        shapes: dict[str, tuple[int, ...]] = dict.fromkeys(
            ("anchor_weights", "gaps_m", "touch_weights"), (hands, spheres)
        )
        shapes |= dict.fromkeys(("sweep_shifts_m", "margins_m"), (hands, sweeps, 3))
        shapes |= {"anchors_m": (hands, spheres, 3), "sweep_bends": (hands, sweeps, angles), "stiffness": (angles,) * 2}
        arrays = {name: np.zeros(shape) for name, shape in shapes.items()}
        for name, values in given.items():
            arrays[name][:] = values
        return cls(
            **arrays, rest_angles=np.array(rest_angles, float, order="C"), clearance_weight=float(clearance_weight)
        )


class _Work(NamedTuple):
    """One hand's normal equations, the sparse row that is being added to them, and its posture of the moment."""

    matrix: np.ndarray
    gradient: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    angles: np.ndarray
    links: np.ndarray
    centres_m: np.ndarray


def solve(
    chain: Chain,
    poses: np.ndarray,
    angles: np.ndarray,
    goals: Goals,
    steps: int,
    solid: Field | None = None,
    obstacles: Field | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Better (B, 4, 4) poses and (B, D) angles, within the limits. Each hand's result depends on its own row alone."""
    poses, angles = np.array(poses, float, order="C"), np.array(angles.clip(chain.lower, chain.upper), float, order="C")
    size, longest = _BASE_FREEDOMS + len(chain.lower), _BASE_FREEDOMS + 2 * len(chain.parents)
    equations = np.empty((size, size)), np.empty(size), np.empty(longest, np.uint64), np.empty(longest)
    posture = np.empty(len(chain.lower)), np.empty((len(chain.parents) + 1, 4, 4)), np.empty(chain.centres_m.shape)
    fields = solid or Field.empty(), obstacles or Field.empty()
    _solve(chain, goals, *fields, poses, angles, steps, _Work(*equations, *posture))
    return poses, angles


@kernel
def _solve(
    chain: Chain,
    goals: Goals,
    solid: Field,
    obstacles: Field,
    poses: np.ndarray,
    angles: np.ndarray,
    steps: int,
    work: _Work,
) -> None:
    for hand in range(len(poses)):
        for step in range(steps):
            _start_equations(goals, angles, hand, 0.3 + 10 * (step / steps) ** 4, work)
            middle = _add_contacts(chain, goals, solid, obstacles, poses, angles, hand, work)
            _take_step(chain, poses, angles, hand, middle, work)


@kernel
def _start_equations(goals: Goals, angles: np.ndarray, hand: int, damping: float, work: _Work) -> None:
    matrix, gradient = work.matrix, work.gradient
    for i in range(len(gradient)):
        gradient[i] = 0
        for k in range(len(gradient)):
            matrix[i, k] = 0
        matrix[i, i] = damping * (_SHIFT_DAMPING if i < 3 else _TURN_DAMPING if i < _BASE_FREEDOMS else _BEND_DAMPING)
    for i in range(angles.shape[1]):
        for k in range(angles.shape[1]):
            matrix[_BASE_FREEDOMS + i, _BASE_FREEDOMS + k] += goals.stiffness[i, k]
            gradient[_BASE_FREEDOMS + i] += goals.stiffness[i, k] * (angles[hand, k] - goals.rest_angles[hand, k])


@kernel
def _add_contacts(
    chain: Chain,
    goals: Goals,
    solid: Field,
    obstacles: Field,
    poses: np.ndarray,
    angles: np.ndarray,
    hand: int,
    work: _Work,
) -> Vector:
    """Returns the point about which the base turns."""
    centres_m, firmness, middle = work.centres_m, goals.clearance_weight, (0.0, 0.0, 0.0)
    for sweep in range(goals.margins_m.shape[1]):
        is_bent = sweep == 0
        for i in range(angles.shape[1]):
            angle = angles[hand, i] + goals.sweep_bends[hand, sweep, i]
            is_bent, work.angles[i] = is_bent or angle != work.angles[i], angle
        if is_bent:
            pose_links(chain, poses, hand, work.angles, work.links, centres_m)
        if sweep == 0:
            middle = mapped(work.links, 0, row(chain.pivots_m, len(chain.parents) // 2), 1.0)
        shift, margins = row(goals.sweep_shifts_m[hand], sweep), row(goals.margins_m[hand], sweep)
        for i in range(len(centres_m)):
            if sweep == 0 and goals.anchor_weights[hand, i] > 0:
                for k in range(3):
                    error_m, way = (
                        centres_m[i, k] - goals.anchors_m[hand, i, k],
                        (1.0 * (k == 0), 1.0 * (k == 1), 1.0 * (k == 2)),
                    )
                    _add_row(chain, work, middle, i, i, way, error_m, goals.anchor_weights[hand, i])
            if firmness == 0:
                continue
            x, y, z = centres_m[i, 0] + shift[0], centres_m[i, 1] + shift[1], centres_m[i, 2] + shift[2]
            for kind in range(3):
                distance_m, a, b, c = (z, 0.0, 0.0, 1.0) if kind == 2 else read(obstacles if kind else solid, x, y, z)
                gap_m = distance_m - chain.radii_m[i]
                error_m, weight = gap_m - margins[kind], firmness
                if error_m > 0 and kind + sweep == 0 and goals.touch_weights[hand, i] > 0:
                    error_m = gap_m - goals.gaps_m[hand, i]
                    weight = goals.touch_weights[hand, i] / (1 + (error_m / _TOUCH_REACH_M) ** 2)
                elif error_m > 0:
                    # A sphere that has just come free is braked, or the next step would throw it back in.
                    error_m, weight = 0.0, _BRAKE_SHARE * firmness if error_m < _BRAKE_REACH_M else 0.0
                if weight > 0:
                    _add_row(chain, work, middle, i, i, (a, b, c), error_m, weight)
        for pair in range(len(chain.pairs) if firmness > 0 and is_bent else 0):
            i, k = chain.pairs[pair, 0], chain.pairs[pair, 1]
            a, b, c = (
                centres_m[i, 0] - centres_m[k, 0],
                centres_m[i, 1] - centres_m[k, 1],
                centres_m[i, 2] - centres_m[k, 2],
            )
            apart_m, least_m = a * a + b * b + c * c, chain.radii_m[i] + chain.radii_m[k]
            if apart_m < least_m * least_m:
                apart_m = np.sqrt(apart_m) + 1e-6
                _add_row(
                    chain, work, middle, i, k, (a / apart_m, b / apart_m, c / apart_m), apart_m - least_m, firmness
                )
    return middle


@kernel
def _add_row(
    chain: Chain, work: _Work, middle: Vector, sphere: int, other: int, way: Vector, error_m: float, weight: float
) -> None:
    """The error grows as the sphere moves along `way`, and as the `other` one, unless it is the same, moves against."""
    columns, values, count = work.columns, work.values, 0
    if other == sphere:
        count, torque = _BASE_FREEDOMS, _torque(row(work.centres_m, sphere), middle, way)
        for k in range(3):
            columns[k], values[k], columns[3 + k], values[3 + k] = k, way[k], 3 + k, torque[k]
    for end in range(1 if other == sphere else 2):
        moved = other if end else sphere
        link, centre = chain.links[moved], row(work.centres_m, moved)
        while link > 0:
            j = link - 1
            axis, pivot = (
                mapped(work.links, link, row(chain.axes, j), 0.0),
                mapped(work.links, link, row(chain.pivots_m, j), 1.0),
            )
            effect = way if chain.slides[j] else _torque(centre, pivot, way)
            values[count] = (
                (1 - 2 * end) * chain.gains[j] * (axis[0] * effect[0] + axis[1] * effect[1] + axis[2] * effect[2])
            )
            columns[count], count, link = _BASE_FREEDOMS + chain.drivers[j], count + 1, chain.parents[j]
    for i in range(count):
        weighted = weight * values[i]
        work.gradient[columns[i]] += weighted * error_m
        for k in range(count):
            work.matrix[columns[i], columns[k]] += weighted * values[k]


@kernel
def _torque(point: Vector, pivot: Vector, force: Vector) -> Vector:
    x, y, z = point[0] - pivot[0], point[1] - pivot[1], point[2] - pivot[2]
    return y * force[2] - z * force[1], z * force[0] - x * force[2], x * force[1] - y * force[0]


@kernel
def _take_step(chain: Chain, poses: np.ndarray, angles: np.ndarray, hand: int, middle: Vector, work: _Work) -> None:
    matrix, step, size = work.matrix, work.gradient, len(work.gradient)
    for i in range(angles.shape[1]):  # A joint that presses on its limit is held, so that the others take over.
        angle, pull = angles[hand, i], -step[_BASE_FREEDOMS + i]
        if (angle <= chain.lower[i] and pull < 0) or (angle >= chain.upper[i] and pull > 0):
            matrix[_BASE_FREEDOMS + i, _BASE_FREEDOMS + i] += 1e6
    # Gaussian elimination from the fingertips inward: fingers share only the base, so most entries stay 0.
    for i in range(size - 1, 0, -1):
        for k in range(i):
            if matrix[i, k] != 0:
                factor = matrix[i, k] / matrix[i, i]
                step[k] -= factor * step[i]
                for m in range(k + 1):
                    matrix[k, m] -= factor * matrix[i, m]
    for i in range(size):
        total = step[i]
        for k in range(i):
            total += matrix[i, k] * step[k]
        step[i] = -total / matrix[i, i]
    turn = np.sqrt(step[3] * step[3] + step[4] * step[4] + step[5] * step[5]) + 1e-12
    excess = np.sqrt(step[0] * step[0] + step[1] * step[1] + step[2] * step[2]) / _MAX_SHIFT_M + turn / _MAX_BEND
    share = 1 / excess if excess > 1 else 1.0
    axis, shift = (step[3] / turn, step[4] / turn, step[5] / turn), (share * step[0], share * step[1], share * step[2])
    move_pose(poses, hand, hand, middle, axis, share * turn, shift)
    for i in range(angles.shape[1]):
        bend = within(share * step[_BASE_FREEDOMS + i], -_MAX_BEND, _MAX_BEND)
        angles[hand, i] = within(angles[hand, i] + bend, chain.lower[i], chain.upper[i])
