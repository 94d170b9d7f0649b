"""SAM's document step on the GPU: a matrix product and one kernel for each step.

The kernel judges a trial γ, keeps or discards it, and proposes the next. ``numba_kernel.py`` has the same
formulas, and says what h is.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from torchtopics.core.ops import sam
from torchtopics.core.ops.sam import Hyper, Posteriors, kl_constants
from torchtopics.core.ops.tiles import grid, row_tile
from torchtopics.core.ops.triton_jit import kernel, row_sum

_SMALLEST_GAMMA, _LARGEST_GAMMA = tl.constexpr(sam.SMALLEST_GAMMA), tl.constexpr(sam.LARGEST_GAMMA)
_SHORTEST_STEP, _LONGEST_STEP = tl.constexpr(sam.SHORTEST_STEP), tl.constexpr(sam.LONGEST_STEP)
_GROWTH, _LEAST_CURVATURE = tl.constexpr(sam.GROWTH), tl.constexpr(sam.LEAST_CURVATURE)


@triton.jit
def _clipped(x: tl.tensor, low: tl.constexpr, high: tl.constexpr) -> tl.tensor:
    return tl.minimum(tl.maximum(x, low), high)


@triton.jit
def _h(x: tl.tensor, alpha: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    a, b, c, d, r = 1.0 / x, 1.0 / (x + 1.0), 1.0 / (x + 2.0), 1.0 / (x + 3.0), 1.0 / (x + 4.0)
    square = r * r
    of_gamma = r * (1 / 12 - square * (1 / 360 - square * (1 / 1260)))
    of_digamma = a + b + c + d + 0.5 * r + square * (1 / 12 - square * (1 / 120 - square * (1 / 252)))
    series = r + square * (0.5 + r * (1 / 6 - square * (1 / 30 - square * (1 / 42))))
    trigamma = a * a + b * b + c * c + d * d + series
    shifts = (x * r) * ((x + 1.0) * r) * ((x + 2.0) * r) * ((x + 3.0) * r)
    value = (0.5 - alpha) * tl.log(x + 4.0) + tl.log(shifts) - (x - alpha) * of_digamma - of_gamma
    return value, (x - alpha) * trigamma


@triton.jit
def _evaluate(
    gamma: tl.tensor, coupled: tl.tensor, projections: tl.tensor, alpha: tl.tensor, weight: tl.tensor
) -> tl.tuple:
    """κ ρ, the KL less its constant, N, and the gradient of their difference in ln γ. Padding has γ = 0."""
    total = row_sum(gamma)
    norm = total + row_sum(gamma * coupled)
    scale = weight * tl.sqrt((total + 1.0) / (total * norm))
    fit = scale * row_sum(gamma * projections)
    of_total, total_slope = _h(total, row_sum(alpha))
    terms, slopes = _h(tl.where(gamma > 0, gamma, 1.0), alpha)
    shared = total_slope - 0.5 * fit / (total * (total + 1.0))
    rise = scale * projections - fit / norm * (0.5 + coupled)
    return fit, row_sum(tl.where(gamma > 0, terms, 0.0)) - of_total, norm, gamma * (rise + (shared - slopes))


@triton.jit
def _scaled_trigamma(x: tl.tensor) -> tl.tensor:
    inverse = 1.0 / (x + 1.0)
    return 1.0 + x * x * inverse * (1.0 + inverse * (0.5 + 0.147 * inverse))


@triton.jit
def _direction(
    gamma: tl.tensor, gradient: tl.tensor, alpha: tl.tensor, fit: tl.tensor, norm: tl.tensor
) -> tl.tensor:
    entropy = _scaled_trigamma(gamma)
    flat = row_sum(tl.where(gamma > 0, entropy, 0.0)) - _scaled_trigamma(row_sum(gamma))
    curvature = entropy * tl.where(gamma < alpha, alpha / gamma, 1.0)
    curvature += tl.maximum(fit, 0.0) / norm * gamma * gamma
    return _clipped(gradient / curvature + row_sum(gradient) / tl.maximum(flat, _LEAST_CURVATURE), -1.0, 1.0)


@kernel()
def sam_step_kernel(
    trial: tl.tensor,  # (C, D, T) float64: the γ to judge, which the next proposal replaces
    coupled: tl.tensor,  # (C, D, T) float64: its product with G
    projections: tl.tensor,  # (C, D, T) X Mᵀ
    alpha: tl.tensor,  # (C, T)
    weights: tl.tensor,  # (C,) κ a
    constants: tl.tensor,  # (C,) of the KL
    gamma: tl.tensor,  # these three are the `Posteriors`: the best so far
    step: tl.tensor,
    kl: tl.tensor,
    gradient: tl.tensor,  # (C, D, T) at that γ
    point: tl.tensor,  # (C, D, 3) and the first three results of `_evaluate` there
    n_judged: int,  # trials before this one. The first is γ itself
    n_rows: tl.int64,  # C D
    n_docs: int,
    n_topics: int,
    ROWS: tl.constexpr,
    TOPICS: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    t, inside, chain = tl.arange(0, TOPICS)[None, :], row < n_rows, tl.minimum(row, n_rows - 1) // n_docs
    place, real = row * n_topics + t, inside & (t < n_topics)
    prior = tl.load(alpha + chain * n_topics + t, t < n_topics, 0.0)
    tried = tl.load(trial + place, real, 0.0).to(tl.float32)
    products, cosines = (
        tl.load(coupled + place, real, 0.0).to(tl.float32),
        tl.load(projections + place, real, 0.0),
    )
    fit, divergence, norm, slope = _evaluate(tried, products, cosines, prior, tl.load(weights + chain))

    size = tl.load(step + row, inside, 0.0)
    if n_judged > 0:
        old_fit, old_divergence = (
            tl.load(point + 3 * row, inside, 0.0),
            tl.load(point + 3 * row + 1, inside, 0.0),
        )
        kept = fit - old_fit >= divergence - old_divergence
        tried = tl.where(kept, tried, tl.load(gamma + place, real, 0.0))
        slope = tl.where(kept, slope, tl.load(gradient + place, real, 0.0))
        fit, divergence = tl.where(kept, fit, old_fit), tl.where(kept, divergence, old_divergence)
        norm = tl.where(kept, norm, tl.load(point + 3 * row + 2, inside, 0.0))
        size = _clipped(size * tl.where(kept, _GROWTH, 0.5), _SHORTEST_STEP, _LONGEST_STEP)
    proposal = tried * tl.exp(size * _direction(tried, slope, prior, fit, norm))

    tl.debug_barrier()  # every warp has read what is now overwritten
    tl.store(trial + place, _clipped(proposal, _SMALLEST_GAMMA, _LARGEST_GAMMA), real)
    tl.store(gamma + place, tried, real)
    tl.store(gradient + place, slope, real)
    tl.store(step + row, size, inside)
    tl.store(kl + row, divergence + tl.load(constants + chain), inside)
    tl.store(point + 3 * row, fit, inside)
    tl.store(point + 3 * row + 1, divergence, inside)
    tl.store(point + 3 * row + 2, norm, inside)


def improve_documents(
    docs: Posteriors, projections: Tensor, products: Tensor, hyper: Hyper, n_steps: int
) -> None:
    """The products are in float64, which TF32 does not round."""
    n_chains, n_docs, n_topics = docs.gamma.shape
    trial, products = docs.gamma.double(), products.double()
    tile = row_tile(n_topics, n_chains * n_docs, trial.is_cuda)
    arguments = docs._asdict() | {
        "projections": projections.contiguous(),
        "alpha": hyper.alpha.contiguous(),
        "weights": hyper.kappa * hyper.a,
        "constants": kl_constants(hyper.alpha),
        "gradient": torch.empty_like(docs.gamma),
        "point": docs.gamma.new_empty((n_chains, n_docs, 3)),
    }
    for n_judged in range(n_steps + 1):
        sam_step_kernel[grid(n_chains * n_docs, tile)](
            trial=trial,
            coupled=trial @ products,
            **arguments,
            n_judged=n_judged,
            n_rows=n_chains * n_docs,
            n_docs=n_docs,
            n_topics=n_topics,
            **tile,
        )
