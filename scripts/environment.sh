# Sourced by the other scripts: makes .venv, and installs into it what is not there yet.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv
sourced_ros=${ROS_DISTRO:-}

install_system_packages() {
    echo "installing system packages: $*" >&2
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq && "${as_root[@]}" apt-get install -y -qq "$@"
}

# once NAME COMMAND...: runs the command unless it has succeeded with today's requirements.
once() {
    local stamp=$venv/.done-$1 wanted
    shift
    wanted=$(cat "$root/setup.py" "$root/scripts/ros-wheels.txt" | cksum)
    [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] || { "$@" && echo "$wanted" >"$stamp"; }
}

install_torch() {
    # PyPI's torch brings gigabytes of CUDA libraries, which only a GPU needs.
    if ! nvidia-smi -L >/dev/null 2>&1; then
        pip install -q --retries 1 --no-deps --find-links https://download.pytorch.org/whl/cpu/torch/ torch==2.13.0
    fi
}

# A ROS install's messages are compiled for the NumPy of the Python outside the venv: 1 up to Kilted, and then 2.
numpy_of_ros() {
    "$(readlink -f "$venv/bin/python")" -c 'import numpy; print("numpy==%s.*" % numpy.__version__.split(".")[0])' ||
        echo numpy
}

# install_package [EXTRA]
install_package() {
    case $sourced_ros in
    foxy | galactic | humble | iron)
        echo "error: ROS 2 $sourced_ros is not supported; source Jazzy or later, or no ROS at all" >&2
        return 1
        ;;
    esac
    if [ ! -x "$venv/bin/pip" ]; then
        python3 -c 'import sys; sys.exit(sys.version_info < (3, 11) and "hand_grasp_gen needs Python 3.11 or newer")'
        python3 -c 'import ensurepip' 2>/dev/null || install_system_packages python3-venv
        echo "setting up $venv; the first time takes a few minutes" >&2
        python3 -m venv ${sourced_ros:+--system-site-packages} "$venv"
    fi
    source "$venv/bin/activate"
    once torch install_torch
    once "package${1:-}" pip install -q -e "$root${1:+[$1]}" ${sourced_ros:+"$(numpy_of_ros)"}
}

has_ros() { [ -n "$sourced_ros" ] || [ "$(uname -sm)" = "Linux x86_64" ]; }

build_ros_packages() {
    local header='import pathlib, sysconfig; assert pathlib.Path(sysconfig.get_path("include"), "Python.h").exists()'
    { command -v cmake && command -v g++ && command -v make && python -c "$header"; } >/dev/null 2>&1 ||
        install_system_packages cmake g++ make python3-dev
    if [ -z "$sourced_ros" ]; then
        once ros pip install -q -r "$root/scripts/ros-wheels.txt"
        export CMAKE_PREFIX_PATH=$venv AMENT_PREFIX_PATH=$venv
    fi
    rm -rf "$venv"/ros/{build,install}/hand_grasp_gen  # Or deleted modules would live on there.
    (cd "$root" && colcon --log-base "$venv/ros/log" build --build-base "$venv/ros/build" \
        --install-base "$venv/ros/install" >"$venv/colcon.log" 2>&1) || { cat "$venv/colcon.log" >&2; return 1; }
    set +u
    source "$venv/ros/install/setup.bash"
    set -u
}

# Runs a command so that its ROS traffic stays on this machine and meets no other node.
on_loopback() {
    export ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST ROS_DOMAIN_ID=87
    [ "$(id -u)" != 0 ] || command -v ip >/dev/null || install_system_packages iproute2
    # Discovery settings still leave sockets on every interface; a network of its own does not.
    local isolate=(unshare --net)
    [ "$(id -u)" = 0 ] || isolate+=(--map-root-user)
    if "${isolate[@]}" ip link set lo up 2>/dev/null; then
        "${isolate[@]}" bash -c 'ip link set lo up && exec "$@"' on_loopback "$@"
    else
        echo "no network namespace is allowed here; ROS discovery is limited to localhost" >&2
        "$@"
    fi
}
