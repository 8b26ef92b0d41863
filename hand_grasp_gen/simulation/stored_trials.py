"""The stored form of trials: one line of JSON for each."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt

from hand_grasp_gen.datasets.pick_records import StoredPick
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import validated
from hand_grasp_gen.geometry.skeleton import JOINT_COUNT
from hand_grasp_gen.simulation.kinds import Outcome, SceneKind
from hand_grasp_gen.simulation.physics import Physics

TRIALS_FILE = "trials.jsonl"

_Joints = Annotated[
    list[tuple[FiniteFloat, FiniteFloat, FiniteFloat]], Field(min_length=JOINT_COUNT, max_length=JOINT_COUNT)
]


class StoredTrial(BaseModel):
    """A scene for which no hand was found has one, of rank 0, without joints or an outcome."""

    version: Literal[1] = 1
    scene: NonNegativeInt
    """Its number in the run."""
    scene_seed: NonNegativeInt
    kind: SceneKind
    object: str
    rank: NonNegativeInt
    joints_camera_m: _Joints | None = None
    pick: StoredPick | None = None
    grip_shift_m: FiniteFloat | None = None
    grip_turn_deg: FiniteFloat | None = None
    """From the human's line between the thumb's tip and the middle of the next two, to the robot's."""
    score: FiniteFloat | None = None
    physics: Physics | None = None
    outcome: Outcome | None = None


def read_trials(folder: Path) -> Iterator[StoredTrial]:
    path = Path(folder) / TRIALS_FILE
    if not path.is_file():
        raise InputError(f"{folder} holds no {TRIALS_FILE}; `hand-grasp-gen simulate` writes one")
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                values = json.loads(line)
            except ValueError as cause:
                raise InputError(f"{path}, line {number} is not valid JSON: {cause}") from cause
            yield validated(StoredTrial, values, f"{path}, line {number}")
