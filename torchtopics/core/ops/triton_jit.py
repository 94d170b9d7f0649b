"""What the Triton kernels share: how they are built, and how its programs divide a table."""

import inspect
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
import triton
import triton.language as tl
from triton.runtime.cache import triton_key

_compile_only: ContextVar[Callable[..., None] | None] = ContextVar("compile_only", default=None)


class Kernel:
    """Launched as Triton's are, by ``kernel[grid](name=value, ...)``."""

    def __init__(self, jitted: Any) -> None:
        self.jitted = jitted

    def __getitem__(self, grid: tuple[int, ...]) -> Callable[..., None]:
        compile_only = _compile_only.get()
        return partial(compile_only, self.jitted) if compile_only else self.jitted[grid]


def kernel(*aligned: str) -> Callable[[Callable[..., None]], Kernel]:
    """``triton.jit``, where only the arguments named in ``aligned`` may shape the machine code.

    By default Triton builds a kernel anew whenever a size or an address becomes 1 or a multiple of 16, so
    each corpus would make its user wait for the compiler. Only wide loads of rows of topics gain by it.
    """

    def build(function: Callable[..., None]) -> Kernel:
        others = [name for name in inspect.signature(function).parameters if name not in aligned]
        return Kernel(triton.jit(function, do_not_specialize=[name for name in others if not name.isupper()]))

    return build


def load_triton() -> None:
    """What it does before its first launch: it loads the driver, and hashes its own library."""
    triton.runtime.driver.active.get_current_target()
    triton_key()


@contextmanager
def only_compiling(device: torch.device) -> Iterator[None]:
    """Launches in this block compute nothing. Their kernels are compiled, side by side, by its end.

    A kernel that fails to compile raises its error when it is next launched.
    """
    load_triton()  # once, and not in each thread
    submitted = set()

    def build(jitted: Any, arguments: dict[str, Any]) -> None:
        with torch.cuda.device(device):
            jitted[(0,)](**arguments)  # a launch of no programs

    def submit(jitted: Any, **arguments: Any) -> None:
        shape = jitted, *(getattr(each, "dtype", name.isupper() and each) for name, each in arguments.items())
        if shape not in submitted:
            submitted.add(shape)
            pool.submit(build, jitted, arguments)

    with ThreadPoolExecutor() as pool:
        token = _compile_only.set(submit)
        try:
            yield
        finally:
            _compile_only.reset(token)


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
