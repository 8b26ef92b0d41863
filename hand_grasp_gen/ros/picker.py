"""What may move a robot: `wrist_pose` and the picks. Fitting them and waiting for tf happen on a thread of their own,
so that no `grasps` wait for either."""

from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
from geometry_msgs.msg import PoseArray, PoseStamped
from rclpy.node import Node
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from hand_grasp_gen.errors import RegionError
from hand_grasp_gen.geometry.skeleton import WRIST
from hand_grasp_gen.geometry.transforms import wrist_rotations
from hand_grasp_gen.grasping.grasps import Grasps
from hand_grasp_gen.messages.picks import pick_messages, pose_message
from hand_grasp_gen.ros.goals import MAX_WAITING_TARGETS
from hand_grasp_gen.ros.health import Health
from hand_grasp_gen.ros.markers import robot_markers
from hand_grasp_gen.ros.outputs import message_type
from hand_grasp_gen.ros.sampling import Result
from hand_grasp_gen.ros.transforms import Transforms
from hand_grasp_gen.ros.worker import MAX_WAITING_JOBS, Worker
from hand_grasp_gen_msgs.msg import PickArray


def _output_header(result: Result) -> Header:
    return Header(stamp=result.header.stamp, frame_id=result.output_frame or result.header.frame_id)


def _pick_array(result: Result, picked: Grasps, frame_from_camera: np.ndarray) -> PickArray:
    header, notes = _output_header(result), list(picked.notes)
    if picked.robot is None or result.robot is None:
        return PickArray(header=header, notes=notes)
    picks = pick_messages(message_type, header, picked, frame_from_camera, next(iter(result.robot.layout.urdf.links)))
    left_out = picked.robot.flaws[~picked.is_sound].tolist()
    if left_out and not picks:
        notes.append(f"no picks: all have a flaw ({', '.join(f'{n} {flaw}' for flaw, n in Counter(left_out).items())})")
    row_of = {keypoints.tobytes(): row for row, keypoints in enumerate(result.grasps.keypoints)}
    rows = [row_of.get(keypoints.tobytes(), -1) for keypoints in picked.keypoints[picked.is_sound]]
    return PickArray(header=header, picks=picks, grasp_rows=rows, left_out=left_out, notes=notes)


class Picker:
    """These messages have no field that could carry a doubt, so what is flawed or unknown stays out of them."""

    def __init__(self, node: Node, health: Health, transforms: Transforms) -> None:
        self._node, self._health, self._transforms = node, health, transforms
        self._wrist_pose = node.create_publisher(PoseStamped, "wrist_pose", MAX_WAITING_TARGETS)
        self._picks = node.create_publisher(PickArray, "picks", MAX_WAITING_TARGETS)
        self._poses = node.create_publisher(PoseArray, "pick_poses", MAX_WAITING_TARGETS)
        self._markers = node.create_publisher(MarkerArray, "pick_markers", 1)
        self._newest: deque[Callable[[], None]] = deque(maxlen=1)
        self._worker = Worker(self._follow_newest, "picker")

    def close(self) -> None:
        self._worker.close()

    def follow(self, result: Result, is_replaceable: bool, is_wanted: Callable[[], bool]) -> None:
        """Of replaceable results, which are a standing target's, only the newest waits."""
        if not result.output_frame:
            self._publish_wrist_pose(result)
        if result.robot is None and (self._picks.get_subscription_count() or self._poses.get_subscription_count()):
            self._health.warn("no picks: set the parameters robot_retargeting and robot_urdf")
        if result.robot is None and not result.output_frame:
            return
        self._newest.clear()
        if is_replaceable:
            self._newest.append(partial(self._publish, result, is_wanted))
            self._worker.wake()
        elif not self._worker.submit(partial(self._publish, result, is_wanted)):
            self._publish_picks(self._without_picks(result, f"{MAX_WAITING_JOBS} results already wait for theirs"))

    def answer(self, result: Result, deliver: Callable[[PickArray], None]) -> None:
        """For a call. `deliver` is called once, whatever happens."""

        def job() -> None:
            message, picked = self._picks_of(result)
            deliver(message)
            with suppress(Exception):  # The caller has its answer; only a shutdown can stop the markers.
                self._show(result, picked)

        if result.robot is None:
            deliver(PickArray())
        elif not self._worker.submit(job):
            deliver(self._without_picks(result, f"{MAX_WAITING_JOBS} results already wait for theirs"))

    def _follow_newest(self) -> None:
        with suppress(IndexError):
            self._newest.pop()()

    def _frame_from_camera(self, result: Result) -> np.ndarray:
        return np.linalg.inv(self._transforms.camera_from(result.output_frame, result.header))

    def _publish(self, result: Result, is_wanted: Callable[[], bool]) -> None:
        try:
            if result.output_frame and is_wanted():
                self._publish_wrist_pose(result)
            if result.robot is not None and is_wanted():
                message, picked = self._picks_of(result)
                if is_wanted():
                    self._publish_picks(message)
                    self._show(result, picked)
        except Exception as error:  # Whatever one result does, the thread lives on.
            if self._node.context.ok():
                self._health.count_failure(self._health.explained(error))

    def _publish_wrist_pose(self, result: Result) -> None:
        if not self._wrist_pose.get_subscription_count():
            return
        if (hands := result.grasps.metric) is None or not result.grasps.is_sound[:1].any():
            self._health.warn("no wrist_pose: it goes out only for a sound grasp on an object that depth has measured")
            return
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = wrist_rotations(hands.joints_m[:1], result.grasps.side)[0], hands.joints_m[0, WRIST]
        try:
            message = pose_message(message_type, self._frame_from_camera(result) @ pose)
        except RegionError as error:
            self._health.warn(f"no wrist_pose: {error}")
        else:
            self._wrist_pose.publish(PoseStamped(header=_output_header(result), pose=message))

    def _picks_of(self, result: Result) -> tuple[PickArray, Grasps | None]:
        try:
            picked = result.with_picks()  # First, so that tf has that long to catch up with the image.
            message = _pick_array(result, picked, self._frame_from_camera(result))
        except Exception as error:
            return self._without_picks(result, self._health.explained(error)), None
        for note in message.notes:
            self._health.warn(note)
        return message, picked

    def _without_picks(self, result: Result, cause: str) -> PickArray:
        self._health.count_failure(note := f"no picks: {cause}")
        return PickArray(header=_output_header(result), notes=[*result.grasps.notes, note])

    def _publish_picks(self, message: PickArray) -> None:
        self._picks.publish(message)
        self._poses.publish(PoseArray(header=message.header, poses=[pick.grasp_pose.pose for pick in message.picks]))

    def _show(self, result: Result, picked: Grasps | None) -> None:
        if result.robot is not None and self._markers.get_subscription_count():
            self._markers.publish(robot_markers(result.header, result.robot, None if picked is None else picked.robot))
