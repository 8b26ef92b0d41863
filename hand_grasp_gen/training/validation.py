"""Sampling from the network on fixed held-out examples, for a score and a picture."""

import numpy as np
import torch

from hand_grasp_gen.evaluation.sample_metrics import energy_score, variety
from hand_grasp_gen.geometry.region import Region
from hand_grasp_gen.images.drawing import contact_sheet, grasp_tile
from hand_grasp_gen.models.network import GraspNetwork
from hand_grasp_gen.models.noise import draw_noise
from hand_grasp_gen.models.sampler import Sampler
from hand_grasp_gen.training.examples import ExampleSource

VALIDATION_EXAMPLES, _GRASP_COUNT, _BATCH_SIZE = 128, 8, 16
_SHOWN_EXAMPLES, _SHOWN_GRASPS, _TILE_PX = 6, 5, 192
_MAX_STEPS = 20


class Validation:
    def __init__(self, source: ExampleSource) -> None:
        rng = np.random.default_rng(0)
        rows = rng.permutation(len(source))[:VALIDATION_EXAMPLES]
        examples = [source.example(row, rng, may_miss=False) for row in rows]
        self._shown = [np.ascontiguousarray(example.pixels[..., :3]) for example in examples[:_SHOWN_EXAMPLES]]
        self._pixels = np.stack([example.encoder_input for example in examples])
        self._truth = np.stack([example.pose[:, :2] for example in examples])
        self._radii_per_unit = np.array([example.radii_per_unit for example in examples])
        self._noise = np.stack([draw_noise(_GRASP_COUNT, seed) for seed in range(len(rows))])

    @torch.no_grad()
    def run(self, network: GraspNetwork) -> tuple[dict[str, float], np.ndarray]:
        """Figures in the region's radii, as `evaluate` gives them, and a sheet of true hands, each beside samples."""
        sampler = Sampler(network, min(network.config.sampling_steps, _MAX_STEPS))
        device = network.alphas_cumprod.device
        pixels, noise = (torch.from_numpy(array).to(device).split(_BATCH_SIZE) for array in (self._pixels, self._noise))
        poses = [sampler(p, n)[0] for p, n in zip(pixels, noise, strict=True)]
        hands = torch.cat(poses)[..., :2].cpu().numpy()
        lengths = {"energy": energy_score(hands, self._truth), "variety": variety(hands)}
        figures = {name: float((values * self._radii_per_unit).mean()) for name, values in lengths.items()}

        config = network.config
        x, y = (network.view_positions(torch.zeros(2, device=device)).cpu() + 1) * config.image_size_px / 2 - 0.5
        window = Region(x, y, config.image_size_px / config.span_radii, 0)
        tiles = []
        for view, truth, samples in zip(self._shown, self._truth, hands, strict=False):
            truth_px, *samples_px = window.to_pixels(np.stack([truth, *samples[:_SHOWN_GRASPS]]))
            region = window if config.view == "region" else Region.from_keypoints(truth_px)
            tiles.append(grasp_tile(view, region, truth_px[None], "true", _TILE_PX))
            tiles += [grasp_tile(view, region, hand_px[None], size_px=_TILE_PX) for hand_px in samples_px]
        return figures, contact_sheet(tiles, columns=1 + _SHOWN_GRASPS)
