"""From a user's files to a corpus, queries and judgments."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import Origin, count, review_texts
from torchtopics.corpus.metadata import FileColumns
from torchtopics.corpus.text import LATEST_RULES, TextSettings, Tokenizer
from torchtopics.corpus.vocabulary import Pruning
from torchtopics.errors import HoldsCounts, InputError
from torchtopics.io.counts import Counts
from torchtopics.io.files import File, files_in
from torchtopics.io.formats import read_files, read_texts
from torchtopics.io.records import Record
from torchtopics.io.tables import Columns

logger = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


def corpus_from_records(records: Iterable[Record], settings: TextSettings, pruning: Pruning) -> Corpus:
    records = list(records)
    labels = [record.label or "" for record in records]
    ids, texts = [record.id for record in records], [record.text for record in records]
    names = dict.fromkeys(name for record in records for name in record.cells or ())
    cells = {name: [(record.cells or {}).get(name, "") for record in records] for name in names}
    origin = Origin(settings, pruning, texts, FileColumns(cells) if cells else None)
    return count(Corpus, origin, ids=ids, labels=labels if any(labels) else None)


def corpus_from_counts(counts: Counts, words: File | None = None, encoding: str | None = None) -> Corpus:
    matrix, vocabulary = counts.matrix, counts.vocabulary
    if words is not None:
        vocabulary = [line.strip() for line in words.lines(encoding) if line.strip()]
        n_columns = np.shape(matrix)[-1]
        if len(vocabulary) > n_columns:  # LDA-C does not record its width, and KOS has a stray line
            logger.info(
                f"The last {len(vocabulary) - n_columns:,} line(s) of {words.name} have no "
                "column, and are ignored."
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


def read_source(
    path: PathLike,
    format: str | None,
    columns: Columns,
    encoding: str | None,
    vocabulary: PathLike | None,
    stream: bool = False,
) -> Iterator[Record] | Corpus:
    """The texts of a file or folder or, if it holds counts, their corpus."""
    path = Path(path).expanduser()
    content = read_files(files_in(path), format and str(format).lower(), columns, encoding, stream)
    if not isinstance(content, Counts):
        if vocabulary is not None:
            raise InputError(f"vocabulary is for files of counts, and {path.name} holds texts.")
        return content
    words = Path(vocabulary).expanduser() if vocabulary else None
    if not words and not content.vocabulary:
        words = _vocabulary_beside(path)
    if words:
        logger.info(f"The words are from {words.name}.")
    return corpus_from_counts(content, files_in(words)[0] if words else None, encoding)


def read_corpus(
    path: PathLike,
    *,
    format: str | None = None,
    text_column: str | Sequence[str] | None = None,
    label_column: str | None = None,
    id_column: str | None = None,
    encoding: str | None = None,
    vocabulary: PathLike | None = None,
    cache: PathLike | None = None,
    language: str | None = "english",
    stop_words: bool | str | Iterable[str] | None = True,
    stem: bool = False,
    min_df: float | str = 1,
    max_df: float = 1.0,
    max_features: int | None = None,
    tokenizer: str | Tokenizer | None = None,
    extra_stop_words: Iterable[str] | None = None,
    phrases: bool | Iterable[str] = False,
    clean: bool = False,
    text_rules: int = LATEST_RULES,
) -> Corpus:
    """Read a file, a folder or an archive of texts or counts. docs/data.md lists the formats.

    The text settings, from ``language`` on, are those of ``Corpus.from_texts``. What was read and
    what was pruned is logged, at level INFO, to the logger "torchtopics".

    Parameters
    ----------
    format : str, optional
        By default it is recognised from the content and the name.
    text_column, label_column, id_column : str, optional
        In any letter case; by default, chosen where it is obvious. Several text columns are joined.
    encoding : str, optional
        UTF-8, UTF-16 and Windows-1252 are recognised; name any other.
    vocabulary : path, optional
        For a file of counts, its words, one a line.
    cache : folder, optional
        Stream the texts into a corpus there, and map it from disk. Later calls reuse it.
    """
    settings = TextSettings.create(
        language, stop_words, stem, tokenizer, extra_stop_words, clean, phrases, text_rules
    )
    pruning = Pruning(min_df, max_df, max_features)
    source, columns = Path(path).expanduser(), Columns(text_column, id_column, label_column)

    def read() -> Iterator[Record] | Corpus:
        return read_source(source, format, columns, encoding, vocabulary, stream=cache is not None)

    def texts() -> Iterator[Record]:
        content = read()
        if isinstance(content, Corpus):
            raise InputError(f"cache is for texts, and {source.name} holds counts.")
        return content

    if cache is not None:
        from torchtopics.io.disk import cached_corpus

        corpus = cached_corpus(
            source, (format, columns, encoding), texts, settings, pruning, Path(cache).expanduser()
        )
    elif isinstance(content := read(), Corpus):
        if settings != TextSettings.create(text_rules=text_rules) or pruning not in (
            Pruning(),
            Pruning("auto"),
        ):
            raise HoldsCounts(
                f"{source.name} holds counts, so text settings such as min_df or stem would do nothing."
            )
        corpus = content
    else:
        corpus = corpus_from_records(content, settings, pruning)
    review_texts(corpus)
    logger.info(f"Read {len(corpus):,} documents from {source.name}.")
    return corpus


def read_queries(file: File, encoding: str | None = None) -> dict[str, str]:
    """SMART, TREC topics, BEIR or a table; in a plain file a query's id is its line number, from 1."""
    pairs = [(record.id, record.text) for record in read_texts(file, encoding=encoding)]
    if not pairs:
        raise InputError(f"{file.name} holds no queries.")
    if [name for name, _ in pairs] == [str(row) for row in range(len(pairs))] and file.suffix in ("", ".txt"):
        pairs = [(str(row + 1), text) for row, (_, text) in enumerate(pairs)]
    queries = dict(pairs)
    if len(queries) < len(pairs):
        raise InputError(f"{file.name} uses a query id twice.")
    return queries
