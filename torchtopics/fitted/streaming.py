"""Any source of documents as one bounded corpus after another, over a model's words."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
import torch

from torchtopics import checks
from torchtopics.core.threads import behind, threads
from torchtopics.corpus import Corpus, strings
from torchtopics.corpus.corpus import review_texts
from torchtopics.corpus.documents import (
    first_field,
    from_frame,
    in_usual_form,
    is_anndata,
    is_dataset,
    is_frame_of_texts,
    is_loader,
)
from torchtopics.corpus.given_matrix import is_on_disk
from torchtopics.corpus.metadata.columns import Columns
from torchtopics.corpus.metadata.frames import without_missing
from torchtopics.corpus.metadata.kinds import Hints
from torchtopics.corpus.strings import Strings
from torchtopics.errors import InputError
from torchtopics.fitted import blocks
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.inputs import aligned_corpus, encoder_of, like, require_own_pieces
from torchtopics.fitted.model import FittedModel
from torchtopics.fitted.words import top_columns
from torchtopics.io.gathered import described
from torchtopics.io.records import Block
from torchtopics.io.request import Request

_BATCHES_A_THREAD = 2  # in a part
_MOST_SHARES = 2**24  # documents times topics, in a part
_FROM_AN_ITERATOR, _AT_HAND = 2**12, 2**15  # documents at a time
_OF_FILES = {
    "format", "text_column", "label_column", "id_column", "encoding", "delimiter", "quote", "header", "sheet",
    "column_types", "day_first", "vocabulary", "where", "sample", "random_state",
}  # fmt: skip


class TopTopics(NamedTuple):
    """Each is (documents, top), with the largest first. An empty document's topics are -1."""

    topics: Any
    shares: Any


class Reader:
    """Counts a file's blocks as the model reads texts, some at a time."""

    def __init__(self, model: FittedModel, hints: Hints) -> None:
        self._hints, self._encoder, self._n_threads = hints, encoder_of(model), model.runtime().n_threads
        self._most_rows, self._is_reviewed = max(_MOST_SHARES // model.n_topics_, 1), False
        require_own_pieces([], model)

    def corpus(self, part: Sequence[Block]) -> Corpus:
        with threads(self._n_threads):
            corpus = described(self._encoder(Strings(block.texts for block in part)), part, self._hints)
        if corpus.labels is not None:
            corpus.labels = without_missing(corpus.labels, self._hints)
        if not self._is_reviewed:
            review_texts(corpus)
            self._is_reviewed = True
        return corpus

    def parts(self, source: Iterable[Block], most_rows: int | None = None) -> Iterator[list[Block]]:
        """Each keeps all the threads busy, unless it has ``most_rows`` first."""
        most_rows, most_bytes = (
            most_rows or self._most_rows,
            strings.BATCH * _BATCHES_A_THREAD * self._n_threads,
        )
        part, n_rows, size = list[Block](), 0, 0
        for rest in source:
            while len(rest.texts):
                block, rest = rest.split(most_rows - n_rows)
                part.append(block)
                n_rows, size = n_rows + len(block.texts), size + block.size
                if n_rows == most_rows or size >= most_bytes:
                    yield part
                    part, n_rows, size = [], 0, 0
        if part:
            yield part


def _is_path(data: Any) -> bool:
    """A list of strings is one of texts."""
    is_list = (
        isinstance(data, list | tuple) and bool(data) and all(isinstance(each, os.PathLike) for each in data)
    )
    return is_list or isinstance(data, str | os.PathLike)


def _is_batch(item: Any) -> bool:
    """As opposed to one document: a text, a list of tokens or ids, a row of counts, or a row of a table."""
    if isinstance(item, Mapping) and not sp.issparse(item):
        return any(map(_is_batch, item.values())) and not any(isinstance(each, str) for each in item.values())
    if isinstance(item, Corpus | pa.Array | pa.ChunkedArray) or len(getattr(item, "shape", ())) == 2:
        return True
    if isinstance(item, str) or not isinstance(item, Iterable):
        return False
    return any(
        " " in each.strip() if isinstance(each, str) else isinstance(each, Sequence | Mapping)
        for each in item
    )


def _of_iterable(data: Iterable[Any], size: int) -> Iterator[Any]:
    rest = iter(data)
    first = list(islice(rest, 1))
    if first and _is_batch(first[0]):
        return chain(first, rest)
    documents = chain(first, rest)
    return iter(lambda: list(islice(documents, size)), [])


def _as_one(batch: Any) -> Any:
    """From rows that came one by one, or from a table of token ids."""
    if isinstance(batch, pa.Table) and "input_ids" in batch.column_names:
        batch = batch.to_pylist()
    if isinstance(batch, list) and isinstance(batch[0], Mapping) and "input_ids" in batch[0]:
        return {
            name: [row[name] for row in batch] for name in batch[0].keys() & {"input_ids", "attention_mask"}
        }
    return torch.stack(batch) if isinstance(batch, list) and isinstance(batch[0], torch.Tensor) else batch


def _slices(data: Any, size: int) -> Iterator[Any]:
    """Of documents that are at hand."""
    if is_anndata(data) or is_on_disk(data):
        data = Corpus(data)
    elif sp.issparse(data := in_usual_form(data)):
        data = data.tocsr()
    is_whole = isinstance(data, Mapping) or getattr(data, "layout", torch.strided) != torch.strided
    if is_whole or not hasattr(data, "__getitem__") or isinstance(data, Corpus):
        return iter([data])
    rows, n_docs = getattr(data, "iloc", data), data.shape[0] if hasattr(data, "shape") else len(data)
    return (rows[first : first + size] for first in range(0, n_docs, size))


def _batches(data: Any, size: int | None) -> Iterable[Any]:
    if is_loader(data):
        return map(first_field, data)
    if is_dataset(data):
        return map(_as_one, data.with_format("arrow").iter(size or _FROM_AN_ITERATOR))
    if isinstance(data, Iterator | torch.utils.data.IterableDataset):
        return map(_as_one, _of_iterable(data, size or _FROM_AN_ITERATOR))
    return _slices(data, size or _AT_HAND)


Part = tuple[Any, Corpus]  # a batch as it was given, and as it was counted


def _of_values(data: Any, model: FittedModel, size: int | None, columns: Columns) -> Iterator[Part]:
    """The first batch of a table settles which of its columns hold the texts."""
    encoder = encoder_of(model) if model.vocabulary_ else None
    for batch in _batches(data, size):
        documents = batch if isinstance(batch, Corpus) else in_usual_form(batch)
        if columns.texts or is_frame_of_texts(documents):
            documents = from_frame(documents, columns)
            columns = replace(columns, text=documents.text_columns)
        with threads(model.runtime().n_threads):
            corpus = aligned_corpus(documents, model, encoder)
        yield batch, corpus


def _of_files(request: Request, model: FittedModel, size: int | None) -> Iterator[Part]:
    if isinstance(content := request.read(), Corpus):
        return _of_values(content, model, size, Columns())
    reader = Reader(model, request.hints)
    return ((None, reader.corpus(part)) for part in reader.parts(content, size))


def transformed_batches(
    model: FittedModel, data: Any, top: int | None, batch_size: int | None, reading: dict[str, Any]
) -> Iterator[Any]:
    """``TopicModel.transform_batches`` describes it."""
    model.fit_  # noqa: B018 (an unfitted model is refused before the first batch is asked for)
    for name, number in ("top", top), ("batch_size", batch_size):
        if number is not None:
            checks.whole(name, number, 1)
    if unused := reading.keys() - (_OF_FILES if _is_path(data) else {"text_column"}):
        raise InputError(
            f"{', '.join(sorted(unused))} would do nothing here. Texts are read with the model's own "
            "settings, and only files take the options of read_corpus."
        )
    if _is_path(data):
        parts = _of_files(Request.of(data, stream=True, **reading), model, batch_size)
    else:
        parts = _of_values(data, model, batch_size, Columns(reading.get("text_column")))

    model = model.for_a_stream()

    def result(piece: tuple[Any, Corpus]) -> Any:
        given, corpus = piece
        applied = Applied(model, corpus)
        shares = blocks.joined((each for _, each in applied.blocks()), len(corpus), model.n_topics_)
        if top is None:
            return like(given, shares)
        best = top_columns(shares, top)
        topics = np.where(applied.has_topics[:, None], best, -1)
        return TopTopics(like(given, topics), like(given, np.take_along_axis(shares, best, axis=1)))

    most = batch_size or max(_MOST_SHARES // model.n_topics_, 1)
    return behind(result, ((given, run) for given, corpus in parts for run in _runs(corpus, most)))


def _runs(corpus: Corpus, size: int) -> Iterator[Corpus]:
    if len(corpus) <= size:
        return iter([corpus])
    return (corpus[first : first + size] for first in range(0, len(corpus), size))
