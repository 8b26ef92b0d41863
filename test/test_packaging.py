import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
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


def test_the_manifest_declares_what_the_node_the_launch_files_and_the_readme_s_steps_use():
    sources = [*ROOT.glob("launch/*.py"), *ROOT.glob("hand_grasp_gen/ros/*.py")]
    ros_import = r"^(?:from|import) (rclpy|launch\w*|ament_\w+|\w+_msgs|\w+_interfaces)\b|package=\"(\w+)\""
    used = {"".join(found) for path in sources for found in re.findall(ros_import, path.read_text(), re.MULTILINE)}
    assert {"rviz2", "ament_index_python"} < used
    assert used | {"python3-venv"} <= {each.name for each in parse_package(str(ROOT)).exec_depends}


def test_the_launch_file_names_every_topic_and_service_of_the_node():
    source = "".join(path.read_text() for path in ROOT.glob("hand_grasp_gen/ros/*.py"))
    names = set(re.findall(r'(?:listen|create_publisher|create_service)\(\s*[\w.]+,\s*"(\w+)"', source))
    launch_file = (ROOT / "launch/grasp_generator.launch.py").read_text()
    assert {"image", "target_pixel", "wrist_pose", "generate_grasps"} < names
    assert [name for name in names if f'"{name}"' not in launch_file] == []


def set_up_with_ros(tmp_path, distribution, numpy_version):
    """The scripts' set-up under a sourced ROS install, with a pip that only prints."""
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    shutil.copy(ROOT / "setup.py", tmp_path)
    (tmp_path / "numpy.py").write_text(f"__version__ = {numpy_version!r}")
    (programs := tmp_path / ".venv/bin").mkdir(parents=True)
    (programs / "python").symlink_to(sys.executable)
    (programs / "pip").touch(0o755)
    (programs / "activate").write_text('pip() { echo "$@"; }')
    command = ["bash", "-euc", "source scripts/environment.sh; install_package"]
    environment = os.environ | {"ROS_DISTRO": distribution, "PYTHONPATH": str(tmp_path)}
    return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("distribution", "numpy_version", "said"),
    [("jazzy", "1.26.4", "numpy==1.*"), ("rolling", "2.3.5", "numpy==2.*"), ("humble", "1.21.5", "not supported")],
)
def test_the_scripts_keep_the_numpy_that_ros_was_built_for(tmp_path, distribution, numpy_version, said):
    ended = set_up_with_ros(tmp_path, distribution, numpy_version)
    assert (ended.returncode, said in ended.stdout + ended.stderr) == (int(distribution == "humble"), True)


def test_only_the_node_and_its_clients_import_ros():
    imports_ros = re.compile(r"^\s*(from|import) (rclpy|tf2_ros|\w+_msgs|\w+_interfaces)\b", re.MULTILINE)
    folders = {
        path.parent.relative_to(ROOT / "hand_grasp_gen").as_posix()
        for path in (ROOT / "hand_grasp_gen").rglob("*.py")
        if imports_ros.search(path.read_text())
    }
    assert folders == {"ros", "benchmarks/ros"}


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
