"""Queries as the scorer takes them."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from torchtopics.core.matrices import rows
from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import encode, over_words, recounted, with_columns
from torchtopics.corpus.text.lexicon import Lexicon
from torchtopics.corpus.text.phrases import PhraseJoiner
from torchtopics.corpus.text.settings import TextSettings
from torchtopics.corpus.token_ids import has_pieces
from torchtopics.corpus.vocabulary import positions
from torchtopics.errors import InputError

logger = logging.getLogger(__name__)


class Queries(NamedTuple):
    counts: sp.csr_matrix  # over the corpus's words, without those that no document has
    left_out: np.ndarray  # for each, a document that it must not find, or -1
    added: sp.csr_matrix | None = None  # the words of feedback, if they have been found

    def take(self, numbers: np.ndarray | slice) -> "Queries":
        added = None if self.added is None else self.added[numbers]
        return Queries(self.counts[numbers], self.left_out[numbers], added)


def _searchable(corpus: Corpus, settings: TextSettings | None) -> Corpus:
    """Read with these settings, and with the rare words that the default pruning drops: they search best."""
    own, pruning = corpus.origin.settings, corpus.origin.pruning
    if own is None or pruning is None:
        return corpus
    lacks_words = pruning.min_df == "auto" and not np.array_equal(corpus.lengths, corpus.whole_lengths)
    if not lacks_words and settings in (None, own):
        return corpus
    return recounted(
        corpus, settings or own, replace(pruning, min_df=1) if pruning.min_df == "auto" else pruning
    )


def _phrases_words(vocabulary: list[str], settings: TextSettings) -> tuple[list[str], sp.csr_matrix]:
    """The vocabulary with all phrases and their words, and a matrix by which a phrase counts as each too."""
    parts = PhraseJoiner(Lexicon(settings), settings.known_phrases).parts
    terms = list(dict.fromkeys([*vocabulary, *parts, *chain.from_iterable(parts.values())]))
    pairs = [(term, term) for term in terms] + [(phrase, word) for phrase in parts for word in parts[phrase]]
    places = tuple(positions(side, terms) for side in zip(*pairs, strict=True))
    return terms, sp.csr_matrix((np.ones(len(pairs), np.int32), places))


class Collection:
    """A corpus that can be searched: it has words, and its ids are distinct.

    Attributes
    ----------
    as_read : the documents as a model counts them
    corpus : the same with each phrase's words beside it, so that "care" finds "health care"
    expansion : (V, V) from the first's counts to the second's, or None without phrases
    """

    def __init__(self, corpus: Corpus, settings: TextSettings | None = None) -> None:
        corpus = _searchable(corpus, settings)
        if corpus.vocabulary is None:
            raise InputError("Retrieval needs words, and this data set has no vocabulary.")
        if not (corpus.origin.settings and corpus.origin.settings.tokenizer != "whitespace") and has_pieces(
            corpus.vocabulary
        ):
            raise InputError(
                "Retrieval needs whole words, or else the tokenizer that made these word pieces."
            )
        self.as_read, self._vocabulary, self.expansion = corpus, corpus.vocabulary, None
        if (text := corpus.origin.settings) and text.known_phrases:
            self._vocabulary, self.expansion = _phrases_words(corpus.vocabulary, text)
            counts = self._expanded(over_words(corpus, self._vocabulary).counts)
            corpus = with_columns(corpus, counts, self._vocabulary)
        self.corpus, self.ids = corpus, list(corpus.ids)
        self.places = {name: place for place, name in enumerate(self.ids)}
        if len(self.places) < len(self.ids):
            repeated = next(name for place, name in enumerate(self.ids) if self.places[name] != place)
            raise InputError(f"Retrieval needs distinct document ids, and {repeated!r} occurs twice.")

    def _expanded(self, counts: sp.csr_matrix) -> sp.csr_matrix:
        return counts if self.expansion is None else (counts @ self.expansion).sorted_indices()

    def words_of(self, texts: Iterable[str]) -> sp.csr_matrix:
        """Counts over the words of ``corpus``."""
        return self._expanded(encode(texts, self._vocabulary, self.corpus.origin.settings).counts)

    def read(self, texts: Mapping[str, str], may_leave_out: Callable[[str], bool]) -> Queries:
        """A query that is a document, in both id and words, does not find that document."""
        counts = self.words_of(texts.values())
        left_out = np.full(len(texts), -1)
        for number, query in enumerate(texts):
            place = self.places.get(query)
            if place is not None and may_leave_out(query):
                differences = counts[number] != rows(self.corpus.counts, place, place + 1)
                left_out[number] = -1 if differences.nnz else place
        if n_same := int((left_out >= 0).sum()):
            logger.info(f"{n_same:,} queries are documents too, and are left out of their own rankings.")
        counts = sp.csr_matrix(counts.multiply(self.corpus.word_totals > 0))
        counts.eliminate_zeros()
        return Queries(counts, left_out)
