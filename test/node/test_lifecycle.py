"""Starting, loading, changing state and ending."""

import os
import signal
import subprocess
import sys

import pytest
from lifecycle_msgs.msg import State, Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile
from std_msgs.msg import Header

from hand_grasp_gen.benchmarks.ros.client import executable_command
from hand_grasp_gen.ros.outputs import image_message
from hand_grasp_gen.ros.process import FAST_DDS_PROFILE
from hand_grasp_gen_msgs.msg import TargetRegion
from hand_grasp_gen_msgs.srv import GenerateGrasps
from node.rig import BLOCK, DEPTH_M, DEPTH_MM, RGB, ROBOT, info_message, region_message

Response = GenerateGrasps.Response
REQUEST = GenerateGrasps.Request(region=region_message(BLOCK), image=image_message(Header(), RGB))


def state(rig):
    return rig.ask(GetState, "grasp_generator/get_state", GetState.Request()).current_state.id


def test_the_node_answers_while_it_loads_and_refuses_a_load_that_fails(start, tmp_path):
    (first := tmp_path / "first").touch()
    (second := tmp_path / "second").touch()
    rig = start(patched="held_load", parameters={"autostart": False, "model": str(first)}, wait=False)
    configured = rig.change_state("CONFIGURE")
    rig.logs(f"loading {first}")
    assert (state(rig), configured.done()) == (State.TRANSITION_STATE_CONFIGURING, False)
    first.unlink()
    rig.until(rig.change_state("ACTIVATE").done)
    assert (configured.result().success, state(rig)) == (True, State.PRIMARY_STATE_ACTIVE)

    request = SetParameters.Request(parameters=[Parameter("model", value=str(second)).to_parameter_msg()])
    replaced = rig.send(SetParameters, "grasp_generator/set_parameters", request)
    rig.logs(f"loading {second}")
    assert (rig.ask(GenerateGrasps, "generate_grasps", REQUEST).code, replaced.done()) == (Response.SUCCESS, False)
    second.unlink()
    rig.until(replaced.done)
    assert replaced.result().results[0].successful

    refused = rig.set(device="cuda:7")
    assert (refused.successful, "illegal memory access" in refused.reason) == (False, True)
    assert rig.call(REQUEST).code == Response.SUCCESS


@pytest.mark.parametrize("parameters", [{}, ROBOT | {"approach_direction": "0 0 1"}], ids=["human", "robot"])
def test_the_warm_up_leaves_nothing_for_the_first_requests_to_prepare(start, parameters):
    rig = start(patched="watched", parameters=parameters)
    depths = [image_message(Header(), DEPTH_MM, "16UC1"), image_message(Header(), DEPTH_M, "32FC1")]
    for region, depth in zip((TargetRegion(x=158.0, y=121.0), REQUEST.region), depths, strict=True):
        request = GenerateGrasps.Request(
            region=region, image=REQUEST.image, depth=depth, camera_info=info_message(Header())
        )
        assert rig.call(request).code == Response.SUCCESS
    before, after = (
        [line for line in part.splitlines() if line.startswith("first uses")]
        for part in rig.log_path.read_text().split("]: ready\n")
    )
    assert before[0] != "first uses: []"
    assert after == ["first uses: []"] * 2


def test_every_call_of_a_crowd_is_answered_and_so_are_those_that_wait_at_ctrl_c(start):
    rig = start(patched="slow")
    deep = QoSProfile(depth=100)  # However slowly this process reads, it loses no answer itself.
    clients = [rig.create_client(GenerateGrasps, "generate_grasps", qos_profile=deep) for _ in range(48)]
    rig.until(lambda: all(client.service_is_ready() for client in clients))
    rig.call(REQUEST)
    rig.process.send_signal(signal.SIGSTOP)  # So that all the calls are there before the node reads one.
    answers = [client.call_async(REQUEST) for client in clients]
    rig.process.send_signal(signal.SIGCONT)
    rig.until(lambda: {Response.SUCCESS, Response.BUSY} <= {each.result().code for each in answers if each.done()})
    rig.process.send_signal(signal.SIGINT)
    rig.until(lambda: all(answer.done() for answer in answers), "every answer")
    assert {answer.result().code for answer in answers} == {Response.SUCCESS, Response.BUSY, Response.NOT_ACTIVE}
    rig.process.wait(60)


def test_the_transport_profile_is_named_for_jazzy_and_for_later_distributions():
    names = ["FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"]
    program = f"import os, hand_grasp_gen.ros.process as p; p.start_ros(); print(*map(os.getenv, {names}), sep='\\n')"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("FAST")}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert [os.path.basename(line) for line in printed.splitlines()] == [FAST_DDS_PROFILE.name] * 2


def test_the_lifecycle_by_hand_a_manager_s_impossible_transitions_and_running_out_of_memory(start):
    rig = start(patched="short_of_memory", parameters={"autostart": False}, wait=False)
    rig.until(rig.service.service_is_ready)

    def answer(count=0):
        return rig.call(
            GenerateGrasps.Request(region=region_message(BLOCK), count=count, image=image_message(Header(), RGB))
        )

    assert answer().code == Response.NOT_ACTIVE
    for name in ("CONFIGURE", "ACTIVATE", "DEACTIVATE", "CLEANUP", "CONFIGURE", "ACTIVATE"):
        request = ChangeState.Request(transition=Transition(id=getattr(Transition, f"TRANSITION_{name}")))
        assert rig.ask(ChangeState, "grasp_generator/change_state", request).success
        assert answer().code == (Response.SUCCESS if name == "ACTIVATE" else Response.NOT_ACTIVE)
    for name in ("CONFIGURE", "ACTIVATE", "CLEANUP", "UNCONFIGURED_SHUTDOWN"):
        rig.until((refusal := rig.change_state(name)).done)
        assert not refusal.result().success
    assert (state(rig), answer().code) == (State.PRIMARY_STATE_ACTIVE, Response.SUCCESS)
    assert (answer(13).code, "lower `count`" in answer(13).message) == (Response.FAILED, True)
    assert len(answer(4096).result.grasps) == 4096


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("device:=gpu", "this machine has: cpu"),
        ("device:=cuda:0", "this machine has: cpu"),
        ("model:=/nowhere", "not a model"),
        ("model:=~no_such_user/model", "no_such_user"),
        ("count:=0", "count"),
        ("robot_urdf:=hand.urdf", "needs robot_retargeting"),
    ],
)
def test_a_bad_setting_stops_the_start_with_one_line(setting, cause, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    ended = subprocess.run(
        [*executable_command("grasp_generator"), "--ros-args", "-p", setting],
        capture_output=True,
        text=True,
        timeout=90,
    )
    (line,) = ended.stderr.splitlines()
    assert (ended.returncode, cause in line) == (1, True)
