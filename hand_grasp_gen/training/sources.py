"""From a run's settings to its training and validation examples."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from accelerate import PartialState

from hand_grasp_gen.datasets.dataset import Dataset, annotation_files
from hand_grasp_gen.datasets.fingerprint import fingerprint
from hand_grasp_gen.datasets.grasps3d import GRASPS_FILE, holds_grasps3d, read_grasps3d
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.training.examples import ExampleSource
from hand_grasp_gen.training.latent_cache import CachedLatents
from hand_grasp_gen.training.run_folder import SYNTHETIC_FOLDER
from hand_grasp_gen.training.settings import TrainingSettings
from hand_grasp_gen.training.stored_examples import StoredExamples
from hand_grasp_gen.training.validation import VALIDATION_EXAMPLES

_FINGERPRINTED_PICTURES = 256


class Sources(NamedTuple):
    training: ExampleSource
    validation: ExampleSource
    fingerprints: dict[str, str]
    """Of the content of the files that they read and of nothing else, so that any copy of the data will do."""


def open_sources(settings: TrainingSettings, folder: Path) -> Sources:
    data = settings.data or _synthesised_grasps(folder / SYNTHETIC_FOLDER, settings)
    return _rendered_sources(data, settings) if holds_grasps3d(data) else _stored_sources(data, settings)


def _synthesised_grasps(folder: Path, settings: TrainingSettings) -> Path:
    from hand_grasp_gen.synthesis.synthesise import synthesise

    folder /= f"{settings.synthesised_object_count}_objects_seed_{settings.seed}"
    with PartialState().main_process_first():
        if not holds_grasps3d(folder):
            synthesise(folder, settings.synthesised_object_count, seed=settings.seed)
    return folder


def _stored_sources(data: Path, settings: TrainingSettings) -> Sources:
    for name in ("exclude", "validate_on", "clutter", "more_grasps", "true_shapes"):
        if getattr(settings, name):
            raise InputError(f"{name} is for 3D grasps, and {data} has no grasps.npz")
    dataset = Dataset(data)
    training_rows, validation_rows = dataset.training_and_validation_rows()
    validation_rows = np.random.default_rng(0).permutation(validation_rows)[:VALIDATION_EXAMPLES]
    spread_rows = training_rows[:: 1 + len(training_rows) // _FINGERPRINTED_PICTURES]
    pictures = [Path(dataset.sample(row)[0].file_name) for row in spread_rows]
    fingerprints = {"data": fingerprint([*annotation_files(data), *pictures], reads_all=True)}
    training, validation = (StoredExamples(dataset, rows, settings.model) for rows in (training_rows, validation_rows))
    if settings.model.encoder == "vae":
        return Sources(CachedLatents(training, settings.model), CachedLatents(validation, settings.model), fingerprints)
    return Sources(training, validation, fingerprints)


def _rendered_sources(data: Path, settings: TrainingSettings) -> Sources:
    # Numba and trimesh are slow to import, and training on a data set needs neither.
    from hand_grasp_gen.rendering.studio import Studio
    from hand_grasp_gen.scene.mesh_files import mesh_files
    from hand_grasp_gen.training.rendered_examples import RenderedExamples

    folders = [data, *settings.more_grasps]
    grasps = read_grasps3d(folders, settings.exclude)
    split_rows = grasps.training_and_validation_rows(settings.validate_on)
    studio = Studio(grasps, settings.clutter)
    training, validation = (
        RenderedExamples(studio, rows, settings.model, not settings.true_shapes) for rows in split_rows
    )
    files = {
        "data": [*(folder / GRASPS_FILE for folder in folders), *map(Path, dict.fromkeys(grasps.mesh))],
        "clutter": mesh_files(settings.clutter) if settings.clutter else [],
    }
    return Sources(training, validation, {name: fingerprint(paths, reads_all=True) for name, paths in files.items()})
