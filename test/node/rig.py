"""A node's process, and a probe that talks to it."""

import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image

from hand_grasp_gen.benchmarks.ros.client import executable_command, node_process, spin_until
from hand_grasp_gen.benchmarks.ros.probe import Probe
from hand_grasp_gen.ros.outputs import image_message
from hand_grasp_gen_msgs.msg import TargetRegion


def region_message(region, **fields):
    return TargetRegion(**vars(region), **fields)


def keypoints_of(array):
    return np.array([grasp.keypoints for grasp in array.grasps]).reshape(-1, 21, 2)


class Rig(Probe):
    def until(self, condition, what="the condition"):
        spin_until(self, condition, f"{what}; the node said: {self.log_path.read_text()}", 40)

    def idle(self, seconds):
        end_s = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end_s)

    def logs(self, *parts):
        self.until(lambda: any(all(p in line for p in parts) for line in self.log_path.read_text().splitlines()), parts)

    def ask(self, kind, name, request):
        client = self.create_client(kind, name)
        self.until(client.service_is_ready)
        answer = client.call_async(request)
        self.until(answer.done)
        self.destroy_client(client)
        return answer.result()

    def set(self, **values):
        parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        return self.ask(
            SetParameters, "grasp_generator/set_parameters", SetParameters.Request(parameters=parameters)
        ).results[0]

    def publisher(self, kind, topic):
        publisher = self.create_publisher(kind, topic, 5)
        self.until(publisher.get_subscription_count)
        return publisher

    def inbox(self, kind, topic):
        messages = []
        self.until(self.create_subscription(kind, topic, messages.append, 10).get_publisher_count)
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
def running(namespace, folder, parameters=None, patched=None, wait=True, reliable=True, image_type=Image):
    """`patched` names one of the changes in patched_node.py."""
    command = executable_command("grasp_generator")
    if patched:
        command = [sys.executable, "-P", str(Path(__file__).with_name("patched_node.py")), patched]
    rig = Rig(namespace, reliable, image_type)
    rig.log_path = folder / f"{namespace[1:]}.log"
    with rig.log_path.open("wb") as log, node_process(command, namespace, parameters, log) as rig.process:
        if wait:
            rig.wait_for_node()
        yield rig
    rig.destroy_node()
    assert "Traceback" not in rig.log_path.read_text()
    assert rig.process.returncode == 0
