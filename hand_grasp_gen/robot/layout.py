"""What a hand's two files say of its build: its fingers, its palm, its side, and a relaxed posture."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

from hand_grasp_gen.errors import InputError, unknown_name
from hand_grasp_gen.files import read_yaml, validated
from hand_grasp_gen.geometry.chain import Chain
from hand_grasp_gen.geometry.skeleton import JOINT_COUNT, Side
from hand_grasp_gen.geometry.vectors import cross, frames, unit
from hand_grasp_gen.robot.urdf import Urdf, carrying, in_base_m, moved_by, read_urdf

_SIZE_RANGE_M = (0.01, 1.5)


class _Retargeting(BaseModel, coerce_numbers_to_str=True):
    """The part of a dex-retargeting file that counts here."""

    target_link_names: list[str] = Field(min_length=2)
    target_link_human_indices: list[int]
    target_joint_names: list[str] | None = None
    ignore_mimic_joint: bool = False


@dataclass(frozen=True, eq=False)
class Layout:
    urdf: Urdf
    chain: Chain
    """It carries the origins of the retargeting file's links. Joints that the file leaves out are held."""
    human_joints: np.ndarray
    """Which of the 21 each of those stands for."""

    @cached_property
    def tips(self) -> np.ndarray:
        """For each finger that the file names, thumb first: the outermost of its points."""
        fingers = (self.human_joints - 1) // 4
        return np.array(
            [np.where(fingers == f, self.human_joints, 0).argmax() for f in np.unique(fingers[fingers >= 0])]
        )

    @cached_property
    def finger_joints(self) -> np.ndarray:
        """(F, J): the joints that move each fingertip, but for a wrist's, which move all."""
        moved = moved_by(self.chain)[self.chain.links[self.tips]]
        return moved & ~moved.all(0)

    def bent(self, closure: float | np.ndarray) -> np.ndarray:
        """Joints that go both ways, as spreading does, stay straight. The others go this share of their way."""
        lower, upper = self.chain.lower, self.chain.upper
        goes_both_ways = np.minimum(-lower, upper) > 0.35 * np.maximum(-lower, upper)
        return np.where(goes_both_ways, 0, closure * np.where(upper > -lower, upper, lower)).clip(lower, upper)

    @cached_property
    def roots_m(self) -> np.ndarray:
        """(F, 3): where each finger starts."""
        return self.chain.pivots_m[self.finger_joints.argmax(1)]

    def _tips_m(self, closure: float) -> np.ndarray:
        return in_base_m(self.chain, self.bent(closure)[None])[0, self.tips]

    @cached_property
    def finger_length_m(self) -> float:
        return float(np.linalg.norm(self._tips_m(0) - self.roots_m, axis=1)[1:3].mean())

    @cached_property
    def palm_axes(self) -> np.ndarray | None:
        """Columns as in `wrist_rotations`: x out of the palm, z along the fingers. None for a gripper."""
        if len(self.tips) < 3:
            return None
        straight_m = self._tips_m(0)[1:3]
        along = unit((straight_m - self.roots_m[1:3]).mean(0))
        out = unit(cross(straight_m[0] - straight_m[1], along))
        # The fingers bend out of the palm, and the thumb lies on that side of them too.
        out *= np.copysign(1, out @ ((self._tips_m(0.3)[:3]).mean(0) - straight_m.mean(0)))
        return frames(along, out)[:, [1, 2, 0]]

    @cached_property
    def side(self) -> Side:
        if self.palm_axes is None:
            return "right"
        return "right" if self.palm_axes[:, 1] @ np.subtract(*self._tips_m(0)[1:3]) > 0 else "left"


def read_layout(urdf_path: Path, retargeting: Path) -> Layout:
    document = read_yaml(retargeting).get("retargeting")
    if not isinstance(document, dict) or str(document.get("type")).lower() != "position":
        raise InputError(
            f"{retargeting} must hold `retargeting:` of the type position, as dex-retargeting's offline files do"
        )
    settings = validated(_Retargeting, document, retargeting)
    urdf, indices = read_urdf(urdf_path, not settings.ignore_mimic_joint), np.array(settings.target_link_human_indices)
    if len(indices) != len(settings.target_link_names) or indices.min() < 0 or not 0 < indices.max() < JOINT_COUNT:
        raise InputError(f"{retargeting} needs one of target_link_human_indices, from 0 to 20, for each link")
    free = settings.target_joint_names or urdf.driver_names
    for kind, names, known in (("link", settings.target_link_names, urdf.links), ("joint", free, urdf.joint_names)):
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"{retargeting} does not fit {urdf_path}: {unknown_name(kind, unknown[0], list(known))}")
    links, poses = zip(*(urdf.links[name] for name in settings.target_link_names), strict=True)
    chain = held_but_for(carrying(urdf.chain, links, np.array(poses)[:, :3, 3]), np.isin(urdf.driver_names, free))
    if not _SIZE_RANGE_M[0] < (size := np.ptp([*chain.centres_m, *chain.pivots_m], axis=0).max()) < _SIZE_RANGE_M[1]:
        raise InputError(f"the hand {urdf_path} is {size:.3g} across; its units must be metres")
    return Layout(urdf, chain, indices)


def held_but_for(chain: Chain, is_free: np.ndarray) -> Chain:
    """The other angles stay as near to 0 as their limits allow."""
    rest = np.clip(0, chain.lower, chain.upper)
    return chain._replace(lower=np.where(is_free, chain.lower, rest), upper=np.where(is_free, chain.upper, rest))
