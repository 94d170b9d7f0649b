"""SAM's document step: a preconditioned ascent in ln γ, all documents at once."""

import torch
from torch import Tensor

from torchtopics.core.inference.spherical.sam_bound import divergence, document_bound, expected_cosine
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.sam import (
    GROWTH,
    LARGEST_GAMMA,
    LEAST_CURVATURE,
    LONGEST_STEP,
    SHORTEST_STEP,
    SMALLEST_GAMMA,
    Hyper,
    Posteriors,
)

FIRST_STEP = 0.5
_BLOCK = 2**17  # elements; the CPU's many passes over a block then run from cache


def first_documents(projections: Tensor, alpha: Tensor) -> Posteriors:
    weights = projections.clamp(min=0) ** 2 + 1e-12
    gamma = alpha[:, None] + weights * (alpha.shape[1] / weights.sum(-1, keepdim=True))
    return Posteriors(gamma, torch.full_like(gamma[..., :1], FIRST_STEP), divergence(gamma, alpha)[..., None])


def value_and_gradient(
    gamma: Tensor, projections: Tensor, products: Tensor, hyper: Hyper
) -> tuple[Tensor, Tensor]:
    """f_d and ∂f_d/∂ln γ."""
    with torch.enable_grad():
        leaf = gamma.detach().requires_grad_()
        value = document_bound(leaf, projections, products, hyper)
        (gradient,) = torch.autograd.grad(value.sum(), leaf)
    return value.detach(), gradient * gamma


def _scaled_trigamma(x: Tensor) -> Tensor:
    """x² ψ'(x) to 0.2%, which is enough for a preconditioner and far cheaper than ψ'."""
    inverse = 1 / (x + 1)
    return 1 + x * x * inverse * (1 + inverse * (0.5 + 0.147 * inverse))


def _direction(
    gamma: Tensor, gradient: Tensor, projections: Tensor, products: Tensor, hyper: Hyper
) -> Tensor:
    cosine, norm = expected_cosine(gamma, projections, products, hyper.a)
    entropy = _scaled_trigamma(gamma)
    fit = (hyper.kappa[:, None] * cosine.clamp(min=0) / norm)[..., None]
    curvature = entropy * (hyper.alpha[:, None] / gamma).clamp(min=1) + fit * gamma**2
    # The bound is nearly flat in the overall scale of γ, which therefore gets a step of its own.
    flat = (entropy.sum(-1, keepdim=True) - _scaled_trigamma(gamma.sum(-1, keepdim=True))).clamp(
        min=LEAST_CURVATURE
    )
    return (gradient / curvature + gradient.sum(-1, keepdim=True) / flat).clamp(-1, 1)


def _improve_block(
    docs: Posteriors, projections: Tensor, products: Tensor, hyper: Hyper, n_steps: int
) -> None:
    gamma, step = docs.gamma.contiguous(), docs.step
    value, gradient = value_and_gradient(gamma, projections, products, hyper)
    for remaining in reversed(range(n_steps)):
        trial = (gamma * (step * _direction(gamma, gradient, projections, products, hyper)).exp()).clamp(
            SMALLEST_GAMMA, LARGEST_GAMMA
        )
        if remaining:
            trial_value, trial_gradient = value_and_gradient(trial, projections, products, hyper)
        else:
            trial_value, trial_gradient = document_bound(trial, projections, products, hyper), gradient
        kept = (trial_value >= value)[..., None]
        gamma, gradient = torch.where(kept, trial, gamma), torch.where(kept, trial_gradient, gradient)
        value = torch.where(kept[..., 0], trial_value, value)
        step = torch.where(kept, GROWTH * step, step / 2).clamp(SHORTEST_STEP, LONGEST_STEP)
    docs.gamma.copy_(gamma)
    docs.step.copy_(step)
    docs.kl[..., 0] = hyper.kappa[:, None] * expected_cosine(gamma, projections, products, hyper.a)[0] - value


def improve_documents(
    docs: Posteriors, projections: Tensor, products: Tensor, hyper: Hyper, n_steps: int
) -> None:
    """In place. A step that would lower a document's bound is discarded."""
    n_blocks = max(projections.numel() // _BLOCK, 1) if projections.is_cpu else 1
    for *parts, block in zip(*(each.chunk(n_blocks, 1) for each in (*docs, projections)), strict=True):
        _improve_block(Posteriors(*parts), block, products, hyper, n_steps)


def _steps_for(hyper: Hyper) -> int:
    return 20 if hyper.alpha.min() >= 0.5 else 50


def best_gamma(ops: Ops, projections: Tensor, products: Tensor, hyper: Hyper) -> Tensor:
    """γ of any documents.

    Tensor ops work in float64. In float32, rounding would decide which of the last steps are kept, and a
    document's result would then depend on its batch in the fourth decimal.
    """
    if ops.improve_sam_documents is None:
        projections, products, hyper = (
            projections.double(),
            products.double(),
            Hyper(*map(Tensor.double, hyper)),
        )
    docs = first_documents(projections, hyper.alpha)
    (ops.improve_sam_documents or improve_documents)(docs, projections, products, hyper, _steps_for(hyper))
    return docs.gamma


def infer(ops: Ops, projections: Tensor, products: Tensor, hyper: Hyper, present: Tensor) -> Tensor:
    """The proportions γ / γ0; the prior mean for documents that are not ``present``."""
    gamma = best_gamma(ops, projections, products, hyper)
    gamma = torch.where(present[:, None], gamma, hyper.alpha[:, None])
    return (gamma / gamma.sum(-1, keepdim=True)).float()
