"""The message types that bags are read and written with."""

from functools import cache
from pathlib import Path
from typing import Any

from rosbags.typesys import Stores, get_types_from_msg, get_typestore


@cache
def typestore() -> Any:
    """Jazzy's types, and ours from the same files that ROS builds them from."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for path in Path(__file__).with_name("msg").glob("*.msg"):
        store.register(get_types_from_msg(path.read_text("utf-8"), f"hand_grasp_gen_msgs/msg/{path.stem}"))
    return store
