"""Choosing and merging candidate topics, of either kind."""

import numpy as np
from sklearn.preprocessing import normalize

MOST_DOCUMENTS = 8000  # that the search looks at


def best_cover(gains: np.ndarray, n: int) -> list[int]:
    """The ``n`` columns of (documents, candidates) that, picked greedily, gain the documents most."""
    reached, chosen = np.zeros((len(gains), 1), gains.dtype), []
    for _ in range(min(n, gains.shape[1])):
        chosen.append(int((gains - reached).clip(min=0).sum(axis=0).argmax()))
        reached = np.maximum(reached, gains[:, chosen[-1:]])
    return list(dict.fromkeys(chosen))


def merged_while_alike(sums: np.ndarray, least: float, weights: np.ndarray | None = None) -> np.ndarray:
    """Add up the two most alike rows, again and again, while their cosine is at least ``least``.

    With ``weights`` the rows are counts, and the cosine is that of the weighted counts' square roots.
    """
    while len(sums) > 1:
        rows = normalize(sums if weights is None else np.sqrt(sums * weights))
        cosines = rows @ rows.T - 3 * np.eye(len(rows))
        pair = list(np.unravel_index(cosines.argmax(), cosines.shape))
        if cosines.max() < least:
            break
        sums = np.vstack([np.delete(sums, pair, axis=0), sums[pair].sum(axis=0)])
    return sums
