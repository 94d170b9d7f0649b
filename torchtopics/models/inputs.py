"""Whatever a user passes as documents, as a corpus over the right vocabulary."""

import logging
from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import encode
from torchtopics.corpus.matrices import row_blocks
from torchtopics.corpus.text import NOT_STORED, TextSettings, is_missing
from torchtopics.corpus.vocabulary import move_columns, positions
from torchtopics.errors import InputError

logger = logging.getLogger(__name__)


def _as_documents(data: Any) -> tuple[Any, str]:
    """The data, safe to read again, and whether it is "texts", "tokens" or a "matrix"."""
    if isinstance(data, str | bytes):
        return data, "texts"  # refused there, with advice
    if (
        sp.issparse(data)
        or isinstance(data, torch.Tensor)
        or getattr(data, "ndim", 1) != 1
        or not isinstance(data, Iterable)
    ):
        return data, "matrix"
    documents = list(data)
    for document in documents:
        if isinstance(document, str):
            return documents, "texts"
        if isinstance(document, Sequence | np.ndarray) and len(document):
            return documents, "tokens" if isinstance(document[0], str) else "matrix"
    blank = all(
        is_missing(document) or (isinstance(document, Sequence) and not document) for document in documents
    )
    return documents, "texts" if blank else "matrix"


def _from_matrix(data: Any) -> Corpus:
    columns = list(getattr(data, "columns", ()))  # a data frame's column names are its words
    return Corpus(data, columns if columns and all(isinstance(name, str) for name in columns) else None)


def to_corpus(data: Any, settings: TextSettings | None = None) -> Corpus:
    """For training; texts are read with ``settings`` if there are any."""
    if isinstance(data, Corpus):
        return data
    documents, kind = _as_documents(data)
    if kind == "matrix":
        return _from_matrix(documents)
    options = {} if settings is None else vars(settings)
    return (
        Corpus.from_texts(documents, **options)
        if options or kind == "texts"
        else Corpus.from_tokens(documents)
    )


def to_counts(data: Any, model: Any) -> sp.csr_matrix:
    """For a fitted model: columns in the order of its vocabulary, matched by word where both have words."""
    vocabulary, settings, name = model.vocabulary_, model._text_settings, type(model).__name__
    if not isinstance(data, Corpus):
        documents, kind = _as_documents(data)
        if kind != "matrix":
            if vocabulary is None:
                raise InputError(
                    f"This {name} was fitted on a matrix without words, so it cannot read texts."
                )
            if not len(documents):
                raise InputError("There are no documents.")
            return encode(documents, vocabulary, settings)
        data = _from_matrix(documents)
    if vocabulary is None or data.vocabulary is None:
        if data.shape[1] != model.n_features_in_:
            raise InputError(
                f"X has {data.shape[1]} features, but {name} is expecting {model.n_features_in_} "
                "features as input."
            )
        return data.counts
    if data.vocabulary is vocabulary or data.vocabulary == vocabulary:
        return data.counts
    if (
        data._texts is not None
        and not data._folder
        and settings is not None
        and settings.tokenizer != NOT_STORED
    ):
        return encode(data._texts, vocabulary, settings)  # its own pruning may have dropped words we know
    places = positions(data.vocabulary, vocabulary)
    if places.max() < 0:
        raise InputError("The corpus and the model have no word in common.")
    return move_columns(data.counts, places, len(vocabulary))


def extend_vocabulary(corpus: Corpus, model: Any) -> Corpus:
    """For a warm start: the model's words keep their columns, and new words follow them."""
    if corpus.vocabulary is None or model.vocabulary_ is None:
        to_counts(corpus, model)
        vocabulary, counts = model.vocabulary_ or corpus.vocabulary, corpus.counts
    elif corpus.vocabulary == model.vocabulary_:
        return corpus
    else:
        if corpus._settings and model._text_settings and corpus._settings.stem != model._text_settings.stem:
            raise InputError(
                f"A warm start needs a corpus read with the model's stem={model._text_settings.stem}."
            )
        vocabulary = list(dict.fromkeys([*model.vocabulary_, *corpus.vocabulary]))
        counts = move_columns(corpus.counts, positions(corpus.vocabulary, vocabulary), len(vocabulary))
    extended = copy(corpus)
    extended.counts, extended.vocabulary = counts, vocabulary
    extended._settings = corpus._settings or model._text_settings
    for cached in "_word_totals", "_fingerprint":
        vars(extended).pop(cached, None)
    return extended


def require_counts(counts: sp.csr_matrix, name: str, whole: bool) -> None:
    if any(block.data.min(initial=0) < 0 for block in row_blocks(counts)):
        raise InputError(
            f"Negative values in data passed to {name}, which needs counts. SAM takes signed features."
        )
    if whole and counts.dtype.kind == "f" and (counts.data != np.rint(counts.data)).any():
        raise InputError(
            f"{name} needs whole-number counts, and these have fractions. For tf-idf, use PLSA or SAM."
        )


def note_empty(counts: sp.csr_matrix) -> None:
    n_empty = int((np.diff(counts.indptr) == 0).sum())
    if n_empty:
        logger.warning(
            f"{n_empty:,} of {counts.shape[0]:,} documents have no known words; "
            "they keep their rows and get the prior."
        )


def seed_columns(seed_words: Any, corpus: Corpus, n_topics: int) -> tuple[list[list[int]], list[str]]:
    """The columns of each topic's seeds, read with the corpus's text settings, and the unknown seeds."""
    if seed_words is None:
        return [], []
    if not isinstance(seed_words, list | tuple) or not all(
        isinstance(words, list | tuple | set) and words for words in seed_words
    ):
        raise InputError(
            'seed_words must be a list of lists of words, such as [["space", "orbit"]], '
            f"not {seed_words!r:.80}."
        )
    if len(seed_words) > n_topics:
        raise InputError(f"seed_words has {len(seed_words)} lists, but n_topics is {n_topics}.")
    if corpus.vocabulary is None:
        raise InputError("seed_words needs a corpus with a vocabulary.")
    exact = {word: column for column, word in enumerate(corpus.vocabulary)}
    columns, unknown = [], []
    for words in ([str(word) for word in words] for words in seed_words):
        read = encode(words, corpus.vocabulary, corpus._settings)
        found = [
            [exact[word]] if word in exact else row.indices.tolist()
            for word, row in zip(words, read, strict=True)
        ]
        unknown += [word for word, each in zip(words, found, strict=True) if not each]
        columns.append(sorted({column for each in found for column in each}))
        if not columns[-1]:
            raise InputError(f"None of the seed words {', '.join(words)} is in the vocabulary.")
    return columns, unknown
