"""SAM's document step on the CPU, with a document in each lane and the gradient written out.

With h(x, α) = (x - α) ψ(x) - lnΓ(x) - x, a document's KL is Σ_t h(γ_t, α_t) - h(γ0, α0) and a constant.
The terms of h that grow with x cancel on paper, so it is more precise than its parts would be.
"""

from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from torchtopics.core.ops.cpu.functions import exp, log
from torchtopics.core.ops.cpu.simd import LANES, floats, inline, kernel, load, pointer, sqrt, store, where
from torchtopics.core.ops.cpu.workers import Workers, claims, float_room
from torchtopics.core.ops.sam import (
    GROWTH,
    LARGEST_GAMMA,
    LEAST_CURVATURE,
    LONGEST_STEP,
    SHORTEST_STEP,
    SMALLEST_GAMMA,
    Hyper,
    Posteriors,
    kl_constants,
)


class _Scratch(NamedTuple):
    projections: Any  # these five are (T, 16)
    gamma: Any
    gradient: Any
    trial: Any
    trial_gradient: Any
    steps: Any  # and these two (16,)
    kl: Any


class _Point(NamedTuple):
    """What the bound says of each document's γ."""

    fit: Any  # κ ρ
    kl: Any
    norm: Any  # N
    total: Any  # γ0


@inline
def _clipped(x: Any, low: float, high: float) -> Any:
    return where(x > low, where(x < high, x, high), low)


@inline
def _h(x: Any, alpha: float) -> Any:
    """h and its derivative, less constants, from the series of lnΓ, ψ and ψ' at x + 4."""
    a, b, c, d, r = 1.0 / x, 1.0 / (x + 1.0), 1.0 / (x + 2.0), 1.0 / (x + 3.0), 1.0 / (x + 4.0)
    square = r * r
    of_gamma = r * (1 / 12 - square * (1 / 360 - square * (1 / 1260)))
    of_digamma = a + b + c + d + 0.5 * r + square * (1 / 12 - square * (1 / 120 - square * (1 / 252)))
    series = r + square * (0.5 + r * (1 / 6 - square * (1 / 30 - square * (1 / 42))))
    trigamma = a * a + b * b + c * c + d * d + series
    shifts = (x * r) * ((x + 1.0) * r) * ((x + 2.0) * r) * ((x + 3.0) * r)
    value = (0.5 - floats(alpha)) * log(x + 4.0) + log(shifts) - (x - alpha) * of_digamma - of_gamma
    return value, (x - alpha) * trigamma


@inline
def _evaluate(gamma: Any, projections: Any, model: Any, gradient: Any) -> _Point:
    """It also fills ``gradient`` with that of κ ρ - KL in ln γ."""
    products, alpha, alpha_total, weight, n_topics = model
    total = dot = square = floats(0.0)
    for t in range(n_topics):
        row, even, odd = pointer(products, t * n_topics), floats(0.0), floats(0.0)
        for s in range(0, n_topics - 1, 2):
            even, odd = (
                even + row[s] * load(gamma, s * LANES),
                odd + row[s + 1] * load(gamma, (s + 1) * LANES),
            )
        if n_topics % 2:
            even = even + row[n_topics - 1] * load(gamma, (n_topics - 1) * LANES)
        own = load(gamma, t * LANES)
        store(gradient, t * LANES, even + odd)
        total, dot, square = (
            total + own,
            dot + own * load(projections, t * LANES),
            square + own * (even + odd),
        )
    norm = total + square
    scale = weight * sqrt((total + 1.0) / (total * norm))
    fit, (of_total, total_slope) = scale * dot, _h(total, alpha_total)
    shared, by_norm = total_slope - 0.5 * fit / (total * (total + 1.0)), fit / norm
    kl = 0.0 - of_total
    for t in range(n_topics):
        own = load(gamma, t * LANES)
        term, slope = _h(own, alpha[t])
        rise = scale * load(projections, t * LANES) - by_norm * (0.5 + load(gradient, t * LANES))
        store(gradient, t * LANES, own * (rise + (shared - slope)))
        kl = kl + term
    return _Point(fit, kl, norm, total)


@inline
def _scaled_trigamma(x: Any) -> Any:
    inverse = 1.0 / (x + 1.0)
    return 1.0 + x * x * inverse * (1.0 + inverse * (0.5 + 0.147 * inverse))


@inline
def _propose(
    gamma: Any, gradient: Any, point: _Point, step: Any, alpha: Any, n_topics: int, out: Any
) -> None:
    flat, slope = 0.0 - _scaled_trigamma(point.total), floats(0.0)
    for t in range(n_topics):
        store(out, t * LANES, _scaled_trigamma(load(gamma, t * LANES)))
        flat, slope = flat + load(out, t * LANES), slope + load(gradient, t * LANES)
    overall = slope / where(flat > LEAST_CURVATURE, flat, LEAST_CURVATURE)
    of_fit = where(point.fit > 0.0, point.fit, 0.0) / point.norm
    for t in range(n_topics):
        own = load(gamma, t * LANES)
        curvature = load(out, t * LANES) * where(own < alpha[t], alpha[t] / own, 1.0) + of_fit * own * own
        direction = _clipped(load(gradient, t * LANES) / curvature + overall, -1.0, 1.0)
        store(out, t * LANES, _clipped(own * exp(step * direction), SMALLEST_GAMMA, LARGEST_GAMMA))


@inline
def _climb(model: Any, n_steps: int, scratch: _Scratch) -> None:
    alpha, n_topics, projections = model[1], model[4], pointer(scratch.projections, 0)
    gamma, gradient = pointer(scratch.gamma, 0), pointer(scratch.gradient, 0)
    trial, trial_gradient = pointer(scratch.trial, 0), pointer(scratch.trial_gradient, 0)
    step, point = load(pointer(scratch.steps, 0), 0), _evaluate(gamma, projections, model, gradient)
    for _ in range(n_steps):
        _propose(gamma, gradient, point, step, alpha, n_topics, trial)
        tried = _evaluate(trial, projections, model, trial_gradient)
        kept = tried.fit - point.fit >= tried.kl - point.kl
        for place in range(0, n_topics * LANES, LANES):
            store(gamma, place, where(kept, load(trial, place), load(gamma, place)))
            store(gradient, place, where(kept, load(trial_gradient, place), load(gradient, place)))
        point = _Point(
            where(kept, tried.fit, point.fit),
            where(kept, tried.kl, point.kl),
            where(kept, tried.norm, point.norm),
            where(kept, tried.total, point.total),
        )
        step = _clipped(step * where(kept, floats(GROWTH), 0.5), SHORTEST_STEP, LONGEST_STEP)
    store(pointer(scratch.steps, 0), 0, step)
    store(pointer(scratch.kl, 0), 0, point.kl)


@kernel
def _improve(
    counter: Any,
    n_items: int,
    scratch: _Scratch,
    gamma: Any,  # these three are the `Posteriors`, which are improved
    steps: Any,
    kl: Any,
    projections: Any,  # (C, D, T) X Mᵀ
    products: Any,  # (C, T, T) G
    alpha: Any,  # (C, T)
    alpha_totals: Any,  # (C,)
    weights: Any,  # (C,) κ a
    constants: Any,  # (C,) from `kl_constants`
    n_steps: int,
) -> None:
    n_chains, n_docs, n_topics = gamma.shape
    for item in claims(counter):
        chain, part = divmod(item, n_items // n_chains)
        first = part * LANES
        for lane in range(LANES):  # spare lanes repeat the last document
            doc = min(first + lane, n_docs - 1)
            scratch.steps[lane] = steps[chain, doc, 0]
            for t in range(n_topics):
                scratch.gamma[t * LANES + lane] = gamma[chain, doc, t]
                scratch.projections[t * LANES + lane] = projections[chain, doc, t]
        own = pointer(products, chain * n_topics * n_topics), pointer(alpha, chain * n_topics)
        _climb((own[0], own[1], alpha_totals[chain], weights[chain], n_topics), n_steps, scratch)
        for lane in range(min(LANES, n_docs - first)):
            steps[chain, first + lane, 0] = scratch.steps[lane]
            kl[chain, first + lane, 0] = scratch.kl[lane] + constants[chain]
            for t in range(n_topics):
                gamma[chain, first + lane, t] = scratch.gamma[t * LANES + lane]


def improve_documents(
    workers: Workers, docs: Posteriors, projections: Tensor, products: Tensor, hyper: Hyper, n_steps: int
) -> None:
    n_chains, n_docs, n_topics = docs.gamma.shape
    alpha, constants = hyper.alpha.double(), kl_constants(hyper.alpha)
    model = {"projections": projections, "products": products, "alpha": alpha}
    model |= {"alpha_totals": alpha.sum(1), "weights": hyper.kappa * hyper.a}
    scratch = _Scratch(*[float_room(n_topics * LANES)] * 5, *[float_room(LANES)] * 2)
    workers.run(
        _improve,
        n_chains * -(-n_docs // LANES),
        scratch=scratch,
        gamma=docs.gamma,
        steps=docs.step,
        kl=docs.kl,
        constants=constants,
        n_steps=n_steps,
        **{name: np.ascontiguousarray(each.numpy(), np.float32) for name, each in model.items()},
    )
