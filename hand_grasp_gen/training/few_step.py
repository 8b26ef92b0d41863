"""The few-step objective: the sampler's own grasps are judged against the true one by energy scores.

An energy score is least when the samples have the true distribution, so it keeps their variety. One over the whole
hand hardly notices a zigzag finger, so each finger gets its own. A fingertip that is further from the object than
the true one costs extra. That would pull the tips together on the object's near side, so the gaps between them get
an energy score too, and a grip that is narrower than the true one costs extra.
"""

from torch import Tensor

from hand_grasp_gen.geometry.skeleton import GRIP_TIPS
from hand_grasp_gen.models.decoder import read_at
from hand_grasp_gen.models.network import GraspNetwork
from hand_grasp_gen.training.stream import Batch

_FINGER_WEIGHT, _GRIP_WEIGHT, _CONTACT_WEIGHT, _NARROW_WEIGHT = 1.0, 0.5, 0.4, 0.2
_FINGER_RADII = 0.03


def energy_scores(samples: Tensor, truth: Tensor) -> Tensor:
    """(B, N, ..., D) samples against (B, 1, ..., D), by root-mean-square distance. The result is (B, ...)."""

    def distances(differences: Tensor) -> Tensor:
        return (differences.square().mean(-1) + 1e-8).sqrt()

    count = samples.shape[1]
    among = distances(samples[:, None] - samples[:, :, None]).sum((1, 2)) / (count * (count - 1))
    return distances(samples - truth).mean(1) - among / 2


def _phalanges(hands: Tensor) -> Tensor:
    """(B, N, 5, 9): each finger's three bones as vectors."""
    return hands[:, :, 1:].unflatten(2, (5, 4)).diff(dim=3).flatten(3)


def _grip_gaps(poses: Tensor) -> Tensor:
    """(B, N, 3): in the picture, between each two of the tips that grip."""
    tips = poses[:, :, GRIP_TIPS, :2]
    return ((tips - tips.roll(1, 2)).square().sum(-1) + 1e-8).sqrt()


def few_step_loss(network: GraspNetwork, samples: Tensor, batch: Batch) -> Tensor:
    poses = batch["pose"][:, None]
    known, truth = samples * poses.isfinite(), network.prior.to_samples(poses)
    scores = energy_scores(known.flatten(2), truth.flatten(2))
    scores = scores + _FINGER_WEIGHT * energy_scores(_phalanges(known), _phalanges(truth)).mean(1)
    sampled = network.prior.to_poses(samples)
    grips, true_grips = _grip_gaps(sampled), _grip_gaps(poses)
    scores = scores + _GRIP_WEIGHT * energy_scores(grips, true_grips)
    scores = scores + _NARROW_WEIGHT * (true_grips - grips).clamp(min=0).mean((1, 2))

    gap_map = batch["surface"][:, 2:].nan_to_num() * network.config.span_radii
    gaps, true_gaps = (read_at(gap_map, network.view_positions(hands)[:, :, GRIP_TIPS]) for hands in (sampled, poses))
    misses = (gaps - true_gaps.clamp(min=_FINGER_RADII)).clamp(min=0).mean((1, 2, 3))
    return ((scores + _CONTACT_WEIGHT * misses) * batch["is_grasp"]).mean()
