"""From a run's settings to its training and validation examples."""

from pathlib import Path

import numpy as np
from accelerate import PartialState

from hand_grasp_gen.datasets.dataset import Dataset
from hand_grasp_gen.datasets.grasps3d import holds_grasps3d, read_grasps3d
from hand_grasp_gen.datasets.splits import held_out
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.training.examples import ExampleSource
from hand_grasp_gen.training.latent_cache import CachedLatents
from hand_grasp_gen.training.run_folder import SYNTHETIC_FOLDER
from hand_grasp_gen.training.settings import TrainingSettings
from hand_grasp_gen.training.stored_examples import StoredExamples
from hand_grasp_gen.training.validation import VALIDATION_EXAMPLES

# A trial run of a few steps should not wait minutes for objects that it will never see.
_TRIAL_STEPS, _TRIAL_OBJECTS = 100, 9


def open_sources(settings: TrainingSettings, folder: Path) -> tuple[ExampleSource, ExampleSource]:
    data = settings.data or _synthesised_grasps(folder / SYNTHETIC_FOLDER, settings)
    return _rendered_sources(data, settings) if holds_grasps3d(data) else _stored_sources(data, settings)


def _synthesised_grasps(folder: Path, settings: TrainingSettings) -> Path:
    from hand_grasp_gen.synthesis.synthesise import DEFAULT_OBJECT_COUNT, synthesise

    object_count = _TRIAL_OBJECTS if settings.steps <= _TRIAL_STEPS else DEFAULT_OBJECT_COUNT
    folder /= f"{object_count}_objects_seed_{settings.seed}"
    with PartialState().main_process_first():
        if not holds_grasps3d(folder):
            synthesise(folder, object_count, seed=settings.seed)
    return folder


def _stored_sources(data: Path, settings: TrainingSettings) -> tuple[ExampleSource, ExampleSource]:
    for name in ("exclude", "validate_on", "clutter", "more_grasps", "true_shapes"):
        if getattr(settings, name):
            raise InputError(f"{name} is for 3D grasps, and {data} has no grasps.npz")
    dataset = Dataset(data)
    training_rows, validation_rows = dataset.training_and_validation_rows()
    validation_rows = np.random.default_rng(0).permutation(validation_rows)[:VALIDATION_EXAMPLES]
    training, validation = (StoredExamples(dataset, rows, settings.model) for rows in (training_rows, validation_rows))
    if settings.model.encoder == "vae":
        return CachedLatents(training, settings.model), CachedLatents(validation, settings.model)
    return training, validation


def _rendered_sources(data: Path, settings: TrainingSettings) -> tuple[ExampleSource, ExampleSource]:
    # These need the `render` extra, which training on a data set does not.
    from hand_grasp_gen.rendering.studio import Studio
    from hand_grasp_gen.training.rendered_examples import RenderedExamples

    grasps = read_grasps3d([data, *settings.more_grasps], settings.exclude)
    validates = grasps.matching(settings.validate_on) if settings.validate_on else held_out(grasps.sequence)
    if validates.all() or not validates.any():
        raise InputError(f"{data} must leave at least one sequence to train on and one to validate on")
    studio = Studio(grasps, settings.clutter)
    training, validation = (
        RenderedExamples(studio, np.flatnonzero(rows), settings.model, not settings.true_shapes)
        for rows in (~validates, validates)
    )
    return training, validation
