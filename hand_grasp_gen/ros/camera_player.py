"""A stand-in camera that plays a photo, a folder of photos or a video, over and over."""

import math
from collections.abc import Iterator
from itertools import cycle, repeat
from pathlib import Path

import numpy as np
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from hand_grasp_gen.errors import ImageError, InputError
from hand_grasp_gen.geometry.camera import Camera, camera_matrix_of
from hand_grasp_gen.images.frames import Video, is_video, photos_in
from hand_grasp_gen.images.photos import read_photo
from hand_grasp_gen.messages.conversions import camera_info_fields
from hand_grasp_gen.ros.outputs import image_message
from hand_grasp_gen.ros.process import spin

_FIELD_OF_VIEW_RAD = math.radians(60)
_PHOTO_DURATION_S = 5.0


def camera_info_message(header: Header, width: int, height: int) -> CameraInfo:
    """A typical camera's: a photo does not say what took it."""
    focal_px = max(width, height) / 2 / math.tan(_FIELD_OF_VIEW_RAD / 2)
    matrix = camera_matrix_of(focal_px, focal_px, (width - 1) / 2, (height - 1) / 2)
    fields = camera_info_fields(Camera(matrix), width, height)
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
        if not source or not 0 < self._rate_hz <= 1000:
            raise InputError(
                "set the parameter source to a photo, a folder or a video, and rate_hz above 0 and to 1000"
            )
        self._frames = self._play(Path(source).expanduser())
        self._images = self.create_publisher(Image, "image", 2)
        self._infos = self.create_publisher(CameraInfo, "camera_info", 2)
        self._publish()
        self.create_timer(1 / self._rate_hz, self._publish)

    def _play(self, source: Path) -> Iterator[np.ndarray]:
        while is_video(source):
            video, played = Video(source), False
            for _ in video:
                played = True
                yield video.rgb()
            if not played:
                raise ImageError(f"the video {source} has no frame")
        paths, failures = [source / name for name in photos_in(source)] if source.is_dir() else [source], 0
        for path in cycle(paths):
            try:
                rgb, failures = read_photo(path), 0
            except ImageError as error:
                if (failures := failures + 1) == len(paths):
                    raise
                self.get_logger().warning(str(error))
                continue
            yield from repeat(rgb, math.ceil(_PHOTO_DURATION_S * self._rate_hz))

    def _publish(self) -> None:
        rgb, header = next(self._frames), Header(stamp=self.get_clock().now().to_msg(), frame_id=self._frame_id)
        self._infos.publish(camera_info_message(header, rgb.shape[1], rgb.shape[0]))
        self._images.publish(image_message(header, rgb))


def main(arguments: list[str]) -> None:
    spin(CameraPlayer, arguments)
