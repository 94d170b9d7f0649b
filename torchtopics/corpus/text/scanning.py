"""Passes over the bytes of many texts, without the GIL. Tables of bytes tell them what to do."""

import zlib
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from torchtopics.core.ops.cpu.simd import kernel
from torchtopics.corpus.strings import Bytes

# What `cut` does with a byte.
GAP = 0  # it ends a piece, and is dropped
INSIDE = 1  # it belongs to a piece
ALONE = 2  # it is a piece
SKIPPED = 3  # it is dropped, and the piece goes on

Spans = tuple[np.ndarray, np.ndarray]  # the starts and stops of some runs of a batch's bytes

_CRC_OF_BYTE = np.array([zlib.crc32(bytes([n]), 2**32 - 1) ^ (2**32 - 1) for n in range(256)], np.uint32)
_CRC_STRIDE = 8  # bytes a step. Row i is for a byte that i more follow
_CRC_TABLES = np.empty((_CRC_STRIDE, 256), np.uint32)
_CRC_TABLES[0] = _CRC_OF_BYTE
for _row in range(1, _CRC_STRIDE):
    _CRC_TABLES[_row] = _CRC_TABLES[_row - 1] >> 8 ^ _CRC_OF_BYTE[_CRC_TABLES[_row - 1] & 255]


def byte_table(of_ascii: Callable[[str], int], beyond: int | None = None) -> np.ndarray:
    """A value for each byte. Those of other characters get ``beyond``, or else stand for themselves."""
    others = range(128, 256) if beyond is None else [beyond] * 128
    return np.array([*map(of_ascii, map(chr, range(128))), *others], np.uint8)


@kernel
def _cut(
    data: np.ndarray,
    ends: np.ndarray,
    roles: np.ndarray,
    written: np.ndarray,
    out: np.ndarray,
    piece_ends: np.ndarray,
    text_ends: np.ndarray,
) -> None:
    """It stores at every byte, and advances only where it should, since a branch would be mispredicted."""
    size, n_pieces, one = np.uint64(0), np.uint64(0), np.uint64(1)
    for text in range(len(ends) - 1):
        is_open = False
        for byte in data[ends[text] : ends[text + 1]]:
            role = roles[byte]
            piece_ends[n_pieces + one] = size
            n_pieces += np.uint64(is_open & ((role == GAP) | (role == ALONE)))
            out[size] = written[byte]
            size += np.uint64((role == INSIDE) | (role == ALONE))
            piece_ends[n_pieces + one] = size
            n_pieces += np.uint64(role == ALONE)
            is_open = (role == INSIDE) | (is_open & (role == SKIPPED))
        piece_ends[n_pieces + one] = size
        n_pieces += np.uint64(is_open)
        text_ends[text + 1] = n_pieces


def cut(texts: pa.Array, roles: np.ndarray, written: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    """The pieces of all the texts, with each byte as it is ``written``; and where each text's pieces end."""
    data, ends = Bytes.of(texts)
    out, piece_ends = np.empty(len(data) + 1, np.uint8), np.empty(len(data) + 2, np.int64)
    text_ends, piece_ends[0] = np.zeros_like(ends), 0
    _cut(data, ends, roles, written, out, piece_ends, text_ends)
    return Bytes(out, piece_ends[: text_ends[-1] + 1]).strings(), text_ends


@kernel
def _checksums(data: np.ndarray, ends: np.ndarray, tables: np.ndarray, out: np.ndarray) -> None:
    for text in range(len(out)):
        crc, own = np.uint32(2**32 - 1), data[ends[text] : ends[text + 1]]
        n_strides = len(own) // _CRC_STRIDE
        for stride in range(n_strides):
            before, crc = crc, np.uint32(0)
            for i in range(_CRC_STRIDE):
                byte = own[np.uint64(stride * _CRC_STRIDE + i)] ^ np.uint8(
                    np.uint64(before) >> np.uint64(8 * i)
                )
                crc = np.uint32(crc ^ tables[_CRC_STRIDE - 1 - i, np.uint8(byte)])
        for byte in own[n_strides * _CRC_STRIDE :]:
            crc = np.uint32(tables[0, np.uint8(crc ^ byte)] ^ (crc >> np.uint32(8)))
        out[text] = ~crc


def checksums(texts: pa.Array) -> np.ndarray:
    """What ``zlib.crc32`` gives for each. Model files hold such values, so no other hash will do."""
    out = np.empty(len(texts), np.uint32)
    _checksums(*Bytes.of(texts), _CRC_TABLES, out)
    return out


@kernel
def _have_run(
    data: np.ndarray, ends: np.ndarray, is_member: np.ndarray, length: int, out: np.ndarray
) -> None:
    """A window is read from its end, so a byte that is no member lets it skip all before that one."""
    for text in range(len(out)):
        start = ends[text]
        while start + length <= ends[text + 1] and not out[text]:
            at = start + length - 1
            while at >= start and is_member[data[at]]:
                at -= 1
            out[text], start = at < start, at + 1


def have_run(texts: pa.Array, members: np.ndarray, length: int) -> np.ndarray:
    """Whether each has so many of these bytes in a row."""
    out = np.zeros(len(texts), bool)
    _have_run(*Bytes.of(texts), members, length, out)
    return out


@kernel
def _words_with(
    data: np.ndarray,
    ends: np.ndarray,
    is_first: np.ndarray,
    is_second: np.ndarray,
    is_space: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
) -> int:
    n_found = 0
    for text in range(len(ends) - 1):
        at, end = ends[text], ends[text + 1]
        while at + 1 < end:
            if is_first[data[np.uint64(at)]] and is_second[data[at + 1]]:
                start = at
                while start > ends[text] and not is_space[data[start - 1]]:
                    start -= 1
                while at < end and not is_space[data[at]]:
                    at += 1
                starts[n_found], stops[n_found] = start, at
                n_found += 1
            at += 1
    return n_found


_SPACES = byte_table(str.isspace, 0)


def words_with(texts: pa.Array, first: np.ndarray, second: np.ndarray) -> Spans:
    """The runs between white space in which a ``first`` byte stands before a ``second`` one."""
    data, ends = Bytes.of(texts)
    starts, stops = np.empty((2, len(data) // 2 + 1), np.int64)
    n_found = _words_with(data, ends, first, second, _SPACES, starts, stops)
    return starts[:n_found], stops[:n_found]


def whole(texts: pa.Array, is_chosen: np.ndarray | pa.Array) -> Spans:
    """The spans of these texts."""
    ends, rows = Bytes.of(texts).ends, np.flatnonzero(is_chosen)
    return ends[rows], ends[rows + 1]
