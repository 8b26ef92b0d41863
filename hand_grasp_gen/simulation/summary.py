"""The tables of a run: how often hands lift, why they fail, and whether the score knows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.stats import rankdata
from tabulate import tabulate

from hand_grasp_gen.simulation.kinds import SCENE_KINDS, Outcome
from hand_grasp_gen.simulation.stored_trials import StoredTrial

_NO_HAND = "no_hand"
_SCORE_EDGES = (0, 0.2, 0.4, 0.6, 0.8, 1)
_COLUMNS = np.dtype(
    [
        ("scene", int),
        ("rank", int),
        ("kind", object),
        ("outcome", object),
        ("score", float),
        ("shift_m", float),
        ("turn_deg", float),
    ]
)


def area_under_curve(scores: np.ndarray, lifted: np.ndarray) -> float | None:
    """The chance that a hand that lifts outscores one that does not. None without both, or without scores."""
    if lifted.all() or not lifted.any() or np.isnan(scores).any():
        return None
    return float((rankdata(scores)[lifted].mean() - (lifted.sum() + 1) / 2) / (~lifted).sum())


def _figures(rows: np.ndarray, causes: list[str]) -> dict[str, float | None]:
    lifted, first = rows["outcome"] == Outcome.LIFTED, rows["outcome"][rows["rank"] == 0]
    is_hand = rows["outcome"] != _NO_HAND
    return {
        "scenes": len(first),
        "first": np.mean(first == Outcome.LIFTED),
        "mean": lifted.mean(),
        "any": len(np.unique(rows["scene"][lifted])) / len(first),
        "AUC": area_under_curve(rows["score"][is_hand], lifted[is_hand]),
    } | {cause: np.mean(first == cause) for cause in causes}


def _calibration(rows: np.ndarray) -> list[dict[str, object]]:
    table, bands = [], np.digitize(rows["score"], _SCORE_EDGES[1:-1])
    for band in np.unique(bands):
        own = rows[bands == band]
        lifted, is_first = own["outcome"] == Outcome.LIFTED, own["rank"] == 0
        table.append(
            {
                "score": f"{_SCORE_EDGES[band]:.1f} to {_SCORE_EDGES[band + 1]:.1f}",
                "hands": len(own),
                "mean score": own["score"].mean(),
                "lifted": lifted.mean(),
                "first hands": is_first.sum(),
                "of those lifted": lifted[is_first].mean() if is_first.any() else None,
            }
        )
    return table


def _likeness(name: str, picks: np.ndarray) -> dict[str, object]:
    shift_mm, turn_deg = 1000 * np.median(picks["shift_m"]), np.median(picks["turn_deg"])
    return {"picks": name, "median mm from the human grip": shift_mm, "median degrees": turn_deg}


def summary(trials: Iterable[StoredTrial]) -> str:
    values = (
        (t.scene, t.rank, t.kind, str(t.outcome or _NO_HAND), t.score, t.grip_shift_m, t.grip_turn_deg) for t in trials
    )
    rows = np.fromiter(values, _COLUMNS)
    causes = [str(cause) for cause in Outcome if cause != Outcome.LIFTED] + [_NO_HAND] * (_NO_HAND in rows["outcome"])
    groups = {str(kind): rows[rows["kind"] == kind] for kind in SCENE_KINDS} | {"all": rows}
    by_kind = [{"kind": kind} | _figures(own, causes) for kind, own in groups.items() if len(own)]
    tables: list[list[Any]] = [by_kind, _calibration(rows[~np.isnan(rows["score"])])]
    if len(picks := rows[~np.isnan(rows["shift_m"])]):
        tables.append([_likeness("first", picks[picks["rank"] == 0]), _likeness("all", picks)])
    return "\n\n".join(tabulate(table, "keys", floatfmt=".2f", missingval="-") for table in tables if table)
