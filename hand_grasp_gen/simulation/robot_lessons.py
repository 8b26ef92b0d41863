"""What the pick score learns from: robots' picks of all qualities, each with its features and its trial's outcome."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from hand_grasp_gen.datasets.rows import RowOutcome
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.geometry.vectors import unit
from hand_grasp_gen.grasping.generator import GraspGenerator
from hand_grasp_gen.grasping.picking import as_picks, robot_holds, variants_of
from hand_grasp_gen.robot.hand import RobotHand
from hand_grasp_gen.robot.reach import ANYWHERE, Reach
from hand_grasp_gen.simulation.kinds import MAX_SCENES
from hand_grasp_gen.simulation.lessons import FIRST_SEED, lesson
from hand_grasp_gen.simulation.physics import NOMINAL, Physics
from hand_grasp_gen.simulation.robot import Pick, lift_robot
from hand_grasp_gen.simulation.scenes import StagedScene, staged_scene

_PICKS_PER_SCENE, _HANDS_PER_SCENE = 6, 2
_OWN_MESH_SHARE, _VARIED_SHARE = 0.35, 0.6
_LOW_CONE_SHARE, _TALL_CONE_SHARE, _TALL_M = 0.1, 0.45, 0.09


def _some_reach(scene: StagedScene, rng: np.random.Generator) -> Reach:
    is_tall = scene.objects[0].corners_world_m[:, 2].max() > _TALL_M
    if rng.random() > (_TALL_CONE_SHARE if is_tall else _LOW_CONE_SHARE):
        return ANYWHERE
    direction = np.append(unit(rng.normal(size=2)), 0 if is_tall else -rng.uniform(0.5, 2))
    return Reach(direction, rng.uniform(15, 40), camera_from_frame=np.linalg.inv(scene.world_from_camera))


@dataclass
class RobotLessons:
    """Called with a scene's number. The result depends on that and on these settings alone."""

    load_generator: Callable[[], GraspGenerator]
    meshes: Sequence[Path]
    seed: int
    robots: Sequence[RobotHand]
    """They take turns, so one that is listed twice counts twice."""

    @cached_property
    def _generator(self) -> GraspGenerator:
        return self.load_generator()

    def __call__(self, number: int) -> RowOutcome:
        seed = FIRST_SEED + self.seed * MAX_SCENES + number
        rng, features, outcomes = np.random.default_rng([seed, 5]), [], []
        scene = staged_scene(seed, None, self.meshes if rng.random() < _OWN_MESH_SHARE else ())
        if not (scene.labels == 1).any():
            return RowOutcome()
        reach, turn = _some_reach(scene, rng), _HANDS_PER_SCENE * number
        robots = {self.robots[(turn + k) % len(self.robots)] for k in range(_HANDS_PER_SCENE)}
        grasps = self._generator.generate(
            scene.observation, Target(*scene.click_px), side=self.robots[0].side, reach=reach
        )
        for robot in sorted(robots, key=self.robots.index):
            if grasps.metric is None or grasps.site is None or not (holds := robot_holds(grasps.site, robot)):
                continue
            variants = variants_of(grasps.metric.joints_m, grasps.site, holds, robot, reach)
            picks = as_picks(variants.attempts, variants.flaws, robot, grasps.site.camera_from_support)
            # Flawed picks are never ranked first, so the score needs fewer of them.
            rows = np.argsort(rng.exponential(size=len(picks)) * np.where(picks.flaws == "", 1, 5))[:_PICKS_PER_SCENE]
            physics = [Physics.varied(rng) if rng.random() < _VARIED_SHARE else NOMINAL for _ in rows]
            outcomes += [
                lift_robot(scene, robot.urdf, Pick.of(picks, r), own) for r, own in zip(rows, physics, strict=True)
            ]
            features.append(variants.features.values[rows])
        # One row for a scene, so that all of it is held out or none.
        return RowOutcome([lesson(seed, np.vstack(features), outcomes)] if outcomes else [])
