"""The work of `simulate`: stage a scene, ask for hands, and try each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from hand_grasp_gen.datasets.rows import RowOutcome
from hand_grasp_gen.errors import InputError, ModelError
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.grasping.generator import GraspGenerator
from hand_grasp_gen.simulation.baseline import top_down_hands
from hand_grasp_gen.simulation.film import film_frames, write_film
from hand_grasp_gen.simulation.human import human_trial, lift_human
from hand_grasp_gen.simulation.kinds import MAX_SCENES, SceneKind
from hand_grasp_gen.simulation.physics import NOMINAL, Physics
from hand_grasp_gen.simulation.scenes import StagedScene, staged_scene
from hand_grasp_gen.simulation.stored_trials import StoredTrial

_DEFAULT_COUNT = 16  # Asked for even if fewer are tried, so that the first hand is the one that a user would get.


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

    @cached_property
    def _generator(self) -> GraspGenerator | None:
        return self.load_generator() if self.load_generator else None

    def _hands(self, scene: StagedScene) -> list[tuple[np.ndarray, float | None]]:
        if self._generator is None:
            return [(joints_m, None) for joints_m in top_down_hands(scene)]
        target = Target(*scene.click_px) if self.target == "click" else Target.from_box(*scene.box_px)
        grasps = self._generator.generate(scene.observation, target, max(self.best, _DEFAULT_COUNT), scene.seed % 2**32)
        if grasps.metric is None:
            raise ModelError("this model was trained without 3D labels, so it has no hands in metres to simulate")
        return list(zip(grasps.metric.joints_m, grasps.scores.tolist(), strict=True))[: self.best]

    def __call__(self, number: int) -> RowOutcome:
        kind = self.kinds[number % len(self.kinds)]
        scene = staged_scene(self.seed * MAX_SCENES + number, kind, self.meshes, self.mesh_scale)
        empty = StoredTrial(scene=number, scene_seed=scene.seed, kind=kind, object=scene.objects[0].kind, rank=0)
        hands = self._hands(scene) if (scene.labels == 1).any() else []
        trials, rng = [], np.random.default_rng([scene.seed, 3])
        for rank, (joints_m, score) in enumerate(hands):
            # Rounded first, so that a replay from the stored numbers is exact.
            joints_m, physics = joints_m.astype(float).round(5), NOMINAL if self.nominal else Physics.varied(rng)
            tried = {"rank": rank, "joints_camera_m": joints_m.tolist(), "score": score, "physics": physics}
            outcome = lift_human(scene, joints_m, physics=physics)
            trials.append(StoredTrial.model_validate(dict(empty) | tried | {"outcome": outcome}))
        return RowOutcome([trial.model_dump(mode="json") for trial in trials or [empty]])

    def film(self, stored: StoredTrial, path: Path) -> None:
        if stored.joints_camera_m is None or stored.physics is None:
            raise InputError(f"scene {stored.scene} has no hand to film")
        scene = staged_scene(stored.scene_seed, stored.kind, self.meshes, self.mesh_scale)
        trial = human_trial(scene, np.array(stored.joints_camera_m), physics=stored.physics, record=True)
        write_film(path, film_frames(trial, f"scene {stored.scene} ({stored.kind}), hand {stored.rank}"))
