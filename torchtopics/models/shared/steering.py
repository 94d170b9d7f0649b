"""A codebook on one corpus: the seeds that training takes."""

import warnings
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from torchtopics.core.inference.embedded.vectors import centred
from torchtopics.core.inference.seeds import NO_SEEDS, Seeds
from torchtopics.core.inference.spherical.sphere import unit_rows
from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import encode
from torchtopics.errors import InputError
from torchtopics.models.shared.codebook import Code

_KEY_WORDS = 20  # of a topic's examples, by which its first documents are found
# All of a topic's examples weigh as much as so many seed words. A short text's few words need more.
_AS_WORDS, _AS_WORDS_IF_EMBEDDED = 10, 100
_AN_EMBEDDING = 100  # an example's pull, in units of seed_weight times a topic's documents
_MOST_EMBEDDINGS = 5  # a topic's examples together pull at most as hard as so many


class Examples(NamedTuple):
    """For a model that reads embeddings."""

    embeddings: list[np.ndarray]  # of each code's texts
    mean: np.ndarray  # that the model measures them from


class Steering:
    def __init__(
        self, codes: list[Code], weight: float, corpus: Corpus, examples: Examples | None = None
    ) -> None:
        if codes and corpus.vocabulary is None:
            raise InputError("seed_words and seed_texts need a corpus with a vocabulary.")
        self.codes, self._weight, self.corpus, self.examples = codes, weight, corpus, examples

    def read(self, texts: list[str]) -> Corpus:
        return encode(texts or [""], self.corpus.vocabulary or [], self.corpus.origin.settings)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {word: column for column, word in enumerate(self.corpus.vocabulary or ())}

    def columns_by_word(self, code: Code) -> dict[str, list[int]]:
        """One that the vocabulary lacks is read with the text settings. A seed of several words needs all."""
        read = self.read(code.words)
        is_whole = read.lengths == read.whole_lengths
        return {
            word: [self._places[word]] if word in self._places else row.indices.tolist() * bool(whole)
            for word, row, whole in zip(code.words, read.counts, is_whole, strict=False)
        }

    def _columns(self, code: Code) -> list[int]:
        return sorted({column for each in self.columns_by_word(code).values() for column in each})

    @cached_property
    def _idf(self) -> np.ndarray:
        frequency = self.corpus.document_frequencies
        return np.asarray(np.log((2 + len(self.corpus)) / (1 + frequency)))

    def tfidf(self, counts: sp.csr_matrix) -> sp.csr_matrix:
        return unit_rows(counts.astype(float).log1p(), self._idf)

    def profile(self, code: Code) -> np.ndarray:
        """The examples' tf-idf weights, (V,), which sum to 1 unless the corpus has none of their words."""
        sums = np.asarray(self.tfidf(self.read(code.texts).counts).sum(axis=0)).ravel()
        return np.asarray(sums / max(sums.sum(), 1e-30))

    @cached_property
    def directions(self) -> np.ndarray:
        """The mean of each code's centred embeddings, or zeros. (S, F)"""
        assert self.examples
        embeddings, mean = self.examples
        return np.array([centred(own, mean).mean(axis=0) if len(own) else 0 * mean for own in embeddings])

    def _check_words(self) -> None:
        unknown = []
        for code in self.codes:
            unknown += [word for word, columns in self.columns_by_word(code).items() if not columns]
            if self._columns(code) or (code.texts and (self.examples or self.profile(code).any())):
                continue
            if not code.texts:
                raise InputError(f"None of the seed words {', '.join(code.words)} is in the vocabulary.")
            raise InputError(f"No word of the seed texts for {code.name!r} is in the vocabulary.")
        if unknown:
            warnings.warn(f"These seed words are not in the vocabulary: {', '.join(unknown)}.", stacklevel=6)

    def seeds(self, n_topics: int) -> Seeds:
        """A seed word counts the weight times an average topic's tokens, and never more than it occurs."""
        if not self.codes:
            return NO_SEEDS
        if len(self.codes) > n_topics:
            raise InputError(f"There are seeds for {len(self.codes)} topics, but n_topics is {n_topics}.")
        self._check_words()
        totals, priors, words = self.corpus.word_totals, [], []
        a_word = max(round(self._weight * float(self.corpus.lengths.sum()) / n_topics), 1)
        for code in self.codes:
            counts, own = np.zeros(len(totals)), self._columns(code)
            counts[own] = a_word
            if code.texts:
                profile = self.profile(code)
                merit = profile * np.log1p(totals)
                key_words = np.argsort(-merit, kind="stable")[: min(_KEY_WORDS, np.count_nonzero(merit))]
                counts += (_AS_WORDS_IF_EMBEDDED if self.examples else _AS_WORDS) * a_word * profile
                counts[key_words] = counts[key_words].clip(min=1)
                own = sorted({*own, *key_words.tolist()})
            priors.append(sp.csr_matrix(np.rint(np.minimum(counts, np.ceil(abs(totals)))).astype(np.int32)))
            words.append(own)
        if not self.examples:
            return Seeds(words, sp.vstack(priors, "csr"))
        n_examples = np.minimum([len(code.texts) for code in self.codes], _MOST_EMBEDDINGS)
        pulls = n_examples * _AN_EMBEDDING * self._weight * len(self.corpus) / n_topics
        return Seeds(words, sp.vstack(priors, "csr"), self.directions * pulls[:, None])
