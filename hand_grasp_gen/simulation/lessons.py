"""What the lift score learns from: fitted hands of all qualities, each with its features and its trial's outcome."""

import base64
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from hand_grasp_gen.datasets.resumable import Json
from hand_grasp_gen.datasets.rows import RowOutcome
from hand_grasp_gen.errors import ModelError
from hand_grasp_gen.geometry.region import Region
from hand_grasp_gen.geometry.skeleton import ADULT_LENGTH_M, SIDES
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.grasping.finding import finding_of
from hand_grasp_gen.grasping.generator import GraspGenerator
from hand_grasp_gen.grasping.holding import fits_of, holds_of
from hand_grasp_gen.grasping.request import Request
from hand_grasp_gen.grasping.stages import placed
from hand_grasp_gen.simulation.human import lift_human
from hand_grasp_gen.simulation.kinds import MAX_SCENES, Outcome
from hand_grasp_gen.simulation.physics import NOMINAL, Physics
from hand_grasp_gen.simulation.scenes import StagedScene, staged_scene

_HANDS_PER_SCENE = 14
_OWN_MESH_SHARE, _REGION_SHARE, _BOX_SHARE, _RESIZED_SHARE, _VARIED_SHARE = 0.35, 0.25, 0.1, 0.15, 0.6
FIRST_SEED = 2**63  # Past all of `simulate`'s scenes, so that those stay a fair test.


def lesson(scene_seed: int, features: np.ndarray, outcomes: Sequence[Outcome]) -> Json:
    packed = base64.b64encode(features.astype("<f2").tobytes()).decode()
    return {"scene_seed": scene_seed, "outcomes": list(map(str, outcomes)), "features": packed}


def unpacked(rows: Iterable[Json]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(N, F) features, (N,) places of the outcomes in `Outcome`, where a lift is 0, and the rows' (N,) numbers."""
    features, outcomes, numbers, names = bytearray(), list[int](), list[int](), list(map(str, Outcome))
    for number, row in enumerate(rows):
        features += base64.b64decode(row["features"])
        outcomes += map(names.index, row["outcomes"])
        numbers += [number] * len(row["outcomes"])
    return np.frombuffer(features, "<f2").reshape(len(outcomes), -1), np.array(outcomes), np.array(numbers)


@dataclass
class HumanLessons:
    """Called with a scene's number. The result depends on that and on these settings alone."""

    load_generator: Callable[[], GraspGenerator]
    meshes: Sequence[Path]
    """They make about a third of the scenes, and procedural objects the rest."""
    seed: int

    @cached_property
    def _generator(self) -> GraspGenerator:
        return self.load_generator()

    def _request(self, scene: StagedScene, rng: np.random.Generator) -> Request:
        length_m = ADULT_LENGTH_M * (rng.uniform(0.8, 1.2) if rng.random() < _RESIZED_SHARE else 1)
        seed, side, kind = int(rng.integers(2**32)), SIDES[int(rng.integers(2))], rng.random()

        def asking(target: Region | Target) -> Request:
            return Request(scene.observation, target, seed=seed, side=side, hand_length_m=length_m)

        request = asking(Target.from_box(*scene.box_px) if kind < _BOX_SHARE else Target(*scene.click_px))
        if kind < 1 - _REGION_SHARE:
            return request
        region = request.regions[int(rng.integers(len(request.regions)))]
        return asking(region.jittered(rng, 1.5).centred_on_image(*scene.observation.size_px))

    def __call__(self, number: int) -> RowOutcome:
        seed = FIRST_SEED + self.seed * MAX_SCENES + number
        rng = np.random.default_rng([seed, 4])
        scene = staged_scene(seed, None, self.meshes if rng.random() < _OWN_MESH_SHARE else ())
        if not (scene.labels == 1).any():
            return RowOutcome()
        finding = finding_of(request := self._request(scene, rng))
        if finding.flaw or finding.site is None or not (holds := holds_of(finding.site, request, rng)):
            return RowOutcome()
        hands = placed(self._generator.sample([request])[0], request).metric
        if hands is None:
            raise ModelError("this model was trained without 3D labels, so it has no hands in metres to simulate")
        fits = fits_of(hands.joints_m, request, finding, holds, rng)
        rows = rng.choice(len(fits.joints_m), _HANDS_PER_SCENE, replace=False)
        physics = [Physics.varied(rng) if rng.random() < _VARIED_SHARE else NOMINAL for _ in rows]
        outcomes = [
            lift_human(scene, fits.joints_m[row], request.side, own) for row, own in zip(rows, physics, strict=True)
        ]
        return RowOutcome([lesson(seed, fits.features.values[rows], outcomes)])
