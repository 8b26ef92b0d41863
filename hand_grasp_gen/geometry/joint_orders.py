"""Other orders of a hand's 21 joints. An order is the list of stored indices that gives ours: `stored[order]`."""

import re
from collections.abc import Sequence

_FINGERS = [list(range(first, first + 4)) for first in (1, 5, 9, 13, 17)]
_TIP_TO_BASE = [joint for finger in _FINGERS for joint in finger[::-1]]

JOINT_ORDERS = {
    "standard": list(range(21)),
    "mano": [0, 13, 14, 15, 16, 1, 2, 3, 17, 4, 5, 6, 18, 10, 11, 12, 19, 7, 8, 9, 20],
    "tip_to_base": [0, *_TIP_TO_BASE],
    "tip_to_base_wrist_last": [20, *(joint - 1 for joint in _TIP_TO_BASE)],
    "wrist_last": [20, *range(20)],
    "little_finger_first": [0, *(joint for finger in _FINGERS[::-1] for joint in finger)],
    "thumb_last": [0, *range(17, 21), *range(1, 17)],
    "knuckles_first": [0, *(joint for n in range(5) for joint in (1 + n, *range(6 + 3 * n, 9 + 3 * n)))],
}

_FINGER_WORDS = ("thumb", "index|fore|pointer", "middle|mid", "ring", "pinky|pinkie|little|small")
_LEVEL_WORDS = ("cmc|metacarpal|base", "mcp|proximal", "pip|ip|intermediate", "dip|distal", "tip|end")


def _words(name: object) -> list[str]:
    """`leftIndexFinger2` and `LEFT_INDEX_FINGER_2` are both left, index, 2."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]{1,9}", str(name))
    return [stem for word in words if (stem := word.lower().replace("finger", ""))]


def _first_kind(words: list[str], kinds: Sequence[str]) -> int | None:
    return next((n for word in words for n, kind in enumerate(kinds) if word in kind.split("|")), None)


def _place(name: object) -> tuple[int, float] | None:
    """A joint's finger, which is -1 for the wrist, and a number that rises toward the tip."""
    words = _words(name)
    if (finger := _first_kind(words, _FINGER_WORDS)) is None:
        return (-1, 0) if {"wrist", "root", "palm"} & set(words) else None
    level, numbers = _first_kind(words, _LEVEL_WORDS), [int(word) for word in words if word.isdecimal()]
    if level is None:
        return (finger, numbers[-1]) if numbers else None
    return finger, float("inf") if level == len(_LEVEL_WORDS) - 1 else level - len(_LEVEL_WORDS)


def order_in_names(names: Sequence[object]) -> list[int] | None:
    """The order that 21 names declare: a wrist and four joints of each finger, or just their numbers."""
    texts = list(map(str, names))
    for first in (0, 1):
        if sorted(texts) == sorted(numbers := [str(first + joint) for joint in range(21)]):
            return [texts.index(number) for number in numbers]
    places = sorted((place, index) for index, name in enumerate(names) if (place := _place(name)))
    is_whole = [finger for (finger, _), _ in places] == [-1, *sorted([*range(5)] * 4)]
    return [index for _, index in places] if is_whole and len(names) == len(dict(places)) == 21 else None


def names_a_hand(names: Sequence[object]) -> bool:
    """False for the joints of another skeleton. Names that say nothing, such as numbers, may be a hand's."""
    body = {"nose", "head", "neck", "shoulder", "elbow", "hip", "knee", "ankle"}
    return len(names) == 21 and not any(body.intersection(_words(name)) for name in names)


def side_in_words(name: object) -> str | None:
    """The side that `left_hand`, `RightHand`, `lefthand` or `r_thumb1` names, and `upright` does not."""
    words = {word.removesuffix("hands").removesuffix("hand").removeprefix("hand") for word in _words(name)}
    sides = [side for side in ("right", "left") if words & {side, side[0]}]
    return sides[0] if len(sides) == 1 else None
