"""SAM's proposal for the topics: a Gauss-Seidel sweep on a quadratic model of the bound.

With the gradient g and the curvature H, the topics move in turn, each seeing the earlier ones' moves:

    new_t = unit(g_t - Σ_{s<t} H_ts (new_s - old_s))
"""

import torch
from torch import Tensor

from torchtopics.core.inference.spherical.sphere import unit

_ROUNDS = 8


def positive_sweep(old: Tensor, gradient: Tensor, curvature: Tensor) -> Tensor:
    """The sweep as it is written, with negative weights cut off."""
    topics, curvature = old.double(), curvature.double()
    moved = torch.zeros_like(topics)
    for t in range(old.shape[1]):
        target = gradient[:, t, None] - curvature[:, t, None, :t] @ moved[:, :t]
        moved[:, t] = unit(target[:, 0].clamp_(min=0), topics[:, t]) - topics[:, t]
    return topics.add_(moved).float()


def signed_sweep(old: Tensor, gradient: Tensor, curvature: Tensor) -> Tensor:
    """The sweep in a number of operations that does not grow with the topics.

    Given the lengths n_t that ``unit`` divides by, it is the triangular system (diag(n) + L) new =
    g + L old, where L is H below its diagonal. Each round corrects the lengths, on K by K matrices.
    A length depends on earlier ones only, so they settle quickly, and in K rounds exactly.
    """
    lower = curvature.double().tril(-1)
    targets = torch.baddbmm(gradient.double(), lower, old.double())
    products, lengths = targets @ targets.mT, gradient.norm(dim=-1).double()
    identity = torch.diag_embed(torch.ones_like(lengths))
    for _ in range(_ROUNDS):
        system = lower + torch.diag_embed(lengths.clamp_(min=1e-30))
        mixture = torch.linalg.solve_triangular(system, identity, upper=False)
        lengths = lengths * ((mixture @ products) * mixture).sum(-1).clamp_(min=0).sqrt_()
    return unit((mixture @ targets).float(), old)
