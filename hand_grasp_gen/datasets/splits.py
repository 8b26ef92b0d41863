"""Splits that keep every sequence whole, because frames of one sequence are near twins."""

import zlib
from collections.abc import Iterable

import numpy as np

VALIDATION_SHARE = 0.05


def name_hash(name: object) -> int:
    """32 bits that depend on the name alone, in every process and release."""
    return zlib.crc32(str(name).encode(errors="surrogateescape"))


def held_out_hashes(group_hashes: np.ndarray, share: float = VALIDATION_SHARE) -> np.ndarray:
    """Which rows validate: those of whole groups, at least one and never all."""
    groups = np.unique(group_hashes)
    return np.isin(group_hashes, groups[: min(max(1, round(share * len(groups))), len(groups) - 1)])


def held_out(groups: Iterable[object], share: float = VALIDATION_SHARE) -> np.ndarray:
    return held_out_hashes(np.array([name_hash(group) for group in groups]), share)


def split_of_group(groups: Iterable[str], share: float = 0.1) -> dict[str, str]:
    """`train`, `val` or `test` for each group; the last two get `share` of them each, if there are enough."""
    ranked = sorted(set(groups), key=name_hash)
    count = max(1, round(share * len(ranked)))
    names = ["val"] * count * (len(ranked) > 1) + ["test"] * count * (len(ranked) > 2)
    return dict(zip(ranked, names + ["train"] * len(ranked), strict=False))
