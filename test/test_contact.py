import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from hand_grasp_gen.contact.human import postures_of
from hand_grasp_gen.contact.solver import Goals, solve
from hand_grasp_gen.geometry.chain import Chain
from hand_grasp_gen.geometry.vectors import unit
from hand_grasp_gen.hand.model import human_hand
from hand_grasp_gen.models.lift_score import LiftScore, load_lift_score
from hand_grasp_gen.scene.field import Field

SEEDS = st.integers(0, 2**32 - 1)


def random_chain(rng):
    """Two branches, with a slider and a mimic joint."""
    return Chain.of(
        parents=[0, 1, 2, 0, 4],
        pivots_m=rng.normal(0, 0.04, (5, 3)),
        axes=unit(rng.normal(size=(5, 3))),
        slides=[0, 0, 0, 1, 0],
        drivers=[0, 1, 1, 2, 3],
        gains=[1, 1, 0.6, 0.05, 1],
        offsets=[0, 0, 0.2, 0, 0],
        lower=[-1] * 4,
        upper=[1] * 4,
        links=[0, 0, 0, 1, 2, 3, 3, 4, 5, 5],
        centres_m=rng.normal(0, 0.06, (10, 3)),
        radii_m=[0.01] * 10,
        pairs=np.empty((0, 2)),
    )


def pose_of(vector):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec(vector[3:6]).as_matrix(), vector[:3]
    return pose[None]


@given(SEEDS)
def test_a_chain_moves_as_its_joints_do_one_by_one_from_the_tip(seed):
    rng = np.random.default_rng(seed)
    chain, pose, angles = random_chain(rng), pose_of(rng.normal(size=6)), rng.uniform(-1, 1, (1, 4))
    for posed_m, point_m, link in zip(chain.posed_m(pose, angles)[0], chain.centres_m, chain.links, strict=True):
        while link:
            j = link - 1
            motion = chain.axes[j] * (chain.gains[j] * angles[0, chain.drivers[j]] + chain.offsets[j])
            turned_m = Rotation.from_rotvec(motion).apply(point_m - chain.pivots_m[j]) + chain.pivots_m[j]
            point_m, link = point_m + motion if chain.slides[j] else turned_m, chain.parents[j]
        np.testing.assert_allclose(posed_m, pose[0, :3] @ [*point_m, 1], atol=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_the_solver_finds_scipys_minimum_within_the_limits(seed):
    rng = np.random.default_rng(seed)
    chain, rest = random_chain(rng), np.zeros((1, 4))
    anchors_m = chain.posed_m(pose_of(rng.normal(0, 0.1, 6)), np.array([[1.4, -0.5, 0.3, 0.6]])) + rng.normal(
        0, 0.003, (10, 3)
    )
    goals = Goals.of(chain, rest, anchors_m=anchors_m, anchor_weights=1e4, stiffness=0.25 * np.eye(4))

    def errors(x):
        return [*100 * (chain.posed_m(pose_of(x), x[None, 6:]) - anchors_m).ravel(), *0.5 * x[6:]]

    best = least_squares(errors, np.zeros(10), bounds=np.outer([-1, 1], [9] * 6 + [1] * 4), xtol=1e-12).x
    poses, angles = solve(chain, np.eye(4)[None], rest, goals, 200)
    np.testing.assert_allclose(angles[0], best[6:], atol=2e-3)
    np.testing.assert_allclose(poses, pose_of(best), atol=2e-3)


@pytest.mark.parametrize("barrier", ["solid", "obstacles", "support"])
def test_an_anchor_cannot_draw_a_hand_into_anything_in_any_of_its_postures(barrier):
    hand, angles, slab = human_hand(), np.full((1, 20), 0.3), np.zeros((30, 90, 90), bool)
    slab[:11] = True
    pose, top_m = pose_of([0, 0, 0.25, 0, 1.6, 0]), 0.0 if barrier == "support" else 0.1
    fields = {} if barrier == "support" else {barrier: Field.of(slab, np.array([-0.45, -0.45, 0]), 0.01, 6)}
    anchors_m, shifts_m = hand.posed_m(pose, angles) - [0, 0, 0.27 - top_m], [[0, 0, 0], [0, 0, -0.02]]
    goals = Goals.of(hand, angles, 2, 3e5, anchors_m=anchors_m, anchor_weights=100, sweep_shifts_m=shifts_m)
    lowest_m = (hand.posed_m(*solve(hand, pose, angles, goals, 80, **fields))[..., 2] - hand.radii_m).min()
    assert lowest_m == pytest.approx(top_m + 0.02, abs=0.002)


@given(SEEDS, st.sampled_from(["left", "right"]), st.floats(0.12, 0.25))
def test_joints_give_back_the_pose_and_angles_that_made_them(seed, side, length_m):
    rng, hand = np.random.default_rng(seed), human_hand(side, length_m)
    pose, angles = pose_of(rng.normal(size=6)), rng.uniform(0.8 * hand.lower, 0.8 * hand.upper)[None]
    postures = postures_of(hand.posed_m(pose, angles)[:, :21], side)
    np.testing.assert_allclose(postures.wrist_poses, pose, atol=1e-4)
    np.testing.assert_allclose(postures.angles, angles, atol=5e-3)
    assert postures.lengths_m[0] == pytest.approx(length_m)
    assert postures.errors_m[0] < 1e-5


def test_a_stored_score_is_its_network(tmp_path):
    rng = np.random.default_rng(0)
    (w, b), (v, c) = layers = [
        (rng.normal(size=s).astype("f2").astype("f4"), np.ones(s[1], "f4")) for s in ((9, 33), (33, 1))
    ]
    LiftScore(tuple(layers)).save(tmp_path / "score")
    features = rng.normal(size=(7, 9)).astype("f4")
    expected = ((features @ w + b).clip(0) @ v + c)[:, 0]
    np.testing.assert_allclose(load_lift_score(tmp_path / "score").logits(features), expected, atol=1e-4)
