"""From a user's files to a corpus, queries and judgments."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from torchtopics.core.ops.selection import select_threads
from torchtopics.core.threads import threads
from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import Origin, count, review_texts
from torchtopics.corpus.metadata.columns import Column, Columns
from torchtopics.corpus.metadata.frames import NO_HINTS, without_missing
from torchtopics.corpus.metadata.kinds import Hints
from torchtopics.corpus.strings import Strings
from torchtopics.corpus.text.cleaning import learned_from
from torchtopics.corpus.text.languages import Language
from torchtopics.corpus.text.settings import AUTO, TextSettings, Tokenizer
from torchtopics.corpus.vocabulary import EVERY_WORD, Pruning
from torchtopics.errors import InputError
from torchtopics.io.counts import Counts, read_words
from torchtopics.io.files import File
from torchtopics.io.formats import read_texts
from torchtopics.io.gathered import described
from torchtopics.io.options import ReadOptions
from torchtopics.io.paths import PathLike, Paths, Source, files_in
from torchtopics.io.records import Block, records_of
from torchtopics.io.shards import read_files
from torchtopics.progress import tracked

logger = logging.getLogger(__name__)


def corpus_from_blocks(
    blocks: Iterable[Block],
    settings: TextSettings,
    pruning: Pruning,
    hints: Hints = NO_HINTS,
    n_cells: int = 1,
) -> Corpus:
    blocks = list(tracked(blocks, "Reading", lambda block: len(block.texts)))
    texts = Strings(block.texts for block in blocks)
    learned = learned_from(settings, texts.batches(), n_cells)
    return described(count(Origin(learned, pruning, texts)), blocks, hints)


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
    return Corpus(matrix, vocabulary, labels=counts.labels)


def _vocabulary_beside(path: Path) -> Path | None:
    """Under the names that the UCI collection, LDA-C and gensim give it."""
    stem = path.name.removesuffix(".gz")
    names = stem.replace("docword.", "vocab.", 1), f"{stem}.vocab", f"{Path(stem).stem}.vocab", "vocab.txt"
    return next(
        (path.with_name(name) for name in names if name != stem and path.with_name(name).is_file()), None
    )


def _read_source(
    source: Source, options: ReadOptions, vocabulary: PathLike | None
) -> Iterator[Block] | Corpus:
    """The texts of a file or folder or, if it holds counts, their corpus."""
    path, content = source.paths[0], read_files(source.files(), options)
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
        content,
        files_in(words)[0] if words else None,
        options.encoding,
        logging.WARNING,
        not options.as_before_7,
    )


def _settings_that_do_nothing() -> Iterator[TextSettings]:
    """The defaults of this release and of earlier ones, which a stored run passes with a file of counts."""
    stop_lists: tuple[bool | str, ...] = True, "english"
    for language, stop_words in product((AUTO, "english"), stop_lists):
        yield TextSettings.create(language, stop_words)
        yield TextSettings.create(language, stop_words, clean=AUTO)


def _on_disk(
    source: Source,
    options: ReadOptions,
    words: PathLike | None,
    cache: Path,
    hints: Hints,
    settings: TextSettings,
    pruning: Pruning,
) -> Corpus:
    from torchtopics.io.disk import cached_corpus

    def texts() -> Iterator[Block]:
        content = _read_source(source, options, words)
        if isinstance(content, Corpus):
            raise InputError(f"cache is for texts, and {source.name} holds counts.")
        return content

    corpus = cached_corpus(source, options, texts, settings, pruning, cache, hints)
    corpus.origin = replace(
        corpus.origin, read_again=partial(_on_disk, source, options, words, cache.absolute(), hints)
    )
    return corpus


def _corpus_of(
    source: Source,
    vocabulary: PathLike | None,
    cache: Path | None,
    hints: Hints,
    settings: TextSettings,
    pruning: Pruning,
    are_models_settings: bool,
    options: ReadOptions,
) -> Corpus:
    if cache is not None:
        corpus = _on_disk(source, options, vocabulary, cache, hints, settings, pruning)
    elif isinstance(content := _read_source(source, options, vocabulary), Corpus):
        is_usual = are_models_settings or settings in _settings_that_do_nothing()
        if not is_usual or pruning not in (Pruning(), EVERY_WORD):
            raise InputError(
                f"{source.name} holds counts, so text settings such as min_df or stem would do nothing."
            )
        corpus = content
    else:
        corpus = corpus_from_blocks(content, settings, pruning, hints, len(options.columns.texts) or 1)
    if corpus.labels is not None:
        corpus.labels = without_missing(corpus.labels, hints)
    return corpus


def read_corpus(
    path: Paths,
    *,
    format: str | None = None,
    text_column: Column | Sequence[Column] | None = None,
    label_column: Column | None = None,
    id_column: Column | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    quote: str | None = None,
    header: int | None = None,
    sheet: str | int | Sequence[str | int] | None = None,
    column_types: Mapping[str, str] | None = None,
    day_first: bool | None = None,
    vocabulary: PathLike | None = None,
    cache: PathLike | None = None,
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
    n_jobs: int | None = None,
) -> Corpus:
    """Read a file, a folder or an archive of texts or counts. docs/data.md lists the formats.

    The text settings, from ``language`` on, are those of ``Corpus.from_texts``. What was read and
    what was pruned is logged, at level INFO, to the logger "torchtopics".

    Parameters
    ----------
    path : a path, a pattern, or a list of those
        Several data files, such as those of ``train-*.jsonl``, are the shards of one table.
    format : str, optional
        By default it is recognised from the suffix, or else the content.
    text_column, label_column, id_column : str or int, optional
        A name in any letter case, a number from 1, or a path such as "data.body" into nested JSON.
        By default they are chosen where it is obvious. Several text columns are joined.
    delimiter, quote : str, optional
        One character each, or "none".
    header : int or bool, optional
        The header's row, from 1; False if there is none.
    sheet : str, int or list, optional
        A workbook's sheets, or the key of one of several lists in a JSON file.
    column_types : dict, optional
        For columns of the metadata: "text", "number", "decimal_comma", "date", "unix", "excel", or a date's
        format, such as "%d.%m.%y". By default a column's cells settle its type.
    day_first : bool, optional
        Whether 01/02/2024 is in February, for the metadata.
    encoding : str, optional
        Unicode and the usual code pages are recognised; name any other.
    vocabulary : path, optional
        For a file of counts, its words, one a line.
    cache : folder, optional
        Stream the texts into a corpus there, and map it from disk. Later calls reuse it.
    n_jobs : int, optional
        The number of threads, as for the models.
    """
    settings = text_settings or TextSettings.create(
        language, stop_words, stem, tokenizer, extra_stop_words, clean, phrases
    )
    pruning = Pruning(min_df, max_df, max_features)
    source, columns = Source(path), Columns(text_column, id_column, label_column)
    options = ReadOptions(
        format, columns, encoding, delimiter, quote, header, sheet, stream=cache is not None
    )
    hints = Hints(column_types or {}, day_first)
    folder = None if cache is None else Path(cache).expanduser()
    read = partial(
        _corpus_of, source, vocabulary, folder, hints, settings, pruning, text_settings is not None
    )
    with threads(select_threads(n_jobs)):
        corpus = read(options)
    corpus.origin = replace(corpus.origin, read_as_before_7=partial(read, replace(options, as_before_7=True)))
    review_texts(corpus)
    logger.info(f"Read {len(corpus):,} documents from {source.name}.")
    return corpus


def read_queries(file: File, options: ReadOptions | None = None) -> dict[str, str]:
    """SMART, topics in SGML or XML, BEIR, a table, or a query a line."""
    records = list(records_of(read_texts(file, replace(options or ReadOptions(), for_queries=True))))
    if not records:
        raise InputError(f"{file.name} holds no queries.")
    queries = {record.id: record.text for record in records}
    if len(queries) < len(records) or "" in queries:
        raise InputError(f"{file.name} uses a query id twice, or has a blank one. Check query_id_column.")
    return queries
