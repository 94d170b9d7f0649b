"""The members on the CPU: which kernel makes their passes, their topics' overlaps, and their merges."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchtopics.core.ops.batch import Entries
from torchtopics.core.ops.cpu.simd import (
    LANES,
    bits,
    floats,
    kernel,
    load,
    lowest_bit,
    pointer,
    sqrt,
    store,
    where,
)
from torchtopics.core.ops.cpu.workers import Workers, aligned_zeros, claims, float_room
from torchtopics.core.ops.members import OMEGA, SMALLEST_OVERLAP, WIDEST_NARROW, Members
from torchtopics.core.ops.members.numba_narrow import narrow_passes
from torchtopics.core.ops.members.numba_wide import wide_passes

_OVERLAP_PARTS = 8  # of a member's rows
_ROWS_PER_ITEM = 256


def member_passes(workers: Workers, batch: Entries, members: Members, n_passes: int, cold: bool) -> None:
    omegas = np.full(n_passes, OMEGA, np.float32)
    omegas[0] *= not cold
    passes = narrow_passes if members.n_topics <= WIDEST_NARROW else wide_passes
    passes(workers, batch, members, omegas)


class _Row(NamedTuple):
    roots: Any  # (W,)


@kernel
def _overlaps(counter: Any, n_items: int, scratch: _Row, counts: Any, out: Any) -> None:
    """Only the blocks on and above the diagonal."""
    n_rows, width = counts.shape[1:]
    roots = pointer(scratch.roots, 0)
    for item in claims(counter):
        for row in range(item * n_rows // _OVERLAP_PARTS, (item + 1) * n_rows // _OVERLAP_PARTS):
            for k in range(0, width, LANES):
                values = load(pointer(counts, row * width), k)
                store(roots, k, where(values < SMALLEST_OVERLAP, 0.0, sqrt(values)))
            for first in range(0, width, LANES):
                live = bits(load(roots, first) > 0.0)
                while live:
                    topic, live = first + lowest_bit(live), live & (live - 1)
                    root, total = floats(roots[topic]), pointer(out, (item * width + topic) * width)
                    for k in range(first, width, LANES):
                        store(total, k, load(total, k) + root * load(roots, k))


def overlaps(workers: Workers, counts: Tensor) -> Tensor:
    n_members, _, width = counts.shape
    parts = aligned_zeros((n_members, _OVERLAP_PARTS, width, width))
    workers.run(
        _overlaps, n_members * _OVERLAP_PARTS, counts=counts, out=parts, scratch=_Row(float_room(width))
    )
    upper = parts.numpy().sum(axis=1)
    return torch.from_numpy(np.triu(upper) + np.triu(upper, 1).swapaxes(1, 2)).double()


@kernel
def _merge(counter: Any, n_items: int, table: Any, numbers: Any, out: Any) -> None:
    """Add each column of ``table`` (M, rows, W) to the one of ``out`` that ``numbers`` (M, K) names."""
    n_members, n_rows, width = table.shape
    for item in claims(counter):
        member, part = divmod(item, n_items // n_members)
        places, first = pointer(numbers, member * numbers.shape[1]), member * n_rows + part * _ROWS_PER_ITEM
        for row in range(first, min(first + _ROWS_PER_ITEM, (member + 1) * n_rows)):
            old, new = pointer(table, row * width), pointer(out, row * out.shape[2])
            for topic in range(numbers.shape[1]):
                new[places[topic]] += old[topic]


def merge_topics(workers: Workers, table: Tensor, numbers: Tensor, out: Tensor) -> Tensor:
    workers.run(
        _merge, len(table) * -(-table.shape[1] // _ROWS_PER_ITEM), table=table, numbers=numbers, out=out
    )
    return out
