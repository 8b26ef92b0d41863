"""Grasps and their pictures as a rosbag2, on the node's topics."""

import sqlite3
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer

from hand_grasp_gen.datasets.records import Hand, Picture
from hand_grasp_gen.grasping.grasps import Grasps
from hand_grasp_gen.messages.conversions import camera_info_fields, flaws_of, grasp_messages
from hand_grasp_gen.messages.typestore import typestore

_FRAME_INTERVAL_NS = 100_000_000
_JAZZY_BAG_VERSION = 8


def _as_grasps(picture: Picture, hand: Hand) -> Grasps:
    region = hand.as_region()
    depths, score = (
        np.nan_to_num(picture.depths_in_radii(hand, region.radius)),
        1.0 if hand.score is None else hand.score,
    )
    keypoints_px = np.where(hand.labelled[:, None], hand.keypoints_px, np.nan)
    return Grasps(
        keypoints_px[None],
        np.array([score]),
        depths[None],
        (region,),
        hand.side,
        (picture.width, picture.height),
        hand.as_metric(),
    )


def _messages(picture: Picture, stamp_ns: int) -> Iterable[tuple[str, Any]]:
    types, rgb = typestore().types.__getitem__, picture.read_rgb()
    stamp = types("builtin_interfaces/msg/Time")(*divmod(stamp_ns, 10**9))
    header, (height, width) = (
        types("std_msgs/msg/Header")(stamp, picture.frame_id or "camera_optical_frame"),
        rgb.shape[:2],
    )
    if camera := picture.camera:
        whole = types("sensor_msgs/msg/RegionOfInterest")(0, 0, 0, 0, False)
        fields = camera_info_fields(camera, width, height)
        yield (
            "/camera_info",
            types("sensor_msgs/msg/CameraInfo")(header=header, binning_x=0, binning_y=0, roi=whole, **fields),
        )
    yield "/image", types("sensor_msgs/msg/Image")(header, height, width, "rgb8", 0, 3 * width, rgb.ravel())
    for _, hands in groupby(picture.hands, lambda hand: hand.target):
        singles = [_as_grasps(picture, hand) for hand in hands]
        if picture.notes or any(hand.fit_flaw is not None for hand in picture.hands):
            is_sound = np.concatenate([single.is_sound for single in singles])
            notes, flaws = picture.notes or [], [flaw for single in singles for flaw in flaws_of(single)]
            yield "/grasp_notes", types("hand_grasp_gen_msgs/msg/GraspNotes")(header, notes, is_sound, flaws)
        grasps = [message for single in singles for message in grasp_messages(types, header, single)]
        yield "/grasps", types("hand_grasp_gen_msgs/msg/HandGraspArray")(header, grasps)


def _write(pictures: Iterable[Picture], folder: Path, storage: str) -> None:
    connections, time_ns, store = {}, 0, typestore()
    with Writer(folder, version=_JAZZY_BAG_VERSION, storage_plugin=StoragePlugin[storage.upper()]) as writer:
        for picture in pictures:
            time_ns = time_ns + _FRAME_INTERVAL_NS if picture.stamp_ns is None else max(picture.stamp_ns, time_ns + 1)
            for topic, message in _messages(picture, time_ns if picture.stamp_ns is None else picture.stamp_ns):
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=store)
                writer.write(connections[topic], time_ns, store.serialize_cdr(message, message.__msgtype__))


def export_bag(pictures: Iterable[Picture], folder: Path, name: str, storage: str) -> None:
    """Headers keep the pictures' own stamps. Pictures without one follow each other at 10 Hz."""
    try:
        _write(pictures, folder / name, storage)  # The files of a bag are named after the folder that it is written in.
    except sqlite3.OperationalError as cause:
        raise OSError(f"cannot write the bag; is the disk full? ({cause})") from cause
    written = (folder / name).rename(folder / ".written")
    for path in written.iterdir():
        path.rename(folder / path.name)
    written.rmdir()
