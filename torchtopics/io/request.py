"""Which files to read, how, and which of their rows."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from torchtopics.corpus import Corpus
from torchtopics.corpus.metadata.columns import Column, Columns
from torchtopics.corpus.metadata.frames import without_missing
from torchtopics.corpus.metadata.kinds import Hints
from torchtopics.corpus.strings import row_numbers
from torchtopics.errors import InputError
from torchtopics.io.counts import Counts, read_words
from torchtopics.io.files import File, quietly
from torchtopics.io.options import ReadOptions
from torchtopics.io.paths import PathLike, Paths, Source, files_in
from torchtopics.io.records import Block
from torchtopics.io.selection import Selection
from torchtopics.io.shards import TextShard, holds_counts, read_files, text_shards
from torchtopics.io.sheets import arrow_column

logger = logging.getLogger(__name__)


def corpus_from_counts(
    counts: Counts,
    words: File | None = None,
    encoding: str | None = None,
    level: int = logging.INFO,
    may_transpose: bool = False,
) -> Corpus:
    """``level`` is that of the notice that words are left over."""
    matrix, vocabulary = counts.matrix, counts.vocabulary
    if words is not None:
        vocabulary = read_words(words.lines(encoding), words.name)
        if (
            np.ndim(matrix) == 2
            and np.shape(matrix)[0] == len(vocabulary) != np.shape(matrix)[1]
            and may_transpose
        ):
            logger.warning(f"The matrix has a row for each line of {words.name}, so it is read transposed.")
            matrix = matrix.T
        n_columns = np.shape(matrix)[-1]
        if len(vocabulary) > n_columns:  # LDA-C does not record its width, and KOS has a stray line
            logger.log(
                level,
                f"The last {len(vocabulary) - n_columns:,} line(s) of {words.name} have no column, and are "
                "ignored. Its first line must be the first column's word, not a header.",
            )
            vocabulary = vocabulary[:n_columns]
    ids = None if counts.annotations is None else counts.annotations.index
    return Corpus(matrix, vocabulary, ids=ids, labels=counts.labels, metadata=counts.annotations)


def _vocabulary_beside(path: Path) -> Path | None:
    """Under the names that the UCI collection, LDA-C and gensim give it."""
    stem = path.name.removesuffix(".gz")
    names = stem.replace("docword.", "vocab.", 1), f"{stem}.vocab", f"{Path(stem).stem}.vocab", "vocab.txt"
    return next(
        (path.with_name(name) for name in names if name != stem and path.with_name(name).is_file()), None
    )


def _selected(corpus: Corpus, selection: Selection) -> Corpus:
    """Of a file of counts. Its rows pass through the selection as texts that hold their numbers."""
    cells = {str(name): arrow_column(column) for name, column in corpus.metadata.items()}
    labels = None if corpus.labels is None else pa.array(corpus.labels)
    (kept,) = selection.of([Block(row_numbers(0, len(corpus)), pa.array(corpus.ids), labels, cells)])
    return corpus[np.asarray(kept.texts.cast(pa.int64()))]


@dataclass(frozen=True)
class Request:
    source: Source
    options: ReadOptions
    hints: Hints
    selection: Selection
    vocabulary: PathLike | None

    @classmethod
    def of(
        cls,
        path: Paths,
        *,
        text_column: Column | Sequence[Column] | None = None,
        label_column: Column | None = None,
        id_column: Column | None = None,
        column_types: Mapping[str, str] | None = None,
        day_first: bool | None = None,
        vocabulary: PathLike | None = None,
        where: Mapping[str, Any] | None = None,
        sample: int | None = None,
        random_state: int = 0,
        stream: bool = False,
        **form: Any,
    ) -> Self:
        """From the arguments of ``read_corpus``."""
        selection = Selection({} if where is None else where, sample, random_state)
        columns = Columns(text_column, id_column, label_column)
        options = ReadOptions(columns=columns, stream=stream or bool(selection), **form)
        return cls(Source(path), options, Hints(column_types or {}, day_first), selection, vocabulary)

    def _refuse_vocabulary(self) -> None:
        if self.vocabulary is not None:
            raise InputError(
                f"vocabulary is for files of counts, and {self.source.paths[0].name} holds texts."
            )

    @property
    def words(self) -> Path | None:
        """The file of words for a file of counts, if there is one."""
        return (
            Path(self.vocabulary).expanduser()
            if self.vocabulary
            else _vocabulary_beside(self.source.paths[0])
        )

    def _of_counts(self, counts: Counts) -> Corpus:
        if words := self.words if self.vocabulary or not counts.vocabulary else None:
            logger.info(f"The words are from {words.name}.")
        file, options = files_in(words)[0] if words else None, self.options
        corpus = corpus_from_counts(counts, file, options.encoding, logging.WARNING, not options.as_before_7)
        if corpus.labels is not None:
            corpus.labels = without_missing(corpus.labels, self.hints)
        return _selected(corpus, self.selection) if self.selection else corpus

    def read(self) -> Iterator[Block] | Corpus:
        """The texts or, if the source holds counts, their corpus."""
        if isinstance(content := read_files(self.source.files(), self.options), Counts):
            return self._of_counts(content)
        self._refuse_vocabulary()
        return self.selection.of(content)

    def holds_counts(self) -> bool:
        with quietly():
            return holds_counts(self.source.files(), self.options)

    def shards(self) -> list[TextShard]:
        """Of texts, with all their rows."""
        self._refuse_vocabulary()
        return text_shards(self.source.files(), self.options)
