"""The container that every model and task takes."""

import logging
import tempfile
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from torchtopics.core.count_matrix import CountMatrix
from torchtopics.core.matrices import first_equal, map_blocks, take_rows
from torchtopics.core.threads import ordered_map
from torchtopics.corpus import copies, token_ids
from torchtopics.corpus.documents import Documents, as_documents, from_frame, is_anndata
from torchtopics.corpus.embeddings import to_embeddings
from torchtopics.corpus.given_matrix import is_on_disk, mapped_csr, to_csr
from torchtopics.corpus.metadata.cells import as_text
from torchtopics.corpus.metadata.columns import Column, Columns
from torchtopics.corpus.metadata.frames import GivenMetadata, Metadata, as_labels, without_missing
from torchtopics.corpus.metadata.kinds import Hints
from torchtopics.corpus.runs import stacked
from torchtopics.corpus.single_cells import cells_of
from torchtopics.corpus.strings import Strings, batches_of, compact, row_numbers, taken
from torchtopics.corpus.text.cleaning import learned_from, note_cleaning
from torchtopics.corpus.text.counting import Counted, FixedWords
from torchtopics.corpus.text.detection import warn_of_language
from torchtopics.corpus.text.languages import Language
from torchtopics.corpus.text.scanning import checksums
from torchtopics.corpus.text.settings import TextSettings, Tokenizer
from torchtopics.corpus.vocabulary import Pruning, Source, move_columns, positions
from torchtopics.errors import InputError
from torchtopics.progress import tracked

if TYPE_CHECKING:
    from pandas import DataFrame

logger = logging.getLogger(__name__)

_REVIEWED_TEXTS, _REVIEWED_LENGTH = 100, 1000  # a sample, and the characters of each
_FEW_IDS = 1000  # which are made sooner one by one
_OF_COPIES = "first_equals", "originals"


def _one_each(name: str, values: Iterable[Any], n: int, unit: str) -> list[Any]:
    values = list(values)
    if len(values) != n:
        raise InputError(f"There are {n:,} {unit}, but {name} has {len(values):,} entries.")
    return values


def note_empty(n_empty: int, n_docs: int) -> None:
    if n_empty:
        logger.warning(
            f"{n_empty:,} of {n_docs:,} documents have no known words; "
            "they keep their rows, with the model's default shares."
        )


@dataclass(frozen=True)
class Origin:
    """How a corpus came to be."""

    settings: TextSettings | None = None  # by which its texts were counted
    pruning: Pruning | None = None
    texts: Sequence[Any] | None = None  # the documents as given; only their beginnings if on disk
    rows: np.ndarray | None = None  # this corpus's rows of the file, unless it has all
    whole_lengths: np.ndarray | None = None  # each document's tokens before any word was pruned
    encoder: str | None = None  # of its embeddings, if a model chose it
    folder: Path | None = None  # where the arrays are mapped from, if they are on disk
    source: Source | None = None  # of its columns, if it was made from token ids or by pruning a matrix
    unpruned: tuple[sp.csr_matrix, list[str] | None] | None = None  # those counts, and their words
    read_again: Callable[[TextSettings, Pruning], "Corpus"] | None = None  # the file of a corpus on disk
    read_as_before_7: Callable[[], "Corpus"] | None = None  # its files, as an old checkpoint read them
    # A whole corpus and the cut that gave this one, if the cut depends on how the texts were counted.
    cut_from: tuple["Corpus", Callable[["Corpus"], "Corpus"]] | None = None


class Corpus(CountMatrix):
    """Documents as a sparse matrix, with their words, ids, labels and metadata.

    Parameters
    ----------
    counts : (D, V) SciPy or NumPy matrix, dense or sparse tensor, or AnnData
        Word counts. The spherical models also take real and signed features. Counts that are on disk, as a
        ``numpy.memmap`` or a backed AnnData is, are kept in temporary files.
    vocabulary : V distinct strings, optional
    ids, labels : D values each, optional
        Ids become strings, and default to the row numbers.
    metadata : DataFrame or dict of columns, optional
        A row for each document, matched by position.
    embeddings : (D, F) array or tensor, optional
        A vector for each document, for the models that read them. It can also be assigned later.
    min_df, max_df, max_features : optional
        Prune the columns, as ``from_texts`` does. A model of this corpus also takes the unpruned matrix.

    Examples
    --------
    >>> corpus = Corpus.from_texts(["Cats chase mice.", "", "Mice fear cats, and cats know."])
    >>> corpus.vocabulary
    ['cats', 'chase', 'fear', 'know', 'mice']
    >>> corpus.counts.toarray()[2].tolist()
    [2, 0, 1, 1, 1]
    """

    labels: np.ndarray | None = None
    given_ids: Sequence[str] | None = None
    origin: Origin = Origin()
    _embeddings: np.ndarray | None = None

    def __init__(
        self,
        counts: Any,
        vocabulary: Iterable[str] | None = None,
        *,
        ids: Iterable[Any] | None = None,
        labels: Iterable[Any] | None = None,
        metadata: "GivenMetadata | None" = None,
        embeddings: Any = None,
        min_df: float | str = 0,
        max_df: float = 1.0,
        max_features: int | None = None,
    ) -> None:
        if is_anndata(counts):
            counts, genes, annotations = cells_of(counts)
            vocabulary, ids = (
                genes if vocabulary is None else vocabulary,
                annotations.index if ids is None else ids,
            )
            metadata = annotations if metadata is None else metadata
        if is_on_disk(counts):
            self.origin = Origin(folder=(folder := Path(tempfile.gettempdir())))
        super().__init__(mapped_csr(counts, folder) if self.folder else to_csr(counts))
        if vocabulary is not None:
            if isinstance(vocabulary, Mapping):  # scikit-learn's `vocabulary_`
                vocabulary = sorted(vocabulary, key=vocabulary.__getitem__)
            self.vocabulary = _one_each("vocabulary", map(str, vocabulary), self.counts.shape[1], "columns")
            if len(set(self.vocabulary)) < len(self.vocabulary):
                raise InputError("The vocabulary holds a word twice.")
        if ids is not None:
            self.ids = _one_each("ids", map(str, ids), len(self), "documents")
        if labels is not None:
            self.labels = as_labels(_one_each("labels", labels, len(self), "documents"))
        if metadata is not None:
            self.table = Metadata.of(metadata, len(self))
        self.embeddings = embeddings
        if repr(pruning := Pruning(min_df, max_df, max_features)) != repr(Pruning(0)):  # max_df=1 is not 1.0
            self._prune(pruning, self.shape[1])

    def _prune(self, pruning: Pruning, width: int | None) -> None:
        source, words = pruning.of_columns(self.counts, width), self.vocabulary
        self.origin = Origin(
            pruning=pruning,
            whole_lengths=CountMatrix(self.counts).lengths,
            source=source,
            unpruned=(self.counts, words),
            folder=self.folder,
        )
        blocks = map_blocks(lambda block: source.select(block, len(source.columns)), self.counts)
        self.counts = stacked(blocks, self.counts.nnz, self.counts.dtype, self.folder)
        self.vocabulary = words and [words[column] for column in source.columns.tolist()]

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[str | None] | Documents,
        *,
        ids: Iterable[Any] | None = None,
        labels: Iterable[Any] | None = None,
        metadata: "GivenMetadata | None" = None,
        column_types: Mapping[str, str] | None = None,
        day_first: bool | None = None,
        language: Language = "auto",
        stop_words: bool | str | Iterable[str] | None = True,
        stem: bool = False,
        min_df: float | str = "auto",
        max_df: float = 1.0,
        max_features: int | None = None,
        tokenizer: str | Tokenizer | None = None,
        extra_stop_words: Iterable[str] | None = None,
        phrases: bool | Iterable[str] = False,
        clean: bool | str = "auto",
        text_settings: TextSettings | None = None,
    ) -> "Corpus":
        """Tokenise and count. Empty and missing texts keep their rows.

        ``texts`` may also be a dict from id to text, a DataLoader, or what ``from_frame`` takes.

        Parameters
        ----------
        column_types, day_first : as for ``read_corpus``
        language : "auto", a name or ISO 639-1 code, a list of those, or None
            Chooses the stop lists; the first also chooses the stemmer. "auto" is English, unless the texts
            plainly show other languages and ``stop_words`` is True.
        stop_words : bool or list of words
            True is the language's function words. A language's name gives its longer, published list.
        min_df, max_df : int or float
            Keep words in at least, and at most, this number (int) or share (float) of documents.
            "auto" is 1, then 2 from 500 documents, and 5 from 10,000.
        max_features : int, optional
            Keep the words that are in most documents.
        tokenizer : "words", "ascii", "whitespace", or a function from a text to its tokens
        extra_stop_words : list of words, optional
            Added to ``stop_words``.
        phrases : bool or list of phrases
            Count phrases such as ``health_care`` as words. True learns them from the texts.
        clean : "auto" or bool
            "auto" removes the kinds that these texts evidently have: markup, URLs, addresses, attachments,
            mail headers, handles, escapes and boilerplate.
            True also removes any markup, URL and @mention, however rare.
        text_settings : a model's ``text_settings_``, optional
            Read the texts as that model does. It replaces all the settings above but the three that prune.
        """
        settings = text_settings or TextSettings.create(
            language, stop_words, stem, tokenizer, extra_stop_words, clean, phrases
        )
        about = {"ids": ids, "labels": labels, "metadata": metadata}
        hints = Hints(column_types or {}, day_first)
        pruning = Pruning(min_df, max_df, max_features)
        return _count_given(cls, as_documents(texts), settings, pruning, about, hints)

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        text_column: Column | Sequence[Column] | None = None,
        *,
        id_column: Column | None = None,
        label_column: Column | None = None,
        **text_settings: Any,
    ) -> "Corpus":
        """From a table of pandas, Arrow, Polars or Hugging Face, or a list of dicts, with its metadata.

        Columns are chosen as by ``read_corpus``, and the other arguments are those of ``from_texts``.
        """
        documents = from_frame(frame, Columns(text_column, id_column, label_column))
        return cls.from_texts(documents, **text_settings)

    @classmethod
    def from_tokens(
        cls,
        documents: Iterable[Iterable[str]],
        *,
        ids: Iterable[Any] | None = None,
        labels: Iterable[Any] | None = None,
        metadata: "GivenMetadata | None" = None,
        language: Language = "english",
        stop_words: bool | str | Iterable[str] | None = False,
        stem: bool = False,
        min_df: float | str = 1,
        max_df: float = 1.0,
        max_features: int | None = None,
        extra_stop_words: Iterable[str] | None = None,
        phrases: bool | Iterable[str] = False,
    ) -> "Corpus":
        """Count lists of tokens. By default every token is kept as it is."""
        settings = TextSettings.create(
            language, stop_words, stem, "whitespace", extra_stop_words, False, phrases
        )
        given = (
            Documents(list(documents.values()), {"ids": list(documents)})
            if isinstance(documents, Mapping)
            else as_documents(documents)
        )
        about = {"ids": ids, "labels": labels, "metadata": metadata}
        return _count_given(cls, given, settings, Pruning(min_df, max_df, max_features), about, Hints())

    @classmethod
    def from_token_ids(
        cls,
        ids: Any,
        offsets: Any = None,
        vocabulary: Any = None,
        min_df: float | str = 1,
        max_df: float = 1.0,
        max_features: int | None = None,
        *,
        attention_mask: Any = None,
        doc_ids: Iterable[Any] | None = None,
        labels: Iterable[Any] | None = None,
        metadata: "GivenMetadata | None" = None,
    ) -> "Corpus":
        """Count a tokenizer's ids. A model of this corpus remembers which were kept, and takes raw ids.

        Parameters
        ----------
        ids : tensor, array or lists of integers
            One row with ``offsets``, or a row for each document; or the dict that a tokenizer returns.
        offsets : D + 1 integers, optional
            Where each document starts, and where the last one ends.
        vocabulary : list of strings, dict from strings to ids, or tokenizer, optional
            Without it, a topic's words are ids.
        min_df, max_df, max_features : as for ``from_texts``
            With ``min_df=0`` there is a column for every id, whether it occurs or not.
        attention_mask : of the shape of ``ids``, optional
            0 for padding.

        Examples
        --------
        >>> corpus = Corpus.from_token_ids([7, 3, 7, 7, 9], offsets=[0, 3, 5])
        >>> corpus.column_ids.tolist(), corpus.counts.toarray().tolist()
        ([3, 7, 9], [[1, 2, 0], [0, 1, 1]])
        """
        pieces = token_ids.pieces_by_id(vocabulary)
        counts = token_ids.count_ids(ids, offsets, attention_mask, len(pieces) if pieces else None)
        corpus = cls(counts, pieces, ids=doc_ids, labels=labels, metadata=metadata)
        corpus._prune(Pruning(min_df, max_df, max_features) if counts.nnz else Pruning(0), None)
        return corpus

    @classmethod
    def from_gensim(
        cls,
        documents: Iterable[Iterable[tuple[int, float]]],
        id2word: Mapping[int, str],
        *,
        ids: Iterable[Any] | None = None,
        labels: Iterable[Any] | None = None,
        metadata: "GivenMetadata | None" = None,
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
        return cls(counts, [id2word[number] for number in numbers], ids=ids, labels=labels, metadata=metadata)

    @cached_property
    def table(self) -> Metadata:
        """What ``metadata`` is made from."""
        return Metadata({}, len(self))

    @property
    def metadata(self) -> "DataFrame":
        """A row for each document. From a table, these are its other columns."""
        return self.table.frame

    @metadata.setter
    def metadata(self, metadata: GivenMetadata) -> None:
        self.table = self.table.replaced(metadata)

    @property
    def embeddings(self) -> np.ndarray | None:
        return self._embeddings

    @embeddings.setter
    def embeddings(self, embeddings: Any) -> None:
        self._embeddings = None if embeddings is None else to_embeddings(embeddings, len(self))
        for cached in _OF_COPIES:
            vars(self).pop(cached, None)

    def take_embeddings(self, columns: Mapping[str, np.ndarray]) -> None:
        """From a table's columns of vectors, if it has just one and that is usable."""
        if len(columns) > 1:
            logger.warning(
                f"The columns {', '.join(columns)} all hold vectors. Assign one to corpus.embeddings."
            )
        for name, vectors in columns.items() if len(columns) == 1 else ():
            try:
                self.embeddings = vectors
                logger.info(f"The column {name!r} gives the embeddings.")
            except InputError as error:
                logger.warning(f"The vectors of the column {name!r} are left out. {error}")

    def with_embeddings(self, embeddings: Any, encoder: str | None = None) -> "Corpus":
        """A copy that has them, unless they are None."""
        if embeddings is None:
            return self
        other = copy(self)
        other.embeddings, other.origin = embeddings, replace(self.origin, encoder=encoder)
        return other

    @property
    def has_metadata(self) -> bool:
        """Known without making the DataFrame."""
        return bool(self.table)

    @cached_property
    def ids(self) -> Sequence[str]:
        """A list, unless the corpus is on disk."""
        if self.given_ids is None:
            return list(map(str, range(len(self))))
        return self.given_ids if self.origin.folder else list(self.given_ids)

    @property
    def stored_ids(self) -> Sequence[str]:
        """The ``ids``, without a string for each being made first."""
        if "ids" in vars(self):
            return self.ids
        if self.given_ids is None:
            self.given_ids = Strings([row_numbers(0, len(self))]) if len(self) > _FEW_IDS else self.ids
        return self.given_ids

    @property
    def column_ids(self) -> np.ndarray:
        """Each column's token id, or its column in the matrix before pruning."""
        return self.origin.source.columns if self.origin.source else np.arange(self.shape[1])

    @property
    def folder(self) -> Path | None:
        return self.origin.folder

    @property
    def whole_lengths(self) -> np.ndarray:
        """The ``lengths`` with the words that the vocabulary lacks, stop words aside."""
        return self.lengths if self.origin.whole_lengths is None else self.origin.whole_lengths

    @property
    def has_content(self) -> np.ndarray:
        """False only for a blank text. One without words, such as an emoji, still has an embedding."""
        filled, texts = np.ones(len(self), bool), self.origin.texts
        if texts is not None:
            wordless = np.flatnonzero(~self.has_words)
            filled[wordless] = [bool(as_text(texts[row]).strip()) for row in wordless.tolist()]
        return filled

    def note_empty(self) -> None:
        note_empty(int((~self.has_words).sum()), len(self))

    @cached_property
    def text_hashes(self) -> np.ndarray:
        """The CRC-32 of each document as it was given."""
        if isinstance(texts := self.origin.texts, Strings):
            return np.concatenate([*ordered_map(checksums, texts.batches())])
        return np.array([zlib.crc32(str(text).encode(errors="replace")) for text in texts or ()])

    @cached_property
    def first_equals(self) -> np.ndarray:
        """For each document, the first that has the same counts and embedding, which may be itself."""
        if self.embeddings is None:
            return super().first_equals
        return first_equal(self.row_hashes, *copies.embedding_keys(self.embeddings))

    @cached_property
    def originals(self) -> np.ndarray:
        """The same, where a near copy is enough."""
        texts = None if self.origin.folder else self.origin.texts
        return copies.originals(self.counts, self.first_equals, texts)

    @property
    def is_original(self) -> np.ndarray:
        """False for a copy or near copy of an earlier document."""
        return np.asarray(self.originals == np.arange(len(self)))

    def sources(self) -> np.ndarray:
        """The ``originals``, except that a very short text is its own, since two may agree by chance."""
        return np.where(self.is_short, np.arange(len(self)), self.originals)

    def __getitem__(self, rows: Any) -> "Corpus":
        """The documents at a slice, a mask or a list of positions, with the same vocabulary."""
        if isinstance(rows, tuple) and not all(
            each is ... or repr(each) == repr(slice(None)) for each in rows[1:]
        ):
            raise InputError(
                "A corpus is indexed by documents only. To keep some words, make "
                "Corpus(corpus.counts[:, mask], words), or prune with min_df, max_df or extra_stop_words."
            )
        rows = rows[0] if isinstance(rows, tuple) else rows
        is_run = isinstance(rows, slice)  # which costs only its own size
        rows = np.arange(*rows.indices(len(self))) if is_run else np.atleast_1d(np.arange(len(self))[rows])
        if not len(rows):
            raise InputError("The selection holds no documents.")
        origin = self.origin
        texts = None if origin.texts is None else taken(origin.texts, rows)
        in_source = rows if origin.rows is None else origin.rows[rows]
        origin = replace(
            origin,
            texts=texts,
            rows=in_source,
            whole_lengths=self.whole_lengths[rows],
            cut_from=None,
            read_as_before_7=None,
        )
        if origin.unpruned:
            origin = replace(origin, unpruned=(origin.unpruned[0][rows], origin.unpruned[1]))
        counts = take_rows(self.counts, rows, origin.folder)
        part = unchecked(counts, self.vocabulary, origin)
        part.given_ids, part.labels = (
            taken(self.stored_ids, rows),
            None if self.labels is None else self.labels[rows],
        )
        part.table = self.table.take(rows)
        if self.embeddings is not None:
            part._embeddings = self.embeddings[rows]  # which were checked as a whole
        return part

    def __repr__(self) -> str:
        return f"<Corpus of {len(self):,} documents and {self.shape[1]:,} distinct words>"


def unchecked(
    counts: sp.csr_matrix, vocabulary: list[str] | None, origin: Origin, kind: type[Corpus] = Corpus
) -> Corpus:
    """A corpus around a matrix that is canonical already, without a copy."""
    corpus = kind.__new__(kind)
    corpus.counts, corpus.vocabulary, corpus.origin = counts, vocabulary, origin
    return corpus


def with_columns(
    corpus: Corpus, counts: sp.csr_matrix, vocabulary: list[str] | None, source: Source | None = None
) -> Corpus:
    """The same documents, counted over other words."""
    other = copy(corpus)
    other.counts, other.vocabulary = counts, vocabulary
    other.origin = replace(corpus.origin, whole_lengths=corpus.whole_lengths, source=source)
    for cached in "lengths", "word_totals", "document_frequencies", "fingerprint", "row_hashes", *_OF_COPIES:
        vars(other).pop(cached, None)
    return other


def _count_given(
    kind: type[Corpus],
    documents: Documents,
    settings: TextSettings,
    pruning: Pruning,
    about: dict[str, Any],
    hints: Hints,
) -> Corpus:
    """What the caller says ``about`` the documents overrules what came with them."""
    given = {name: value for name, value in about.items() if value is not None}
    texts = compact(documents.texts)
    learned = learned_from(settings, batches_of(texts), len(documents.text_columns) or 1)
    corpus = count(Origin(learned, pruning, texts), kind)
    review_texts(corpus)
    hints = replace(hints, language=learned.language)
    return _described(corpus, documents._replace(about=documents.about | given), hints)


def _described(corpus: Corpus, documents: Documents, hints: Hints) -> Corpus:
    """With the ids, labels and metadata that came with its texts."""
    about = documents.about
    corpus.take_embeddings(about.get("vectors", {}))
    if isinstance(about.get("ids"), Strings) and len(about["ids"]) == len(corpus):
        corpus.given_ids = about["ids"]
    elif "ids" in about:
        corpus.ids = _one_each("ids", map(str, about["ids"]), len(corpus), "documents")
    if "labels" in about:
        labels = as_labels(_one_each("labels", about["labels"], len(corpus), "documents"))
        corpus.labels = without_missing(labels, hints)
    if "metadata" in about or hints.column_types:
        corpus.table = Metadata.of(about.get("metadata", {}), len(corpus), hints)
    return corpus


def review_texts(corpus: Corpus) -> None:
    """Say what is cleaned from a user's texts, and warn if they are in another language."""
    settings, texts = corpus.origin.settings, corpus.origin.texts
    if not settings or texts is None:
        return
    spread = [
        text
        for row in range(0, len(texts), max(len(texts) // _REVIEWED_TEXTS, 1))
        if isinstance(text := texts[row], str)
    ]
    note_cleaning(settings, (text[-_REVIEWED_LENGTH:] for text in spread))
    if settings.language and settings.splits_words:
        sample = [settings.cleaned(text[:_REVIEWED_LENGTH]) for text in spread]
        warn_of_language(sample, settings.languages, settings.stop_words)


def count(origin: Origin, kind: type[Corpus] = Corpus) -> Corpus:
    """Count ``origin.texts`` by its settings, and keep the words that its pruning allows."""
    assert origin.settings and origin.pruning and origin.texts is not None
    batches = tracked(batches_of(origin.texts), "Counting words", len, len(origin.texts))
    counted = Counted.of(origin.settings, batches, origin.pruning)
    vocabulary = counted.vocabulary()
    origin = replace(origin, settings=counted.settings(vocabulary), whole_lengths=counted.lengths)
    return unchecked(stacked(counted.blocks(vocabulary), counted.lengths.sum()), vocabulary, origin, kind)


class Encoder:
    """Counts texts or token lists over a given vocabulary; other words are ignored."""

    def __init__(self, vocabulary: list[str], settings: TextSettings | None) -> None:
        self._vocabulary, self._settings = vocabulary, settings
        self._counter: FixedWords | None = None

    def __call__(self, documents: Iterable[Any]) -> Corpus:
        given = as_documents(documents)
        if not len(given.texts):
            raise InputError("There are no documents.")
        texts = compact(given.texts)
        # Without settings the vocabulary came with a matrix, so tokens are taken as they are.
        is_raw = isinstance(texts, Strings) or any(isinstance(document, str) for document in texts)
        reading = self._settings or TextSettings(tokenizer="words" if is_raw else "whitespace")
        self._counter = self._counter or FixedWords(reading, self._vocabulary)
        counts, lengths = self._counter(texts)
        origin = Origin(self._settings, texts=texts, whole_lengths=lengths)
        return _described(
            unchecked(counts, self._vocabulary, origin), given, Hints(language=reading.language)
        )


def encode(documents: Iterable[Any], vocabulary: list[str], settings: TextSettings | None) -> Corpus:
    return Encoder(vocabulary, settings)(documents)


def recounted(corpus: Corpus, settings: TextSettings, pruning: Pruning) -> Corpus:
    """The same documents, with their texts read again. A corpus on disk gets another cache."""
    origin = corpus.origin
    if origin.read_again:
        again = origin.read_again(settings, pruning)
        again = again if origin.rows is None else again[origin.rows]
    else:
        again = count(replace(origin, settings=settings, pruning=pruning))
    other = with_columns(corpus, again.counts, again.vocabulary)
    other.origin = replace(again.origin, encoder=origin.encoder)
    return other


def over_words(corpus: Corpus, vocabulary: list[str]) -> Corpus:
    """Its counts moved to the columns of another vocabulary."""
    places = positions(corpus.vocabulary or [], vocabulary)
    return with_columns(corpus, move_columns(corpus.counts, places, len(vocabulary)), vocabulary)
