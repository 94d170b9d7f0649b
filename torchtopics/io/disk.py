"""A corpus that is tokenised once, streaming, into files that later runs map into memory."""

import hashlib
import json
import logging
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import scipy.sparse as sp
from filelock import FileLock

from torchtopics.corpus import Corpus
from torchtopics.corpus.text import TermCounter, TextSettings
from torchtopics.corpus.vocabulary import Pruning, add_frequencies, move_columns, positions
from torchtopics.errors import InputError
from torchtopics.io.records import Record

logger = logging.getLogger(__name__)

_LAYOUT = 1  # part of a folder's name, so that a change of layout builds anew
_EXCERPT = 600  # characters of each text that are kept, for the report


def _mapped(path: Path, dtype: Any) -> np.ndarray:
    return np.asarray(np.memmap(path, dtype, "c")) if path.stat().st_size else np.zeros(0, dtype)


class _Strings(Sequence[str]):
    """Strings that stay on disk."""

    def __init__(self, folder: Path, name: str) -> None:
        self._bytes = _mapped(folder / f"{name}.utf8", np.uint8)
        self._ends = _mapped(folder / f"{name}.ends", np.int64)

    def __len__(self) -> int:
        return len(self._ends)

    def __getitem__(self, index: Any) -> Any:
        rows = range(len(self))[index]
        if isinstance(rows, range):
            return [self[row] for row in rows]
        return self._bytes[self._ends[rows - 1] if rows else 0 : self._ends[rows]].tobytes().decode()


def _build(records: Iterable[Record], settings: TextSettings, pruning: Pruning, folder: Path) -> None:
    counter, frequency, n_docs, n_chunks = TermCounter(settings), np.zeros(0, np.int64), 0, 0
    labels: dict[str, int] = {}
    with ExitStack() as stack:
        names = (
            "ids.utf8",
            "ids.ends",
            "texts.utf8",
            "texts.ends",
            "labels",
            "indices",
            "data",
            "sizes",
            "lengths",
        )
        out: dict[str, IO[bytes]] = {name: stack.enter_context((folder / name).open("wb")) for name in names}

        def texts() -> Iterator[str]:
            ends = {"ids": 0, "texts": 0}
            for record in records:
                for name, text in ("ids", record.id), ("texts", record.text[:_EXCERPT]):
                    ends[name] += out[f"{name}.utf8"].write(text.encode(errors="replace"))
                    out[f"{name}.ends"].write(ends[name].to_bytes(8, "little"))
                out["labels"].write(labels.setdefault(record.label or "", len(labels)).to_bytes(4, "little"))
                yield record.text

        for chunk in counter.chunks(texts()):
            sp.save_npz(folder / f"{n_chunks}.npz", chunk, compressed=False)
            frequency = add_frequencies(frequency, chunk)
            n_docs = n_docs + chunk.shape[0]
            n_chunks = n_chunks + 1
        vocabulary = pruning.choose(counter, frequency, n_docs)
        places, totals = positions(counter.terms, vocabulary), np.zeros(len(vocabulary))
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
    facts = {"vocabulary": vocabulary, "labels": list(labels), "word_totals": totals.tolist()}
    (folder / "corpus.json").write_text(json.dumps(facts))


def _open(folder: Path, settings: TextSettings) -> Corpus:
    facts = json.loads((folder / "corpus.json").read_text())
    indptr = np.concatenate([[0], np.cumsum(_mapped(folder / "sizes", np.int32), dtype=np.int64)])
    counts = sp.csr_matrix((len(indptr) - 1, len(facts["vocabulary"])), dtype=np.int32)
    counts.data, counts.indices = _mapped(folder / "data", np.int32), _mapped(folder / "indices", np.int32)
    counts.indptr = indptr.astype(np.int32) if indptr[-1] < 2**31 else indptr
    if not len(counts.data) == len(counts.indices) == indptr[-1]:
        raise InputError(f"The cached corpus in {folder} is damaged. Delete that folder to build it again.")
    corpus = Corpus.__new__(Corpus)
    corpus.counts, corpus.vocabulary, corpus.ids = counts, facts["vocabulary"], _Strings(folder, "ids")
    corpus._texts, corpus._settings, corpus._folder = _Strings(folder, "texts"), settings, folder
    corpus._lengths = _mapped(folder / "lengths", np.int32).astype(np.int64)
    corpus._word_totals = np.array(facts["word_totals"])
    if any(facts["labels"]):
        corpus.labels = np.array(facts["labels"], object)[_mapped(folder / "labels", np.int32)]
    return corpus


def cached_corpus(
    source: Path,
    options: object,
    read: Callable[[], Iterable[Record]],
    settings: TextSettings,
    pruning: Pruning,
    cache: Path,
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
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):  # one rank or job builds, and the others wait
        if folder.exists():
            logger.info(f"Using the tokenised corpus in {folder}.")
        else:
            partial = Path(f"{folder}.part")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                _build(read(), settings, pruning, partial)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return _open(folder, settings)
