"""Optional updates of SAM's hyperparameters. None lowers the bound."""

from collections.abc import Callable

import torch
from torch import Tensor


def best_alpha(alpha: Tensor, mean_logs: Tensor) -> Tensor:
    """Towards the Dirichlet with the given E[ln θ], by Minka's fixed point ψ(α_t) = ψ(α0) + E[ln θ_t]."""
    alpha = alpha.double()
    for _ in range(20):
        target = alpha.sum(-1, keepdim=True).digamma() + mean_logs
        for _ in range(3):  # Newton's method in ln α inverts ψ
            alpha = alpha * ((target - alpha.digamma()) / (alpha * alpha.polygamma(1))).clamp(-1, 1).exp()
    return alpha.clamp(1e-4, 1e4).float()


def better_length(a: Tensor, bound: Callable[[Tensor], Tensor]) -> Tensor:
    """The best of a few steps in logit(a), the step of zero included."""
    trials = [a, *((a.logit() + step).sigmoid().clamp(0.01, 0.9999) for step in (-0.3, -0.05, 0.05, 0.3))]
    best = torch.stack([bound(trial) for trial in trials]).argmax(0, keepdim=True)
    return torch.stack(trials).gather(0, best)[0]
