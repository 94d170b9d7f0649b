"""The container that every model and task takes."""

import hashlib
import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from torchtopics.corpus.matrices import row_blocks, take_rows, to_csr
from torchtopics.corpus.text import TermCounter, TextSettings, Tokenizer
from torchtopics.corpus.vocabulary import Pruning, add_frequencies, move_columns, positions
from torchtopics.errors import InputError

logger = logging.getLogger(__name__)


def _one_each(name: str, values: Iterable[Any], n: int, unit: str) -> list[Any]:
    values = list(values)
    if len(values) != n:
        raise InputError(f"There are {n:,} {unit}, but {name} has {len(values):,} entries.")
    return values


def _documents(documents: Iterable[Any]) -> list[Any]:
    if isinstance(documents, str | bytes):
        raise InputError("Expected a list of documents, not one string. To read a file, use read_corpus.")
    return list(documents)


class _Selection(Sequence[Any]):
    """Some elements of a sequence that stays on disk."""

    def __init__(self, whole: Sequence[Any], rows: np.ndarray) -> None:
        self._whole, self._rows = whole, rows

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        rows = self._rows[index].tolist()
        return [self._whole[row] for row in rows] if isinstance(rows, list) else self._whole[rows]


class Corpus:
    """Documents as a sparse matrix, with their words, ids and labels.

    Parameters
    ----------
    counts : (D, V) SciPy or NumPy matrix, or dense or sparse tensor
        Word counts. The spherical models also take real and signed features.
    vocabulary : V distinct strings, optional
    ids, labels : D values each, optional
        Ids become strings, and default to the row numbers.

    Examples
    --------
    >>> corpus = Corpus.from_texts(["Cats chase mice.", "", "Mice fear cats, and cats know."])
    >>> corpus.vocabulary
    ['cats', 'chase', 'fear', 'know', 'mice']
    >>> corpus.counts.toarray()[2].tolist()
    [2, 0, 1, 1, 1]
    """

    counts: sp.csr_matrix
    vocabulary: list[str] | None = None
    labels: np.ndarray | None = None
    _texts: Sequence[Any] | None = None  # the documents as given, for the report
    _settings: TextSettings | None = None
    _folder: Any = None  # where the arrays are mapped from, if they are on disk

    def __init__(
        self,
        counts: Any,
        vocabulary: Iterable[str] | None = None,
        *,
        ids: Iterable[Any] | None = None,
        labels: Iterable[Any] | None = None,
    ) -> None:
        self.counts = to_csr(counts)
        if vocabulary is not None:
            if isinstance(vocabulary, Mapping):  # scikit-learn's `vocabulary_`
                vocabulary = sorted(vocabulary, key=vocabulary.__getitem__)
            self.vocabulary = _one_each("vocabulary", map(str, vocabulary), self.counts.shape[1], "columns")
            if len(set(self.vocabulary)) < len(self.vocabulary):
                raise InputError("The vocabulary holds a word twice.")
        if ids is not None:
            self.ids = _one_each("ids", map(str, ids), len(self), "documents")
        if labels is not None:
            self.labels = np.asarray(_one_each("labels", labels, len(self), "documents"))

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[str | None],
        *,
        ids: Iterable[Any] | None = None,
        labels: Iterable[Any] | None = None,
        language: str | None = "english",
        stop_words: bool | str | Iterable[str] | None = True,
        stem: bool = False,
        min_df: float | str = 1,
        max_df: float = 1.0,
        max_features: int | None = None,
        tokenizer: str | Tokenizer | None = None,
    ) -> "Corpus":
        """Tokenise and count. Empty and missing texts keep their rows.

        Parameters
        ----------
        language : name or ISO 639-1 code, or None
            Chooses the stop list and the stemmer.
        stop_words : bool or list of words
            True is the language's list.
        min_df, max_df : int or float
            Keep words in at least, and at most, this number (int) or share (float) of documents.
            ``min_df="auto"`` is 1, then 2 from 500 documents, and 5 from 10,000.
        max_features : int, optional
            Keep the words that are in most documents.
        tokenizer : "words", "ascii", "whitespace", or a function from a text to its tokens
        """
        settings = TextSettings.create(language, stop_words, stem, tokenizer)
        return cls._count(_documents(texts), settings, Pruning(min_df, max_df, max_features), ids, labels)

    @classmethod
    def from_tokens(
        cls,
        documents: Iterable[Iterable[str]],
        *,
        ids: Iterable[Any] | None = None,
        labels: Iterable[Any] | None = None,
        language: str | None = "english",
        stop_words: bool | str | Iterable[str] | None = False,
        stem: bool = False,
        min_df: float | str = 1,
        max_df: float = 1.0,
        max_features: int | None = None,
    ) -> "Corpus":
        """Count lists of tokens. By default every token is kept as it is."""
        settings = TextSettings.create(language, stop_words, stem, "whitespace")
        return cls._count(_documents(documents), settings, Pruning(min_df, max_df, max_features), ids, labels)

    @classmethod
    def from_gensim(
        cls,
        documents: Iterable[Iterable[tuple[int, float]]],
        id2word: Mapping[int, str],
        *,
        ids: Iterable[Any] | None = None,
        labels: Iterable[Any] | None = None,
    ) -> "Corpus":
        """From gensim's bag-of-words corpus and its dictionary.

        >>> Corpus.from_gensim([[(0, 2)], [(0, 1), (1, 3)]], {0: "cat", 1: "dog"}).counts.toarray().tolist()
        [[2, 0], [1, 3]]
        """
        bags = [list(document) for document in documents]
        numbers = sorted(id2word.keys())
        column = {number: i for i, number in enumerate(numbers)}
        entries = [(d, column.get(word, -1), n) for d, bag in enumerate(bags) for word, n in bag]
        docs, words, values = np.array(entries).reshape(-1, 3).T
        if (words < 0).any():
            raise InputError("A document holds a word id that is not in the dictionary.")
        counts = sp.coo_matrix(
            (values, (docs.astype(int), words.astype(int))), shape=(len(bags), len(numbers))
        )
        return cls(counts, [id2word[number] for number in numbers], ids=ids, labels=labels)

    @classmethod
    def _count(
        cls, documents: list[Any], settings: TextSettings, pruning: Pruning, ids: Any, labels: Any
    ) -> "Corpus":
        counter, frequency = TermCounter(settings), np.zeros(0, np.int64)
        chunks = list(counter.chunks(documents))
        for chunk in chunks:
            frequency = add_frequencies(frequency, chunk)
        vocabulary = pruning.choose(counter, frequency, len(documents))
        corpus = cls(_stack(chunks, counter, vocabulary), vocabulary, ids=ids, labels=labels)
        corpus._texts, corpus._settings = documents, settings
        return corpus

    @cached_property
    def ids(self) -> Sequence[str]:
        return [str(row) for row in range(len(self))]

    @cached_property
    def _lengths(self) -> np.ndarray:
        """Tokens in each document."""
        return np.concatenate([np.asarray(block.sum(axis=1)).ravel() for block in row_blocks(self.counts)])

    @cached_property
    def _word_totals(self) -> np.ndarray:
        n_words = self.counts.shape[1]
        return np.asarray(
            sum(np.bincount(part.indices, part.data, n_words) for part in row_blocks(self.counts))
        )

    @cached_property
    def _fingerprint(self) -> str:
        digest = hashlib.sha256(repr((self.counts.shape, self.vocabulary)).encode())
        for part in row_blocks(self.counts):
            for values, dtype in (part.indptr, "<i8"), (part.indices, "<i4"), (part.data, "<f4"):
                digest.update(np.ascontiguousarray(values, dtype).data)
        return digest.hexdigest()

    def __len__(self) -> int:
        return int(self.counts.shape[0])

    def __getitem__(self, rows: Any) -> "Corpus":
        """The documents at a slice, a mask or a list of positions, with the same vocabulary."""
        rows = np.atleast_1d(np.arange(len(self))[rows[0] if isinstance(rows, tuple) else rows])
        if not len(rows):
            raise InputError("The selection holds no documents.")
        part = Corpus.__new__(Corpus)
        part.counts = take_rows(self.counts, rows, self._folder)
        part.vocabulary, part._settings, part._folder = self.vocabulary, self._settings, self._folder
        part.labels = None if self.labels is None else self.labels[rows]
        part.ids = _Selection(self.ids, rows) if self._folder else [self.ids[row] for row in rows]
        if self._texts is not None:
            part._texts = (
                _Selection(self._texts, rows) if self._folder else [self._texts[row] for row in rows]
            )
        return part

    @property
    def shape(self) -> tuple[int, int]:
        """(D, V). With this and indexing, scikit-learn's splitters can take a corpus."""
        return len(self), int(self.counts.shape[1])

    def __repr__(self) -> str:
        return f"<Corpus of {len(self):,} documents and {self.shape[1]:,} distinct words>"


def _stack(chunks: list[sp.csr_matrix], counter: TermCounter, vocabulary: Sequence[str]) -> sp.csr_matrix:
    places = positions(counter.terms, vocabulary)
    return sp.vstack([move_columns(chunk, places, len(vocabulary)) for chunk in chunks], format="csr")


def encode(
    documents: Iterable[Any], vocabulary: Sequence[str], settings: TextSettings | None
) -> sp.csr_matrix:
    """Count texts or token lists over a given vocabulary; other words are ignored."""
    documents = _documents(documents)
    if settings is None:  # the vocabulary came with a matrix, so tokens are taken as they are
        raw = any(isinstance(document, str) for document in documents)
        settings = TextSettings(tokenizer="words" if raw else "whitespace")
    counter = TermCounter(settings)
    return _stack(list(counter.chunks(documents)), counter, vocabulary)
