"""How the kernels over entries divide a batch's documents among programs."""

from collections.abc import Iterator
from typing import Any

import triton
import triton.language as tl

from torchtopics.core.ops.batch import LONG_ENTRIES, Entries
from torchtopics.core.ops.tiles import entry_tile

_LONG_ENTRIES = tl.constexpr(LONG_ENTRIES)


def document_launches(
    batch: Entries, n_chains: int, width: int, lean: bool = False
) -> Iterator[tuple[tuple[int], dict[str, Any]]]:
    """Each launch's grid, and its arguments for ``own_document`` with its tile.

    A long document gets a larger program, or it alone would set the time of a pass.
    """
    for n_programs, is_long in (len(batch.long), True), (batch.n_docs, False):
        if n_programs:
            listed = {"indptr": batch.indptr, "long": batch.long, "n_listed": n_programs, "LONG": is_long}
            yield (n_chains * n_programs,), listed | entry_tile(width, batch.words.is_cuda, is_long, lean)


@triton.jit
def own_document(indptr: tl.tensor, long: tl.tensor, n_listed: int, LONG: tl.constexpr) -> tl.tuple:
    """This program's chain and document, where its entries start and end, and whether to leave it alone."""
    chain, doc = (tl.program_id(0) // n_listed).to(tl.int64), tl.program_id(0) % n_listed
    if LONG:
        doc = tl.load(long + doc)
    start, end = tl.load(indptr + doc), tl.load(indptr + doc + 1)
    return chain, doc, start, end, (end - start > _LONG_ENTRIES) != LONG


@triton.jit
def load_rows(table: tl.tensor, rows: tl.tensor, k: tl.tensor, width: int) -> tl.tensor:
    """A tile (ROWS, TOPICS). Keep all else in one dimension, or Triton gives the tile a slower layout."""
    return tl.load(table + rows[:, None] * width + k[None, :], (k < width)[None, :], 0.0)
