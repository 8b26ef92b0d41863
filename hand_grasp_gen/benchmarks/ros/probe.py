"""A camera and a client in one node, to measure and to test a running grasp_generator from outside."""

import time
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from hand_grasp_gen.benchmarks.ros.client import spin_until
from hand_grasp_gen.messages.conversions import stamp_ns
from hand_grasp_gen.ros.outputs import image_message
from hand_grasp_gen_msgs.msg import HandGraspArray, TargetRegion
from hand_grasp_gen_msgs.srv import GenerateGrasps


class Probe(Node):
    def __init__(
        self, namespace: str, reliable: bool = True, image_type: Any = Image, image_topic: str = "image"
    ) -> None:
        super().__init__("probe", namespace=namespace)
        self._reliability = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        self._image_type, self._image_topic = image_type, image_topic
        self.start_camera()
        self.targets = self.create_publisher(TargetRegion, "target_region", 10)
        self.service = self.create_client(GenerateGrasps, "generate_grasps")
        self.newest: HandGraspArray | None = None
        self.delays_ms: list[float] = []
        self.diagnostics: dict[str, str] = {}
        self._grasps = self.create_subscription(HandGraspArray, "grasps", self._on_grasps, 10)
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)

    def start_camera(self) -> None:
        self.images = self.create_publisher(
            self._image_type, self._image_topic, QoSProfile(depth=2, reliability=self._reliability)
        )

    def _on_grasps(self, message: HandGraspArray) -> None:
        self.newest = message
        self.delays_ms.append((self.get_clock().now().nanoseconds - stamp_ns(message)) / 1e6)

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        if (status := message.status[0]).name.startswith(f"{self.get_namespace()}/"):
            self.diagnostics = {"message": status.message} | {each.key: each.value for each in status.values}

    def header(self) -> Header:
        return Header(stamp=self.get_clock().now().to_msg(), frame_id="camera_optical_frame")

    def wait_for_node(self, has_service: bool = True) -> None:
        def is_connected() -> bool:
            has_rest = self.targets.get_subscription_count() and self.service.service_is_ready()
            has_topics = self.images.get_subscription_count() and self._grasps.get_publisher_count()
            return bool(has_topics and (has_rest or not has_service))

        spin_until(self, is_connected, "the node")

    def call(self, request: GenerateGrasps.Request) -> GenerateGrasps.Response:
        answer = self.service.call_async(request)
        spin_until(self, answer.done, "the service")
        return answer.result()

    def stream(self, rgb: np.ndarray, duration_s: float, rate_hz: float = 30) -> int:
        """Publish frames for a while, and return how many. `delays_ms` then holds the delay of each result."""
        message, stamps = image_message(Header(), rgb), []

        def publish() -> None:
            message.header = self.header()
            stamps.append(message.header.stamp)
            self.images.publish(message)

        self.delays_ms, timer, end_s = [], self.create_timer(1 / rate_hz, publish), time.monotonic() + duration_s
        spin_until(self, lambda: time.monotonic() > end_s, "the stream to end", duration_s + 10)
        self.destroy_timer(timer)
        spin_until(self, lambda: time.monotonic() > end_s + 0.3, "the last results")
        return len(stamps)
