"""A corpus that is tokenised once, streaming, into files that later runs map into memory."""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from filelock import FileLock

from torchtopics.core.count_matrix import CountMatrix
from torchtopics.core.threads import ordered_map
from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import Origin, unchecked
from torchtopics.corpus.metadata.kinds import Hints
from torchtopics.corpus.strings import Strings, in_batches
from torchtopics.corpus.text.cleaning import learned_from
from torchtopics.corpus.text.counting import Counted
from torchtopics.corpus.text.settings import TextSettings
from torchtopics.corpus.vocabulary import Pruning
from torchtopics.errors import InputError
from torchtopics.io.files import quietly
from torchtopics.io.gathered import described
from torchtopics.io.options import ReadOptions
from torchtopics.io.paths import Source
from torchtopics.io.records import Block
from torchtopics.progress import tracked

logger = logging.getLogger(__name__)

_LAYOUT = 9  # part of a folder's name, so that a change of layout builds anew
_LEARNED_LISTS = (
    "phrases",
    "too_common",
    "junk",
    "boilerplate",
    "stop_words",
    "stop_phrases",
    "other_languages",
    "short_names",
)
_LEARNED = "language", "clean", "spellings", "is_separated"
_EXCERPT = 600  # characters of each text that are kept, for the report
_BLOCKS = "blocks.arrows"  # an Arrow stream for each block, since their columns may differ


class _Damaged(Exception):
    """A file of the cache is missing, or is not as long as the others say."""


def _mapped(path: Path, dtype: Any, length: int) -> np.ndarray:
    if not path.is_file() or path.stat().st_size != length * np.dtype(dtype).itemsize:
        raise _Damaged(path.name)
    return np.asarray(np.memmap(path, dtype, "c")) if length else np.zeros(0, dtype)


def _noted(blocks: Iterable[Block], out: IO[bytes]) -> Iterator[pa.Array]:
    """Their texts. The rest is written, with the texts' beginnings."""

    def as_batch(block: Block) -> tuple[pa.Array, pa.RecordBatch]:
        own = block._replace(texts=pc.utf8_slice_codeunits(block.texts, 0, _EXCERPT))[:-1]
        absent = pa.nulls(len(block.texts))
        columns = [*(absent if each is None else each for each in own), *block.cells.values()]
        return block.texts, pa.record_batch(columns, [*Block._fields[:-1], *block.cells])

    for texts, batch in ordered_map(as_batch, blocks):
        with pa.ipc.new_stream(out, batch.schema) as stream:
            stream.write_batch(batch)
        yield texts


def _stored_blocks(path: Path, size: int) -> Iterator[Block]:
    source = pa.BufferReader(_mapped(path, np.uint8, size))
    while source.tell() < size:
        for batch in pa.ipc.open_stream(source):
            texts, ids, labels, *cells = batch.columns
            ids, labels = (None if each.type == pa.null() else each for each in (ids, labels))
            yield Block(texts, ids, labels, dict(zip(batch.schema.names[-len(cells) :], cells, strict=False)))


def _with_totals(counts: sp.csr_matrix) -> CountMatrix:
    chunk = CountMatrix(counts)
    chunk.lengths, chunk.word_totals  # noqa: B018 (so that this thread makes them)
    return chunk


def _build(blocks: Iterable[Block], settings: TextSettings, pruning: Pruning, folder: Path) -> None:
    with (folder / _BLOCKS).open("wb") as file:
        counted = Counted(
            settings, tracked(in_batches(_noted(blocks, file)), "Counting words", len), pruning, folder
        )
    counted.lengths.astype(np.int32).tofile(folder / "whole_lengths")
    vocabulary = counted.vocabulary()
    totals = np.zeros(len(vocabulary))
    with ExitStack() as stack:
        names = "indices", "data", "sizes", "lengths"
        files = [stack.enter_context((folder / name).open("wb")) for name in names]
        for chunk in ordered_map(_with_totals, counted.blocks(vocabulary)):
            totals += chunk.word_totals
            parts = chunk.counts.indices, chunk.counts.data, np.diff(chunk.counts.indptr), chunk.lengths
            for out, values in zip(files, parts, strict=True):
                out.write(np.ascontiguousarray(values, np.int32).data)
    learned = counted.settings(vocabulary)
    facts = {
        **{name: getattr(learned, name) for name in (*_LEARNED, *_LEARNED_LISTS)},
        "n_docs": len(counted.lengths),
        "size_of_blocks": (folder / _BLOCKS).stat().st_size,
        "vocabulary": vocabulary,
        "word_totals": totals.tolist(),
    }
    (folder / "corpus.json").write_text(json.dumps(facts))


def _open(folder: Path, settings: TextSettings, pruning: Pruning, hints: Hints) -> Corpus:
    try:
        facts = json.loads((folder / "corpus.json").read_text())
    except (FileNotFoundError, ValueError):
        raise _Damaged("corpus.json") from None
    n_docs = facts["n_docs"]
    sizes, lengths = (_mapped(folder / name, np.int32, n_docs) for name in ("sizes", "lengths"))
    indptr = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
    counts = sp.csr_matrix((n_docs, len(facts["vocabulary"])), dtype=np.int32)
    counts.data, counts.indices = (
        _mapped(folder / name, np.int32, indptr[-1]) for name in ("data", "indices")
    )
    counts.indptr = indptr.astype(np.int32) if indptr[-1] < 2**31 else indptr
    blocks = list(_stored_blocks(folder / _BLOCKS, facts["size_of_blocks"]))
    lists: dict[str, Any] = {name: tuple(facts[name]) for name in _LEARNED_LISTS}
    origin = Origin(
        replace(settings, **lists, **{name: facts[name] for name in _LEARNED}),
        pruning,
        texts=Strings(block.texts for block in blocks),
        whole_lengths=_mapped(folder / "whole_lengths", np.int32, n_docs),
        folder=folder,
    )
    corpus = unchecked(counts, facts["vocabulary"], origin)
    corpus.lengths, corpus.word_totals = lengths.astype(np.int64), np.array(facts["word_totals"])
    return described(corpus, blocks, hints)


def _reuse(folder: Path, settings: TextSettings, pruning: Pruning, hints: Hints) -> Corpus:
    corpus = _open(folder, settings, pruning, hints)
    logger.info(f"Using the tokenised corpus in {folder}.")
    return corpus


def cached_corpus(
    source: Source,
    options: ReadOptions,
    read: Callable[[], Iterable[Block]],
    settings: TextSettings,
    pruning: Pruning,
    cache: Path,
    hints: Hints,
) -> Corpus:
    """Open the corpus for this source and these settings, building it first if it is not there."""
    files = [file for path in source.paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path])]
    stamps = [
        (str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns)
        for path in files
        if path.is_file()
    ]
    function = settings.tokenizer
    named = (
        function
        if isinstance(function, str)
        else f"{function.__module__}.{getattr(function, '__qualname__', '<')}"
    )
    if "<" in named:
        raise InputError(
            "With a cache, the tokenizer must be a named, top-level function, "
            "since its name identifies the corpus."
        )
    identity = repr((_LAYOUT, stamps, options, replace(settings, tokenizer=named), pruning))
    folder = (
        cache / f"{source.paths[0].name}-{hashlib.sha256(identity.encode(errors='replace')).hexdigest()[:16]}"
    )
    with suppress(_Damaged):  # a finished corpus needs no lock, so its disk may be read-only
        return _reuse(folder, settings, pruning, hints)
    cache.mkdir(parents=True, exist_ok=True)
    if not os.access(cache, os.W_OK):
        state = "is damaged" if folder.exists() else "has not been built"
        raise InputError(f"The corpus {folder} {state}, and that disk is read-only. Choose another cache.")
    with FileLock(f"{folder}.lock"):  # one rank or job builds, and the others wait
        try:
            return _reuse(folder, settings, pruning, hints)
        except _Damaged as error:
            damaged = str(error)
        if folder.exists():  # only now is no file of it mapped, which Windows requires
            logger.warning(
                f"{damaged} of the cached corpus {folder} is damaged, so the corpus is built again."
            )
            shutil.rmtree(folder)
        partial = Path(f"{folder}.part")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        try:

            def first_reading() -> Iterator[pa.Array]:
                with quietly():
                    yield from in_batches(block.texts for block in read())

            learned = learned_from(settings, first_reading(), len(options.columns.texts) or 1)
            _build(read(), learned, pruning, partial)
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    return _open(folder, settings, pruning, hints)
