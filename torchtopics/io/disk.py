"""A corpus that is tokenised once, streaming, into files that later runs map into memory."""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import scipy.sparse as sp
from filelock import FileLock

from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import Origin, unchecked
from torchtopics.corpus.metadata.cells import Labelled
from torchtopics.corpus.metadata.frames import Metadata
from torchtopics.corpus.metadata.kinds import Hints
from torchtopics.corpus.text.cleaning import learned_from
from torchtopics.corpus.text.counting import count_chunks, final_settings
from torchtopics.corpus.text.lexicon import Lexicon
from torchtopics.corpus.text.settings import TextSettings
from torchtopics.corpus.vocabulary import Pruning, add_frequencies, move_columns, positions
from torchtopics.errors import InputError
from torchtopics.io.options import ReadOptions
from torchtopics.io.records import Record

logger = logging.getLogger(__name__)

_LAYOUT = 8  # part of a folder's name, so that a change of layout builds anew
_LEARNED_LISTS = "phrases", "too_common", "junk", "boilerplate"
_EXCERPT = 600  # characters of each text that are kept, for the report
_LABELLED = b"\xff"  # no UTF-8 text starts so; a label, its rank and its number follow


class _Damaged(Exception):
    """A file of the cache is missing, or is not as long as the others say."""


def _mapped(path: Path, dtype: Any, length: int) -> np.ndarray:
    if not path.is_file() or path.stat().st_size != length * np.dtype(dtype).itemsize:
        raise _Damaged(path.name)
    return np.asarray(np.memmap(path, dtype, "c")) if length else np.zeros(0, dtype)


class _StringWriter:
    def __init__(self, folder: Path, name: str, stack: ExitStack) -> None:
        self._bytes, self._ends = (
            stack.enter_context((folder / f"{name}.{part}").open("wb")) for part in ("utf8", "ends")
        )
        self._end = 0

    def add(self, text: str) -> None:
        if isinstance(text, Labelled):
            self._end += self._bytes.write(_LABELLED)
            text = json.dumps([text, text.rank, text.number])
        self._end += self._bytes.write(text.encode(errors="replace"))
        self._ends.write(self._end.to_bytes(8, "little"))


class _Strings(Sequence[str]):
    """Strings that stay on disk."""

    def __init__(self, folder: Path, name: str, length: int) -> None:
        self._ends = _mapped(folder / f"{name}.ends", np.int64, length)
        self._bytes = _mapped(folder / f"{name}.utf8", np.uint8, int(self._ends[-1]))

    def __len__(self) -> int:
        return len(self._ends)

    def __getitem__(self, index: Any) -> Any:
        rows = range(len(self))[index]
        if isinstance(rows, range):
            return [self[row] for row in rows]
        stored = self._bytes[self._ends[rows - 1] if rows else 0 : self._ends[rows]].tobytes()
        return Labelled.of(*json.loads(stored[1:])) if stored.startswith(_LABELLED) else stored.decode()


def _first_reading(read: Callable[[], Iterable[Record]]) -> Iterator[str]:
    """The texts, without the reader's notices, which the next reading gives."""
    readers = logging.getLogger("torchtopics")
    level = readers.level
    readers.setLevel(logging.ERROR)
    try:
        yield from (record.text for record in read())
    finally:
        readers.setLevel(level)


def _build(records: Iterable[Record], settings: TextSettings, pruning: Pruning, folder: Path) -> None:
    lexicon, frequency, n_docs, n_chunks = Lexicon(settings), np.zeros(0, np.int64), 0, 0
    labels: dict[str, int] = {}
    columns: dict[str, _StringWriter] = {}
    with ExitStack() as stack:
        names = "labels", "indices", "data", "sizes", "lengths", "whole_lengths"
        out: dict[str, IO[bytes]] = {name: stack.enter_context((folder / name).open("wb")) for name in names}
        ids, excerpts = _StringWriter(folder, "ids", stack), _StringWriter(folder, "texts", stack)

        def add_cells(row: int, cells: Mapping[str, str]) -> None:
            for name in cells:
                if name not in columns:
                    columns[name] = _StringWriter(folder, f"column{len(columns)}", stack)
                    for _ in range(row):
                        columns[name].add("")
            for name, column in columns.items():
                column.add(cells.get(name, ""))

        def texts() -> Iterator[str]:
            for row, record in enumerate(records):
                ids.add(record.id)
                excerpts.add(record.text[:_EXCERPT])
                add_cells(row, record.cells or {})
                out["labels"].write(labels.setdefault(record.label or "", len(labels)).to_bytes(4, "little"))
                yield record.text

        for chunk in count_chunks(lexicon, texts(), pruning, folder):
            sp.save_npz(folder / f"{n_chunks}.npz", chunk, compressed=False)
            out["whole_lengths"].write(np.asarray(chunk.sum(axis=1), np.int32).tobytes())
            frequency = add_frequencies(frequency, chunk)
            n_docs = n_docs + chunk.shape[0]
            n_chunks = n_chunks + 1
        vocabulary = pruning.choose(lexicon, frequency, n_docs)
        places, totals = positions(lexicon.terms, vocabulary), np.zeros(len(vocabulary))
        for path in (folder / f"{index}.npz" for index in range(n_chunks)):
            chunk = move_columns(sp.load_npz(path), places, len(vocabulary))
            path.unlink()
            totals += np.bincount(chunk.indices, chunk.data, len(vocabulary))
            parts = {
                "indices": chunk.indices,
                "data": chunk.data,
                "sizes": np.diff(chunk.indptr),
                "lengths": chunk.sum(axis=1),
            }
            for name, values in parts.items():
                out[name].write(np.asarray(values, np.int32).tobytes())
    learned = final_settings(lexicon, vocabulary, pruning.too_common(lexicon, frequency, n_docs))
    facts = {
        **{name: getattr(learned, name) for name in _LEARNED_LISTS},
        "language": learned.language,
        "clean": learned.clean,
        "spellings": learned.spellings,
        "n_docs": n_docs,
        "columns": list(columns),
        "vocabulary": vocabulary,
        "labels": list(labels),
        "word_totals": totals.tolist(),
    }
    (folder / "corpus.json").write_text(json.dumps(facts))


def _open(folder: Path, settings: TextSettings, pruning: Pruning, hints: Hints) -> Corpus:
    try:
        facts = json.loads((folder / "corpus.json").read_text())
    except (FileNotFoundError, ValueError):
        raise _Damaged("corpus.json") from None
    n_docs = facts["n_docs"]
    sizes, lengths, labels = (
        _mapped(folder / name, np.int32, n_docs) for name in ("sizes", "lengths", "labels")
    )
    indptr = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
    counts = sp.csr_matrix((n_docs, len(facts["vocabulary"])), dtype=np.int32)
    counts.data, counts.indices = (
        _mapped(folder / name, np.int32, indptr[-1]) for name in ("data", "indices")
    )
    counts.indptr = indptr.astype(np.int32) if indptr[-1] < 2**31 else indptr
    cells = {name: _Strings(folder, f"column{i}", n_docs) for i, name in enumerate(facts["columns"])}
    lists: dict[str, Any] = {name: tuple(facts[name]) for name in _LEARNED_LISTS}
    settings, hints = settings.in_language(facts["language"]), replace(hints, language=facts["language"])
    origin = Origin(
        replace(settings, clean=facts["clean"], spellings=facts["spellings"], **lists),
        pruning,
        texts=_Strings(folder, "texts", n_docs),
        whole_lengths=_mapped(folder / "whole_lengths", np.int32, n_docs),
        folder=folder,
    )
    corpus = unchecked(counts, facts["vocabulary"], origin)
    corpus.ids, corpus.table = _Strings(folder, "ids", n_docs), Metadata.of_file(cells, n_docs, hints)
    corpus.lengths, corpus.word_totals = lengths.astype(np.int64), np.array(facts["word_totals"])
    if any(facts["labels"]):
        corpus.labels = np.array(facts["labels"], object)[labels]
    return corpus


def _reuse(folder: Path, settings: TextSettings, pruning: Pruning, hints: Hints) -> Corpus:
    corpus = _open(folder, settings, pruning, hints)
    logger.info(f"Using the tokenised corpus in {folder}.")
    return corpus


def cached_corpus(
    source: Path,
    options: ReadOptions,
    read: Callable[[], Iterable[Record]],
    settings: TextSettings,
    pruning: Pruning,
    cache: Path,
    hints: Hints,
) -> Corpus:
    """Open the corpus for this source and these settings, building it first if it is not there."""
    files = sorted(source.rglob("*")) if source.is_dir() else [source]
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
    folder = cache / f"{source.name}-{hashlib.sha256(identity.encode(errors='replace')).hexdigest()[:16]}"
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
            learned = learned_from(settings, _first_reading(read), len(options.columns.texts) or 1)
            _build(read(), learned, pruning, partial)
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    return _open(folder, settings, pruning, hints)
