"""Counting the directions in which texts differ more than their words' frequencies would by chance.

Mixtures of K topics differ in K - 1 directions. Each gives the scaled counts a singular value above the
largest that the same tokens give once they are dealt out to the documents at random (Horn, 1965). Real
texts have ever weaker directions, with no last one. So this settles only the plain cases, in which quick fits
are easily misled: texts without topics, and a few topics on a large shared background.
"""

import numpy as np
import scipy.sparse as sp

from torchtopics.core.matrices import leading_axes

_MOST_DOCUMENTS, _MOST_TOKENS = 5000, 2**22
_N_VALUES, _POWER_STEPS = 64, 5
_ABOVE_CHANCE = 1.03  # the ratio to chance's largest value, from which a direction counts
# After the last direction, the values fall by this share, and by more than over the next few places.
_LEAST_DROP, _N_AFTER = 0.05, 4


def _singular_values(counts: sp.csr_matrix, seed: int) -> np.ndarray:
    """Without the first, which the frequencies alone give. Small totals are raised, as they are noisy."""
    lengths, totals = (np.asarray(counts.sum(axis=axis)).ravel() for axis in (1, 0))
    rows, columns = (lengths + lengths.mean()) ** -0.5, (totals + np.median(totals[totals > 0])) ** -0.5
    scaled = (sp.diags(rows) @ counts @ sp.diags(columns)).astype(np.float32)
    return leading_axes(scaled, _N_VALUES, _POWER_STEPS, seed)[0][1:]


def _dealt_at_random(counts: sp.coo_matrix, rng: np.random.Generator) -> sp.csr_matrix:
    docs, words = np.repeat(counts.row, counts.data), rng.permutation(np.repeat(counts.col, counts.data))
    return sp.csr_matrix((np.ones(len(docs), np.int32), (docs, words)), counts.shape)


def plain_number(counts: sp.csr_matrix, rng: np.random.Generator) -> int | None:
    """The number of topics in whole counts, which is 1 if they have none; or None if it is not plain."""
    sample = counts[np.sort(rng.permutation(counts.shape[0])[:_MOST_DOCUMENTS])].astype(np.int64).tocoo()
    if min(sample.shape) <= _N_AFTER + 1:
        return None
    sample.data = rng.binomial(sample.data, min(_MOST_TOKENS / sample.data.sum(), 1))
    seed = int(rng.integers(2**32))
    values, by_chance = (
        _singular_values(each, seed) for each in (sample.tocsr(), _dealt_at_random(sample, rng))
    )
    n_above = int((values > _ABOVE_CHANCE * by_chance[0]).sum())
    if n_above == 0:
        return 1
    if n_above + _N_AFTER >= len(values):
        return None
    last, first_below, later = values[[n_above - 1, n_above, n_above + _N_AFTER]]
    return n_above + 1 if last - first_below > max(_LEAST_DROP * last, first_below - later) else None
