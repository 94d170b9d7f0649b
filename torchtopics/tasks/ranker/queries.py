"""Queries as the scorer takes them."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from itertools import chain
from types import MappingProxyType
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from torchtopics.core.matrices import rows
from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import encode, over_words, recounted, with_columns
from torchtopics.corpus.text.lexicon import Lexicon
from torchtopics.corpus.text.phrases import PhraseJoiner
from torchtopics.corpus.text.settings import TextSettings
from torchtopics.corpus.token_ids import has_pieces
from torchtopics.corpus.vocabulary import EVERY_WORD, positions
from torchtopics.errors import InputError
from torchtopics.models import TopicModel
from torchtopics.models.shared.encoders import Encoder, encode_texts
from torchtopics.tasks.ranker.settings import Feedback, Grid

logger = logging.getLogger(__name__)


class Asked(NamedTuple):
    weights: sp.csr_matrix  # over the corpus's words, without those that no document has
    vectors: np.ndarray | None = None  # embeddings

    def take(self, numbers: np.ndarray) -> "Asked":
        return Asked(self.weights[numbers], None if self.vectors is None else self.vectors[numbers])

    @classmethod
    def joined(cls, several: Sequence["Asked"]) -> "Asked":
        vectors = [each.vectors for each in several if each.vectors is not None]
        return cls(
            sp.vstack([each.weights for each in several], "csr"), np.vstack(vectors) if vectors else None
        )


class Queries(NamedTuple):
    own: Asked
    left_out: np.ndarray  # for each, a document that it must not find, or -1
    added: Mapping[Feedback, Asked] = MappingProxyType({})  # by feedback, once that has been found

    def take(self, numbers: np.ndarray) -> "Queries":
        added = {rule: each.take(numbers) for rule, each in self.added.items()}
        return Queries(self.own.take(numbers), self.left_out[numbers], added)

    def answerable(self, grid: Grid) -> np.ndarray:
        """The numbers of those that have a word of the collection, or an embedding that the grid uses."""
        has_words = np.diff(self.own.weights.indptr) > 0
        if self.own.vectors is None or not any(setting.dense for setting in grid.settings):
            return np.flatnonzero(has_words)
        return np.flatnonzero(has_words | self.own.vectors.any(axis=1))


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


def _with_every_word(corpus: Corpus) -> Corpus:
    is_whole = np.array_equal(corpus.lengths, corpus.whole_lengths)
    settings = corpus.origin.settings
    return (
        corpus
        if is_whole or settings is None or corpus.origin.pruning is None
        else recounted(corpus, settings, EVERY_WORD)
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
    embeddings : the documents' own, of length 1, if queries can be given theirs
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
            # A word may be too rare outside its phrases to have been kept.
            counts = self._expanded(over_words(_with_every_word(corpus), self._vocabulary).counts)
            corpus = with_columns(corpus, counts, self._vocabulary)
        self.corpus, self.ids = corpus, list(corpus.ids)
        self.embeddings: np.ndarray | None = None
        self._encode: Callable[[Corpus], np.ndarray] | None = None
        self.places = {name: place for place, name in enumerate(self.ids)}
        if len(self.places) < len(self.ids):
            repeated = next(name for place, name in enumerate(self.ids) if self.places[name] != place)
            raise InputError(f"Retrieval needs distinct document ids, and {repeated!r} occurs twice.")

    def with_encoder(self, encoder: Encoder | None, model: TopicModel, required: bool) -> Self:
        """A copy with embeddings, if there is this encoder or the model has one."""
        own = getattr(model, "encoder_", None) if model.reads_embeddings else None
        if (used := encoder or own) is None:
            if required:
                raise InputError(
                    "dense needs an encoder for the queries. Pass encoder=, or task.encoder= to the command."
                )
            return self
        prompt, embedded = "" if encoder else getattr(model, "prompt", ""), copy(self)
        embedded._encode = lambda corpus: encode_texts(used, prompt, corpus, model.runtime())
        vectors = self.as_read.embeddings
        if vectors is None or (own and encoder and encoder != own):
            encoded = encode_texts(used, prompt, self.as_read, model.runtime(), remember=True)
            vectors = np.nan_to_num(encoded)
        embedded.embeddings = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-30)).astype(
            np.float32
        )
        return embedded

    def _vectors(self, texts: list[str]) -> np.ndarray | None:
        if self._encode is None or self.embeddings is None:
            return None
        vectors = self._encode(encode(texts, self._vocabulary, self.corpus.origin.settings))
        if vectors.shape[1] != self.embeddings.shape[1]:
            raise InputError(
                f"The encoder gives {vectors.shape[1]:,} dimensions, and the corpus's embeddings have "
                f"{self.embeddings.shape[1]:,}. Use the same encoder for both."
            )
        return np.nan_to_num(vectors) * np.array([[bool(text.strip())] for text in texts])

    def _expanded(self, counts: sp.csr_matrix) -> sp.csr_matrix:
        return counts if self.expansion is None else (counts @ self.expansion).sorted_indices()

    def words_of(self, texts: Iterable[str]) -> sp.csr_matrix:
        """Counts of the words that ``corpus`` has."""
        counts = self._expanded(encode(texts, self._vocabulary, self.corpus.origin.settings).counts)
        counts.data *= self.corpus.word_totals[counts.indices] > 0
        counts.eliminate_zeros()
        return counts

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
        return Queries(Asked(counts.astype(np.float32), self._vectors(list(texts.values()))), left_out)
