"""The paper's Vanilla-B and Vanilla-C: image FID on drawings of hands, in grey and in colour."""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor

from hand_grasp_gen.errors import InputError, ModelError, unknown_name
from hand_grasp_gen.evaluation.floor import frechet_floor
from hand_grasp_gen.evaluation.frechet import Gaussian
from hand_grasp_gen.images.openpose import draw_openpose
from hand_grasp_gen.models.config import ModelConfig
from hand_grasp_gen.models.mobilenet import MobileNetEncoder

FEATURE_NETWORKS = ("inception", "mobilenet")
"""`inception` is the standard one. `mobilenet` is a small stand-in, and its figures compare only with its own."""
_DRAWING_SIZE_PX = {"inception": 256, "mobilenet": 128}
_SPAN_RADII = 2.6
_BATCH_SIZE = 32


@cache
def _feature_network(name: str, device: str) -> Callable[[Tensor], Tensor]:
    """(B, 3, S, S) uint8 to (B, features)."""
    if name == "mobilenet":
        encoder = MobileNetEncoder(ModelConfig(sees_upright=False))
        encoder.load_pretrained()
        encoder.to(device).eval()
        return lambda images: torch.cat([stage.mean((2, 3)) for stage in encoder.backbone(images / 255)], dim=1)

    from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

    try:
        inception = FeatureExtractorInceptionV3("inception-v3-compat", ["2048"]).to(device).eval()
    except OSError as cause:
        raise ModelError(f"cannot download the Inception weights ({cause}); try --vanilla mobilenet") from cause
    return lambda images: inception(images.contiguous())[0]  # type: ignore[no-any-return]


@torch.inference_mode()
def drawing_features(hands_in_frame: np.ndarray, network: str, coloured: bool, device: str = "cpu") -> np.ndarray:
    """Features of the OpenPose drawings of (N, 21, 2) hands in a region's frame."""
    if network not in FEATURE_NETWORKS:
        raise InputError(unknown_name("feature network", network, FEATURE_NETWORKS))
    size_px, features = _DRAWING_SIZE_PX[network], []
    for start in range(0, len(hands_in_frame), _BATCH_SIZE):
        hands_px = (hands_in_frame[start : start + _BATCH_SIZE] / _SPAN_RADII + 0.5) * size_px
        drawings = [draw_openpose(hand_px[None], (size_px, size_px)) for hand_px in hands_px]
        if not coloured:
            drawings = [cv2.cvtColor(cv2.cvtColor(d, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB) for d in drawings]
        images = torch.from_numpy(np.stack(drawings)).to(device).permute(0, 3, 1, 2)
        features.append(_feature_network(network, device)(images).double().cpu().numpy())
    return np.concatenate(features)


class VanillaReference:
    def __init__(self, real_hands: np.ndarray, network: str, coloured: bool, device: str = "cpu") -> None:
        self._options = network, coloured, device
        self._hands, self._real = real_hands, self._fit(real_hands)

    def _fit(self, hands: np.ndarray) -> Gaussian:
        starts = range(0, len(hands), 16 * _BATCH_SIZE)
        return Gaussian.fit(drawing_features(hands[start : start + starts.step], *self._options) for start in starts)

    def floor(self, count: int) -> float:
        return frechet_floor(
            self._hands, lambda hands: drawing_features(hands, *self._options), len(self._hands), count
        )

    def score(self, hands: np.ndarray) -> float:
        return self._real.distance(self._fit(hands))
