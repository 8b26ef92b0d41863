"""Jobs on a Ray cluster of this machine. test_cluster.py runs this in a network that has only loopback."""

import os
import secrets
import signal
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from hand_grasp_gen.cli.main import main
from hand_grasp_gen.datasets import resumable
from hand_grasp_gen.datasets.cluster import Cluster
from hand_grasp_gen.datasets.jobs import run_job
from hand_grasp_gen.datasets.rows import RowOutcome, RowWriter

ADDRESS = "127.0.0.1:6391"
UNITS, FATAL_UNIT, LAST_BEFORE_THE_KILL = 40, 5, 20


@dataclass
class Squares:
    mark: Path

    def __call__(self, number):
        if number == FATAL_UNIT and not self.mark.exists():
            self.mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return RowOutcome([{"square": number**2}])


def _units_until_killed(folder):
    for number in range(UNITS):
        if number > LAST_BEFORE_THE_KILL and not (folder / "job_killed").exists():
            (folder / "job_killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        yield number


def squares(folder):
    resumable._SAVE_INTERVAL_S = -1
    writer = RowWriter(folder / "squares", {}, resume=True)
    (folder / "resumed_from").write_text(str(writer.progress.units))
    run_job(writer, Squares(folder / "worker_killed"), _units_until_killed(folder), Cluster(ADDRESS))


def start_cluster(folder):
    """With the settings of docs/jobs.md, and the one that keeps Ray from looking for its own address."""
    assert [name for _, name in socket.if_nameindex() if _is_up(name)] == ["lo"]
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_USAGE_STATS_REPORT_URL="", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
    # A busy machine needs longer than Ray would wait.
    os.environ.update(RAY_agent_register_timeout_ms="300000", RAY_worker_register_timeout_seconds="300")
    os.environ.update(RAY_enable_worker_prestart="0", RAY_enable_metrics_collection="0")
    host, port = ADDRESS.split(":")
    flags = f"--head --node-ip-address={host} --port={port} --include-dashboard=false --no-monitor --num-cpus=2"
    flags += " --num-gpus=0 --object-store-memory=100000000 --temp-dir=/dev/shm/ray"
    caches = {"XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))}
    environment = os.environ | caches | {"HOME": str(folder)}
    start = [sys.executable, "-m", "ray.scripts.scripts", "start", *flags.split()]
    # This wait of 30 s has no setting. A second start finds its imports in memory.
    assert any(subprocess.run(start, env=environment, check=False).returncode == 0 for _ in range(3))


def _is_up(interface):
    return bool(subprocess.check_output(["ip", "link", "show", "dev", interface, "up"]))


def everything(folder, *commands):
    start_cluster(folder)
    killed = [sys.executable, "-c", f"from ray_scenario import *; squares(Path({str(folder)!r}))"]
    assert subprocess.run(killed, check=False).returncode == -signal.SIGKILL
    squares(folder)
    for words in commands:
        assert main([*words, "--cluster", ADDRESS]) == 0
