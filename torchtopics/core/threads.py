"""Work on the host, spread over threads, by default as many as torch has. It gains without the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import chain, islice
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

_NAME = "torchtopics"
_N_THREADS = ContextVar("n_threads", default=0)


@cache
def _pool(process: int, n_threads: int) -> ThreadPoolExecutor:
    """Stages that feed each other share it. A forked child gets its own."""
    return ThreadPoolExecutor(n_threads, _NAME)


@contextmanager
def threads(n_threads: int) -> Iterator[None]:
    """For the stages that this thread starts within the block."""
    token = _N_THREADS.set(n_threads)
    try:
        yield
    finally:
        _N_THREADS.reset(token)


def ordered_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """``map`` on threads, with a bounded number of items under way.

    That number starts at two and grows, so that what the first results teach serves most of the others.
    """
    n_threads, rest = _N_THREADS.get() or torch.get_num_threads(), iter(items)
    first = list(islice(rest, 2))
    if n_threads == 1 or len(first) < 2 or threading.current_thread().name.startswith(_NAME):
        yield from map(function, chain(first, rest))
        return
    pool, waiting, window = _pool(os.getpid(), n_threads), deque[Future[Result]](), 2
    try:
        for item in chain(first, rest):
            waiting.append(pool.submit(function, item))
            if len(waiting) >= window:
                yield waiting.popleft().result()
                window = min(window + 1, 2 * n_threads)
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()


def chained(sources: Iterable[tuple[Callable[[], Iterable[Item]], bool]]) -> Iterator[Item]:
    """The items of each source in turn. A source that is marked as small is read whole, on a thread."""

    def read(source: tuple[Callable[[], Iterable[Item]], bool]) -> Callable[[], Iterable[Item]]:
        items, is_small = source
        return list(items()).__iter__ if is_small else items

    return chain.from_iterable(items() for items in ordered_map(read, sources))
