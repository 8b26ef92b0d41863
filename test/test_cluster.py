import json
import os
import pickle
import shutil
import socket
import subprocess
import sys
from importlib.util import find_spec
from itertools import count, islice

import pytest
from ray_scenario import LAST_BEFORE_THE_KILL, UNITS
from support import ROOT, refusal, run

from hand_grasp_gen.datasets import cluster
from hand_grasp_gen.datasets.jobs import Threads, in_parallel
from hand_grasp_gen.datasets.rows import RowWriter
from hand_grasp_gen.errors import InputError

# Its own network, processes and shared memory: nothing of Ray's gets out, or outlives the test.
ISOLATED = [
    *["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc", *["--map-root-user"] * bool(os.getuid())],
    *["sh", "-c", 'ip link set lo up && mount -t tmpfs tmpfs /dev/shm && "$@"', "isolated"],
]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_cluster_gives_a_local_run_s_files_although_a_worker_and_the_job_are_killed(tmp_path):
    if not find_spec("ray"):
        pytest.skip("needs the extra `ray`")
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"], check=False).returncode:
        pytest.skip("needs a network namespace")
    (photos := tmp_path / "photos").mkdir()
    for name in ("table.jpg", "table_depth.png", "table_camera.json"):
        shutil.copy(ROOT / "resource" / name, photos)
    shutil.copy(ROOT / "resource/coffee.jpg", photos)
    (photos / "damaged.jpg").write_bytes(b"damaged")
    commands = {"bulk": ["generate", str(photos), "--point", "400", "360", "--count", "2"]}
    if find_spec("mujoco"):
        commands["trials"] = ["simulate", "--count", "2", "--best", "1"]
    for name, words in commands.items():
        run(*words, "--out", tmp_path / f"local_{name}", *["--workers", 1] * (name == "trials"))

    jobs = [[*words, "--out", str(tmp_path / name)] for name, words in commands.items()]
    script = f"from ray_scenario import *; everything(Path({str(tmp_path)!r}), *{jobs!r})"
    paths = os.pathsep.join([str(ROOT), str(ROOT / "test"), os.environ.get("PYTHONPATH", "")])
    subprocess.run(
        [*ISOLATED, sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": paths}, check=True, timeout=600
    )

    assert (tmp_path / "worker_killed").exists()
    assert 0 < int((tmp_path / "resumed_from").read_text()) <= LAST_BEFORE_THE_KILL
    rows = map(json.loads, (tmp_path / "squares/rows.jsonl").read_text().splitlines())
    assert [row["square"] for row in rows] == [number**2 for number in range(UNITS)]
    for name in commands:
        assert contents(tmp_path / name) == contents(tmp_path / f"local_{name}")


@pytest.mark.parametrize("address", ["auto", "local", "head", "ray://head:10001", "head:port", ":6379", "head:6379/a"])
def test_only_a_host_and_a_port_are_an_address(address, tmp_path, capsys):
    assert "HOST:PORT" in refusal(capsys, "simulate", "--count", 1, "--cluster", address, "--out", tmp_path / "out")


def test_an_absent_cluster_or_package_is_named_and_leaves_nothing(tmp_path, capsys):
    (tmp_path / "photos").mkdir()
    shutil.copy(ROOT / "resource/coffee.jpg", tmp_path / "photos")
    with socket.socket() as deaf:  # It is bound and does not listen, so Ray itself is never started.
        deaf.bind(("127.0.0.1", 0))
        flags = "--point", 9, 9, "--cluster", f"127.0.0.1:{deaf.getsockname()[1]}", "--out", tmp_path / "out"
        line = refusal(capsys, "generate", tmp_path / "photos", *flags)
    assert ("cannot join" if find_spec("ray") else "no package 'ray'") in line
    assert not list((tmp_path / "out").rglob("*"))


@pytest.mark.parametrize("change", ["edited", "absent", "code"])
def test_a_worker_with_other_files_or_code_refuses_the_job(tmp_path, change):
    (mesh := tmp_path / "mesh.obj").write_text("v 0 0 0")
    inputs = cluster.Inputs(RowWriter(tmp_path / "out", {"meshes": mesh, "seed": 0}).inputs)
    code = "another" if change == "code" else cluster._code_fingerprint()
    job = cluster._Job(pickle.dumps(abs), tmp_path, code, inputs, inputs.fingerprints())
    mesh.unlink() if change == "absent" else mesh.write_text("v 0 0 1")
    with pytest.raises(InputError, match="another version" if change == "code" else "the same meshes at"):
        job.started()


def test_an_endless_job_is_read_only_a_few_units_ahead():
    units = count()
    assert list(islice(in_parallel(lambda number: -number, units, Threads(2)), 5)) == [0, -1, -2, -3, -4]
    assert next(units) <= 8
