"""From a user's files to a corpus, queries and judgments."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import Origin, count, review_texts
from torchtopics.corpus.metadata.columns import Column, Columns
from torchtopics.corpus.metadata.frames import NO_HINTS, Metadata, without_missing
from torchtopics.corpus.metadata.kinds import Hints
from torchtopics.corpus.text.cleaning import learned_from
from torchtopics.corpus.text.settings import AUTO, TextSettings, Tokenizer
from torchtopics.corpus.vocabulary import EVERY_WORD, Pruning
from torchtopics.errors import InputError
from torchtopics.io.counts import Counts, read_words
from torchtopics.io.files import File, files_in
from torchtopics.io.formats import read_files, read_texts
from torchtopics.io.options import ReadOptions
from torchtopics.io.records import Record

logger = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


def corpus_from_records(
    records: Iterable[Record],
    settings: TextSettings,
    pruning: Pruning,
    hints: Hints = NO_HINTS,
    n_cells: int = 1,
) -> Corpus:
    ids, texts, labels = [], [], []
    cells: dict[str, list[str]] = {}
    for row, record in enumerate(records):
        ids.append(record.id)
        texts.append(record.text)
        labels.append(record.label or "")
        own = record.cells or {}
        if not own.keys() <= cells.keys():
            cells |= {name: [""] * row for name in own if name not in cells}
        for name, column in cells.items():
            column.append(own.get(name, ""))
    learned = learned_from(settings, texts, n_cells)
    corpus = count(Corpus, Origin(learned, pruning, texts), ids=ids, labels=labels if any(labels) else None)
    corpus.table = Metadata.of_file(cells, len(corpus), replace(hints, language=learned.language))
    return corpus


def corpus_from_counts(
    counts: Counts, words: File | None = None, encoding: str | None = None, level: int = logging.INFO
) -> Corpus:
    """``level`` is that of the notice that words are left over."""
    matrix, vocabulary = counts.matrix, counts.vocabulary
    if words is not None:
        vocabulary = read_words(words.lines(encoding), words.name)
        n_columns = np.shape(matrix)[-1]
        if len(vocabulary) > n_columns:  # LDA-C does not record its width, and KOS has a stray line
            logger.log(
                level,
                f"The last {len(vocabulary) - n_columns:,} line(s) of {words.name} have no column, and are "
                "ignored. Its first line must be the first column's word, not a header.",
            )
            vocabulary = vocabulary[:n_columns]
    return Corpus(matrix, vocabulary, labels=counts.labels)


def _vocabulary_beside(path: Path) -> Path | None:
    """Under the names that the UCI collection, LDA-C and gensim give it."""
    stem = path.name.removesuffix(".gz")
    names = stem.replace("docword.", "vocab.", 1), f"{stem}.vocab", f"{Path(stem).stem}.vocab", "vocab.txt"
    return next(
        (path.with_name(name) for name in names if name != stem and path.with_name(name).is_file()), None
    )


def _read_source(path: Path, options: ReadOptions, vocabulary: PathLike | None) -> Iterator[Record] | Corpus:
    """The texts of a file or folder or, if it holds counts, their corpus."""
    content = read_files(files_in(path), options)
    if not isinstance(content, Counts):
        if vocabulary is not None:
            raise InputError(f"vocabulary is for files of counts, and {path.name} holds texts.")
        return content
    words = Path(vocabulary).expanduser() if vocabulary else None
    if not words and not content.vocabulary:
        words = _vocabulary_beside(path)
    if words:
        logger.info(f"The words are from {words.name}.")
    return corpus_from_counts(
        content, files_in(words)[0] if words else None, options.encoding, logging.WARNING
    )


def _settings_that_do_nothing() -> Iterator[TextSettings]:
    """The defaults of this release and of earlier ones, which a stored run passes with a file of counts."""
    stop_lists: tuple[bool | str, ...] = True, "english"
    for language, stop_words in product((AUTO, "english"), stop_lists):
        yield TextSettings.create(language, stop_words)
        yield TextSettings.create(language, stop_words, clean=AUTO)


def _on_disk(
    source: Path,
    options: ReadOptions,
    words: PathLike | None,
    cache: Path,
    hints: Hints,
    settings: TextSettings,
    pruning: Pruning,
) -> Corpus:
    from torchtopics.io.disk import cached_corpus

    def texts() -> Iterator[Record]:
        content = _read_source(source, options, words)
        if isinstance(content, Corpus):
            raise InputError(f"cache is for texts, and {source.name} holds counts.")
        return content

    corpus = cached_corpus(source, options, texts, settings, pruning, cache, hints)
    corpus.origin = replace(
        corpus.origin,
        read_again=partial(_on_disk, source.absolute(), options, words, cache.absolute(), hints),
    )
    return corpus


def read_corpus(
    path: PathLike,
    *,
    format: str | None = None,
    text_column: Column | Sequence[Column] | None = None,
    label_column: Column | None = None,
    id_column: Column | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    quote: str | None = None,
    header: int | None = None,
    sheet: str | int | None = None,
    column_types: Mapping[str, str] | None = None,
    day_first: bool | None = None,
    vocabulary: PathLike | None = None,
    cache: PathLike | None = None,
    language: str | None = "auto",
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
) -> Corpus:
    """Read a file, a folder or an archive of texts or counts. docs/data.md lists the formats.

    The text settings, from ``language`` on, are those of ``Corpus.from_texts``. What was read and
    what was pruned is logged, at level INFO, to the logger "torchtopics".

    Parameters
    ----------
    format : str, optional
        By default it is recognised from the suffix, or else the content.
    text_column, label_column, id_column : str or int, optional
        A name in any letter case, a number from 1, or a path such as "data.body" into nested JSON.
        By default they are chosen where it is obvious. Several text columns are joined.
    delimiter, quote : str, optional
        One character each, or "none".
    header : int or bool, optional
        The header's row, from 1; False if there is none.
    sheet : str or int, optional
        A workbook's sheet, or the key of one of several lists in a JSON file.
    column_types : dict, optional
        For columns of the metadata: "text", "number", "decimal_comma", "date", "unix", "excel", or a date's
        format, such as "%d.%m.%y". By default a column's cells settle its type.
    day_first : bool, optional
        Whether 01/02/2024 is in February, for the metadata.
    encoding : str, optional
        UTF-8, UTF-16 and Windows-1252 are recognised; name any other.
    vocabulary : path, optional
        For a file of counts, its words, one a line.
    cache : folder, optional
        Stream the texts into a corpus there, and map it from disk. Later calls reuse it.
    """
    settings = text_settings or TextSettings.create(
        language, stop_words, stem, tokenizer, extra_stop_words, clean, phrases
    )
    pruning = Pruning(min_df, max_df, max_features)
    source, columns = Path(path).expanduser(), Columns(text_column, id_column, label_column)
    options = ReadOptions(
        format, columns, encoding, delimiter, quote, header, sheet, stream=cache is not None
    )
    hints = Hints(column_types or {}, day_first)

    if cache is not None:
        corpus = _on_disk(source, options, vocabulary, Path(cache).expanduser(), hints, settings, pruning)
    elif isinstance(content := _read_source(source, options, vocabulary), Corpus):
        usual = [text_settings, *_settings_that_do_nothing()]
        if settings not in usual or pruning not in (Pruning(), EVERY_WORD):
            raise InputError(
                f"{source.name} holds counts, so text settings such as min_df or stem would do nothing."
            )
        corpus = content
    else:
        corpus = corpus_from_records(content, settings, pruning, hints, len(columns.texts) or 1)
    if corpus.labels is not None:
        corpus.labels = without_missing(corpus.labels, hints)
    review_texts(corpus)
    logger.info(f"Read {len(corpus):,} documents from {source.name}.")
    return corpus


def read_queries(file: File, options: ReadOptions | None = None) -> dict[str, str]:
    """SMART, topics in SGML or XML, BEIR, a table, or a query a line."""
    records = list(read_texts(file, replace(options or ReadOptions(), for_queries=True)))
    if not records:
        raise InputError(f"{file.name} holds no queries.")
    queries = {record.id: record.text for record in records}
    if len(queries) < len(records) or "" in queries:
        raise InputError(f"{file.name} uses a query id twice, or has a blank one. Check query_id_column.")
    return queries
