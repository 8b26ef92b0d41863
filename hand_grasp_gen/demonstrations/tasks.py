"""What is to be picked, and from where. All is in the table's frame: z is up, and the arm comes from -y."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from hand_grasp_gen.errors import InputError, unknown_name
from hand_grasp_gen.geometry.camera import camera_matrix_of
from hand_grasp_gen.geometry.vectors import UP
from hand_grasp_gen.rendering.room import View
from hand_grasp_gen.rendering.staging import affine
from hand_grasp_gen.rendering.viewpoints import looking_at
from hand_grasp_gen.scene.mesh_files import load_object
from hand_grasp_gen.simulation.kinds import LAYOUTS, SceneKind
from hand_grasp_gen.simulation.layouts import furnished, neighbours
from hand_grasp_gen.simulation.objects import OBJECT_KINDS, MeshFile, StagedObject, resting_object
from hand_grasp_gen.simulation.scenes import SIZE_PX, StagedScene

TRAIN, TEST = "train", "test"
_VARIANTS = {TRAIN: range(24), TEST: range(24, 32)}  # Neighbours are among the first.
_TEST_MESH_SHARE = 0.1
_NOUNS = {"composite": "object", "flat": "flat object", "small": "small object", "large": "large object"}
_TARGET_SPREAD_M = 0.1
_START_BOX_M = np.array([[-0.12, -0.18, 0.1], [0.12, 0.02, 0.2]])  # Of the grip; heights are over the tallest object.
_START_TURNS_DEG = np.array([12, 12, 30])
_FAULT_STRENGTH = 0.5


@dataclass(frozen=True, eq=False)
class Task:
    scene: StagedScene
    object_name: str
    sentence: str
    table_from_start: np.ndarray
    """Moves a hand from its `home_pose` to its start."""


def upright_box(thing: StagedObject) -> tuple[np.ndarray, np.ndarray]:
    """The pose and size of the least upright box around it. Its x is the level axis that is nearest to the table's."""
    corners_m = thing.corners_world_m
    turn_deg = (cv2.minAreaRect((1000 * corners_m[:, :2]).astype(np.float32))[2] + 45) % 90 - 45
    rotation = Rotation.from_euler("z", turn_deg, degrees=True).as_matrix()
    low_m, high_m = (corners_m @ rotation).min(0), (corners_m @ rotation).max(0)
    return affine(rotation, rotation @ (low_m + high_m) / 2), high_m - low_m


def _view(rng: np.random.Generator) -> View:
    """From across the table, so that the hand hides little."""
    distance_m, elevation_deg, azimuth_deg, focal_px = rng.uniform([0.7, 30, 110, 520], [0.9, 55, 250, 620])
    matrix = camera_matrix_of(focal_px, focal_px, *(np.array(SIZE_PX) - 1) / 2)
    return View(matrix, looking_at(0.13 * UP, distance_m, elevation_deg, azimuth_deg), SIZE_PX)


@dataclass(frozen=True)
class Tasks:
    objects: Sequence[str] = ()
    """Procedural kinds of targets; by default all but the large ones."""
    layouts: Sequence[str] = LAYOUTS
    meshes: Sequence[Path] = ()
    mesh_scale: float | None = None

    def check(self) -> None:
        for what, names, known in (("object", self.objects, OBJECT_KINDS), ("layout", self.layouts, LAYOUTS)):
            if unknown := set(names) - set(known):
                raise InputError(unknown_name(what, min(unknown), known))
        if self.objects and self.meshes:
            raise InputError("give either kinds of objects or meshes, not both")
        for path in self.meshes:
            load_object(path, self.mesh_scale)

    @property
    def can_split(self) -> bool:
        return len(self.meshes) != 1

    def _files(self, split: str) -> list[MeshFile]:
        files = [MeshFile(Path(path), self.mesh_scale) for path in self.meshes]
        held_out = math.ceil(_TEST_MESH_SHARE * len(files)) * self.can_split
        return files[-held_out:] if split == TEST else files[: len(files) - held_out]

    def task(self, seed: int, layout: str, split: str) -> Task:
        """No target of the test split is in any scene of the training split."""
        rng, files = np.random.default_rng([seed, 0]), self._files(split)
        if files:
            file = files[rng.integers(len(files))]
            target, name, noun = resting_object(rng, [file], True), file.path.name, file.path.stem.replace("_", " ")
        else:
            kinds = list(self.objects) or [kind for kind in OBJECT_KINDS if kind != "large"]
            kind, variant = str(rng.choice(kinds)), int(rng.choice(_VARIANTS[split]))
            target = resting_object(rng, [], True, (kind, variant))
            name, noun = f"{kind}_{variant}", _NOUNS.get(kind, kind)
        scene_kind: SceneKind = "crowded" if layout == "crowded" else "apart"
        room = furnished(scene_kind, target, rng)
        others = neighbours(scene_kind, target, room, self._files(TRAIN), rng) if layout == "crowded" else []
        others = [other for other in others if other.kind != target.kind] or others  # So that the sentence is clear.
        shift_m = np.append(rng.uniform(-_TARGET_SPREAD_M, _TARGET_SPREAD_M, 2), 0)
        things = tuple(thing.moved(affine(np.eye(3), shift_m) @ thing.world_from_object) for thing in (target, *others))
        scene = StagedScene(seed, scene_kind, things, room.furniture_m + shift_m, _view(rng), _FAULT_STRENGTH)
        top_m = max(thing.corners_world_m[:, 2].max() for thing in things)
        turn = Rotation.from_euler("xyz", rng.uniform(-_START_TURNS_DEG, _START_TURNS_DEG), degrees=True)
        start = affine(turn.as_matrix(), rng.uniform(*_START_BOX_M) + top_m * UP)
        # A file's name need not be UTF-8, which Parquet's text is.
        name, noun = (text.encode(errors="backslashreplace").decode() for text in (name, noun))
        return Task(scene, name, f"Pick up the {noun}.", start)


def scene_seed(*keys: int) -> int:
    return int(np.random.default_rng(keys).integers(2**63))
