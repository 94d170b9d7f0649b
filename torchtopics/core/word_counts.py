"""The topics' expected word counts, in a form whose change costs only the words that change."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

_ROOM = 2  # times the words, for rows
_LEAST_SCALE = 1e-6


class _Rows:
    """They are only ever added, so every earlier table that points into them stays as it was."""

    def __init__(self, first: np.ndarray, n_words: int) -> None:
        self.values = np.zeros((_ROOM * n_words + 1, *first.shape[1:]), np.float32)  # row 0 stays empty
        self.values[1 : 1 + len(first)] = first
        self._n_used, self._lock = 1 + len(first), threading.Lock()

    def add(self, rows: np.ndarray) -> int | None:
        """The place of the first, unless there is no room."""
        with self._lock:
            first = self._n_used
            if first + len(rows) > len(self.values):
                return None
            self._n_used += len(rows)
        self.values[first : first + len(rows)] = rows
        return first


@dataclass(frozen=True, eq=False)
class WordCounts:
    """A table (C, K, V). Word v's counts are row ``places[v]`` of ``rows``, times the ``scales``."""

    rows: _Rows
    places: np.ndarray  # (V,)
    scales: np.ndarray  # (C, K)
    sizes: np.ndarray  # (C, K) the sums over the words

    @classmethod
    def of(cls, counts: np.ndarray) -> Self:
        sizes, n_words = counts.sum(axis=2, dtype=np.float64), counts.shape[2]
        return cls(
            _Rows(counts.transpose(2, 0, 1), n_words), np.arange(1, n_words + 1), np.ones_like(sizes), sizes
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.sizes.shape, len(self.places)

    def widened(self, n_words: int) -> Self:
        """Further words have no counts."""
        return replace(self, places=np.pad(self.places, (0, n_words - len(self.places))))

    def _rows_of(self, words: np.ndarray | slice) -> np.ndarray:
        rows = self.rows.values[self.places[words]]
        return np.multiply(rows, self.scales.astype(np.float32), out=rows)

    def of_words(self, words: np.ndarray | slice = slice(None)) -> np.ndarray:
        """A new array, (C, K, words)."""
        return np.ascontiguousarray(self._rows_of(words).transpose(1, 2, 0))

    def _compacted(self) -> Self:
        """With only the rows in use. That is a pass over the table, for as many rows as were added since."""
        rows, n_words = self._rows_of(slice(None)), len(self.places)
        sizes = rows.sum(axis=0, dtype=np.float64)
        return type(self)(_Rows(rows, n_words), np.arange(1, n_words + 1), np.ones_like(sizes), sizes)

    def changed(self, words: np.ndarray, counts: np.ndarray, gains: np.ndarray, factors: np.ndarray) -> Self:
        """These words get these counts, which add ``gains`` to the sizes. Then ``factors`` scale all."""
        rows = counts.transpose(2, 0, 1) / self.scales.astype(np.float32)
        if self.scales.min() < _LEAST_SCALE or (first := self.rows.add(rows)) is None:
            return self._compacted().changed(words, counts, gains, factors)
        places = self.places.copy()
        places[words] = first + np.arange(len(words))
        return type(self)(self.rows, places, self.scales * factors, (self.sizes + gains) * factors)


class Deferred(NamedTuple):
    """A fitted table that ``make`` derives from the whole array of counts, when it is first read."""

    counts: WordCounts
    make: Callable[[np.ndarray], np.ndarray] = np.asarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.counts.shape
