"""The work of `demonstrate`: stage scenes, and try the generator's picks, until one of them lifts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hand_grasp_gen.datasets.lerobot import Episode
from hand_grasp_gen.datasets.lerobot_video import encoded
from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.demonstrations.cameras import SCENE_CAMERA, mounted
from hand_grasp_gen.demonstrations.hands import Hand, hand_of
from hand_grasp_gen.demonstrations.motion import Motion, motion_of, turn_between
from hand_grasp_gen.demonstrations.simulator import ACTION, FPS, OBJECT, STATE, Simulator
from hand_grasp_gen.demonstrations.tasks import TEST, TRAIN, Task, Tasks, scene_seed
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.skeleton import Side
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.geometry.vectors import UP
from hand_grasp_gen.grasping.generator import GraspGenerator
from hand_grasp_gen.robot.hand import RobotHand
from hand_grasp_gen.robot.reach import Reach
from hand_grasp_gen.simulation.kinds import Outcome

_GRASPS, _TRIED_PICKS, _MAX_SCENES = 32, 3, 200
_RAD_PER_CHANCE = 1.0
_MAX_PLACE_ERROR_M, _MAX_KNOCK_M = 0.01, 0.015

Columns = dict[str, np.ndarray]


def _performed(simulator: Simulator, motion: Motion) -> tuple[str, Columns]:
    """The outcome, and the rows of a lift."""
    seen = []
    simulator.reset()
    for row, action in enumerate(motion.actions):
        seen.append(simulator.observation)
        simulator.step(action)
        if row <= motion.arrival and np.linalg.norm(seen[-1][OBJECT][:3] - seen[0][OBJECT][:3]) > _MAX_KNOCK_M:
            return "knocked", {}
        if row == motion.arrival and np.linalg.norm(simulator.observation[STATE][:3] - action[:3]) > _MAX_PLACE_ERROR_M:
            return Outcome.BLOCKED, {}
    return simulator.finish(), {key: np.array([one[key] for one in seen]) for key in seen[0]} | {ACTION: motion.actions}


@dataclass
class Demonstrator:
    """Called with an episode's number. The result depends on that and on these settings alone."""

    load_generator: Callable[[], GraspGenerator]
    """Called once in each process."""
    tasks: Tasks
    robot: RobotHand | None
    side: Side | None
    seed: int
    first_test_episode: int
    cone_deg: float
    cameras: Sequence[str]
    width_px: int

    @cached_property
    def generator(self) -> GraspGenerator:
        return self.load_generator()

    @cached_property
    def hand(self) -> Hand:
        return hand_of(self.robot, self.side)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in ("generator", "hand")}

    def _motions(self, task: Task) -> list[Motion]:
        """Of the sound picks, those that turn the hand least come first: like scenes then get like motions."""
        scene, hand, table_from_camera = task.scene, self.hand, task.scene.world_from_camera
        reach = Reach(-UP @ table_from_camera[:3, :3], self.cone_deg)
        grasps = self.generator.generate(
            scene.observation, Target(*scene.click_px), _GRASPS, scene.seed, hand.side, robot=self.robot, reach=reach
        )
        grasps, start = grasps[grasps.is_sound], task.table_from_start @ hand.home_pose
        picks = [hand.pick(grasps, row) for row in range(len(grasps))]
        turns_rad = [np.linalg.norm(turn_between(start, table_from_camera @ pick.base_pose)) for pick in picks]
        rows = np.argsort(turns_rad - _RAD_PER_CHANCE * grasps.scores, kind="stable")[:_TRIED_PICKS]
        return [motion_of(picks[row], table_from_camera, start, hand.home_angles) for row in rows]

    def _episode(self, simulator: Simulator, columns: Columns, facts: dict[str, object], skips: Skips) -> Episode:
        task, videos = simulator.task, {}
        facts |= {"object": task.object_name, "object_mass_kg": task.scene.objects[0].mass_kg}
        for key in self.cameras or [SCENE_CAMERA]:
            camera, name = mounted(key, simulator, self.width_px), key.rpartition(".")[2]
            facts[f"cameras/{name}/matrix"] = camera.matrix.tolist()
            facts[f"cameras/{name}/{'wrist' if camera.on_wrist else 'table'}_from_camera"] = camera.pose.tolist()
            if self.cameras:
                videos[key] = encoded(camera.frames(simulator.recording(), range(len(columns[ACTION]))), FPS)
        return Episode(task.sentence, columns, videos, facts, skips)

    def __call__(self, number: int) -> Episode:
        split, layouts, skips = TRAIN if number < self.first_test_episode else TEST, self.tasks.layouts, Skips()
        for attempt in range(_MAX_SCENES):
            seed, layout = scene_seed(self.seed, number, attempt, 1), layouts[number % len(layouts)]
            task = self.tasks.task(seed, layout, split)
            item, is_seen = f"{task.object_name} in episode {number}", (task.scene.labels == 1).any()
            if not is_seen or not (motions := self._motions(task)):
                skips.add("no_sound_pick" if is_seen else "hidden", item)
                continue
            simulator = Simulator(self.hand, task)
            for motion in motions:
                outcome, columns = _performed(simulator, motion)
                if outcome == Outcome.LIFTED:
                    facts = {"split": split, "layout": layout, "scene_seed": seed}
                    return self._episode(simulator, columns, facts, skips)
                skips.add(outcome, item)
        remedy = ", so remove them or give --test-share 0" if split == TEST else ""
        raise InputError(skips.explain(f"the hand lifted no {split} object in {_MAX_SCENES} scenes{remedy}"))
