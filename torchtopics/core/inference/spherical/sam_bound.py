"""The variational bound of the Spherical Admixture Model (Reisinger et al., 2010).

    μ ~ vMF(m, κ0)   φ_t ~ vMF(μ, ξ)   θ_d ~ Dir(α)   v_d ~ vMF(unit(Σ_t θ_dt φ_t), κ)
    q(μ) = vMF(m̃, κ0)   q(φ_t) = vMF(M_t, ξ)   q(θ_d) = Dir(γ_d)

L is the sum of ``document_bound`` over the documents plus ``prior_bound``, up to terms that are
constant while κ and ξ are. The expected mean direction is replaced by E[Σθφ] / sqrt(E‖Σθφ‖²), so
L approximates a bound. Autograd takes the gradients from these functions. The preconditioners in
sam.py and sam_documents.py, the updates of the corpus mean and the hyperparameters, and the fused step
in ``ops/sam`` are derived by hand for this bound, and must change with it.
"""

import torch
from torch import Tensor

from torchtopics.core.inference.products import product
from torchtopics.core.ops.sam import Hyper


def topic_products(gram: Tensor, a: Tensor) -> Tensor:
    """G = E[φ_s·φ_t], (C, T, T), from M Mᵀ."""
    diagonal = torch.eye(gram.shape[-1], dtype=torch.bool, device=gram.device)
    return torch.where(diagonal, 1.0, a[:, None, None] ** 2 * gram)


def expected_cosine(gamma: Tensor, projections: Tensor, products: Tensor, a: Tensor) -> tuple[Tensor, Tensor]:
    """ρ_d between a document and its mean direction, and N_d = γ0 (γ0 + 1) E‖Σθφ‖²; both (C, D)."""
    total = gamma.sum(-1)
    norm = total + (product(gamma, products) * gamma).sum(-1)
    return a[:, None] * (gamma * projections).sum(-1) * ((total + 1) / (total * norm)).sqrt(), norm


def expected_log(gamma: Tensor) -> Tensor:
    return gamma.digamma() - gamma.sum(-1, keepdim=True).digamma()


def divergence(gamma: Tensor, alpha: Tensor) -> Tensor:
    """KL(Dir(γ_d) ‖ Dir(α)), (C, D)."""
    prior = alpha.lgamma().sum(-1, keepdim=True) - alpha.sum(-1, keepdim=True).lgamma()
    terms = (gamma - alpha[:, None]) * expected_log(gamma) - gamma.lgamma()
    return gamma.sum(-1).lgamma() + terms.sum(-1) + prior


def document_bound(
    gamma: Tensor, projections: Tensor, products: Tensor, hyper: Hyper, kl: Tensor | None = None
) -> Tensor:
    """f_d = κ ρ_d - KL_d, (C, D); ``projections`` is X Mᵀ. Pass ``kl`` if it is known already."""
    cosine, _ = expected_cosine(gamma, projections, products, hyper.a)
    return hyper.kappa[:, None] * cosine - (divergence(gamma, hyper.alpha) if kl is None else kl)


def prior_bound(
    topics: Tensor,
    pulls: Tensor,
    mean: Tensor,
    prior_mean: Tensor,
    topic_weight: Tensor,
    mean_weight: Tensor | float,
) -> Tensor:
    """ξ a Σ_t E[prior mean of t]·M_t + κ0 a0 (m·m̃ - 1), (C,); the weights are ξ a and κ0 a0.

    ``pulls`` (C, T, V) is a0 m̃, or a seeded topic's own prior mean.
    """
    alignment = (topics * pulls).sum(-1).double().sum(-1)
    return topic_weight * alignment + mean_weight * ((mean.double() * prior_mean).sum(-1) - 1)
