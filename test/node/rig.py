"""A node's process, and a probe that talks to it."""

import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParameters
from rclpy.duration import Duration
from rclpy.parameter import Parameter
from rclpy.time import Time
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from support import ROOT

from hand_grasp_gen import Camera, Region
from hand_grasp_gen.benchmarks.ros.client import executable_command, node_process, spin_until
from hand_grasp_gen.benchmarks.ros.probe import Probe
from hand_grasp_gen.errors import HandGraspError
from hand_grasp_gen.ros.camera_player import camera_info_message
from hand_grasp_gen.ros.outputs import image_message
from hand_grasp_gen_msgs.msg import TargetRegion
from hand_grasp_gen_msgs.srv import GenerateGrasps

CAMERA = Camera(np.array([[300, 0, 160], [0, 300, 120], [0, 0, 1.0]]))
BLOCK = Region(178, 120, 39, 0)
RGB, DEPTH_M = np.full((240, 320, 3), (200, 190, 170), np.uint8), np.full((240, 320), 0.6, np.float32)
# From above: a block 6 cm wide and 7 cm high on a table.
RGB[103:137, 143:177], DEPTH_M[103:137, 143:177] = (190, 40, 30), 0.53
DEPTH_MM = (DEPTH_M * 1000).round().astype("<u2")

URDF, RETARGETING = (ROOT / f"docs/examples/small_hand.{suffix}" for suffix in ("urdf", "yml"))
ROBOT = {"robot_retargeting": str(RETARGETING), "robot_urdf": str(URDF)}


def info_message(header, camera=CAMERA):
    return camera_info_message(header, 320, 240, camera)


def seconds_later(header, seconds):
    stamp = Time.from_msg(header.stamp) + Duration(seconds=seconds)
    return Header(stamp=stamp.to_msg(), frame_id=header.frame_id)


def region_message(region, **fields):
    return TargetRegion(**vars(region), **fields)


def keypoints_of(array):
    return np.array([grasp.keypoints for grasp in array.grasps]).reshape(-1, 21, 2)


class Rig(Probe):
    def until(self, condition, what="the condition"):
        try:
            spin_until(self, condition, str(what), 60)
        except HandGraspError as error:
            error.add_note(f"the node said: {self.log_path.read_text()}")
            raise

    def idle(self, seconds):
        end_s = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end_s)

    def logs(self, *parts):
        self.until(lambda: any(all(p in line for p in parts) for line in self.log_path.read_text().splitlines()), parts)

    def counted(self, name):
        return int(self.diagnostics.get(name, 0))

    def send(self, kind, name, request):
        client = self.create_client(kind, name)
        self.until(client.service_is_ready)
        return client.call_async(request)

    def ask(self, kind, name, request):
        self.until((answer := self.send(kind, name, request)).done)
        return answer.result()

    def change_state(self, name):
        request = ChangeState.Request(transition=Transition(id=getattr(Transition, f"TRANSITION_{name}")))
        return self.send(ChangeState, "grasp_generator/change_state", request)

    def show(self, header, rgb=RGB):
        """Publish one frame, and wait until the node has it."""
        self.images.publish(image_message(header, rgb))
        request = GenerateGrasps.Request(region=region_message(BLOCK), count=1)
        self.until(lambda: self.call(request).result.header == header, "the frame")

    def set(self, **values):
        parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        return self.ask(
            SetParameters, "grasp_generator/set_parameters", SetParameters.Request(parameters=parameters)
        ).results[0]

    def publisher(self, kind, topic, qos=5):
        publisher = self.create_publisher(kind, topic, qos)
        self.until(publisher.get_subscription_count)
        return publisher

    def inbox(self, kind, topic):
        messages = []
        self.until(self.create_subscription(kind, topic, messages.append, 100).get_publisher_count)
        return messages

    def result_on(self, image, *companions, header=None):
        """Publish a frame, again and again as a camera does, until a result for one of those comes."""
        image, stamps = image_message(self.header(), image) if isinstance(image, np.ndarray) else image, []

        def publish():
            stamps.append(header or self.header())
            for publisher, message in (*companions, (self.images, image)):
                message.header.stamp = stamps[-1].stamp
                publisher.publish(message)

        timer = self.create_timer(0.1, publish)
        self.until(lambda: self.newest and self.newest.header.stamp in [each.stamp for each in stamps[1:]], "a result")
        self.destroy_timer(timer)
        return self.newest


@contextmanager
def running(
    namespace, folder, parameters=None, patched=None, wait=True, reliable=True, image_type=Image, image_topic="image"
):
    """`patched` names one of the changes in patched_node.py."""
    command = executable_command("grasp_generator")
    if patched:
        command = [sys.executable, "-P", str(Path(__file__).with_name("patched_node.py")), patched]
    command += ["--ros-args", "-r", f"image:={image_topic}"]
    rig = Rig(namespace, reliable, image_type, image_topic)
    rig.log_path = folder / f"{namespace[1:]}.log"
    with rig.log_path.open("wb") as log, node_process(command, namespace, parameters, log) as rig.process:
        if wait:
            rig.wait_for_node()
        yield rig
    rig.destroy_node()
    assert "Traceback" not in rig.log_path.read_text()
    assert rig.process.returncode == 0
