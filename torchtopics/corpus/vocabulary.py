"""Choosing which terms to keep, and moving counts from one vocabulary to another."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real

import numpy as np
import scipy.sparse as sp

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

    def choose(
        self, lexicon: Lexicon, frequency: np.ndarray, n_docs: int, level: int = logging.INFO
    ) -> list[str]:
        """The sorted vocabulary, given each term's number of documents."""
        if not n_docs:
            raise NoWords("There are no documents.")
        stopped, met = lexicon.stopped(), frequency > 0  # a word may occur only within phrases
        if not met.any():
            if stopped:
                raise NoWords("No words are left: all are stop words. Set stop_words=false.")
            raise NoWords(
                "The documents hold no words. The default tokenizer drops numbers and single letters."
            )
        min_df, least = self.resolved(n_docs).min_df, self.fewest(n_docs)
        rare, common = met & (frequency < least), frequency > self._most(n_docs)
        kept = np.flatnonzero(met & ~rare & ~common)
        if not len(kept):
            causes = [f"min_df={min_df} drops {rare.sum():,}"] * bool(rare.any())
            causes += [f"max_df={self.max_df} drops {common.sum():,}"] * bool(common.any())
            raise InputError(
                f"No words are left of {met.sum():,} in {n_docs:,} documents: {' and '.join(causes)}."
            )
        terms = list(lexicon.terms)
        words = sorted(kept.tolist(), key=terms.__getitem__)
        chosen = np.sort(np.argsort(-frequency[words], kind="stable")[: self.max_features])
        dropped = {
            f"stop words ({', '.join(stopped[:3])})": len(stopped),
            f"below min_df={min_df}": rare.sum(),
            f"above max_df={self.max_df}": common.sum(),
            f"beyond max_features={self.max_features}": len(words) - len(chosen),
        }
        reasons = ", ".join(f"{n:,} {reason}" for reason, n in dropped.items() if n)
        logger.log(level, f"Kept {len(chosen):,} distinct words; dropped {reasons or 'none'}.")
        return [terms[words[i]] for i in chosen]


EVERY_WORD = Pruning(min_df=1)


def positions(words: Iterable[str], vocabulary: Sequence[str]) -> np.ndarray:
    """Where each word is in the vocabulary, or -1."""
    index = {word: i for i, word in enumerate(vocabulary)}
    return np.array([index.get(word, -1) for word in words], np.int64)


def move_columns(counts: sp.csr_matrix, places: np.ndarray, n_words: int) -> sp.csr_matrix:
    """Column j becomes column ``places[j]``, or is dropped if that is -1."""
    columns = places[counts.indices]
    kept = np.flatnonzero(columns >= 0)
    parts = counts.data[kept], columns[kept], np.searchsorted(kept, counts.indptr)
    return sp.csr_matrix(parts, shape=(counts.shape[0], n_words)).tocsc().tocsr()


def add_frequencies(frequency: np.ndarray, chunk: sp.csr_matrix) -> np.ndarray:
    """Document frequencies so far, grown by a chunk that may have met new terms."""
    grown = np.bincount(chunk.indices, minlength=chunk.shape[1])
    grown[: len(frequency)] += frequency
    return grown
