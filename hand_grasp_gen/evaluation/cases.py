"""The annotations that a method is scored on, and the scores that look at each one's picture and true hand."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from hand_grasp_gen.datasets.dataset import Dataset
from hand_grasp_gen.datasets.records import Hand, Picture
from hand_grasp_gen.evaluation import sample_metrics
from hand_grasp_gen.evaluation.scores import Score
from hand_grasp_gen.geometry.region import Region

_BLIND_POOL = 4000
_NEEDS = {
    "energy": "true keypoints",
    "contact": "object masks",
    "first_contact": "object masks",
    "variety": "2 grasps for an annotation",
}
_SHARES = ("contact", "first_contact", "crooked")
CASE_METRICS = (*_NEEDS, "grip", "crooked", "centre_error", "radius_error", "angle_error_deg")


@dataclass(frozen=True)
class Case:
    picture: Picture
    hand: Hand

    @property
    def region(self) -> Region:
        return self.hand.as_region()

    @property
    def truth(self) -> np.ndarray | None:
        """The true hand in the region's frame."""
        return None if self.hand.keypoints is None else self.region.to_frame(self.hand.keypoints_px, self.hand.side)


def default_split(dataset: Dataset) -> str:
    return next((split for split in ("test", "val") if split in dataset.splits), "all")


def true_hands(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    """(N, 21, 2), each in its region's frame."""
    truths = (Case(*dataset.sample(row)).truth for row in rows)
    return np.fromiter((truth for truth in truths if truth is not None), np.dtype((float, (21, 2))))


def blind_hands(dataset: Dataset, cases: list[Case], count: int, rng: np.random.Generator) -> list[np.ndarray] | None:
    """Real hands of other sequences, pasted into each region without a look at the picture."""
    rows = rng.permutation(dataset.rows("train" if "train" in dataset.splits else "all"))[:_BLIND_POOL]
    pool = [case for case in (Case(*dataset.sample(row)) for row in rows) if case.hand.keypoints]
    hands, groups = np.array([case.truth for case in pool]), np.array([_group(case) for case in pool])
    choices = [np.flatnonzero(groups != _group(case)) for case in cases] if pool else []
    return [hands[rng.choice(others, count)] for others in choices] if choices and all(map(len, choices)) else None


def swapped_hands(cases: list[Case], hands: list[np.ndarray], seed: int) -> list[np.ndarray] | None:
    """For each case, what the method made for one of another sequence: its kind of hand, without its look."""
    rng, groups = np.random.default_rng(seed), np.unique([_group(case) for case in cases], return_inverse=True)[1]
    if not groups.any():
        return None
    sizes, rows = np.bincount(groups), np.argsort(groups, kind="stable")
    places = sizes.cumsum()[groups] + rng.integers(len(cases) - sizes[groups])  # Past the case's own group.
    return [hands[row] for row in rows[places % len(cases)]]


def _group(case: Case) -> str:
    return case.hand.sequence or case.picture.file_name


def _own_figures(hands: np.ndarray) -> dict[str, float]:
    """Those that need neither the picture nor the true hand."""
    figures = {"grip": sample_metrics.grip(hands), "crooked": sample_metrics.crooked(hands)}
    figures |= {"variety": sample_metrics.variety(hands)} if len(hands) > 1 else {}
    return {name: float(value) for name, value in figures.items()} | sample_metrics.region_errors(hands)


def case_scores(cases: list[Case], methods: dict[str, list[np.ndarray]]) -> dict[str, dict[str, Score]]:
    """Each method has, for each case, (N, 21, 2) hands in the region's frame, best first."""
    figures: dict[str, dict[str, list[float]]] = {method: defaultdict(list) for method in methods}
    own_figures: dict[int, dict[str, float]] = {}  # `swapped` holds the method's arrays again.
    for index, case in enumerate(cases):
        mask, truth, region = case.picture.read_mask(), case.truth, case.region
        gap_px = None if mask is None else sample_metrics.gap_to_object(mask)
        for method, all_hands in methods.items():
            hands = all_hands[index]
            if id(hands) not in own_figures:
                own_figures[id(hands)] = _own_figures(hands)
            row: dict[str, Any] = dict(own_figures[id(hands)])
            if truth is not None:
                row["energy"] = sample_metrics.energy_score(hands, truth)
            if gap_px is not None:
                touching = sample_metrics.touches(region.to_pixels(hands, case.hand.side), gap_px, region.radius)
                row |= {"contact": touching.mean(), "first_contact": touching[0]}
            for name, value in row.items():
                figures[method][name].append(float(value))
    return {
        method: {
            name: Score.mean_of(values[name], name in _SHARES) if values[name] else Score.missing(_NEEDS[name])
            for name in CASE_METRICS
        }
        for method, values in figures.items()
    }
