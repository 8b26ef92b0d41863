import tracemalloc

import numpy as np
import pytest
from scipy.linalg import sqrtm
from scipy.spatial.distance import cdist, pdist
from support import random_hands_m

from hand_grasp_gen import HandGraspError, PoseStatistics, describe, f_fid
from hand_grasp_gen.evaluation import sample_metrics
from hand_grasp_gen.evaluation.distribution import MetricOptions, Reference, f_fid_score
from hand_grasp_gen.evaluation.frechet import RankWarning
from hand_grasp_gen.evaluation.mmd import MmdReference

NAMES = ("identity", "denset", "geometric", "spectral")
A, B = random_hands_m(1500, seed=1)[..., :2] * 12, random_hands_m(700, seed=2)[..., :2] * 13

pytestmark = pytest.mark.filterwarnings("ignore::hand_grasp_gen.evaluation.frechet.RankWarning")


@pytest.mark.parametrize("name", NAMES[:3])
def test_f_fid_agrees_with_the_matrix_root(name):
    first, second = describe(A, name), describe(B, name)
    covariances = [np.cov(features.T, bias=True) for features in (first, second)]
    spread = np.trace(sum(covariances) - 2 * sqrtm(covariances[0] @ covariances[1]).real)
    assert f_fid(A, B, name) == pytest.approx(np.square(first.mean(0) - second.mean(0)).sum() + spread, rel=1e-6)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("count", [10, 360, 700])
def test_f_fid_agrees_with_singular_values_at_any_rank_and_is_symmetric(name, count):
    first, second = describe(A, name), describe(B[:count], name)
    x, y = ((features - features.mean(0)) / len(features) ** 0.5 for features in (first, second))
    spread = (x**2).sum() + (y**2).sum() - 2 * np.linalg.norm(x @ y.T, "nuc")
    expected = np.square(first.mean(0) - second.mean(0)).sum() + spread
    assert f_fid(A, B[:count], name) == pytest.approx(expected, rel=1e-6)
    assert f_fid(B[:count], A, name) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("count", [2, 10, 700])
def test_a_set_against_itself_is_zero(name, count):
    assert 0 <= f_fid(B[:count] * 100, B[:count] * 100, name) < 1e-6


def test_identity_of_a_moved_set_even_far_from_the_origin():
    assert f_fid(A + 1e6, A + 1e6 + [3, 4], "identity") == pytest.approx(21 * 25, rel=1e-6)


def test_tiny_sets():
    for count in (0, 1):
        with pytest.raises(HandGraspError, match=f"at least 2 poses in each set, not {count}"):
            f_fid(A, B[:count], "denset")
    with pytest.warns(RankWarning, match="1500 reference and 10 scored poses"):
        assert np.isfinite(f_fid(A, B[:10], "denset"))


def test_memory_does_not_grow_with_the_poses():
    poses = np.tile(A, (60, 1, 1))
    tracemalloc.start()
    PoseStatistics.of(poses, "denset")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < poses.nbytes / 4


def test_saved_statistics_score_the_same_and_refuse_a_mismatch(tmp_path):
    path = tmp_path / "reference.npz"
    PoseStatistics.of(A, "geometric", frame="region").save(path)
    loaded = PoseStatistics.load(path, "geometric")
    assert loaded.f_fid(B, frame="region") == pytest.approx(f_fid(A, B, "geometric"), rel=1e-9)
    with pytest.raises(HandGraspError, match="frame region"):
        loaded.f_fid(B)
    with pytest.raises(HandGraspError, match="descriptor geometric, not denset"):
        PoseStatistics.load(path, "denset")
    with pytest.raises(HandGraspError, match="already exists"):
        loaded.save(path)


def test_a_new_version_of_a_descriptor_is_refused(tmp_path):
    def wrist(poses, skeleton):
        return poses[:, 0]

    PoseStatistics.of(A, wrist).save(tmp_path / "wrist.npz")
    wrist.version = 2
    with pytest.raises(HandGraspError, match="descriptor_version 1, not 2"):
        PoseStatistics.load(tmp_path / "wrist.npz", wrist)


def test_mmd_agrees_with_the_whole_kernel_matrix():
    x, y = A.reshape(len(A), -1), B.reshape(len(B), -1)
    width = np.median(pdist(x))
    xx, yy, xy = (np.exp(-cdist(p, q, "sqeuclidean") / (2 * width**2)).mean() for p, q in ((x, x), (y, y), (x, y)))
    reference = MmdReference(A)
    assert reference.score(B) == pytest.approx(np.sqrt(xx + yy - 2 * xy), rel=1e-6)
    assert reference.score(A) < 1e-6


def test_the_interval_is_as_wide_as_repeated_draws_vary_and_covers_their_mean():
    reference, draws = PoseStatistics.of(A, "geometric"), random_hands_m(8000, seed=3)[..., :2] * 13.2
    scores = [f_fid_score(reference, draw) for draw in np.split(draws, 40)]
    values, (lows, highs) = [score.value for score in scores], np.transpose([score.interval for score in scores])
    assert 0.7 < np.mean(highs - lows) / (2 * 1.96 * np.std(values, ddof=1)) < 1.7
    assert np.mean((lows < np.mean(values)) & (np.mean(values) < highs)) >= 0.85


@pytest.mark.parametrize(("real_count", "count"), [(100, 100), (50, 200), (250, 30)])
def test_the_floor_is_what_further_real_poses_score_at_the_same_counts(real_count, count):
    scores, floors = [], []
    for poses in np.split(random_hands_m(24 * (real_count + count), seed=4)[..., :2] * 12, 24):
        reference = Reference(poses[:real_count], "as_given", MetricOptions())
        scores.append([metric(poses[real_count:]) for metric in reference.metrics().values()])
        if len(floors) < 8:
            floors.append([floor.value for floor in reference.floor(count).values() if floor.value])
    np.testing.assert_allclose(np.mean(floors, axis=0), np.mean(scores, axis=0), rtol=0.3)


def test_figures_of_one_target():
    truth = np.zeros((21, 2))
    hands = truth + np.array([[[3, 4]], [[-3, -4]]])
    assert (sample_metrics.variety(hands), sample_metrics.energy_score(hands, truth)) == (10, 0)
    hand = np.column_stack([np.arange(21.0), np.zeros(21)])
    assert sample_metrics.crooked(hand[None]) == 0
    hand[6:8, 1] = 1, -1
    assert sample_metrics.crooked(hand[None]) == 0.25
    mask = np.zeros((50, 50), np.uint8)
    mask[:, :20] = 255
    tips = np.stack([truth + np.array([x, 9]) for x in (5, 22, 30)])
    assert sample_metrics.touches(tips, sample_metrics.gap_to_object(mask), radius_px=50).tolist() == [
        True,
        True,
        False,
    ]
