"""A model on disk: a folder with `config.json` and `model.safetensors`. Loading one runs none of its content."""

from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError

from hand_grasp_gen.errors import ModelError
from hand_grasp_gen.files import write_bytes, write_json
from hand_grasp_gen.models.forks import avoid_inherited_torch_threads
from hand_grasp_gen.models.location import CONFIG_FILE, WEIGHTS_FILE, StoredModel, read_model
from hand_grasp_gen.models.network import GraspNetwork


def save_model(network: GraspNetwork, folder: Path) -> None:
    weights = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    write_bytes(folder / WEIGHTS_FILE, safetensors.torch.save(weights))
    write_json(folder / CONFIG_FILE, network.config.model_dump(), indent=2)


def load_model(folder: Path) -> GraspNetwork:
    return build_network(read_model(folder))


def build_network(model: StoredModel) -> GraspNetwork:
    """The network on the CPU, in evaluation mode."""
    avoid_inherited_torch_threads()
    config, path = model.config, model.folder / WEIGHTS_FILE
    try:
        weights = safetensors.torch.load(model.weights)
    except SafetensorError as cause:
        raise ModelError(f"the model's weights {path} are damaged: {cause}") from cause
    # Checked first, so that a damaged configuration cannot claim far more memory than the file has weights.
    if config.layers * config.width**2 > sum(tensor.numel() for tensor in weights.values()):
        raise ModelError(f"the weights {path} do not fit {CONFIG_FILE}: they are too few")
    with torch.random.fork_rng(devices=[]):  # Building layers must not move the caller's random stream.
        network = GraspNetwork(config)
    expected = network.state_dict()
    for name in sorted(expected.keys() | weights.keys()):
        if name not in weights or name not in expected or weights[name].shape != expected[name].shape:
            raise ModelError(f"the weights {path} do not fit {CONFIG_FILE}, first at {name}")
        if not weights[name].isfinite().all():
            raise ModelError(f"the weights {path} are damaged: {name} is not finite")
    network.load_state_dict(weights)
    return network.eval()
