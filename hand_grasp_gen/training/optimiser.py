"""The optimisers and the learning rate schedule."""

import torch
from torch import Tensor

from hand_grasp_gen.models.network import GraspNetwork
from hand_grasp_gen.training.settings import TrainingSettings

_MIN_MUON_SIDE = 32


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonalised updates (Jordan et al., 2024), scaled to take AdamW's learning rate.

    `torch.optim.Muon` takes no convolutions and works in bfloat16, which many processors only emulate.
    """

    def __init__(self, groups: list[dict[str, object]], weight_decay: float) -> None:
        super().__init__(groups, {"lr": 0.0, "weight_decay": weight_decay, "momentum": 0.95})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 1 - group["momentum"])
                update = orthogonalised(weight.grad.lerp(momentum, group["momentum"]).flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(update.reshape(weight.shape), alpha=-group["lr"] * 0.2 * max(update.shape) ** 0.5)


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by five Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix


def make_optimisers(network: GraspNetwork, settings: TrainingSettings) -> list[torch.optim.Optimizer]:
    """Each parameter group has a `rate_share`, by which the schedule's rate is multiplied."""
    backbone = set(network.encoder.pretrained_parameters()) if settings.pretrained else set()
    trained = [weight for weight in network.parameters() if weight.requires_grad]
    matrices = {
        weight
        for weight in trained
        if settings.optimiser == "muon" and min(len(weight), weight[0].numel()) >= _MIN_MUON_SIDE
    }

    def groups(weights: list[torch.nn.Parameter]) -> list[dict[str, object]]:
        return [
            {"params": [weight for weight in weights if (weight in backbone) == in_backbone], "rate_share": share}
            for in_backbone, share in ((False, 1.0), (True, settings.backbone_rate_share))
        ]

    rest = groups([weight for weight in trained if weight not in matrices])
    adam = torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=settings.weight_decay, fused=True)
    if not matrices:
        return [adam]
    return [adam, Muon(groups([weight for weight in trained if weight in matrices]), settings.weight_decay)]


def learning_rate_at(step: int, settings: TrainingSettings) -> float:
    """Rises, holds, then falls to 0. Until the fall begins, a run can be extended as if it had been planned so."""
    rise = (step + 1) / max(settings.warmup_steps, 1)
    fall = (settings.steps - step) / max(settings.decay_share * settings.steps, 1)
    return settings.learning_rate * min(rise, 1.0, fall)
