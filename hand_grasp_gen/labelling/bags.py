"""The captures of a bag: each image with its depth, its intrinsics and its targets."""

import bisect
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.labelling.bag_files import Bag, check_completeness, open_bag
from hand_grasp_gen.labelling.bag_topics import Topics, resolved_topics
from hand_grasp_gen.labelling.camera_files import read_camera
from hand_grasp_gen.labelling.captures import UNUSABLE_TARGET, Capture, Targets
from hand_grasp_gen.labelling.region_table import NamedTarget
from hand_grasp_gen.messages.conversions import stamp_ns, target_of
from hand_grasp_gen.messages.observations import (
    Received,
    SensorSettings,
    is_depth_settled,
    is_same_frame,
    nearest_depth,
    observation_of,
)
from hand_grasp_gen.scene.observation import Observation

_DEPTH_WAIT_NS = 2 * 10**9
_MAX_HELD_DEPTHS = 64


class _Companion:
    """Another topic, read in step with the images through a reader of its own."""

    def __init__(self, bag: Bag, topic: str | None, history: int) -> None:
        self._messages = (Received(message, time_ns) for time_ns, message in bag.sound_messages(topic))
        self._held = deque[Received](maxlen=history)

    def until(self, is_enough: Callable[[Received], bool]) -> deque[Received]:
        """The last messages up to one that is enough."""
        while not (self._held and is_enough(self._held[-1])) and (received := next(self._messages, None)):
            self._held.append(received)
        return self._held


def _depth_for(image: Received, depths: _Companion) -> Received | None:
    def is_enough(depth: Received) -> bool:
        waited_ns = depth.arrival_ns - image.arrival_ns
        return waited_ns > _DEPTH_WAIT_NS or (waited_ns >= 0 and is_depth_settled(image, [depth]))

    return nearest_depth(image, depths.until(is_enough))


def _camera_info_for(image: Received, infos: _Companion) -> Any:
    """The one with the image's stamp; else the last before it, which may be latched; else the first."""
    held = infos.until(lambda info: info.arrival_ns > image.arrival_ns)
    own = [info for info in held if stamp_ns(info.message) == stamp_ns(image.message)]
    return (own or held)[0].message if held else None


def _own_targets(bag: Bag, topics: Topics, continuous: bool) -> tuple[Targets, list[Capture]]:
    """As the node would: a target meets the frame with its stamp or else the newest, and with `continuous` every frame
    until the next target. The captures stand for the targets that cannot be used."""
    frame_times_ns, frame_of_stamp, image = [], {}, None
    for frame, (time_ns, read) in enumerate(bag.messages(topics.image)):
        frame_times_ns.append(time_ns)
        with suppress(InputError):  # It is counted when its turn comes.
            frame_of_stamp[stamp_ns(image := read())] = frame
    frame_of_stamp.pop(0, None)
    regions = list(bag.sound_messages(topics.target_region))
    afters = [*(bisect.bisect_right(frame_times_ns, time_ns) for time_ns, _ in regions[1:]), len(frame_times_ns)]
    by_frame, unusable = defaultdict(list), []
    for number, ((time_ns, region), after) in enumerate(zip(regions, afters, strict=False)):
        if region.clear:
            continue
        try:
            if not is_same_frame(region, image):
                raise InputError(f"it is for the frame {region.header.frame_id!r}, which is not the image's")
            target, side = target_of(region)
        except InputError as error:
            unusable.append(Capture.skipped(UNUSABLE_TARGET, f"message {number} on {topics.target_region}: {error}"))
            continue
        first = frame_of_stamp.get(stamp_ns(region), max(bisect.bisect_right(frame_times_ns, time_ns) - 1, 0))
        for frame in range(first, max(after, first + 1) if continuous else first + 1):
            by_frame[str(frame)].append(NamedTarget(str(frame), target, side, number))
    return Targets([], by_frame), unusable


def bag_captures(
    path: Path, targets: Targets, camera_file: Path | None, settings: SensorSettings, given: Topics, continuous: bool
) -> Iterator[Capture]:
    check_completeness(path)
    with open_bag(path) as bag, open_bag(path) as depth_bag, open_bag(path) as info_bag:
        topics, unusable = resolved_topics(bag, given), list[Capture]()
        if not targets.shared and targets.by_image is None:
            if topics.target_region is not None:
                targets, unusable = _own_targets(bag, topics, continuous)
            elif topics.depth is None:
                raise InputError("the bag has no target_region topic, nor depth; give --point, --box or --regions")
        image_topic = topics.image or ""
        camera = read_camera(camera_file, settings.is_rectified(image_topic)) if camera_file else None
        depths, infos = (
            _Companion(depth_bag, topics.depth, _MAX_HELD_DEPTHS),
            _Companion(info_bag, topics.camera_info, 2),
        )

        def observation(read: Callable[[], Any], time_ns: int) -> Observation:
            image = Received(read(), time_ns)
            depth, info = _depth_for(image, depths), _camera_info_for(image, infos)
            seen = observation_of(image, depth, info, settings, image_topic, camera=camera)
            if camera is not None and seen.camera is None:
                raise InputError(f"{camera_file}: {'; '.join(seen.notes)}")
            return seen

        frames = enumerate(bag.messages(topics.image))
        yield from targets.numbered((number, partial(observation, read, time_ns)) for number, (time_ns, read) in frames)
        yield from unusable
