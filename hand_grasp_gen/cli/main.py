"""The `hand-grasp-gen` command. Each command's module imports what is heavy only when it runs."""

import argparse
import io
import logging
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import NoReturn

from hand_grasp_gen import __version__
from hand_grasp_gen.errors import HandGraspError, Terminated, missing_package
from hand_grasp_gen.memory import keep_freed_buffers

COMMANDS = {
    "generate": "sample grasps on a photo, or in bulk on a folder, a video or a bag",
    "train": "train or fine-tune a model",
    "evaluate": "score a model, predictions or poses, and write a report",
    "prepare": "turn HOI4D, DexYCB, COCO or YOLO data into a data set",
    "render": "turn 3D grasps and meshes into a data set of pictures",
    "simulate": "lift objects in a simulator, and report what holds",
    "demonstrate": "write simulated picks that succeed as a LeRobot data set",
    "synthesise": "make 3D grasps on procedural objects and on your meshes",
    "calibrate": "learn the chance of a lift from simulated trials",
    "export": "write grasps for other tools, or a model as ONNX",
    "paper": "rerun the paper's two tables and its stability test",
    "benchmark": "time the features beside their baselines",
}
_NODE_MODULES = {"grasp_generator": "node", "camera_player": "camera_player"}


def _terminate(*_: object) -> NoReturn:
    raise Terminated


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see {self.prog} --help)\n")


def reporting_errors(run: Callable[[], object]) -> int:
    """The exit status of `run`. What users can cause becomes one line."""
    keep_freed_buffers()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # A file's name need not be UTF-8.
    try:
        run()
    except KeyboardInterrupt as interrupt:
        # A job that can resume says so in a note.
        print("interrupted", *getattr(interrupt, "__notes__", []), sep="; ", file=sys.stderr)
        return 128 + (signal.SIGTERM if isinstance(interrupt, Terminated) else signal.SIGINT)
    except ImportError as error:
        message = missing_package(error)
    except MemoryError:
        message = "out of memory"
    except (HandGraspError, OSError) as error:
        message = str(error)
    else:
        return 0
    print("error:", " ".join(message.splitlines()), file=sys.stderr)
    return 1


def parse(words: Sequence[str]) -> argparse.Namespace:
    parser = _Parser("hand-grasp-gen", description="Human grasps as 21 keypoints, sampled from a camera image.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name in words[:1]:
            module = import_module(f"{__package__}.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(words or ["--help"])


def _run(words: Sequence[str]) -> None:
    arguments = parse(words)
    logging.basicConfig(format="%(message)s")
    with _unwinding_on_sigterm():
        arguments.run(arguments)


def run_executable(name: str, words: list[str]) -> int:
    """What `ros2 run hand_grasp_gen NAME` runs: a node, or the command of that name."""
    if name in _NODE_MODULES:
        return reporting_errors(lambda: import_module(f"hand_grasp_gen.ros.{_NODE_MODULES[name]}").main(words))
    return main([name, *words])


def main(words: Sequence[str] | None = None) -> int:
    return reporting_errors(lambda: _run(sys.argv[1:] if words is None else words))
