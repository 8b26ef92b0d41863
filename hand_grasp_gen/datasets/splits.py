"""The one rule for splits: twins form a group, groups are ranked by their names alone, and no group is divided."""

import logging
import re
import zlib
from array import array
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

TEST_SHARE = 0.1
"""Of the groups; as many validate."""
VALIDATION_SHARE = 0.05
"""Of the training groups of a data set that has no `val` split."""
HELD_OUT_FIRST = ("test", "val", "train")
SPLIT_SPELLINGS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}

_TWIN_NEIGHBOURS = 6


def name_hash(name: object) -> int:
    """32 bits that depend on the name alone, in every process and release."""
    return zlib.crc32(str(name).encode(errors="surrogateescape"))


def split_in_name(name: str) -> str | None:
    """The one split that a name such as `person_keypoints_val2017` or `Train` states."""
    splits = {SPLIT_SPELLINGS[word] for word in re.findall("[a-z]+", name.lower()) if word in SPLIT_SPELLINGS}
    return splits.pop() if len(splits) == 1 else None


class Twins:
    """Rows belong together if they share a key, or hold one pose, however it was moved, stretched or mirrored."""

    def __init__(self, pose_tolerance: float) -> None:
        """`pose_tolerance` is the mean shift of a joint, as a share of the joints' spread."""
        self._pose_tolerance, self._name_hashes, self._links = pose_tolerance, array("q"), array("q")
        self._first_row_of_key: dict[int, int] = {}
        self._poses, self._posed_rows, self._pose_shape = array("f"), array("q"), (0, 0)

    def add(self, name: str, keys: Iterable[Hashable], pose: np.ndarray | None) -> None:
        """`name` decides the group's rank, so it must hold no folder."""
        row = len(self._name_hashes)
        self._name_hashes.append(name_hash(name))
        for key in keys:
            self._links.extend((row, self._first_row_of_key.setdefault(hash(key), row)))
        if pose is not None:
            self._poses.frombytes(pose.astype(np.float32).tobytes())
            self._posed_rows.append(row)
            self._pose_shape = pose.shape

    def ranks(self) -> np.ndarray:
        """Each row's group, numbered from 0 in the order in which groups are held out."""
        links = np.reshape(self._links, (-1, 2)).astype(int)
        by_keys, groups = self._joined(links), self._joined(np.concatenate([links, self._pose_links()]))
        if by_keys.any() and not groups.any():
            logging.getLogger(__name__).warning("all hands are twins of one pose, so no split can be free of it")
            groups = by_keys
        lowest_hashes = np.full(groups.max(initial=-1) + 1, 2**32)
        np.minimum.at(lowest_hashes, groups, self._name_hashes)
        return np.argsort(np.argsort(lowest_hashes, kind="stable"))[groups]

    def _joined(self, links: np.ndarray) -> np.ndarray:
        from scipy.sparse import coo_array, csgraph

        graph = coo_array((np.ones(len(links), bool), tuple(links.T)), shape=(len(self._name_hashes),) * 2)
        return np.asarray(csgraph.connected_components(graph, directed=False)[1])

    def _pose_links(self) -> np.ndarray:
        from scipy.spatial import KDTree

        if not self._posed_rows:
            return np.empty((0, 2), int)
        rows, poses = np.array(self._posed_rows), np.frombuffer(self._poses, np.float32).reshape(-1, *self._pose_shape)
        # Each joint's distance from the middle, once the pose is whitened. No affine map changes it.
        radii = np.linalg.norm(np.linalg.qr(poses - poses.mean(1, keepdims=True))[0], axis=2)
        radii, first, copy_of = np.unique(radii.round(5), axis=0, return_index=True, return_inverse=True)
        radii -= radii.mean(0)
        radii = radii @ np.linalg.eigh(radii.T @ radii)[1]  # The tree cuts along axes, and prunes best along these.
        near = KDTree(radii).query(radii, _TWIN_NEIGHBOURS, eps=1, distance_upper_bound=2 * self._pose_tolerance)
        own, place = np.nonzero(near[0] <= self._pose_tolerance)
        pairs = [np.column_stack([np.arange(len(rows)), first[copy_of.ravel()]])]
        return rows[np.concatenate([*pairs, np.column_stack([first[own], first[near[1][own, place]]])])]


def _held_out_count(group_count: int, share: float) -> int:
    return max(1, round(share * group_count))


def _splits_by_rank(group_count: int) -> np.ndarray:
    count = _held_out_count(group_count, TEST_SHARE)
    names = ["val"] * count * (group_count > 1) + ["test"] * count * (group_count > 2) + ["train"] * group_count
    return np.array(names[:group_count], "U5")


def split_of_group(groups: Iterable[str]) -> dict[str, str]:
    """`train`, `val` or `test` for each name, for sources whose own groups already hold all twins."""
    ranked = sorted(set(groups), key=lambda name: (name_hash(name), name))
    return dict(zip(ranked, _splits_by_rank(len(ranked)).tolist(), strict=True))


def _may_be_held_out(ranks: np.ndarray) -> np.ndarray:
    """Not a group with most of the rows, such as one long video among photos: little would be left to learn from."""
    sizes = np.bincount(ranks)
    return (sizes > 0) & ((2 * sizes <= len(ranks)) | (sizes == len(ranks)))


def splits_of(ranks: np.ndarray) -> np.ndarray:
    """The split of each row, from its group's rank."""
    sizes = np.bincount(ranks)
    order = np.lexsort((~_may_be_held_out(ranks), sizes == 0))[: np.count_nonzero(sizes)]
    splits = np.empty(len(sizes), "U5")
    splits[order] = _splits_by_rank(len(order))
    return splits[ranks]


def most_held_out(groups: np.ndarray, splits: Sequence[str] | np.ndarray) -> np.ndarray:
    """For each row, the first of test, val and train that any row of its group has; else an empty string."""
    shared = np.full(len(groups), "", "U5")
    for split in reversed(HELD_OUT_FIRST):
        shared[np.isin(groups, groups[np.asarray(splits, str) == split])] = split
    return shared


def with_test_share(ranks: np.ndarray, splits: np.ndarray, share: float) -> np.ndarray:
    """Splits of another size. The test split grows into the validation split before it takes from training."""
    if share == TEST_SHARE:
        return splits
    order = np.concatenate([np.unique(ranks[splits == split]) for split in HELD_OUT_FIRST])
    count = _held_out_count(len(order), share)
    if len(order) < 3:
        return splits
    count = min(count, (len(order) - 1) // 2)
    return np.select(
        [np.isin(ranks, order[:count]), np.isin(ranks, order[count : 2 * count])], ["test", "val"], "train"
    )


def validating(ranks: np.ndarray) -> np.ndarray:
    """Which training rows validate where no `val` split does: whole groups, at least one and never all."""
    count = len(np.unique(ranks))
    candidates = np.flatnonzero(_may_be_held_out(ranks))
    return np.isin(ranks, candidates[: min(_held_out_count(count, VALIDATION_SHARE), count - 1)])
