"""A folder of 3D grasps, made from nothing, from users' meshes, or by carrying recorded grasps to new shapes."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trimesh
from tqdm import tqdm

from hand_grasp_gen.datasets.grasps3d import Grasps3d, mesh_path, write_grasps3d
from hand_grasp_gen.datasets.jobs import in_parallel
from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import atomic_folder, write_bytes
from hand_grasp_gen.scene.mesh_files import load_object, resting_poses
from hand_grasp_gen.scene.mesh_solid import Solid
from hand_grasp_gen.synthesis.carried import RecordedHands
from hand_grasp_gen.synthesis.choice import most_promising
from hand_grasp_gen.synthesis.fitting import fit
from hand_grasp_gen.synthesis.postures import posture_starts
from hand_grasp_gen.synthesis.shapes import SHAPES, procedural_mesh
from hand_grasp_gen.synthesis.starts import GRASP_TYPES, Starts

_PINCH_SAMPLES, _STARTS_PER_ATTEMPT = 900, 60
_POSES_PER_MESH = 3
_TIPPED_SHARE = 0.45  # Of the procedural objects, these lie as a drop leaves them: on a side, or upside down.
_SYNTHETIC_SHARE_BESIDE_CARRIED = 0.65
_NO_GRASP = "no grasp was found; a hand holds parts up to 12 cm wide that rise from the table"

Row = dict[str, object]


@dataclass(frozen=True)
class _ObjectGrasper:
    folder: Path
    recorded: RecordedHands | None
    attempts: int
    seed: int
    mesh_scale: float | None

    def __call__(self, unit: tuple[int, str | Path]) -> list[Row]:
        """The grasps of one procedural kind or one mesh file. Its mesh is written if there are any."""
        (number, source), rng = unit, np.random.default_rng([self.seed, unit[0]])
        mesh = load_object(source, self.mesh_scale) if isinstance(source, Path) else procedural_mesh(source, rng)
        name = f"{Path(source).stem}_{number:05d}".encode(errors="replace").decode()
        poses, is_procedural = np.eye(4)[None], isinstance(source, str)
        if not is_procedural or rng.random() < _TIPPED_SHARE:
            poses, chances = resting_poses(mesh)
            poses = poses[rng.choice(len(poses), 1 if is_procedural else _POSES_PER_MESH, p=chances)]
        rows = [row for table_from_mesh in poses for row in self._grasps(mesh, table_from_mesh, rng)]
        if rows:
            write_bytes(mesh_path(self.folder, name), mesh.export(file_type="glb"), sync=False)
        return [row | {"object": name, "sequence": name} for row in rows]

    def _grasps(self, mesh: trimesh.Trimesh, table_from_mesh: np.ndarray, rng: np.random.Generator) -> list[Row]:
        solid = Solid(trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).apply_transform(table_from_mesh), rng)
        pinches = solid.pinches(_PINCH_SAMPLES, rng)
        if not len(pinches.widths_m):
            return []
        own_count = self.attempts if self.recorded is None else round(_SYNTHETIC_SHARE_BESIDE_CARRIED * self.attempts)
        parts = []
        if own_count:
            floor_m = 0.0 if self.recorded is None else self.recorded.floor_m
            offered = posture_starts(solid, pinches, own_count * _STARTS_PER_ATTEMPT, rng, floor_m)
            parts.append(most_promising(offered, solid, own_count, rng))
        if self.recorded is not None:
            offered = self.recorded.starts(pinches, (self.attempts - own_count) * _STARTS_PER_ATTEMPT, rng)
            parts.append(most_promising(offered, solid, self.attempts - own_count, rng))
        starts = Starts.joined(parts)
        joints_m, is_sound = fit(starts, solid)
        rotation, translation_m = table_from_mesh[:3, :3], table_from_mesh[:3, 3]
        return [
            {
                "joints": (joints_m[index] - translation_m) @ rotation,
                "up": rotation[2],
                "side": str(starts.sides[index]),
                "subject": GRASP_TYPES[int(starts.types[index])],
            }
            for index in np.flatnonzero(is_sound)
        ]


def synthesise(
    folder: Path,
    object_count: int,
    meshes: list[Path] | None = None,
    real: Grasps3d | None = None,
    attempts: int = 24,
    seed: int = 0,
    workers: int = 1,
    mesh_scale: float | None = None,
) -> tuple[Counter[str], Skips]:
    """Write grasps on `object_count` procedural objects and on `meshes`, and count them by type."""
    kinds = [*SHAPES, "composite", "tool", "bowl", "mug", "tool"]
    sources: list[str | Path] = [*(meshes or []), *(kinds[number % len(kinds)] for number in range(object_count))]
    recorded = None if real is None else RecordedHands(real)
    with atomic_folder(folder) as unfinished:
        grasper = _ObjectGrasper(unfinished, recorded, attempts, seed, mesh_scale)
        results, rows, skips = in_parallel(grasper, list(enumerate(sources)), workers), [], Skips()
        for source, own_rows in zip(sources, tqdm(results, "synthesising", len(sources), disable=None), strict=True):
            rows += own_rows
            if isinstance(source, Path) and not own_rows:
                skips.add("mesh on which no grasp was found", source)
        if not rows:
            raise InputError(skips.explain(_NO_GRASP))
        write_grasps3d(unfinished, rows)
        skips.write(unfinished)
    return Counter(str(row["subject"]) for row in rows), skips
