"""Threads for ``nogil`` kernels, and memory laid out for vector loads."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from numba import types
from numba.core.imputils import RefType, iternext_impl
from numba.extending import intrinsic, lower_builtin, models, register_model
from torch import Tensor

_WORTH_THREADS = 2**18  # elements
_CACHE_LINE = 64
_WORDS_PER_LINE = _CACHE_LINE // 4


def aligned_zeros(shape: tuple[int, ...], dtype: torch.dtype = torch.float32) -> Tensor:
    """Zeros that start on a cache line. NumPy allocates, since it asks for huge pages."""
    size = math.prod(shape) * dtype.itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return torch.from_numpy(raw[start : start + size]).view(dtype).view(shape)


def copy_on_this_thread(target: Tensor, source: Tensor) -> None:
    """Torch's threads spin for a while after any work, and would slow the next kernel."""
    np.copyto(target.numpy(), source.numpy())


def add_on_this_thread(target: Tensor, source: Tensor) -> None:
    np.add(target.numpy(), source.numpy(), out=target.numpy(), dtype=target.numpy().dtype)


@contextmanager
def torch_on_this_thread(n_elements: int) -> Iterator[None]:
    """For tensor ops on so few elements that torch's threads would cost more, by spinning, than they save."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1 if n_elements < _WORTH_THREADS else threads)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class _Claims(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("Claims", types.int64)


@register_model(_Claims)
class _ClaimsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, claims: _Claims) -> None:
        super().__init__(manager, claims, manager[types.CPointer(types.int64)].get_value_type())


@intrinsic
def claims(typing: Any, counter: Any) -> Any:
    """Iterate over the work items that this thread wins; ``counter`` is (next item, number)."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(counter)(context, builder, args[0]).data

    return _Claims()(counter), emit


@lower_builtin("iternext", _Claims)
@iternext_impl(RefType.UNTRACKED)
def _next_claim(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    one = context.get_constant(types.int64, 1)
    item = builder.atomic_rmw("add", args[0], one, "monotonic")
    result.set_valid(builder.icmp_signed("<", item, builder.load(builder.gep(args[0], [one]))))
    result.yield_(item)


class Room(NamedTuple):
    """A request for one array of scratch space, which starts as garbage."""

    dtype: type
    size: int


def float_room(size: int) -> Room:
    return Room(np.float32, size)


def int_room(size: int) -> Room:
    return Room(np.int32, size)


class Workers:
    """Runs a kernel on every thread; the threads claim fixed work items from a shared counter.

    An item's result never depends on the thread that took it, so neither does the whole.
    Numba's own ``parallel=True`` would change torch's thread count and does not survive a fork.
    """

    def __init__(self, n_threads: int) -> None:
        self.n_threads = n_threads
        self._pool = ThreadPoolExecutor(max(n_threads - 1, 1))
        self._memory = [np.empty(0, np.float32)] * n_threads  # each thread's, kept between kernels
        self._shared: dict[str, np.ndarray] = {}

    def run(
        self, kernel: Callable[..., None], n_items: int, *, scratch: Any = None, **arguments: Any
    ) -> None:
        """Call ``kernel(counter, n_items, **arguments)`` on each thread.

        ``scratch`` is a named tuple of ``Room``. The kernel gets one of the same kind, with the
        thread's own arrays. Its argument ``unroll``, if it has one, comes from ``simd.unrolled``.
        """
        arrays = {
            name: each.numpy() if isinstance(each, Tensor) else each for name, each in arguments.items()
        }
        if not all(each.flags.c_contiguous for each in arrays.values() if isinstance(each, np.ndarray)):
            raise ValueError("Kernels address memory directly, and need contiguous tensors.")
        counter = np.array([0, n_items], np.int64)

        def work(thread: int) -> None:
            own = {} if scratch is None else {"scratch": type(scratch)(*self._carve(thread, scratch))}
            kernel(counter, n_items, **own, **arrays)

        others = [self._pool.submit(work, t) for t in range(1, min(self.n_threads, n_items))]
        work(0)
        for future in others:
            future.result()

    def between_kernels(
        self, name: str, shape: Sequence[int], dtype: torch.dtype = torch.float32
    ) -> np.ndarray:
        """What one kernel leaves for the next. The memory is kept, since fresh pages are slow."""
        size = math.prod(shape)
        if name not in self._shared or len(self._shared[name]) < size:
            self._shared[name] = aligned_zeros((size,), dtype).numpy()
        return self._shared[name][:size].reshape(shape)

    def forget(self) -> None:
        self._shared.clear()
        self._memory = [np.empty(0, np.float32)] * self.n_threads

    def _carve(self, thread: int, rooms: Sequence[Room]) -> list[np.ndarray]:
        """An array for each room, in whole cache lines."""
        sizes = (-(-room.size // _WORDS_PER_LINE) * _WORDS_PER_LINE for room in rooms)
        bounds = list(accumulate(sizes, initial=0))
        if len(self._memory[thread]) < bounds[-1]:
            self._memory[thread] = aligned_zeros((bounds[-1],)).numpy()
        memory = self._memory[thread]
        return [memory[a:b].view(room.dtype) for room, (a, b) in zip(rooms, pairwise(bounds), strict=True)]
