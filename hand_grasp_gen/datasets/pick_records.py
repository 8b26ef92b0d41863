"""The stored forms of a robot's pick, and of the question that a later one can be worked out from."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, PositiveFloat

from hand_grasp_gen.grasping.placing import Flaw
from hand_grasp_gen.grasping.request import Request
from hand_grasp_gen.robot.picks import Picks
from hand_grasp_gen.robot.reach import Reach

if TYPE_CHECKING:
    from hand_grasp_gen.scene.cues import Cue

_Vector = tuple[FiniteFloat, FiniteFloat, FiniteFloat]
Pose = Annotated[list[tuple[float, float, float, float]], Field(min_length=4, max_length=4)]


class StoredPick(BaseModel):
    """A row of `Picks`."""

    joint_names: list[str]
    base_pose: Pose
    approach_m: _Vector
    open_angles: list[FiniteFloat]
    joint_angles: list[FiniteFloat]
    closed_angles: list[FiniteFloat]
    flaw: Flaw | Literal["none"]


def stored_picks(picks: Picks) -> list[StoredPick]:
    columns = {name: array.round(6).tolist() for name, array in picks.arrays().items() if name != "flaws"}
    columns |= {"base_pose": columns.pop("base_poses"), "flaw": [flaw or "none" for flaw in picks.flaws.tolist()]}
    rows = zip(*columns.values(), strict=True)
    return [StoredPick(joint_names=picks.joint_names, **dict(zip(columns, row, strict=True))) for row in rows]


class Question(BaseModel):
    """Which object was meant, as in a `Cue`, and what the arm could reach."""

    pixel: tuple[FiniteFloat, FiniteFloat]
    reach_px: tuple[PositiveFloat, PositiveFloat]
    kind: Literal["point", "circle", "box", "mask"]
    """The mask is the picture's."""
    arm: dict[Literal["direction", "cone_deg", "box_m", "camera_from_frame"], Any] | None = None
    """The arguments of a `Reach`."""

    @classmethod
    def of(cls, request: Request) -> "Question | None":
        if not request.is_fitted:
            return None
        from hand_grasp_gen.grasping.finding import cue_of

        cue = cue_of(request.target, request.regions[0])
        kind = "mask" if cue.mask is not None else "box" if cue.is_box else "point" if cue.is_point else "circle"
        arm = request.reach and {name: np.asarray(value).tolist() for name, value in vars(request.reach).items()}
        return cls.model_validate({"pixel": cue.pixel, "reach_px": cue.reach_px, "kind": kind, "arm": arm})

    def cue(self, mask: np.ndarray | None) -> "Cue":
        from hand_grasp_gen.scene.cues import Cue

        own_mask = mask != 0 if mask is not None and self.kind == "mask" else None
        return Cue(self.pixel, self.reach_px, self.kind == "point", self.kind in ("box", "mask"), own_mask)

    def reach(self) -> Reach:
        return Reach(**self.arm or {})  # type: ignore[misc]
