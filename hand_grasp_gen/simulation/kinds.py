"""The kinds of scenes and of outcomes. The command line reads them, so nothing heavy is imported here."""

from enum import StrEnum
from typing import Literal, get_args

SceneKind = Literal["apart", "crowded", "wall", "shelf", "stool", "bin"]
SCENE_KINDS: tuple[SceneKind, ...] = get_args(SceneKind)
LAYOUTS = ("alone", "crowded")
"""Of the scenes of demonstrations."""
MAX_SCENES = 1_000_000
"""In one run. Runs with different seeds share no scene."""


class Outcome(StrEnum):
    LIFTED = "lifted"
    STARTS_INSIDE = "starts_inside"
    """The open hand starts over 1 cm inside something."""
    BLOCKED = "blocked"
    """The hand is stopped or pushed over 1 cm from its place, or a forearm has no room."""
    MISSED = "missed"
    """The object does not come up with the hand."""
    DROPPED = "dropped"
    """It comes up, and is lost in the shaking."""
    DISTURBED = "disturbed"
    """It is held, but another object moved by over 3 cm."""
