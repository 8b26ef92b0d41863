"""The statistics by which LeRobot normalises a feature, in memory that does not grow with the data set."""

from collections.abc import Iterable

import numpy as np

_QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
_BINS = 4096

Statistics = dict[str, list]


def statistics_of(rows: np.ndarray) -> Statistics:
    rows = rows.astype(float)
    found = {"min": rows.min(0), "max": rows.max(0), "mean": rows.mean(0), "std": rows.std(0)}
    found |= dict(zip(_QUANTILES, np.quantile(rows, list(_QUANTILES.values()), axis=0), strict=True))
    return {name: values.tolist() for name, values in found.items()} | {"count": [len(rows)]}


def joined(parts: Iterable[Statistics]) -> Statistics:
    """Exact but for the quantiles, which are the means of the parts'."""
    arrays = ({name: np.array(values) for name, values in part.items()} for part in parts)
    whole = next(arrays)
    for part in arrays:
        count = whole["count"] + part["count"]
        share, shift = part["count"] / count, part["mean"] - whole["mean"]
        variance = (1 - share) * (whole["std"] ** 2 + share * shift**2) + share * part["std"] ** 2
        whole |= {name: whole[name] + share * (part[name] - whole[name]) for name in ("mean", *_QUANTILES)}
        whole |= {"min": np.minimum(whole["min"], part["min"]), "max": np.maximum(whole["max"], part["max"])}
        whole |= {"std": np.sqrt(variance), "count": count}
    return {name: values.tolist() for name, values in whole.items()}


def quantiles_of(blocks: Iterable[np.ndarray], whole: Statistics) -> Statistics:
    """Of all the (N, D) blocks' rows, to half a bin of the range that `whole` gives."""
    low, width = np.array(whole["min"]), np.subtract(whole["max"], whole["min"]) / _BINS
    counts = np.zeros((len(low), _BINS), np.int64)
    for block in blocks:
        bins = ((block - low) / np.where(width > 0, width, 1)).astype(int).clip(0, _BINS - 1)
        np.add.at(counts, (np.arange(len(low)), bins), 1)
    below = counts.cumsum(1) / whole["count"]
    return {name: (low + width * ((below < share).sum(1) + 0.5)).tolist() for name, share in _QUANTILES.items()}
