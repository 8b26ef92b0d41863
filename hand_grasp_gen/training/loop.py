"""The training loop, for one process or many."""

import signal
from collections import defaultdict
from contextlib import ExitStack, nullcontext
from datetime import timedelta
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import InitProcessGroupKwargs, broadcast_object_list
from torch.utils.data import DataLoader
from tqdm import tqdm

from hand_grasp_gen.errors import InputError, ModelError, Terminated
from hand_grasp_gen.files import locked
from hand_grasp_gen.models.devices import resolve_device
from hand_grasp_gen.models.folder import load_model, save_model
from hand_grasp_gen.models.location import model_folder
from hand_grasp_gen.models.network import GraspNetwork
from hand_grasp_gen.training.cpu_precision import SlowOperationsInFloat32
from hand_grasp_gen.training.losses import Objective
from hand_grasp_gen.training.run_folder import (
    CHECKPOINT_FILE,
    begin_run,
    check_inputs,
    check_run_folder,
    record_progress,
)
from hand_grasp_gen.training.settings import TrainingSettings
from hand_grasp_gen.training.sources import open_sources
from hand_grasp_gen.training.state import TrainingState, has_frozen_weights
from hand_grasp_gen.training.stopping import shielded_batches, stop_requests
from hand_grasp_gen.training.stream import ItemStream, typical_poses
from hand_grasp_gen.training.validation import Validation

_MAX_GRADIENT_NORM = 1.0
# The other processes wait while the first synthesises grasps or caches latents, for far more than NCCL's ten minutes.
_PATIENCE = timedelta(hours=24)


def train(settings: TrainingSettings, folder: Path, resume: bool = False) -> None:
    """Train into `folder`, which then holds the moving average of the weights as a model."""
    on_cpu = resolve_device(settings.device) == "cpu"
    patience = InitProcessGroupKwargs(timeout=_PATIENCE)
    accelerator = Accelerator(cpu=on_cpu, mixed_precision=settings.mixed_precision, kwargs_handlers=[patience])
    if settings.batch_size % accelerator.num_processes:
        raise InputError(f"batch_size {settings.batch_size} is not a multiple of {accelerator.num_processes} processes")
    with ExitStack() as held:
        refusal = None
        if accelerator.is_main_process:
            try:
                held.enter_context(locked(folder))
                check_run_folder(folder, settings, resume)
            except InputError as error:
                refusal = error
        if refusal := broadcast_object_list([refusal])[0]:
            raise refusal
        _train(accelerator, settings, folder, resume)
    # If the model's wrapper outlives the process group, freeing it can deadlock with Gloo's threads.
    accelerator.free_memory()
    accelerator.end_training()


def _train(accelerator: Accelerator, settings: TrainingSettings, folder: Path, resume: bool) -> None:
    source, validation_source, fingerprints = open_sources(settings, folder)
    if resume:
        check_inputs(folder, fingerprints)
    poses, validation = typical_poses(source, settings.seed), Validation(validation_source)

    checkpoint = folder / CHECKPOINT_FILE
    network = _first_network(settings, poses, is_resumed=checkpoint.exists())
    # A run goes on with the weights that it began to train, and stored runs may have frozen them though not pretrained.
    if settings.pretrained or (checkpoint.exists() and has_frozen_weights(checkpoint, network)):
        network.freeze_pretrained_filters()
    network.to(accelerator.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    state = TrainingState(network, settings)
    if checkpoint.exists():
        state.restore(checkpoint)
    objective = accelerator.prepare(Objective(network, settings))
    if state.step > settings.steps:
        raise InputError(f"{folder} is already at step {state.step}, past the {settings.steps} that were asked for")
    if accelerator.is_main_process:
        begin_run(folder, settings, fingerprints)

    stream = ItemStream(source, poses, settings.seed, settings.noise_draws, may_miss=network.config.learned_score)
    # Processes take turns through the one stream, so together they see the batch that a single one would.
    indices = range(state.step * settings.batch_size, settings.steps * settings.batch_size)
    own_indices = indices[accelerator.process_index :: accelerator.num_processes]
    own_batch_size = settings.batch_size // accelerator.num_processes
    loader = DataLoader(
        stream, own_batch_size, sampler=own_indices, num_workers=settings.workers, collate_fn=stream.collate
    )
    is_silent = not accelerator.is_main_process
    progress = tqdm(None, "training", settings.steps, initial=state.step, unit="step", disable=is_silent)
    on_cpu = accelerator.device.type == "cpu"
    precision = SlowOperationsInFloat32() if on_cpu and settings.mixed_precision == "bf16" else nullcontext()
    history: dict[str, list[float]] = defaultdict(list)
    figures: dict[str, float] = {}
    with progress, stop_requests() as signals:
        for batch in shielded_batches(loader):
            if isinstance(batch, InputError):
                if history and accelerator.is_main_process:
                    _checkpoint(folder, state, validation, history)
                raise batch
            with precision:
                losses = objective({name: tensor.to(accelerator.device) for name, tensor in batch.items()})
            accelerator.backward(sum(losses.values()))
            if not torch.nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM).isfinite():
                raise ModelError(f"training diverged at step {state.step}; start again with a lower --learning-rate")
            state.advance()
            shared = torch.stack([*losses.values(), torch.tensor(bool(signals)).to(accelerator.device)])
            *means, stops = accelerator.reduce(shared.detach(), "mean").tolist()
            for name, mean in zip(losses, means, strict=True):
                history[f"{name}_loss"].append(mean)
            progress.set_postfix({"loss": sum(means), **figures}, refresh=False)
            progress.update()
            is_due = stops or state.step % settings.checkpoint_every == 0 or state.step == settings.steps
            if is_due and accelerator.is_main_process:
                figures = _checkpoint(folder, state, validation, history)
            if is_due:
                history.clear()
            if stops:
                accelerator.wait_for_everyone()  # A launcher kills the rest when one process ends.
                raise Terminated if signal.SIGTERM in signals else KeyboardInterrupt
    accelerator.wait_for_everyone()


def _first_network(settings: TrainingSettings, poses: np.ndarray, is_resumed: bool) -> GraspNetwork:
    has_depth = bool(np.isfinite(poses[..., 2]).any())
    # Depths that fine-tuning no longer checks drift, so the data decide for a fine-tuned model too.
    config = settings.model.model_copy(update={"predicts_depth": has_depth})
    torch.manual_seed(settings.seed)
    is_fresh = settings.init is None and not is_resumed
    network = GraspNetwork.untrained(config, torch.from_numpy(poses), settings.pretrained and is_fresh)
    if settings.init is not None and not is_resumed:
        weights, fresh = load_model(model_folder(settings.init)).state_dict(), network.state_dict()
        codes = weights.pop("few_step_codes", torch.empty(0))
        if config.few_step:  # The few-step sampler may be new, or have another length.
            weights["few_step_codes"] = (
                codes if codes.shape == fresh["few_step_codes"].shape else fresh["few_step_codes"]
            )
        try:
            network.load_state_dict(weights)
        except RuntimeError as cause:
            raise InputError(f"the model settings do not fit the weights of {settings.init}") from cause
    return network


def _checkpoint(
    folder: Path, state: TrainingState, validation: Validation, history: dict[str, list[float]]
) -> dict[str, float]:
    """The checkpoint is written last: a kill at any point leaves a run that resumes and writes the rest again."""
    averaged = state.averaged_network()
    figures, sheet = validation.run(averaged)
    means = {name: float(np.mean(values)) for name, values in history.items()}
    record_progress(folder, state.step, {**means, "learning_rate": state.learning_rate, **figures}, sheet)
    save_model(averaged, folder)
    state.save(folder / CHECKPOINT_FILE)
    return figures
