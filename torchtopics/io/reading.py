"""From a user's files to a corpus, queries and judgments."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, cast

from torchtopics.core.ops.selection import select_threads
from torchtopics.core.threads import threads
from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import Origin, count, review_texts
from torchtopics.corpus.metadata.columns import Column
from torchtopics.corpus.metadata.frames import NO_HINTS, without_missing
from torchtopics.corpus.metadata.kinds import Hints
from torchtopics.corpus.strings import Strings
from torchtopics.corpus.text.cleaning import learned_from
from torchtopics.corpus.text.languages import Language
from torchtopics.corpus.text.settings import AUTO, TextSettings, Tokenizer
from torchtopics.corpus.vocabulary import EVERY_WORD, Pruning
from torchtopics.errors import InputError
from torchtopics.io.cache.counts import open_corpus, write_corpus
from torchtopics.io.cache.entries import Entry, named
from torchtopics.io.cache.shards import learned_once, tokenised
from torchtopics.io.cache.texts import open_texts, write_texts
from torchtopics.io.files import File, require_room
from torchtopics.io.formats import read_texts
from torchtopics.io.gathered import described
from torchtopics.io.options import ReadOptions
from torchtopics.io.paths import PathLike, Paths, files_in
from torchtopics.io.records import Block, records_of
from torchtopics.io.request import Request
from torchtopics.io.shards import TextShard, stamp_of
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


def _settings_that_do_nothing() -> Iterator[TextSettings]:
    """The defaults of this release and of earlier ones, which a stored run passes with a file of counts."""
    stop_lists: tuple[bool | str, ...] = True, "english"
    for language, stop_words in product((AUTO, "english"), stop_lists):
        yield TextSettings.create(language, stop_words)
        yield TextSettings.create(language, stop_words, clean=AUTO)


def _cached_counts(request: Request, cache: Path) -> Corpus:
    files = [*request.source.files(), *(files_in(request.words) if request.words else ())]
    identity = request.source.paths, stamp_of(files), request.options, request.selection
    entry = Entry(cache, request.source.paths[0].name, identity)
    return open_corpus(entry, entry.built(lambda folder: write_corpus(cast(Corpus, request.read()), folder)))


def _cached_texts(request: Request, cache: Path, settings: TextSettings, pruning: Pruning) -> Corpus:
    source, files = request.source, request.source.files()
    reading = source.root.resolve(), request.options, request.selection, named(settings)
    entry = Entry(cache, source.paths[0].name, (reading, stamp_of(files), pruning))
    if facts := entry.facts():
        logger.info(f"Using the tokenised corpus in {entry.folder}.")
    else:
        entry.require_writable()
        # Which rows are selected, and the numbers that they keep, depend on the other shards.
        whole = TextShard(source.name, files, cast(Callable[[], Iterator[Block]], request.read))
        shards, n_cells = (
            [whole] if request.selection else request.shards(),
            len(request.options.columns.texts) or 1,
        )
        learned = learned_once(shards, settings, n_cells, Entry(cache, "learned", reading).folder)
        entries = tokenised(shards, learned, cache / "shards", reading)
        facts = entry.built(partial(write_texts, entries, learned, pruning))
    corpus = open_texts(entry, facts, settings, pruning, request.hints)
    corpus.origin = replace(corpus.origin, read_again=partial(_cached_texts, request, cache.absolute()))
    return corpus


def _corpus_of(
    cache: Path | None, settings: TextSettings, pruning: Pruning, are_models_settings: bool, request: Request
) -> Corpus:
    if cache is not None and not request.holds_counts():
        corpus = _cached_texts(request, cache, settings, pruning)
    elif isinstance(content := request.read() if cache is None else _cached_counts(request, cache), Corpus):
        is_usual = are_models_settings or settings in _settings_that_do_nothing()
        if not is_usual or pruning not in (Pruning(), EVERY_WORD):
            raise InputError(
                f"{request.source.name} holds counts, so text settings such as min_df or stem "
                "would do nothing."
            )
        return content
    else:
        n_cells = len(request.options.columns.texts) or 1
        corpus = corpus_from_blocks(_in_memory(content, request), settings, pruning, request.hints, n_cells)
    if corpus.labels is not None:
        corpus.labels = without_missing(corpus.labels, request.hints)
    return corpus


def _in_memory(blocks: Iterable[Block], request: Request) -> Iterator[Block]:
    """A workbook or a Parquet file stores a repeated text once, so its own size says too little."""
    size = 0
    for block in blocks:
        require_room(size := size + block.size, request.source.name)
        yield block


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
    where: Mapping[str, Any] | None = None,
    sample: int | None = None,
    random_state: int = 0,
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
    where : dict, optional
        Keep only the rows with these values, such as ``{"language": ["en", "de"]}``, in any letter case.
    sample : int, optional
        Keep a uniform sample of so many of those rows, in their order, without holding the others.
        ``random_state`` is its seed.
    cache : folder, optional
        Stream the texts or counts into a corpus there, and map it from disk. Later calls reuse it.
    n_jobs : int, optional
        The number of threads, as for the models.
    """
    settings = text_settings or TextSettings.create(
        language, stop_words, stem, tokenizer, extra_stop_words, clean, phrases
    )
    pruning = Pruning(min_df, max_df, max_features)
    request = Request.of(
        path,
        format=format,
        text_column=text_column,
        label_column=label_column,
        id_column=id_column,
        encoding=encoding,
        delimiter=delimiter,
        quote=quote,
        header=header,
        sheet=sheet,
        column_types=column_types,
        day_first=day_first,
        vocabulary=vocabulary,
        where=where,
        sample=sample,
        random_state=random_state,
        stream=cache is not None,
    )
    folder = None if cache is None else Path(cache).expanduser()
    read = partial(_corpus_of, folder, settings, pruning, text_settings is not None)
    with threads(select_threads(n_jobs)):
        corpus = read(request)
    as_before_7 = replace(request, options=replace(request.options, as_before_7=True))
    corpus.origin = replace(corpus.origin, read_as_before_7=partial(read, as_before_7))
    review_texts(corpus)
    logger.info(f"Read {len(corpus):,} documents from {request.source.name}.")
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
