"""The work of `simulate`: stage a scene, ask for hands, and try each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from hand_grasp_gen.datasets.pick_records import stored_picks
from hand_grasp_gen.datasets.rows import RowOutcome
from hand_grasp_gen.errors import InputError, ModelError
from hand_grasp_gen.geometry.skeleton import GRIP_TIPS
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.geometry.vectors import unit
from hand_grasp_gen.grasping.generator import GraspGenerator
from hand_grasp_gen.robot.hand import RobotHand
from hand_grasp_gen.robot.picks import Picks
from hand_grasp_gen.robot.reach import Reach
from hand_grasp_gen.scene.pinches import grips_between
from hand_grasp_gen.simulation.baseline import top_down_hands
from hand_grasp_gen.simulation.film import film_frames, write_film
from hand_grasp_gen.simulation.human import human_trial
from hand_grasp_gen.simulation.kinds import MAX_SCENES, SceneKind
from hand_grasp_gen.simulation.physics import NOMINAL, Physics
from hand_grasp_gen.simulation.robot import Pick, robot_trial
from hand_grasp_gen.simulation.scenes import StagedScene, staged_scene
from hand_grasp_gen.simulation.stored_trials import StoredTrial
from hand_grasp_gen.simulation.trial import Trial

_DEFAULT_COUNT = 16  # Asked for even if fewer are tried, so that the first hand is the one that a user would get.
_STANDING_M, _SEED_STRIDE, _MAX_SEEDS = 0.1, 2**48, 200


def _pick_fields(picks: Picks, joints_m: np.ndarray) -> list[dict[str, Any]]:
    links_m = np.array(list(map(picks.hand.links_m, picks.base_poses, picks.joint_angles)))
    ours, theirs = (grips_between(m[:, GRIP_TIPS[0]], m[:, GRIP_TIPS[1:]].mean(1), 0) for m in (links_m, joints_m))
    shifts_m = np.linalg.norm(ours.centres_m - theirs.centres_m, axis=1)
    turns_deg = np.degrees(np.arccos((ours.axes * theirs.axes).sum(1).clip(-1, 1)))
    return [
        {"pick": pick} | ({"grip_shift_m": shift_m, "grip_turn_deg": turn_deg} if np.isfinite(shift_m) else {})
        for pick, shift_m, turn_deg in zip(stored_picks(picks), shifts_m, turns_deg, strict=True)
    ]


@dataclass
class Simulation:
    """Called with a scene's number. The result depends on that and on these settings alone."""

    load_generator: Callable[[], GraspGenerator] | None
    """Called once in each process. Without it, the hands are the scripted baseline's."""
    kinds: Sequence[SceneKind]
    meshes: Sequence[Path]
    mesh_scale: float | None
    target: Literal["click", "box"]
    best: int
    nominal: bool
    seed: int
    robot: RobotHand | None = None
    from_the_side: bool = False
    """Only tall targets, each with a cone of 30 degrees around some level direction."""

    @cached_property
    def _generator(self) -> GraspGenerator | None:
        return self.load_generator() if self.load_generator else None

    def _scene(self, number: int) -> StagedScene:
        kind, seeds = self.kinds[number % len(self.kinds)], range(self.seed * MAX_SCENES + number, 2**90, _SEED_STRIDE)
        for seed in seeds[:_MAX_SEEDS]:
            scene = staged_scene(seed, kind, self.meshes, self.mesh_scale)
            if not self.from_the_side or scene.objects[0].corners_world_m[:, 2].max() > _STANDING_M:
                return scene
        raise InputError(f"--from-the-side needs objects that stand over {100 * _STANDING_M:g} cm tall")

    def _hands(self, scene: StagedScene) -> list[dict[str, Any]]:
        """As fields of trials. They are rounded, so that a replay from the stored numbers is exact."""
        if self._generator is None:
            return [{"joints_camera_m": joints_m.round(5).tolist()} for joints_m in top_down_hands(scene)]
        target = Target(*scene.click_px) if self.target == "click" else Target.from_box(*scene.box_px)
        level = np.append(unit(np.random.default_rng([scene.seed, 6]).normal(size=2)), 0)
        reach = Reach(level @ scene.world_from_camera[:3, :3]) if self.from_the_side else None
        count, seed = max(self.best, _DEFAULT_COUNT), scene.seed % 2**32
        grasps = self._generator.generate(scene.observation, target, count, seed, robot=self.robot, reach=reach)
        if grasps.metric is None:
            raise ModelError("this model was trained without 3D labels, so it has no hands in metres to simulate")
        joints_m = grasps.metric.joints_m[: self.best].astype(float).round(5)
        picks = [{}] * count if grasps.robot is None else _pick_fields(grasps.robot[: self.best], joints_m)
        rows = zip(joints_m.tolist(), grasps.scores.tolist(), picks, strict=False)
        return [{"joints_camera_m": own_m, "score": score, **pick} for own_m, score, pick in rows]

    def _tried(self, scene: StagedScene, stored: StoredTrial, record: bool = False) -> Trial:
        if stored.joints_camera_m is None or stored.physics is None:
            raise InputError(f"scene {stored.scene} has no hand to film")
        if self.robot is None or (pick := stored.pick) is None:
            side = "right" if self.robot is None else self.robot.side
            return human_trial(scene, np.array(stored.joints_camera_m), side, stored.physics, record=record)
        pose, way_m, *postures = map(
            np.array, (pick.base_pose, pick.approach_m, pick.open_angles, pick.joint_angles, pick.closed_angles)
        )
        return robot_trial(
            scene, self.robot.urdf, Pick(pose, way_m, pick.joint_names, *postures), stored.physics, record
        )

    def __call__(self, number: int) -> RowOutcome:
        scene = self._scene(number)
        empty = StoredTrial(scene=number, scene_seed=scene.seed, kind=scene.kind, object=scene.objects[0].kind, rank=0)
        trials, rng = [], np.random.default_rng([scene.seed, 3])
        for rank, hand in enumerate(self._hands(scene) if (scene.labels == 1).any() else []):
            physics = NOMINAL if self.nominal else Physics.varied(rng)
            trials.append(StoredTrial.model_validate(dict(empty) | hand | {"rank": rank, "physics": physics}))
            trials[-1].outcome = self._tried(scene, trials[-1]).outcome
        return RowOutcome([trial.model_dump(mode="json") for trial in trials or [empty]])

    def film(self, stored: StoredTrial, path: Path) -> None:
        scene = staged_scene(stored.scene_seed, stored.kind, self.meshes, self.mesh_scale)
        trial = self._tried(scene, stored, record=True)
        write_film(path, film_frames(trial, f"scene {stored.scene} ({stored.kind}), hand {stored.rank}"))
