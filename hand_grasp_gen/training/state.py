"""All that changes during training, and its checkpoint: one safetensors file, so that it is whole or absent."""

import copy
from pathlib import Path

import safetensors.torch
import torch
from diffusers.training_utils import EMAModel
from safetensors import SafetensorError
from torch import Tensor

from hand_grasp_gen.errors import ModelError
from hand_grasp_gen.files import write_bytes
from hand_grasp_gen.models.network import GraspNetwork
from hand_grasp_gen.training.optimiser import learning_rate_at, make_optimisers
from hand_grasp_gen.training.settings import TrainingSettings

CHECKPOINT_FORMAT_VERSION = 1


def _averaged_tensors(network: GraspNetwork) -> dict[str, Tensor]:
    """Trained weights, and the batch-norm statistics that go with them. EMAModel averages what requires grad."""
    weights = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    statistics = {
        name: buffer.detach().requires_grad_() for name, buffer in network.named_buffers() if "running_" in name
    }
    return {**weights, **statistics}


class TrainingState:
    def __init__(self, network: GraspNetwork, settings: TrainingSettings) -> None:
        self.network, self._settings, self.step = network, settings, 0
        self.optimisers = make_optimisers(network, settings)
        self._tracked = _averaged_tensors(network)
        self._ema = EMAModel(self._tracked.values(), decay=settings.ema_decay, foreach=True)

    @property
    def learning_rate(self) -> float:
        """That of the last step."""
        return learning_rate_at(self.step - 1, self._settings)

    def advance(self) -> None:
        """Apply the gradients, clear them, and update the moving average."""
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = learning_rate_at(self.step, self._settings) * group["rate_share"]
            optimiser.step()
            optimiser.zero_grad()
        self._ema.step(self._tracked.values())
        self.step += 1

    def averaged_network(self) -> GraspNetwork:
        network = copy.deepcopy(self.network).eval()
        self._ema.copy_to(_averaged_tensors(network).values())
        return network

    def save(self, path: Path) -> None:
        tensors = {"format_version": torch.tensor(CHECKPOINT_FORMAT_VERSION), "step": torch.tensor(self.step)}
        tensors |= {f"network/{name}": tensor for name, tensor in self.network.state_dict().items()}
        tensors |= {f"ema/{name}": tensor for name, tensor in zip(self._tracked, self._ema.shadow_params, strict=True)}
        for number, optimiser in enumerate(self.optimisers):
            for index, entries in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser{number}/{index}/{name}": tensor for name, tensor in entries.items()}
        write_bytes(
            path, safetensors.torch.save({n: tensor.detach().cpu().contiguous() for n, tensor in tensors.items()})
        )

    @torch.no_grad()
    def restore(self, path: Path) -> None:
        try:
            tensors = safetensors.torch.load(path.read_bytes())
            if tensors["format_version"] != CHECKPOINT_FORMAT_VERSION:
                raise ModelError(f"{path} was written by a newer hand_grasp_gen")
            self.step = self._ema.optimization_step = int(tensors["step"])
            self.network.load_state_dict(_under("network/", tensors))
            for name, average in zip(self._tracked, self._ema.shadow_params, strict=True):
                average.copy_(tensors[f"ema/{name}"])
            for number, optimiser in enumerate(self.optimisers):
                _restore_optimiser(optimiser, _under(f"optimiser{number}/", tensors))
        except (OSError, SafetensorError, KeyError, RuntimeError) as cause:
            raise ModelError(f"the checkpoint {path} is damaged: {str(cause).splitlines()[0]}") from cause


def has_frozen_weights(checkpoint: Path, network: GraspNetwork) -> bool:
    """Whether the run that wrote it left some of the network's trainable weights out of its moving average."""
    try:
        tensors = safetensors.torch.load(checkpoint.read_bytes())
    except SafetensorError:
        return False  # `restore` says what is wrong.
    return any(f"ema/{name}" not in tensors for name in _averaged_tensors(network))


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def _restore_optimiser(optimiser: torch.optim.Optimizer, tensors: dict[str, Tensor]) -> None:
    weights = [weight for group in optimiser.param_groups for weight in group["params"]]
    state: dict[int, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        index, name = key.split("/")
        # Fused AdamW needs its moments in the weight's memory layout, which a file does not keep.
        restored = torch.empty_like(weights[int(index)]).copy_(tensor) if tensor.ndim else tensor
        state.setdefault(int(index), {})[name] = restored
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
