"""The von Mises-Fisher distribution's normaliser and mean resultant length, in float64.

Bessel functions underflow at the orders that text needs. The uniform asymptotic expansion
(DLMF 10.41) is accurate from order 100, and a stable recurrence leads down from there.
"""

import math
from functools import lru_cache

import torch
from torch import Tensor

# u_i(p) of the expansion: the coefficients of p^i, p^(i+2), ..., and their denominator.
_POLYNOMIALS = (
    ((3, -5), 24),
    ((81, -462, 385), 1152),
    ((30375, -369603, 765765, -425425), 414720),
    ((4465125, -94121676, 349922430, -446185740, 185910725), 39813120),
)


@lru_cache(maxsize=64)
def _series(order: float, device: torch.device) -> tuple[Tensor, Tensor]:
    """The powers of p, and their coefficients in U(p) = Σ u_i(p) / order^i and in p U'(p)."""
    terms = [(0, 1.0)] + [
        (i + 2 * j, coefficient / denominator / order**i)
        for i, (coefficients, denominator) in enumerate(_POLYNOMIALS, 1)
        for j, coefficient in enumerate(coefficients)
    ]
    with torch.inference_mode(False):  # they are kept, and autograd may meet them later
        powers, values = torch.tensor(terms, dtype=torch.float64, device=device).unbind(1)
        return powers, torch.stack([values, powers * values], dim=1)


def _bessel(dim: int, kappa: Tensor | float) -> tuple[Tensor, Tensor]:
    """ln(I_ν(κ) / κ^ν) and I_(ν+1)(κ) / I_ν(κ), for ν = dim / 2 - 1."""
    kappa = torch.as_tensor(kappa, dtype=torch.float64)
    n_down = max(0, math.ceil(101 - dim / 2))
    order = dim / 2 - 1 + n_down
    root = (order**2 + kappa**2).sqrt()
    powers, coefficients = _series(order, kappa.device)
    series, slope = ((order / root)[..., None] ** powers @ coefficients).unbind(-1)
    log_scaled = root - order * (order + root).log() - (2 * math.pi * root).log() / 2 + series.log()
    ratio = kappa / (order + root) - kappa / root**2 * (0.5 + slope / series)
    if n_down == 0:
        return log_scaled, ratio
    # The factor f_ν = κ I_(ν-1) / I_ν is 2ν + κ² / f_(ν+1).
    lower_orders = order - torch.arange(1, n_down, dtype=kappa.dtype, device=kappa.device)
    factors, square = [2 * order + kappa * ratio], kappa**2
    for twice_the_order in 2 * lower_orders:
        factors.append(torch.addcdiv(twice_the_order, square, factors[-1]))
    return log_scaled + torch.stack(factors).log().sum(0), kappa / factors[-1]


def log_normalizer(dim: int, kappa: Tensor | float) -> Tensor:
    """ln c_V(κ), where the density on the unit sphere of R^V is c_V(κ) exp(κ μ·x)."""
    return -_bessel(dim, kappa)[0] - dim / 2 * math.log(2 * math.pi)


def mean_length(dim: int, kappa: Tensor | float) -> Tensor:
    """A_V(κ), the length of the distribution's mean."""
    return _bessel(dim, kappa)[1]


def concentration(dim: int, length: Tensor | float) -> Tensor:
    """The inverse of A_V: Newton's method from the estimate of Banerjee et al. (2005)."""
    length = torch.as_tensor(length, dtype=torch.float64)
    kappa = length * (dim - length**2) / (1 - length**2)
    for _ in range(4):
        value = mean_length(dim, kappa)
        kappa = kappa - (value - length) / (1 - value**2 - (dim - 1) * value / kappa)
    return kappa
