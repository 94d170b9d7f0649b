"""A hash table of strings that any thread may search. Arrow would build its own again for each search."""

import secrets
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from torchtopics.core.ops.cpu.simd import inline, kernel
from torchtopics.corpus.strings import Bytes

_WORD = 8  # bytes that are hashed or compared at a time
_MULTIPLIER = np.uint64(secrets.randbits(64) | 1)  # no text can be made to collide
_MASKS = np.array([2 ** (8 * n) - 1 for n in range(_WORD + 1)], np.uint64)  # of a word's first n bytes


class _Words(NamedTuple):
    at: np.ndarray  # the word that begins at each byte
    ends: np.ndarray

    @classmethod
    def of(cls, strings: pa.Array) -> "_Words":
        data, ends = Bytes.of(strings)
        return cls(
            np.ndarray(
                len(data) + _WORD + 1, "<u8", np.append(data, np.zeros(2 * _WORD, np.uint8)), strides=(1,)
            ),
            ends,
        )


@inline
def _word(at: Any, first: int, rest: int) -> Any:
    return at[np.uint64(first)] & _MASKS[np.uint64(min(max(rest, 0), _WORD))]


@inline
def _mixed(earlier: Any, word: Any, multiplier: Any) -> Any:
    return (earlier ^ earlier >> np.uint64(32) ^ word) * multiplier


@inline
def _slot(strings: Any, number: int, known: Any, slots: Any, multiplier: Any) -> Any:
    """That of the known string which equals this one, or else the free one where it would go."""
    first, size = strings.ends[number], strings.ends[number + 1] - strings.ends[number]
    head, second = _word(strings.at, first, size), _word(strings.at, first + _WORD, size - _WORD)
    mixed = _mixed(head * multiplier, second, multiplier)
    for done in range(2 * _WORD, size, _WORD):  # seldom any, so that the branch is predicted
        mixed = _mixed(mixed, _word(strings.at, first + done, size - done), multiplier)
    slot = (mixed >> np.uint64(32)) * np.uint64(len(slots)) >> np.uint64(32)
    while slots[slot] >= 0:
        found = slots[slot]
        other = known.ends[np.uint32(found)]
        is_same = (known.ends[np.uint32(found + 1)] - other == size) & (_word(known.at, other, size) == head)
        is_same &= _word(known.at, other + _WORD, size - _WORD) == second
        for done in range(2 * _WORD, size * is_same, _WORD):
            is_same &= _word(known.at, other + done, size - done) == _word(
                strings.at, first + done, size - done
            )
        if is_same:
            break
        slot = slot + np.uint64(1) if slot + np.uint64(1) < len(slots) else np.uint64(0)
    return slot


@kernel
def _fill(known: _Words, slots: np.ndarray, multiplier: np.uint64) -> None:
    for number in range(len(known.ends) - 1):
        slots[_slot(known, number, known, slots, multiplier)] = number


@kernel
def _find(strings: _Words, known: _Words, slots: np.ndarray, multiplier: np.uint64, out: np.ndarray) -> None:
    for number in range(len(out)):
        out[number] = slots[_slot(strings, number, known, slots, multiplier)]


class PieceTable:
    def __init__(self, pieces: pa.Array) -> None:
        """They are distinct."""
        self.pieces, self._known = pieces, _Words.of(pieces)
        self._slots = np.full(4 * len(pieces) + 1, -1, np.int32)
        _fill(self._known, self._slots, _MULTIPLIER)

    def __len__(self) -> int:
        return len(self.pieces)

    def places(self, strings: pa.Array) -> np.ndarray:
        """Of each among the pieces, or -1."""
        out = np.empty(len(strings), np.int32)
        _find(_Words.of(strings), self._known, self._slots, _MULTIPLIER, out)
        return out
