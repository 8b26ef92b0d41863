"""A stand-in camera that plays a photo, a folder or a video, over and over, with what lies beside each photo."""

import math
import os
from collections.abc import Iterator
from itertools import cycle, repeat
from pathlib import Path

import numpy as np
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from rclpy.publisher import Publisher
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from hand_grasp_gen.errors import ImageError, InputError
from hand_grasp_gen.geometry.camera import Camera, camera_matrix_of
from hand_grasp_gen.images.frames import Video, is_video, photos_in
from hand_grasp_gen.labelling.folders import read_observation
from hand_grasp_gen.messages.conversions import camera_info_fields
from hand_grasp_gen.messages.observations import SensorSettings
from hand_grasp_gen.ros.outputs import image_message
from hand_grasp_gen.ros.process import spin
from hand_grasp_gen.scene.observation import Observation

_FIELD_OF_VIEW_RAD = math.radians(60)
_PHOTO_DURATION_S = 5.0


def camera_info_message(header: Header, width: int, height: int, camera: Camera | None = None) -> CameraInfo:
    """Without a camera, a typical one's: a photo does not say what took it."""
    focal_px = max(width, height) / 2 / math.tan(_FIELD_OF_VIEW_RAD / 2)
    matrix = camera_matrix_of(focal_px, focal_px, (width - 1) / 2, (height - 1) / 2)
    fields = camera_info_fields(camera or Camera(matrix), width, height)
    return CameraInfo(header=header, **fields | {"d": fields["d"].tolist()})


class CameraPlayer(Node):
    def __init__(self) -> None:
        super().__init__("camera_player")

        def declared(name: str, default: object, description: str) -> str:
            descriptor = ParameterDescriptor(description=description, read_only=True, dynamic_typing=True)
            return str(self.declare_parameter(name, default, descriptor).value)

        source = declared("source", "", "A photo, a folder of photos, or a video.")
        self._frame_id = declared("frame_id", "camera_optical_frame", "The frame of the images.")
        self._rate_hz = float(declared("rate_hz", 15.0, "Frames a second."))
        # As the node's parameters of these names, so that one setting serves both.
        self._sensor = SensorSettings(
            declared("rectified", False, "The photos are rectified.") == "True",
            float(declared("depth_scale", 0.0, "Metres per unit of depth, in the files and on the topic.")),
        )
        if not source or not 0 < self._rate_hz <= 1000:
            raise InputError(
                "set the parameter source to a photo, a folder or a video, and rate_hz above 0 and to 1000"
            )
        self._frames = self._play(Path(os.path.expanduser(source)))
        self._images = self.create_publisher(Image, "image", 2)
        self._infos = self.create_publisher(CameraInfo, "camera_info", 2)
        self._depths: Publisher | None = None
        self._publish()
        self.create_timer(1 / self._rate_hz, self._publish)

    def _play(self, source: Path) -> Iterator[Observation]:
        while is_video(source):
            video, played = Video(source), False
            for _ in video:
                played = True
                yield Observation(video.rgb())
            if not played:
                raise ImageError(f"the video {source} has no frame")
        paths, failures = [source / name for name in photos_in(source)] if source.is_dir() else [source], 0
        for path in cycle(paths):
            try:
                seen, failures = read_observation(path, None, self._sensor), 0
            except InputError as error:
                if (failures := failures + 1) == len(paths):
                    raise
                self.get_logger().warning(str(error))
                continue
            for note in seen.notes:
                self.get_logger().warning(f"{path}: {note}")
            yield from repeat(seen, math.ceil(_PHOTO_DURATION_S * self._rate_hz))

    def _publish(self) -> None:
        seen, header = next(self._frames), Header(stamp=self.get_clock().now().to_msg(), frame_id=self._frame_id)
        self._infos.publish(camera_info_message(header, *seen.size_px, seen.camera))
        if seen.depth_m is not None or self._depths is not None:
            # Only now, because the node waits for the depth of a topic that has a publisher.
            self._depths = self._depths or self.create_publisher(Image, "depth", 2)
            # Holes, or the node would pair a photo that has no depth with that of the one before.
            depth_m = np.zeros(seen.rgb.shape[:2]) if seen.depth_m is None else seen.depth_m
            depth = (depth_m / (self._sensor.depth_scale or 1)).astype("<f4")
            self._depths.publish(image_message(header, depth, "32FC1"))
        self._images.publish(image_message(header, seen.rgb))


def main(arguments: list[str]) -> None:
    spin(CameraPlayer, arguments)
