"""An ordered map on a Ray cluster that the user has started. Ray is imported only when the map begins."""

import logging
import os
import pickle
import secrets
import signal
import socket
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from hand_grasp_gen.errors import HandGraspError, InputError, missing_package

_CONNECT_TIMEOUT_S = 10
_UNITS_AHEAD_PER_CORE, _MAX_BYTES_AHEAD = 4, 2**30
_RETRIES = 5
_PACKAGE_FOLDER = Path(__file__).resolve().parents[1]

_worker_job: dict[str, Callable[[Any], Any]] = {}


@dataclass(frozen=True)
class Cluster:
    address: str
    """HOST:PORT of its head. Ray's other forms would search for a cluster, or start one."""

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(f"//{self.address}")
            is_valid = parts.hostname and parts.port and parts.netloc == self.address
        except ValueError:
            is_valid = False
        if not is_valid:
            raise InputError(
                f"a cluster's address is the HOST:PORT that `ray start --head` printed, not {self.address}"
            )


@dataclass(frozen=True)
class Inputs:
    """The files that a job's function reads, which each worker must see as the driver does."""

    paths: dict[str, list[Path]] = field(default_factory=dict)
    out: Path | None = None
    """It may lie inside an input, and is no part of it."""

    def fingerprints(self) -> dict[str, str | None]:
        from hand_grasp_gen.datasets.fingerprint import fingerprint

        return {
            name: fingerprint(paths, without=self.out) if all(map(Path.exists, paths)) else None
            for name, paths in self.paths.items()
        }


def _code_fingerprint() -> str:
    """Of the code and the shipped models, wherever they are installed."""
    from hand_grasp_gen.datasets.fingerprint import fingerprint

    return fingerprint(sorted(path for kind in ("py", "safetensors") for path in _PACKAGE_FOLDER.rglob(f"*.{kind}")))


@dataclass(frozen=True)
class _Job:
    pickled_function: bytes
    working_folder: Path
    code: str
    inputs: Inputs
    fingerprints: dict[str, str | None]

    def started(self) -> Callable[[Any], Any]:
        from hand_grasp_gen.datasets.jobs import use_one_thread

        machine = f"the cluster's machine {socket.gethostname()}"
        if _code_fingerprint() != self.code:
            raise InputError(f"{machine} has another version of hand_grasp_gen; install the same on every machine")
        for name, found in self.inputs.fingerprints().items():
            if found != self.fingerprints[name]:
                raise InputError(
                    f"{machine} does not see the same {name} at {self.inputs.paths[name][0]}; "
                    "share or copy it to that path on every machine"
                )
        with suppress(OSError):  # Only relative inputs need it.
            os.chdir(self.working_folder)
        use_one_thread()
        return pickle.loads(self.pickled_function)


def _run_unit(job_name: str, job: list[Any], unit: bytes) -> bytes:
    """Plain pickles give the objects that a local process would; Ray's own make arrays read-only.

    The job's reference is in a list, so that only a process that has not started it yet fetches it.
    """
    import ray

    if job_name not in _worker_job:
        _worker_job.clear()
        _worker_job[job_name] = ray.get(job[0]).started()
    return pickle.dumps(_worker_job[job_name](pickle.loads(unit)))


@contextmanager
def _connected(cluster: Cluster) -> Iterator[Any]:
    """Yields the `ray` module."""
    parts = urlsplit(f"//{cluster.address}")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Or Ray would swap a loopback address for the one that it finds by aiming a socket at a public server.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    try:
        import ray
    except ImportError as cause:
        raise InputError(missing_package(cause)) from cause
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        socket.create_connection(
            (parts.hostname, parts.port or 0), _CONNECT_TIMEOUT_S
        ).close()  # Ray tries for minutes.
        ray.init(cluster.address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ValueError) as cause:
        raise InputError(f"cannot join a Ray {version('ray')} cluster at {cluster.address}: {cause}") from cause
    try:
        with suppress(ValueError):  # Off the main thread, Ray has not replaced it either.
            signal.signal(signal.SIGTERM, on_sigterm)
        yield ray
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error
    except ray.exceptions.RayError as cause:
        raise HandGraspError(
            f"the cluster could not finish a unit in {1 + _RETRIES} tries ({type(cause).__name__}); "
            "what was finished is saved, and --resume continues the job"
        ) from cause
    finally:
        ray.shutdown()


def on_cluster(
    function: Callable[[Any], Any], units: Iterable[Any], cluster: Cluster, inputs: Inputs
) -> Generator[Any, None, None]:
    """`map`, in order. Ray runs a unit again if its worker dies, and each result is taken once."""
    with _connected(cluster) as ray:
        # Each machine has its own copy of the package, which the code's fingerprint covers.
        outside = {name: paths for name, paths in inputs.paths.items() if not paths[0].is_relative_to(_PACKAGE_FOLDER)}
        inputs, name = Inputs(outside, inputs.out), secrets.token_hex(8)
        job = ray.put(_Job(pickle.dumps(function), Path.cwd(), _code_fingerprint(), inputs, inputs.fingerprints()))
        task, running = ray.remote(num_cpus=1, max_retries=_RETRIES)(_run_unit), deque[tuple[Any, int]]()
        held_bytes = window = 0
        for number, unit in enumerate(map(pickle.dumps, units)):
            if not window or number % window == 0:  # Machines may come and go.
                window = _UNITS_AHEAD_PER_CORE * max(1, int(ray.cluster_resources().get("CPU", 0)))
            running.append((task.remote(name, [job], unit), len(unit)))
            held_bytes += len(unit)
            while len(running) >= window or held_bytes > _MAX_BYTES_AHEAD:
                held_bytes -= running[0][1]
                yield pickle.loads(ray.get(running.popleft()[0]))
        while running:
            yield pickle.loads(ray.get(running.popleft()[0]))
