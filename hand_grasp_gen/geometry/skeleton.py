"""The hand's 21 joints, and the description of any other skeleton."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Literal, get_args

from hand_grasp_gen.errors import InputError, unknown_name

Side = Literal["right", "left"]
SIDES: tuple[Side, ...] = get_args(Side)

FINGER_NAMES = ("thumb", "forefinger", "middle_finger", "ring_finger", "pinky_finger")
JOINT_NAMES = ("wrist", *(f"{finger}{number}" for finger in FINGER_NAMES for number in range(1, 5)))
JOINT_COUNT = len(JOINT_NAMES)
WRIST = 0
FINGERTIPS = [4, 8, 12, 16, 20]
GRIP_TIPS = FINGERTIPS[:3]  # Thumb, index and middle finger: these touch the object in nearly every grasp.
ADULT_LENGTH_M = 0.175
"""From the wrist's joint to the tip of the middle finger."""
HAND_LENGTH_RANGE_M = (0.1, 0.3)

Bone = tuple[int, int]


@dataclass(frozen=True)
class Skeleton:
    """A tree of joints. Bones run (parent, child). The Geometric descriptor measures `phalanges`, or else all."""

    bones: tuple[Bone, ...]
    phalanges: tuple[Bone, ...] | None = None
    root: int = 0

    @cached_property
    def joint_count(self) -> int:
        return 1 + max(map(max, self.bones))

    @cached_property
    def all_pairs(self) -> tuple[Bone, ...]:
        return tuple(combinations(range(self.joint_count), 2))

    @property
    def _phalanges(self) -> tuple[Bone, ...]:
        return self.bones if self.phalanges is None else self.phalanges

    @cached_property
    def spokes_and_phalanges(self) -> tuple[Bone, ...]:
        """A spoke runs from the root to a joint."""
        return (*((self.root, joint) for joint in range(self.joint_count) if joint != self.root), *self._phalanges)

    @cached_property
    def phalanx_pairs(self) -> tuple[tuple[Bone, ...], tuple[Bone, ...]]:
        """The inner ones and the outer ones of the phalanges that meet."""
        pairs = [(inner, outer) for inner in self._phalanges for outer in self._phalanges if inner[1] == outer[0]]
        return tuple(inner for inner, _ in pairs), tuple(outer for _, outer in pairs)


_BONES = tuple((WRIST if joint % 4 == 1 else joint - 1, joint) for joint in range(1, JOINT_COUNT))
# The thumb's bone 1-2 is its metacarpal.
HAND = Skeleton(_BONES, phalanges=tuple(bone for bone in _BONES if bone[0] > 1))


def checked_side(side: str) -> Side:
    for known in SIDES:
        if side == known:
            return known
    raise InputError(unknown_name("side", side, SIDES))


def side_in_name(name: object) -> Side | None:
    """The side that a class such as `left_hand` names."""
    sides = [side for side in SIDES if side in str(name).lower()]
    return sides[0] if len(sides) == 1 else None
