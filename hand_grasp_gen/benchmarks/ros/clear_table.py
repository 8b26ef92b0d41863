"""`./scripts/run pick`: a simulated camera, the real node, and a simulated hand that executes its picks."""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from geometry_msgs.msg import Point, PointStamped
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from hand_grasp_gen.benchmarks.ros.client import FIRST_START_S, executable_command, node_process, spin_until
from hand_grasp_gen.errors import HandGraspError
from hand_grasp_gen.files import refuse_existing
from hand_grasp_gen.geometry.camera import camera_matrix_of
from hand_grasp_gen.geometry.vectors import UP
from hand_grasp_gen.messages.picks import pose_matrix
from hand_grasp_gen.rendering.room import View
from hand_grasp_gen.rendering.viewpoints import looking_at
from hand_grasp_gen.ros.camera_player import camera_info_message
from hand_grasp_gen.ros.outputs import image_message
from hand_grasp_gen.ros.process import start_ros
from hand_grasp_gen.simulation.film import film_frames, write_film
from hand_grasp_gen.simulation.kinds import Outcome
from hand_grasp_gen.simulation.robot import Pick, robot_trial
from hand_grasp_gen.simulation.scenes import SIZE_PX, StagedScene, staged_scene
from hand_grasp_gen.simulation.trial import Trial
from hand_grasp_gen_msgs import msg

MAX_TRIES = 3
"""For each object."""
_NAMESPACE = "/pick"
_HELD = (Outcome.LIFTED, Outcome.DISTURBED)
_FOCAL_PX, _DISTANCE_M, _ELEVATION_DEG = 620, 0.85, 50
_AWAY_M = 1.0
# A busy machine must not end the show.
_PATIENCE = {"max_frame_age_s": 0, "target_timeout_s": 60, "depth_wait_s": 10}


def table(seed: int) -> StagedScene:
    """A crowded table, with a camera that sees all of it and has a typical stereo camera's faults."""
    scene, (width, height) = staged_scene(seed, "crowded"), SIZE_PX
    middle_m = np.mean([thing.world_from_object[:3, 3] for thing in scene.objects], axis=0)
    matrix = camera_matrix_of(_FOCAL_PX, _FOCAL_PX, width / 2, height / 2)
    view = View(matrix, looking_at(middle_m, _DISTANCE_M, _ELEVATION_DEG, 0), SIZE_PX)
    return replace(scene, view=view, fault_strength=1.0)


def pick_of(message: msg.Pick) -> Pick:
    """All that the simulated hand is told. The message must be in the camera's frame."""
    pose, way_in, (opened,) = message.grasp_pose.pose, message.pre_grasp_approach, message.pre_grasp_posture.points
    direction, points = way_in.direction.vector, (opened, *message.grasp_posture.points)
    return Pick(
        pose_matrix(pose.position, pose.orientation),
        way_in.desired_distance * np.array([direction.x, direction.y, direction.z]),
        message.grasp_posture.joint_names,
        *(np.array(point.positions) for point in points),
    )


class SimulatedCamera:
    """It also clicks, and hears the picks."""

    def __init__(self, node: Node) -> None:
        self._node, self._answers = node, list[msg.PickArray]()
        self._images, self._depths = (node.create_publisher(Image, name, 2) for name in ("image", "depth"))
        self._infos = node.create_publisher(CameraInfo, "camera_info", 2)
        self._clicks = node.create_publisher(PointStamped, "target_pixel_stamped", 2)
        self._picks = node.create_subscription(msg.PickArray, "picks", self._answers.append, 10)

    @property
    def is_connected(self) -> bool:
        publishers = self._images, self._depths, self._infos, self._clicks
        return all(each.get_subscription_count() for each in publishers) and self._picks.get_publisher_count() > 0

    def picks_for(self, scene: StagedScene) -> msg.PickArray:
        """The node's answer to a click on the scene's first object."""
        seen, (x, y) = scene.observation, scene.click_px
        depth_mm, stamps = np.nan_to_num(1000 * scene.depth_m).round().clip(0, 2**16 - 1).astype("<u2"), []

        def publish() -> None:
            header = Header(stamp=self._node.get_clock().now().to_msg(), frame_id="camera_optical_frame")
            stamps.append(header.stamp)
            self._infos.publish(camera_info_message(header, *seen.size_px, seen.camera))
            self._depths.publish(image_message(header, depth_mm, "16UC1"))
            self._images.publish(image_message(header, seen.rgb))
            self._clicks.publish(PointStamped(header=header, point=Point(x=x, y=y)))

        publish()
        again = self._node.create_timer(5.0, publish)  # The node may have matched us later than we matched it.
        spin_until(self._node, lambda: self._answers and self._answers[-1].header.stamp in stamps, "picks")
        self._node.destroy_timer(again)
        return self._answers[-1]


class Attempt(NamedTuple):
    kind: str
    story: str
    trial: Trial | None
    """None if the node had no pick."""
    scene_after: StagedScene


def _settled(scene: StagedScene, urdf: Path, pick: Pick) -> StagedScene:
    """A hand that fails may still prop something up. So it makes the same moves again, far above the table."""
    away = pick.base_pose.copy()
    away[:3, 3] += _AWAY_M * UP @ scene.world_from_camera[:3, :3]
    return robot_trial(scene, urdf, replace(pick, base_pose=away), record=True).scene_after


def attempts(scene: StagedScene, urdf: Path, picks_for: Callable[[StagedScene], msg.PickArray]) -> Iterator[Attempt]:
    """The tallest object in view goes first. One that fails waits for the others, and then gets its next-best pick."""
    tries = Counter[int]()
    while True:
        in_view = [scene.objects[label - 1] for label in np.unique(scene.labels) if label]
        if not (due := [thing for thing in in_view if tries[thing.look_seed] < MAX_TRIES]):
            return
        target = min(due, key=lambda thing: (tries[thing.look_seed], -thing.corners_world_m[:, 2].max()))
        scene = scene.with_objects([target, *(thing for thing in scene.objects if thing is not target)])
        answer, rank = picks_for(scene), tries[target.look_seed]
        tries[target.look_seed] += 1
        if not answer.picks:
            yield Attempt(target.kind, answer.notes[-1], None, scene)
            continue
        message = answer.picks[rank % len(answer.picks)]
        trial = robot_trial(scene, urdf, pick := pick_of(message), record=True)
        scene = trial.scene_after.with_objects(trial.scene_after.objects[trial.outcome in _HELD :])
        if trial.outcome != Outcome.LIFTED and scene.objects:
            scene = _settled(scene, urdf, pick)
        yield Attempt(target.kind, f"chance {message.grasp_quality:.2f}, {trial.outcome}", trial, scene)


def clear_table(scene: StagedScene, urdf: Path, retargeting: Path, folder: Path) -> None:
    camera = SimulatedCamera(viewer := Node("simulator", namespace=_NAMESPACE))
    hand, made = {"robot_urdf": str(urdf), "robot_retargeting": str(retargeting)}, []
    with node_process(executable_command("grasp_generator"), _NAMESPACE, hand | _PATIENCE) as node:
        spin_until(viewer, lambda: camera.is_connected or node.poll(), "the node", FIRST_START_S)
        if node.poll():
            sys.exit(1)  # It has said why.
        for attempt in attempts(scene, urdf, camera.picks_for):
            print(f"{attempt.kind}: {attempt.story}", flush=True)
            made.append(attempt)
    viewer.destroy_node()
    left, filmed = made[-1].scene_after.objects, [attempt for attempt in made if attempt.trial]
    print(f"{len(scene.objects) - len(left)} of {len(scene.objects)} objects were taken in {len(filmed)} picks")
    if left:
        print(f"left after {MAX_TRIES} tries, or out of view: {', '.join(thing.kind for thing in left)}")
    if filmed:
        titles = (f"pick {number}: {attempt.kind}" for number, attempt in enumerate(filmed, 1))
        write_film(
            folder / "picks.mp4", chain(*map(film_frames, (each.trial for each in filmed if each.trial), titles))
        )
        print(f"the film is {folder / 'picks.mp4'}")


def main() -> None:
    parser = argparse.ArgumentParser("./scripts/run pick", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="which table")
    for name in ("urdf", "retargeting", "out"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    given = parser.parse_args()
    if given.seed < 0:
        parser.error("--seed must not be negative")
    try:
        refuse_existing(given.out / "picks.mp4", remedy="remove it, or choose another --out")
        clear_table(table(given.seed), given.urdf, given.retargeting, given.out)
    except HandGraspError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    start_ros()
    main()
