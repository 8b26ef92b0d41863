"""Starting our nodes as processes and talking to them. The try-out, the benchmark and the tests share this."""

import json
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import rclpy
from rclpy.node import Node

from hand_grasp_gen.errors import HandGraspError

FIRST_START_S = 600
"""The very first start exports the model and compiles the kernels."""
_EXIT_TIMEOUT_S = 20


def executable_command(name: str) -> list[str]:
    program = "import sys, hand_grasp_gen.cli.main as cli; sys.exit(cli.run_executable(sys.argv[1], sys.argv[2:]))"
    return [sys.executable, "-P", "-c", program, name]


@contextmanager
def node_process(
    command: list[str], namespace: str, parameters: dict[str, Any] | None = None, log: IO[bytes] | int | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """The process is stopped as Ctrl-C stops it."""
    settings = [word for name, value in (parameters or {}).items() for word in ("-p", f"{name}:={json.dumps(value)}")]
    process = subprocess.Popen([*command, "--ros-args", "-r", f"__ns:={namespace}", *settings], stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGINT)
        try:
            process.wait(_EXIT_TIMEOUT_S)
        finally:
            process.kill()


def spin_until(node: Node, condition: Callable[[], object], what: str, timeout_s: float = 90.0) -> None:
    deadline_s = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline_s:
            raise HandGraspError(f"gave up after {timeout_s:g} s of waiting for {what}")
        rclpy.spin_once(node, timeout_sec=0.02)
