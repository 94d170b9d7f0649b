"""What the Triton kernels share: how one is built, and how its programs divide a table."""

import inspect
from collections.abc import Callable
from typing import Any

import triton
import triton.language as tl


def kernel(*aligned: str) -> Callable[[Callable[..., None]], Any]:
    """``triton.jit``, where only the arguments named in ``aligned`` may shape the machine code.

    By default Triton builds a kernel anew whenever a size or an address becomes 1 or a multiple of 16, so
    each corpus would make its user wait for the compiler. Only wide loads of rows of topics gain by it.
    """

    def build(function: Callable[..., None]) -> Any:
        others = [name for name in inspect.signature(function).parameters if name not in aligned]
        return triton.jit(function, do_not_specialize=[name for name in others if not name.isupper()])

    return build


@triton.jit
def own_parts(n_chains: int, n_parts: int, ROWS: tl.constexpr) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """For ``table_tile``: the number, chain and first word of each of this program's parts, as (ROWS, 1).

    A part has every ``n_parts``-th word. Rows past the end get the last chain, and must store nothing.
    """
    item = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    return item, tl.minimum(item // n_parts, n_chains - 1), item % n_parts


@triton.jit
def row_sum(tile: tl.tensor) -> tl.tensor:
    return tl.sum(tile, 1, keep_dims=True)
