import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import yaml
from catkin_pkg.package import parse_package
from support import PHOTO, REGION_FLAGS, ROOT

from hand_grasp_gen import __version__
from hand_grasp_gen.cli.main import COMMANDS
from hand_grasp_gen.ros.settings import NodeSettings


def test_the_manifests_are_valid_and_share_the_version():
    packages = [parse_package(str(folder)) for folder in (ROOT, ROOT / "hand_grasp_gen_msgs")]
    assert [(package.get_build_type(), package.version) for package in packages] == [
        ("ament_python", __version__),
        ("ament_cmake", __version__),
    ]


def test_the_parameter_file_holds_the_defaults():
    stored = yaml.safe_load((ROOT / "config/grasp_generator.yaml").read_text())
    assert stored["/**"]["ros__parameters"] == NodeSettings().model_dump()


def test_only_the_ros_folder_imports_ros():
    imports_ros = re.compile(r"^\s*(from|import) (rclpy|tf2_ros|\w+_msgs|\w+_interfaces)\b", re.MULTILINE)
    folders = {
        path.parent.name for path in (ROOT / "hand_grasp_gen").rglob("*.py") if imports_ros.search(path.read_text())
    }
    assert folders == {"ros"}


def test_a_wheel_holds_all_that_generate_needs_and_puts_one_name_on_the_path(tmp_path):
    source = shutil.copytree(
        ROOT,
        tmp_path / "source",
        symlinks=True,
        ignore=shutil.ignore_patterns(".*", "output", "runs", "build", "install", "log"),
    )
    build = "from setuptools.build_meta import build_wheel; import sys; build_wheel(sys.argv[1])"
    subprocess.run([sys.executable, "-c", build, tmp_path], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    assert re.findall(r"^(\S+) =", next(site.glob("*.dist-info/entry_points.txt")).read_text(), re.MULTILINE) == [
        "hand-grasp-gen"
    ]
    executables = {path.name: path for path in site.glob("*.data/data/lib/hand_grasp_gen/*")}
    assert set(executables) == {*COMMANDS, "grasp_generator", "camera_player"}
    assert (site / "hand_grasp_gen/messages/msg/HandGrasp.msg").is_file()
    assert (site / "hand_grasp_gen/models/shipped/model.safetensors").stat().st_size < 15e6
    words = map(str, (executables["generate"], PHOTO, *REGION_FLAGS, "--out", "out"))
    subprocess.run([sys.executable, *words], cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, check=True)
    assert len(json.loads((tmp_path / "out/grasps.json").read_text())["annotations"]) == 16
