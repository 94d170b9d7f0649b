"""Whatever a user passes as documents, as a corpus over the right vocabulary."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Protocol

import numpy as np
import scipy.sparse as sp
import torch

from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import Origin, encode, with_columns
from torchtopics.corpus.documents import (
    as_documents,
    first_field,
    is_frame_of_texts,
    is_loader,
    texts_of_batches,
)
from torchtopics.corpus.matrices import row_blocks, to_csr
from torchtopics.corpus.text.settings import NOT_STORED, TextSettings, is_missing
from torchtopics.corpus.vocabulary import move_columns, positions
from torchtopics.errors import InputError

logger = logging.getLogger(__name__)


class Fitted(Protocol):
    """What reading new documents needs of a fitted model."""

    has_probabilities: ClassVar[bool]
    vocabulary_: list[str] | None
    n_features_in_: int

    @property
    def text_settings_(self) -> TextSettings | None: ...


def _from_loader(loader: Iterable[Any]) -> Any:
    """All its batches as one matrix, or as a list of texts."""
    batches = [first_field(batch) for batch in loader]
    if batches and all(isinstance(batch, torch.Tensor) and batch.ndim == 2 for batch in batches):
        return sp.vstack([to_csr(batch) for batch in batches], format="csr")
    return texts_of_batches(batches)


def _as_documents(data: Any) -> tuple[Any, str]:
    """The data, safe to read again, and whether it is "texts", "tokens" or a "matrix"."""
    if is_loader(data):
        data = _from_loader(data)
    is_dict = isinstance(data, Mapping) and not sp.issparse(data)  # a DOK matrix is a dict too
    if isinstance(data, str | bytes) or is_dict or is_frame_of_texts(data):
        return data, "texts"  # read or refused there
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
    options = {} if settings is None else settings.arguments()
    return (
        Corpus.from_texts(documents, **options)
        if options or kind == "texts"
        else Corpus.from_tokens(documents)
    )


def to_counts(data: Any, model: Fitted) -> sp.csr_matrix:
    """For a fitted model: columns in the order of its vocabulary, matched by word where both have words."""
    counts = _aligned(data, model)
    if model.has_probabilities:
        require_counts(counts, type(model).__name__)
    return counts


def aligned_corpus(data: Any, model: Fitted) -> Corpus:
    """``to_counts``, with whatever came with the documents: ids, labels, metadata and texts."""
    if isinstance(data, Corpus):
        counts = to_counts(data, model)
        return data if counts is data.counts else with_columns(data, counts, model.vocabulary_)
    documents, kind = _as_documents(data)
    if kind == "matrix":
        corpus = Corpus(to_counts(documents, model))
    else:
        given = as_documents(documents)
        corpus = Corpus(to_counts(given.texts, model), **given.about)
        corpus.origin = Origin(model.text_settings_, texts=given.texts)
    corpus.vocabulary = model.vocabulary_
    return corpus


def _aligned(data: Any, model: Fitted) -> sp.csr_matrix:
    vocabulary, settings, name = model.vocabulary_, model.text_settings_, type(model).__name__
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
        data.origin.texts is not None
        and not data.origin.folder
        and settings is not None
        and settings.tokenizer != NOT_STORED
    ):
        return encode(
            data.origin.texts, vocabulary, settings
        )  # its own pruning may have dropped words we know
    own = data.origin.settings
    if own and settings and own.phrases != settings.phrases:
        logger.warning(
            "The corpus was counted with other phrases than the model's, so some of its words are missed. "
            "Read it with phrases=model.text_settings_.phrases."
        )
    places = positions(data.vocabulary, vocabulary)
    if places.max() < 0:
        raise InputError("The corpus and the model have no word in common.")
    return move_columns(data.counts, places, len(vocabulary))


def extend_vocabulary(corpus: Corpus, model: Fitted) -> Corpus:
    """For a warm start: the model's words keep their columns, and new words follow them."""
    if corpus.vocabulary is None or model.vocabulary_ is None:
        _aligned(corpus, model)
        vocabulary, counts = model.vocabulary_ or corpus.vocabulary, corpus.counts
    elif corpus.vocabulary == model.vocabulary_:
        return corpus
    else:
        if (
            corpus.origin.settings
            and model.text_settings_
            and corpus.origin.settings.stem != model.text_settings_.stem
        ):
            raise InputError(
                f"A warm start needs a corpus read with the model's stem={model.text_settings_.stem}."
            )
        vocabulary = list(dict.fromkeys([*model.vocabulary_, *corpus.vocabulary]))
        counts = move_columns(corpus.counts, positions(corpus.vocabulary, vocabulary), len(vocabulary))
    extended = with_columns(corpus, counts, vocabulary)
    own, earlier = corpus.origin.settings, model.text_settings_
    extended.origin = replace(corpus.origin, settings=own.after(earlier) if own else earlier)
    return extended


def require_counts(counts: sp.csr_matrix, name: str) -> None:
    if any(block.data.min(initial=0) < 0 for block in row_blocks(counts)):
        raise InputError(
            f"Negative values in data passed to {name}, which needs counts. SAM takes signed features."
        )


def note_empty(counts: sp.csr_matrix) -> None:
    n_empty = int((np.diff(counts.indptr) == 0).sum())
    if n_empty:
        logger.warning(
            f"{n_empty:,} of {counts.shape[0]:,} documents have no known words; "
            "they keep their rows and get the prior."
        )


def like(data: Any, result: np.ndarray) -> Any:
    """A tensor in gives a tensor out."""
    return torch.from_numpy(result).to(data.device) if isinstance(data, torch.Tensor) else result
