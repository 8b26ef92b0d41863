"""Running a node as a process."""

import os
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import rclpy
from rclpy.executors import ExternalShutdownException, SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

FAST_DDS_PROFILE = Path(__file__).with_name("fastdds.xml")
# Jazzy reads the first, and later distributions the second.
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_USER_TRANSPORT_VARIABLES = (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS")
_SIGNAL_CHECK_S = 0.2


def start_ros(arguments: Sequence[str] = ()) -> None:
    """Start rclpy with a transport that suits camera frames, unless the user has chosen one."""
    if not any(name in os.environ for name in _USER_TRANSPORT_VARIABLES):
        os.environ.update(dict.fromkeys(PROFILE_VARIABLES, str(FAST_DDS_PROFILE)))
    # rclpy's own handlers would end the context under a thread that is still publishing.
    rclpy.init(args=["hand_grasp_gen", *arguments], signal_handler_options=SignalHandlerOptions.NO)


def spin(
    make_node: Callable[[], Node], arguments: Sequence[str], wind_down: Callable[[Node], None] = lambda _: None
) -> None:
    """Run until Ctrl-C or SIGTERM, and then end quietly. `wind_down` may still spin the node's executor."""
    stops: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: stops.append(received))
    start_ros(arguments)
    try:
        node, executor = make_node(), SingleThreadedExecutor()
        executor.add_node(node)
        with suppress(ExternalShutdownException):
            while not stops:
                executor.spin_once(_SIGNAL_CHECK_S)
            wind_down(node)
        node.destroy_node()
    finally:
        rclpy.try_shutdown()
