"""Which of a bag's topics belong together. Encodings and frames decide, and names only break ties."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hand_grasp_gen.errors import InputError, unknown_name
from hand_grasp_gen.labelling.bag_files import Bag
from hand_grasp_gen.messages.observations import is_same_frame

_IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_DEPTH_FORMAT = re.compile(r"16UC1|32FC1|64FC1|compressedDepth")
_OTHER_MEASUREMENT = re.compile(r"(?<![a-z])(ir|infra|infrared|amplitude|confidence|disparity)(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class Topics:
    """As given, None picks the topic that fits and "none" takes no topic."""

    image: str | None = None
    depth: str | None = None
    camera_info: str | None = None
    target_region: str | None = None


def _narrowed(topics: list[str], *preferences: Callable[[str], object]) -> list[str]:
    """Each preference in turn keeps the topics that meet it, if any does."""
    for preference in preferences:
        topics = list(filter(preference, topics)) or topics
    return topics


def _chosen(role: str, given: str | None, fitting: list[str], preferred: list[str]) -> str | None:
    if given == "none":
        return None
    if given is not None:
        if (name := "/" + given.lstrip("/")) not in fitting and given not in fitting:
            raise InputError(unknown_name(f"{role} topic", given, fitting))
        return given if given in fitting else name
    # A topic and its compressed twin hold the same frames.
    preferred = [topic for topic in preferred if topic.rpartition("/compressed")[0] not in preferred]
    if len(preferred) > 1:
        raise InputError(f"the bag has several {role} topics; pick one with --{role}-topic: {', '.join(preferred)}")
    return preferred[0] if preferred else None


def _is_depth(topic: str, first: Any) -> bool:
    layout = first.format if hasattr(first, "format") else first.encoding
    return bool(_DEPTH_FORMAT.search(layout)) or ("depth" in topic.lower() and layout.startswith(("mono16", "png")))


def resolved_topics(bag: Bag, given: Topics) -> Topics:
    def of_type(*types: str) -> dict[str, Any]:
        """Topics, each with its first message."""
        topics = sorted(topic for topic, kind in bag.types.items() if kind in types)
        return {topic: entry[1] for topic in topics if (entry := next(bag.sound_messages(topic), None))}

    pictures, infos = of_type(*_IMAGE_TYPES), of_type("sensor_msgs/msg/CameraInfo")
    colours = [topic for topic in pictures if not _is_depth(topic, pictures[topic]) and not topic.endswith("/overlay")]
    colours = _narrowed(colours, lambda t: not _OTHER_MEASUREMENT.search(t), lambda t: "depth" not in t.lower())
    if (image := _chosen("image", given.image, list(pictures), colours)) is None:
        raise InputError(f"the bag has no colour image topic; it has {', '.join(bag.types) or 'no topics'}")

    def best(candidates: list[str], firsts: dict[str, Any], *preferences: Callable[[str], object]) -> list[str]:
        """If none is of the image's frame, one is still taken, so that a note can say why it is of no use."""
        own = [topic for topic in candidates if is_same_frame(firsts[topic], pictures[image])]
        return _narrowed(own, *preferences) or _narrowed(candidates, *preferences)[:1]

    def beside_image(topic: str) -> int:
        return len(folder) if image.startswith(folder := topic.rpartition("/")[0] + "/") else 0

    depths = [t for t in pictures if t != image and _is_depth(t, pictures[t]) and not _OTHER_MEASUREMENT.search(t)]
    depths = best(depths, pictures, lambda t: "aligned" in t or "registered" in t, lambda t: "depth" in t.lower())
    nearest = max(map(beside_image, infos), default=0)
    own_infos = best(list(infos), infos, lambda t: beside_image(t) == nearest, lambda t: "depth" not in t.lower())
    regions = list(of_type("hand_grasp_gen_msgs/msg/TargetRegion"))
    return Topics(
        image,
        _chosen("depth", given.depth, list(pictures), depths),
        _chosen("camera-info", given.camera_info, list(infos), own_infos),
        _chosen("target-region", given.target_region, regions, regions),
    )
