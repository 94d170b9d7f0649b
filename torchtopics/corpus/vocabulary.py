"""Choosing which terms to keep, and moving counts from one vocabulary to another."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count, repeat
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from torchtopics.core.matrices import document_frequencies, map_blocks
from torchtopics.corpus.text.lexicon import Lexicon
from torchtopics.errors import InputError

logger = logging.getLogger(__name__)


class NoWords(InputError):
    """There is nothing to count."""


@dataclass(frozen=True)
class Pruning:
    """Whole numbers count documents; fractions are shares of all documents."""

    min_df: float | str = "auto"
    max_df: float = 1.0
    max_features: int | None = None

    def __post_init__(self) -> None:
        for name, value in ("min_df", 1 if self.min_df == "auto" else self.min_df), ("max_df", self.max_df):
            if not isinstance(value, Real) or not 0 <= float(value) <= (
                np.inf if isinstance(value, Integral) else 1
            ):
                raise InputError(f"{name} must be a number of documents or a share up to 1.0, not {value!r}.")
        if self.max_features is not None and not (
            isinstance(self.max_features, Integral) and self.max_features > 0
        ):
            raise InputError(f"max_features must be a positive whole number, not {self.max_features!r}.")

    def resolved(self, n_docs: int) -> "Pruning":
        """With a number for "auto"."""
        usual = next(value for size, value in ((10_000, 5), (500, 2), (0, 1)) if n_docs >= size)
        return replace(self, min_df=usual) if self.min_df == "auto" else self

    def fewest(self, n_docs: int) -> float:
        """Documents that a word must be in."""
        min_df = self.resolved(n_docs).min_df
        return float(min_df) * (1 if isinstance(min_df, Integral) else n_docs)

    def _most(self, n_docs: int) -> float:
        return self.max_df if isinstance(self.max_df, Integral) else self.max_df * n_docs

    def too_common(self, lexicon: Lexicon, frequency: np.ndarray, n_docs: int) -> tuple[str, ...]:
        terms = list(lexicon.terms)
        return tuple(terms[number] for number in np.flatnonzero(frequency > self._most(n_docs)))

    def kept(
        self, frequency: np.ndarray, n_docs: int, order: Callable[[int], Any] | None = None
    ) -> tuple[np.ndarray, dict[str, int]]:
        """The columns to keep, in ``order``, given each one's number of documents; and why the others go."""
        min_df, is_met = self.resolved(n_docs).min_df, frequency > 0
        is_rare, is_common = frequency < self.fewest(n_docs), frequency > self._most(n_docs)
        dropped = {
            f"below min_df={min_df}": int((is_rare & is_met).sum()),
            f"above max_df={self.max_df}": int(is_common.sum()),
        }
        columns = np.array(sorted(np.flatnonzero(~is_rare & ~is_common).tolist(), key=order), np.int64)
        if not is_met[columns].any():
            causes = " and ".join(
                f"{reason.partition(' ')[2]} drops {n:,}" for reason, n in dropped.items() if n
            )
            raise InputError(
                f"No words are left of {is_met.sum():,} in {n_docs:,} documents: {causes or 'all are empty'}."
            )
        chosen = np.sort(np.argsort(-frequency[columns], kind="stable")[: self.max_features])
        return columns[chosen], dropped | {
            f"beyond max_features={self.max_features}": len(columns) - len(chosen)
        }

    def choose(
        self, lexicon: Lexicon, frequency: np.ndarray, n_docs: int, level: int = logging.INFO
    ) -> list[str]:
        """The sorted vocabulary, given each term's number of documents."""
        if not n_docs:
            raise NoWords("There are no documents.")
        stopped, terms = lexicon.stopped(), list(lexicon.terms)
        if not frequency.any():
            if stopped:
                raise NoWords("No words are left: all are stop words. Set stop_words=false.")
            raise NoWords(
                "The documents hold no words. The default tokenizer drops numbers and single letters."
            )
        met = replace(self, min_df=self.min_df or 1)  # a word may occur only within phrases
        kept, dropped = met.kept(frequency, n_docs, terms.__getitem__)
        dropped = {f"stop words ({', '.join(stopped[:3])})": len(stopped)} | dropped
        reasons = ", ".join(f"{n:,} {reason}" for reason, n in dropped.items() if n)
        logger.log(level, f"Kept {len(kept):,} distinct words; dropped {reasons or 'none'}.")
        return [terms[column] for column in kept.tolist()]

    def of_columns(self, counts: sp.csr_matrix, width: int | None) -> "Source":
        frequency, n_docs = document_frequencies(counts), counts.shape[0]
        return Source(self.kept(frequency, n_docs)[0], np.flatnonzero(frequency > self._most(n_docs)), width)


class Source(NamedTuple):
    """Which token ids, or which columns of a wider matrix, a corpus or a model has kept."""

    columns: np.ndarray
    too_common: np.ndarray  # those that max_df dropped, which further training must not bring back
    width: int | None  # of that matrix; None for token ids

    def select(self, counts: sp.csr_matrix, n_words: int) -> sp.csr_matrix:
        """From counts by id or by the wider matrix's columns."""
        places = np.full(max(counts.shape[1], self.columns.max() + 1), -1, np.int32)
        places[self.columns] = np.arange(len(self.columns))
        return sp.vstack([*map_blocks(lambda block: move_columns(block, places, n_words), counts)], "csr")


EVERY_WORD = Pruning(min_df=1)


def positions(words: Iterable[str], vocabulary: Sequence[str]) -> np.ndarray:
    """Where each word is in the vocabulary, or -1."""
    index = dict(zip(vocabulary, count(), strict=False))
    return np.fromiter(map(index.get, words, repeat(-1)), np.int32)


def move_columns(counts: sp.csr_matrix, places: np.ndarray, n_words: int) -> sp.csr_matrix:
    """Column j becomes column ``places[j]``, or is dropped if that is -1."""
    columns = places[counts.indices]
    kept = np.flatnonzero(columns >= 0)
    parts = counts.data[kept], columns[kept], np.searchsorted(kept, counts.indptr)
    return sp.csr_matrix(parts, shape=(counts.shape[0], n_words)).tocsc().tocsr()
