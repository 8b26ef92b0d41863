import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from my_descriptors import fingertip_spread
from scipy.spatial.distance import pdist
from support import random_hands_m

from hand_grasp_gen import HAND, HandGraspError, Skeleton, describe, f_fid

NAMES = ("identity", "denset", "geometric", "spectral")
HANDS = random_hands_m(20) * 12


@pytest.mark.parametrize("dimensions", [2, 3])
def test_descriptors_match_their_definitions(dimensions):
    poses = HANDS[..., :dimensions]
    assert [describe(poses, name).shape[1] for name in NAMES] == [21 * dimensions, 210, 43, 462]
    np.testing.assert_allclose(describe(poses, "denset"), [pdist(pose) for pose in poses])
    chains = [[2, 3, 4], *([base + step for step in range(4)] for base in (5, 9, 13, 17))]
    for pose, geometric, spectral in zip(poses, describe(poses, "geometric"), describe(poses, "spectral"), strict=True):
        fingers = [np.diff(pose[chain], axis=0) for chain in chains]
        lengths = [np.linalg.norm(bones, axis=1) for bones in fingers]
        cosines = [(b[1:] * b[:-1]).sum(1) / (n[1:] * n[:-1]) for b, n in zip(fingers, lengths, strict=True)]
        expected = [np.linalg.norm(pose[1:] - pose[0], axis=1), *lengths, np.sin(np.arccos(np.concatenate(cosines)))]
        np.testing.assert_allclose(geometric, np.concatenate(expected), atol=1e-7)

        weights = np.zeros((21, 21))
        for start, end in HAND.bones:
            weights[start, end] = weights[end, start] = np.linalg.norm(pose[start] - pose[end])
        values, vectors = np.linalg.eigh(np.diag(weights.sum(1)) - weights)
        np.testing.assert_allclose(spectral[:21], values, atol=1e-9)
        overlaps = abs(spectral[21:].reshape(21, 21) @ vectors)
        np.testing.assert_allclose(overlaps, np.diag(overlaps.diagonal()), atol=1e-7)
        assert np.median(overlaps.diagonal()) == pytest.approx(1)


@given(st.floats(-4, 4), st.floats(-100, 100), st.sampled_from([1, -1]), st.sampled_from(NAMES[1:]))
def test_higher_order_descriptors_ignore_place_turn_and_mirror(angle, shift, mirror, name):
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * [1, mirror]
    np.testing.assert_allclose(describe(HANDS[..., :2] @ turn + shift, name), describe(HANDS[..., :2], name), atol=1e-6)


def test_spectral_seldom_jumps_under_jitter():
    poses = random_hands_m(2000)[..., :2] * 12
    jittered = poses + np.random.default_rng(0).normal(0, 1e-4, poses.shape)
    change = (describe(poses, "spectral") - describe(jittered, "spectral"))[:, 21:].reshape(-1, 21, 21)
    assert (np.linalg.norm(change, axis=2).max(1) > 0.5).mean() < 0.01


@pytest.mark.parametrize("name", NAMES)
def test_gradients_match_finite_differences(name):
    poses = torch.tensor(HANDS[:1, :, :2], requires_grad=True)
    weights = torch.randn(describe(poses, name).shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    (gradient,) = torch.autograd.grad((describe(poses, name) * weights).sum(), poses)
    steps = 1e-7 * torch.eye(42, dtype=torch.float64).view(42, 21, 2)
    numeric = ((describe(poses + steps, name) - describe(poses - steps, name)) * weights).sum(1) / 2e-7
    assert (gradient.flatten() - numeric).norm() < (0.05 if name == "spectral" else 1e-6) * numeric.norm()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_zero_length_bones_give_finite_values_and_gradients(name, dtype):
    poses = torch.tensor(HANDS[:3, :, :2], dtype=dtype)
    poses[0], poses[1, 6:9] = 0, poses[1, 5]
    features = describe(poses.requires_grad_(), name)
    (features - 1).square().sum().backward()
    assert features.isfinite().all()
    assert poses.grad.isfinite().all()


def test_another_skeleton_and_a_users_function():
    gripper = Skeleton(bones=((0, 1), (1, 2), (0, 3), (3, 4)))
    poses = np.random.default_rng(0).normal(size=(300, 5, 3))
    assert [describe(poses, name, gripper).shape[1] for name in NAMES] == [15, 10, 10, 30]
    half_gap = np.linalg.norm(poses[:, 2] - poses[:, 4], axis=1) / 2
    np.testing.assert_allclose(describe(poses, "my_descriptors:fingertip_spread", gripper)[:, 0], half_gap)
    expected = 2 * (half_gap.mean() ** 2 + half_gap.var())
    assert f_fid(poses, 2 * poses, fingertip_spread, gripper) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("poses", "name", "cause"),
    [
        (HANDS, "dense", "did you mean 'denset'"),
        (HANDS, "no_such_package:f", "cannot import"),
        (HANDS[:, :20], "denset", "shape"),
        (HANDS * np.nan, "denset", "not finite"),
        (HANDS, lambda poses, skeleton: poses, "must return"),
    ],
)
def test_bad_input_names_its_cause(poses, name, cause):
    with pytest.raises(HandGraspError, match=cause):
        describe(poses, name)
