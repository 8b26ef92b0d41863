"""The sampler as one ONNX graph, traced from the torch definition."""

import io
import warnings

import torch

from hand_grasp_gen.errors import ModelError
from hand_grasp_gen.geometry.skeleton import JOINT_COUNT
from hand_grasp_gen.models.network import GraspNetwork
from hand_grasp_gen.models.sampler import Sampler


def onnx_graph(network: GraspNetwork, steps: int) -> bytes:
    """Inputs `pixels` and `noise`, outputs `poses` and `scores`, for any number of views and hands."""
    if network.config.encoder == "vae":
        raise ModelError("a model with the vae encoder cannot be exported as ONNX: the VAE is not part of it")
    size_px, graph = network.config.image_size_px, io.BytesIO()
    pixels = torch.zeros(2, size_px, size_px, network.config.input_channels, dtype=torch.uint8)
    views_and_hands = {0: "views", 1: "hands"}
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            Sampler(network, steps).eval(),
            (pixels, torch.zeros(2, 5, JOINT_COUNT, 3)),
            graph,  # type: ignore[arg-type]
            input_names=["pixels", "noise"],
            output_names=["poses", "scores"],
            dynamic_axes={"pixels": {0: "views"}, **dict.fromkeys(("noise", "poses", "scores"), views_and_hands)},
            opset_version=17,
            # Tracing takes 2 s where torch.export takes 20, and the first use of a model waits for it.
            dynamo=False,
        )
    return graph.getvalue()
