"""What the report needs of all documents' proportions, gathered a block at a time."""

import numpy as np

_N_TYPICAL = 6
_SHORT = 10.0  # a document of this many tokens counts half as typical as a very long one


class DocumentSummary:
    def __init__(self, n_topics: int) -> None:
        self._totals = np.zeros(n_topics)
        self._merit, self.typical_shares = np.zeros((2, 0, n_topics))
        self.typical = np.zeros((0, n_topics), np.int64)  # each topic's best documents, best first

    def add(self, first_doc: int, proportions: np.ndarray, lengths: np.ndarray) -> None:
        self._totals += proportions[lengths > 0].sum(axis=0, dtype=np.float64)
        merit = proportions * (lengths / (lengths + _SHORT))[:, None]
        n_best = min(_N_TYPICAL, len(merit))
        rows = np.argpartition(-merit, n_best - 1, axis=0)[:n_best]
        merit = np.concatenate([self._merit, np.take_along_axis(merit, rows, 0)])
        shares = np.concatenate([self.typical_shares, np.take_along_axis(proportions, rows, 0)])
        docs = np.concatenate([self.typical, rows + first_doc])
        order = np.argsort(-merit, axis=0, kind="stable")[:_N_TYPICAL]
        self._merit = np.take_along_axis(merit, order, 0)
        self.typical_shares = np.take_along_axis(shares, order, 0)
        self.typical = np.take_along_axis(docs, order, 0)

    @property
    def shares(self) -> np.ndarray:
        """Each topic's mean proportion in the non-empty documents."""
        return np.asarray(self._totals / max(self._totals.sum(), 1e-30))
