"""A member's new counts for one document or one word, which both of the CPU's kernels make alike."""

from typing import Any

import numpy as np

from torchtopics.core.ops.cpu.simd import LANES, floats, inline, lane_sum, load, store
from torchtopics.core.ops.cvb0.numba_kernel import clear_dead, over_relax
from torchtopics.core.ops.members import BETA

GROUP = 4  # entries that share each load of the document's factor


@inline
def make_factor(counts: Any, alpha: Any, scale: Any, width: int, factor: Any, new: Any) -> Any:
    """Fill ``factor`` with a document's (n_dk + α) / (n_k + Vβ) and clear ``new``. Returns β Σ factor."""
    clear_dead(counts, width)
    from_beta = floats(0.0)
    for k in range(0, width, LANES):
        store(factor, k, (load(counts, k) + load(alpha, k)) * load(scale, k))
        store(new, k, floats(0.0))
        from_beta = from_beta + BETA * load(factor, k)
    return from_beta


@inline
def group_ratios(values: Any, i: int, end: int, rows: Any, factor: Any, from_beta: Any, width: int) -> Any:
    """Each of four entries' count over its total weight. Past the document's ``end`` that is zero."""
    of_a = of_b = of_c = of_d = from_beta
    for k in range(0, width, LANES):
        own = load(factor, k)
        of_a, of_b = of_a + own * load(rows[0], k), of_b + own * load(rows[1], k)
        of_c, of_d = of_c + own * load(rows[2], k), of_d + own * load(rows[3], k)
    return (
        values[i] / lane_sum(of_a),
        values[min(i + 1, end - 1)] * np.float32(i + 1 < end) / lane_sum(of_b),
        values[min(i + 2, end - 1)] * np.float32(i + 2 < end) / lane_sum(of_c),
        values[min(i + 3, end - 1)] * np.float32(i + 3 < end) / lane_sum(of_d),
    )


@inline
def _replace(old: Any, new: Any, prior: Any, omega: float, width: int) -> None:
    restore = over_relax(new, old, prior, omega, width, old)
    for k in range(0, width, LANES):
        store(old, k, load(old, k) * restore)


@inline
def renew_document(
    counts: Any, sums: Any, ratios: Any, factor: Any, alpha: Any, omega: float, width: int
) -> None:
    """``sums`` has Σ ratio · n_wk over its entries, and is spent; ``ratios`` is Σ ratio."""
    for k in range(0, width, LANES):
        store(sums, k, (load(sums, k) + BETA * ratios) * load(factor, k))
    _replace(counts, sums, alpha, omega, width)


@inline
def renew_word(counts: Any, sums: Any, beta: Any, omega: float, width: int, sizes: Any) -> None:
    """``sums`` has Σ ratio · factor over its entries, and is cleared. ``sizes`` gains the new counts."""
    for k in range(0, width, LANES):
        store(sums, k, load(sums, k) * (load(counts, k) + BETA))
    _replace(counts, sums, beta, omega, width)
    for k in range(0, width, LANES):
        store(sizes, k, load(sizes, k) + load(counts, k))
        store(sums, k, floats(0.0))
