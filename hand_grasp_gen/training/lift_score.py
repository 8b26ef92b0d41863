"""Learning the chance of a lift from simulated trials."""

from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from hand_grasp_gen.models.lift_score import LiftScore

_WIDTHS = (192, 128, 64)
_BATCH, _EPOCHS, _MIN_STEPS = 1024, 24, 100
_LEARNING_RATE, _ADJUSTING_RATE, _WEIGHT_DECAY = 4e-3, 3e-4, 1.5
_DROPOUT, _INPUT_NOISE = 0.15, 0.2


def _start_from(start: LiftScore, linears: list[nn.Linear], mean: torch.Tensor, spread: torch.Tensor) -> None:
    with torch.no_grad():
        for linear, (weights, biases) in zip(linears, start.layers, strict=True):
            linear.weight[: len(biases)], linear.bias[: len(biases)] = torch.tensor(weights.T), torch.tensor(biases)
        linears[0].bias.add_(linears[0].weight @ mean)
        linears[0].weight.mul_(spread)


def learn_lift_score(
    features: np.ndarray,
    outcomes: np.ndarray,
    device: str = "cpu",
    seed: int = 0,
    start: LiftScore | None = None,
    noise: float = _INPUT_NOISE,
) -> LiftScore:
    """From (N, F) features and (N,) outcomes: 0 for a lift, and other numbers for the causes of failure.

    The causes are learned too, because they teach more than the verdict alone, and then dropped. A `start` is
    only adjusted. `noise` is added to the features, in their deviations.
    """
    torch.manual_seed(seed)
    inputs, causes = torch.tensor(features, device=device).float(), torch.tensor(outcomes, device=device).long()
    mean, spread = inputs.mean(0), inputs.std(0).clamp(min=0.2)
    inputs, answers = (inputs - mean) / spread, functional.one_hot(causes).float()
    linears = [nn.Linear(*sizes) for sizes in pairwise((inputs.shape[1], *_WIDTHS, answers.shape[1]))]
    hidden = [layer for linear in linears[:-1] for layer in (linear, nn.ReLU(), nn.Dropout(_DROPOUT))]
    network = nn.Sequential(*hidden[:-1], linears[-1]).to(device)
    if start is not None:
        _start_from(start, linears, mean, spread)
    rate = _LEARNING_RATE if start is None else _ADJUSTING_RATE
    steps = max(_EPOCHS * len(inputs) // _BATCH, _MIN_STEPS)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps, pct_start=0.1)
    for _ in range(steps):
        rows = torch.randint(len(inputs), (min(_BATCH, len(inputs)),), device=device)
        logits = network(inputs[rows] + noise * torch.randn(len(rows), inputs.shape[1], device=device))
        losses = functional.binary_cross_entropy_with_logits(logits, answers[rows], reduction="none").mean(0)
        optimiser.zero_grad()
        (losses[0] + 0.5 * losses[1:].sum()).backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        linears[0].weight.div_(spread)
        linears[0].bias.sub_(linears[0].weight @ mean)
    layers = [(linear.weight.detach().T.cpu().numpy(), linear.bias.detach().cpu().numpy()) for linear in linears]
    layers[-1] = (layers[-1][0][:, :1], layers[-1][1][:1])
    return LiftScore(tuple((np.ascontiguousarray(weights), biases) for weights, biases in layers))
