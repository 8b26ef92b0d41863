"""Reading a rosbag2, mcap or sqlite3, without ROS."""

import bisect
import logging
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader

from hand_grasp_gen.errors import HandGraspError, InputError, unknown_name
from hand_grasp_gen.geometry.camera import Camera
from hand_grasp_gen.images.encodings import decode_image
from hand_grasp_gen.labelling.captures import Capture, Exposure, Targets
from hand_grasp_gen.labelling.region_table import NamedTarget
from hand_grasp_gen.messages.conversions import aligned_depth_m, camera_of, stamp_ns, target_of
from hand_grasp_gen.messages.typestore import typestore

_IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_DEPTH_TOLERANCE_NS = 20_000_000
_DEPTH_WINDOW_NS = 300_000_000
_MAX_HELD_DEPTHS = 64


@dataclass(frozen=True)
class Topics:
    """None picks the only topic that fits."""

    image: str | None = None
    depth: str | None = None
    camera_info: str | None = None
    target_region: str | None = None


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with AnyReader([path], default_typestore=typestore()) as reader:
            yield reader
    except HandGraspError:
        raise
    except Exception as cause:  # Each storage format fails in its own way.
        raise InputError(f"cannot read the bag {path}: {cause}") from cause


def _chosen(role: str, given: str | None, fitting: list[str], preferred: list[str]) -> str | None:
    if given is not None:
        if (name := "/" + given.lstrip("/")) not in fitting and given not in fitting:
            raise InputError(unknown_name(f"{role} topic", given, fitting))
        return given if given in fitting else name
    if len(preferred) > 1:
        raise InputError(f"the bag has several {role} topics; pick one with --{role}-topic: {', '.join(preferred)}")
    return preferred[0] if preferred else None


def _resolved(reader: Any, given: Topics) -> Topics:
    def of_type(*types: str) -> list[str]:
        return sorted({each.topic for each in reader.connections if each.msgtype in types and each.msgcount})

    pictures, infos = of_type(*_IMAGE_TYPES), of_type("sensor_msgs/msg/CameraInfo")
    depths = [topic for topic in pictures if "depth" in topic.lower()]
    colours = [topic for topic in pictures if topic not in depths and not topic.endswith("/overlay")]
    if (image := _chosen("image", given.image, pictures, colours)) is None:
        raise InputError(f"the bag has no colour image topic; it has {', '.join(reader.topics) or 'no topics'}")
    beside_image = [topic for topic in infos if image.startswith(topic.rpartition("/")[0] + "/")]
    regions = of_type("hand_grasp_gen_msgs/msg/TargetRegion")
    return Topics(
        image,
        None
        if given.depth == "none"
        else _chosen("depth", given.depth, pictures, [t for t in depths if "aligned" in t] or depths),
        _chosen("camera-info", given.camera_info, infos, sorted(beside_image, key=len)[-1:] or infos),
        _chosen("target-region", given.target_region, regions, regions),
    )


def _messages(reader: Any, topic: str | None) -> Iterator[tuple[int, Any]]:
    """Each message's time in the bag, and a function that deserialises it."""
    connections = [each for each in reader.connections if each.topic == topic]
    for connection, time_ns, data in reader.messages(connections) if connections else []:
        yield time_ns, partial(_deserialised, reader, data, connection)


def _deserialised(reader: Any, data: bytes, connection: Any) -> Any:
    try:
        return reader.deserialize(data, connection.msgtype)
    except Exception as cause:  # As above.
        raise InputError(f"a message on {connection.topic} is damaged: {cause}") from cause


class _Companion:
    """Another topic, read in step with the images through a reader of its own."""

    def __init__(self, reader: Any, topic: str | None) -> None:
        self._messages, self._held = _messages(reader, topic), deque[tuple[int, Any]](maxlen=_MAX_HELD_DEPTHS)

    def near(self, time_ns: int, window_ns: int) -> list[Any]:
        """The messages within the window, with one before it and one after it."""
        while (not self._held or self._held[-1][0] <= time_ns + window_ns) and (entry := next(self._messages, None)):
            self._held.append(entry)
        while len(self._held) > 1 and self._held[1][0] <= time_ns - window_ns:
            self._held.popleft()
        return [read() for _, read in self._held]


def _exposure(
    read: Any, time_ns: int, depths: _Companion, infos: _Companion, camera: Camera | None, fields: dict[str, Any]
) -> Exposure:
    image = read()
    fields |= {"stamp_ns": stamp_ns(image), "frame_id": image.header.frame_id}
    rgb = decode_image(image)
    size_px = (rgb.shape[1], rgb.shape[0])
    camera = camera or next((camera_of(info, size_px) for info in infos.near(time_ns, 0)), None)
    gaps_ns = [(abs(stamp_ns(depth) - stamp_ns(image)), depth) for depth in depths.near(time_ns, _DEPTH_WINDOW_NS)]
    gap_ns, depth = min(gaps_ns, key=lambda pair: pair[0], default=(0, None))
    has_depth = camera is not None and depth is not None and gap_ns <= _DEPTH_TOLERANCE_NS
    return Exposure(rgb, camera, aligned_depth_m(depth, image, size_px) if has_depth else None)


def _own_targets(reader: Any, topics: Topics, continuous: bool) -> dict[str, list[NamedTarget]]:
    """As the node would: a target meets the newest frame, or with `continuous` every frame until the next target."""
    frame_times_ns = [time_ns for time_ns, _ in _messages(reader, topics.image)]
    regions = [(time_ns, read()) for time_ns, read in _messages(reader, topics.target_region)]
    firsts = [max(bisect.bisect_right(frame_times_ns, time_ns) - 1, 0) for time_ns, _ in regions]
    afters = [*(bisect.bisect_right(frame_times_ns, time_ns) for time_ns, _ in regions[1:]), len(frame_times_ns)]
    by_frame: dict[str, list[NamedTarget]] = {}
    for number, ((_, region), first, after) in enumerate(zip(regions, firsts, afters, strict=False)):
        if region.clear:
            continue
        try:
            target, side = target_of(region)
        except InputError as error:
            logging.getLogger(__name__).warning("message %d on %s is left out: %s", number, topics.target_region, error)
            continue
        for frame in range(first, max(after, first + 1) if continuous else first + 1):
            by_frame.setdefault(str(frame), []).append(NamedTarget(str(frame), target, side, number))
    return by_frame


def bag_captures(
    path: Path, targets: Targets, camera: Camera | None, given: Topics, continuous: bool
) -> Iterator[Capture]:
    with _opened(path) as reader, _opened(path) as depth_reader, _opened(path) as info_reader:
        topics = _resolved(reader, given)
        if not targets.shared and targets.by_image is None:
            if topics.target_region is None:
                raise InputError("the bag has no target_region topic; give --region, --point, --box or --regions")
            targets = Targets([], _own_targets(reader, topics, continuous))
        depths, infos = _Companion(depth_reader, topics.depth), _Companion(info_reader, topics.camera_info)

        def frames() -> Iterator[tuple[int, Any, dict[str, Any]]]:
            for number, (time_ns, read) in enumerate(_messages(reader, topics.image)):
                fields: dict[str, Any] = {}
                yield number, partial(_exposure, read, time_ns, depths, infos, camera, fields), fields

        yield from targets.numbered(frames())
