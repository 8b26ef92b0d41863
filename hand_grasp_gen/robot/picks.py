"""What a robot is told."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from hand_grasp_gen.robot.hand import RobotHand

APPROACH_M = 0.1


@dataclass(frozen=True)
class Picks:
    """Row i belongs to grasp i. The hand comes in open along a straight line, goes to `joint_angles`, and squeezes."""

    hand: "RobotHand" = field(repr=False)
    base_poses: np.ndarray
    """(N, 4, 4): the URDF's root link in the camera's frame."""
    approach_m: np.ndarray
    """(N, 3), from the pre-grasp to the grasp."""
    open_angles: np.ndarray
    """(N, J), within the limits."""
    joint_angles: np.ndarray
    closed_angles: np.ndarray
    """Goals for position control. They lie inside the object, which stops the fingers."""
    flaws: np.ndarray
    """(N,): each pick's `Flaw`, which is empty if it is sound."""

    @property
    def joint_names(self) -> list[str]:
        return self.hand.joint_names

    @classmethod
    def joined(cls, parts: Sequence["Picks"]) -> "Picks":
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in parts[0].arrays()}
        return cls(parts[0].hand, **columns)

    def __len__(self) -> int:
        return len(self.flaws)

    def arrays(self) -> dict[str, np.ndarray]:
        """The fields that have a row for each pick."""
        return {name: array for name, array in vars(self).items() if name != "hand"}

    def __getitem__(self, rows: np.ndarray | slice) -> "Picks":
        return replace(self, **{name: array[rows] for name, array in self.arrays().items()})  # type: ignore[arg-type]
