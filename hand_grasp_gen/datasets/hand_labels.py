"""What other tools' labels say about a hand: its skeleton, its joints' order, its side and which joints are missing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hand_grasp_gen.datasets.records import Hand
from hand_grasp_gen.geometry.joint_orders import JOINT_ORDERS, names_a_hand, order_in_names, side_in_words
from hand_grasp_gen.geometry.plausibility import marked_missing

_SIDE_FIELDS = ("side", "hand_type", "handedness", "hand_side")


@dataclass(frozen=True)
class HandClass:
    """A COCO category or a YOLO class."""

    name: str = ""
    is_hand: bool = True
    side: str | None = None
    order: Sequence[int] | None = None
    """None for ours."""

    @classmethod
    def declared(cls, name: object, joint_names: object, joint_order: str | None = None) -> "HandClass":
        """The user's `joint_order` counts above the names of the joints."""
        names = joint_names if isinstance(joint_names, list) else []
        order = JOINT_ORDERS[joint_order] if joint_order else order_in_names(names)
        joint_sides = {side_in_words(joint) for joint in names}
        side = side_in_words(name) or (joint_sides.pop() if len(joint_sides) == 1 else None)
        return cls(
            str(name or ""), not names or names_a_hand(names), side, order if order != sorted(order or []) else None
        )

    @property
    def has_other_name(self) -> bool:
        """Such as `person`, but also `fist`, so the name alone decides nothing."""
        return bool(self.name) and "hand" not in self.name.lower()

    def standardised(self, hand: Hand) -> Hand:
        """In our order, and with a visibility of 0 where the coordinates mark a joint as missing."""
        if values := hand.keypoints:
            triples = zip(values[::3], values[1::3], values[2::3], strict=True)
            if self.order or not math.isfinite(sum(values)) or any(x == y and v > 0 for x, y, v in triples):
                rows = np.reshape(values, (-1, 3))[self.order or slice(None)]
                rows[marked_missing(rows[:, :2]) | np.isnan(rows[:, 2])] = 0
                hand.keypoints = rows.ravel().tolist()
        for field in ("joints_camera", "relative_depths") if self.order else ():
            if stored := getattr(hand, field):
                setattr(hand, field, [stored[joint] for joint in self.order or ()])
        return hand


def stated_side(annotation: dict[str, Any]) -> object:
    """`right`, `left`, None, or a value that says neither. CVAT keeps such fields under `attributes`."""
    for fields in (annotation, annotation.get("attributes")):
        if not isinstance(fields, dict):
            continue
        for name in _SIDE_FIELDS:
            if (value := fields.get(name)) not in (None, "", []):
                return value if value in ("right", "left") else side_in_words(value) or value
        for side, other in (("right", "left"), ("left", "right")):
            if (value := fields.get(f"is_{side}")) in (0, 1):
                return side if value else other
    return None
