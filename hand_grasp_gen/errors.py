"""The errors that users can cause. Commands print them as one line; the node reports them and lives on."""

import difflib
import sys
from collections.abc import Iterable

# Top-level module -> the extra of setup.py that installs it.
_EXTRA_OF_MODULE = {
    "mujoco": "simulate",
    "av": "demonstrate",
    "pyarrow": "demonstrate",
    "torchmetrics": "benchmark",
    "ray": "ray",
    "rosbags": "bags",
    "torch_fidelity": "inception",
}


class HandGraspError(Exception):
    """Base of every error whose message is meant for the user."""


class InputError(HandGraspError, ValueError):
    """An argument or a file that cannot be used."""


class RegionError(InputError):
    """A region that is malformed or off the image."""


class ImageError(InputError):
    """An image that cannot be read or has the wrong layout."""


class BusyError(InputError):
    """An output that another job is writing."""


class ModelError(HandGraspError):
    """A model that is missing, damaged, or unable to do what was asked."""


class DeviceError(HandGraspError):
    """A device that is absent or out of memory."""


class Terminated(KeyboardInterrupt):
    """SIGTERM, which a job answers as it does Ctrl-C: it saves, and clears away what is half written."""


def unknown_name(kind: str, name: object, valid: Iterable[str]) -> str:
    """Word a failed look-up: the bad name, the nearest valid one, and all of them."""
    names = list(valid)
    hint = "".join(f" (did you mean {near!r}?)" for near in difflib.get_close_matches(str(name), names, n=1))
    return f"unknown {kind} {name!r}{hint}; choose from {', '.join(names)}"


def missing_package(error: ImportError) -> str:
    """Word a failed import: which Python lacks what, and the command that installs it."""
    module = (error.name or "").partition(".")[0]
    if module in ("rclpy", "rcl_interfaces") or module.endswith("_msgs"):
        return (
            f"{sys.executable} cannot import {module}. Source ROS 2 and a workspace in which hand_grasp_gen_msgs "
            "is built (install/setup.bash), or try `./scripts/run ros`."
        )
    if not isinstance(error, ModuleNotFoundError):
        return f"{sys.executable} has a broken or outdated package: {error}"
    target = f".[{_EXTRA_OF_MODULE[module]}]" if module in _EXTRA_OF_MODULE else "."
    return (
        f"{sys.executable} has no package {module!r}. Activate the environment that has it, or run "
        f'`python -m pip install "{target}"` in the hand_grasp_gen repository with a virtual environment active.'
    )
