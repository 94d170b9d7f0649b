"""Many strings in Arrow's form: one run of UTF-8 bytes, and where each string ends."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torchtopics.core.matrices import row_ranges

STRING = pa.large_string()
BATCH = 2**22  # bytes that a thread takes at a time
LITTLE = 2**14  # bytes, which are read sooner text by text
_LISTED_TOGETHER = 2**12  # documents that are not in Arrow's form

Batch: TypeAlias = pa.Array | Sequence[Any]  # of texts; or of texts and lists of tokens


class Bytes(NamedTuple):
    """An array of strings, as the kernels take it."""

    data: np.ndarray
    ends: np.ndarray  # after a leading 0

    @classmethod
    def of(cls, strings: pa.Array) -> Self:
        _, offsets, data = strings.buffers()
        ends = np.frombuffer(offsets, np.int64, len(strings) + 1, 8 * strings.offset)
        own = np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]]
        own.flags.writeable = False  # or Numba would compile for both kinds
        return cls(own, ends - ends[0])

    def strings(self) -> pa.Array:
        return pa.LargeStringArray.from_buffers(
            len(self.ends) - 1, pa.py_buffer(self.ends), pa.py_buffer(self.data)
        )


def string_array(texts: Sequence[str | None]) -> pa.Array:
    """Half a character, as in a text that was cut within an emoji, becomes the sign of a lost one."""
    try:
        return pa.array(texts, STRING, from_pandas=True)
    except UnicodeError:
        whole = (
            each.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            if isinstance(each, str)
            else None
            for each in texts
        )
        return pa.array(whole, STRING)


def one_string(utf8: memoryview) -> pa.Array:
    """Without a copy."""
    return Bytes(np.frombuffer(utf8, np.uint8), np.array([0, len(utf8)])).strings()


def row_numbers(first: int, n: int) -> pa.Array:
    return pa.array(np.arange(first, first + n)).cast(STRING)


def edited(texts: pa.Array, starts: np.ndarray, stops: np.ndarray, edit: Callable[[str], str]) -> pa.Array:
    """With these spans of their bytes replaced. ``edit`` sees each distinct span once."""
    if not (filled := starts < stops).any():
        return texts
    data, ends = Bytes.of(texts)
    bounds = np.sort(np.concatenate([ends, starts, stops]))
    parts, is_span = Bytes(data, bounds).strings(), np.zeros(len(bounds) - 1, bool)
    is_span[bounds.searchsorted(starts[filled], side="right") - 1] = True
    spans = pc.dictionary_encode(parts.filter(is_span))
    replacements = string_array(list(map(edit, spans.dictionary.to_pylist()))).take(spans.indices)
    new = Bytes.of(pc.replace_with_mask(parts, is_span, replacements))
    return Bytes(new.data, new.ends[bounds.searchsorted(ends)]).strings()


class Strings(Sequence[str]):
    """Strings in Arrow's memory or mapped from disk, or some rows of those. Each is made when it is read."""

    def __init__(self, chunks: Iterable[pa.Array], rows: np.ndarray | None = None) -> None:
        self._chunks, self._rows = list(chunks), rows
        self._firsts = np.cumsum([0, *map(len, self._chunks)])

    @classmethod
    def of(cls, texts: Sequence[Any]) -> "Strings | None":
        """None unless each is a string or is missing."""
        if isinstance(texts, Strings):
            return texts
        try:
            is_bytes = any(isinstance(text, bytes) for text in texts[:1])
            return None if is_bytes else cls([string_array(texts).fill_null("")])
        except pa.ArrowException:
            return None

    def __len__(self) -> int:
        return int(self._firsts[-1]) if self._rows is None else len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self.array(index).to_pylist()
        row = range(len(self))[index] if self._rows is None else self._rows[index]
        chunk = self._firsts.searchsorted(row, side="right") - 1
        return self._chunks[chunk][row - self._firsts[chunk]].as_py()

    def __iter__(self) -> Iterator[str]:
        return (text for batch in self.batches() for text in batch.to_pylist())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Strings | list) and list(self) == list(other)

    def take(self, rows: np.ndarray) -> "Strings":
        return Strings(self._chunks, rows if self._rows is None else self._rows[rows])

    def array(self, rows: slice) -> pa.Array:
        """A copy of these rows. Arrow's own ``take`` would first join all the chunks."""
        wanted = np.arange(*rows.indices(len(self))) if self._rows is None else self._rows[rows]
        order = np.argsort(wanted, kind="stable")
        groups = np.split(wanted[order], wanted[order].searchsorted(self._firsts[1:-1]))
        parts = [
            chunk[own[0] - first : own[-1] + 1 - first]
            if (np.diff(own) == 1).all()
            else chunk.take(own - first)
            for chunk, first, own in zip(self._chunks, self._firsts, groups, strict=False)
            if len(own)
        ]
        in_order = pa.concat_arrays(parts) if parts else pa.array([], STRING)
        return in_order if (np.diff(wanted) >= 0).all() else in_order.take(np.argsort(order))

    def batches(self) -> Iterator[pa.Array]:
        """In order, and each of about ``BATCH`` bytes."""
        if self._rows is None:
            yield from in_batches(self._chunks)
            return
        sizes = np.concatenate([np.diff(Bytes.of(chunk).ends) for chunk in self._chunks])[self._rows]
        for start, stop in row_ranges(np.append(0, (sizes + 1).cumsum()), BATCH):
            yield self.array(slice(start, stop))


def in_batches(arrays: Iterable[pa.Array]) -> Iterator[pa.Array]:
    """Large arrays are divided, and small ones joined."""
    waiting, size = list[pa.Array](), 0
    for array in filter(len, arrays):
        ends = Bytes.of(array).ends
        n_parts = max(round(ends[-1] / BATCH), 1)
        cuts = np.unique([*ends.searchsorted(np.arange(n_parts) * ends[-1] // n_parts), len(array)])
        for start, stop in pairwise(cuts):
            waiting.append(array[start:stop])
            size += ends[stop] - ends[start] + stop - start
            if 2 * size >= BATCH:
                yield waiting[0] if len(waiting) == 1 else pa.concat_arrays(waiting)
                waiting, size = [], 0
    if waiting:
        yield pa.concat_arrays(waiting)


def taken(values: Sequence[Any], rows: np.ndarray) -> Sequence[Any]:
    return values.take(rows) if isinstance(values, Strings) else [values[row] for row in rows]


def compact(documents: Sequence[Any]) -> Sequence[Any]:
    """In Arrow's form, unless some are no texts, or they are too few to gain by it."""
    is_little = (
        len(documents) < _LISTED_TOGETHER
        and sum(len(each) for each in documents if isinstance(each, str)) < LITTLE
    )
    return documents if is_little else Strings.of(documents) or documents


def batches_of(documents: Sequence[Any]) -> Iterator[Batch]:
    if isinstance(documents, Strings):
        return documents.batches()
    return (
        documents[first : first + _LISTED_TOGETHER] for first in range(0, len(documents), _LISTED_TOGETHER)
    )
