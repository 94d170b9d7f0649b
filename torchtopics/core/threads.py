"""Work on the host, spread over threads, by default as many as torch has. It gains without the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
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


def _is_in_pool() -> bool:
    return threading.current_thread().name.startswith(_NAME)


def ordered_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """``map`` on threads, with a bounded number of items under way.

    That number starts at two and grows, so that what the first results teach serves most of the others.
    """
    n_threads, rest = _N_THREADS.get() or torch.get_num_threads(), iter(items)
    first = list(islice(rest, 2))
    if n_threads == 1 or len(first) < 2 or _is_in_pool():
        yield from map(function, chain(first, rest))
        return
    pool, waiting, window = _pool(os.getpid(), n_threads), deque[tuple[Future[Result], Item]](), 2

    def next_result() -> Result:
        """One of the pool's threads may have taken over this iterator, and must not wait for a free one."""
        future, item = waiting.popleft()
        return function(item) if _is_in_pool() and future.cancel() else future.result()

    try:
        for item in chain(first, rest):
            waiting.append((pool.submit(function, item), item))
            if len(waiting) >= window:
                yield next_result()
                window = min(window + 1, 2 * n_threads)
        while waiting:
            yield next_result()
    finally:
        for future, _ in waiting:
            future.cancel()


def chained(sources: Iterable[tuple[Callable[[], Iterable[Item]], bool]]) -> Iterator[Item]:
    """The items of each source in turn. A source that is marked as small is read whole, on a thread."""

    def read(source: tuple[Callable[[], Iterable[Item]], bool]) -> Callable[[], Iterable[Item]]:
        items, is_small = source
        return list(items()).__iter__ if is_small else items

    return chain.from_iterable(items() for items in ordered_map(read, sources))


def ahead(items: Iterable[Item]) -> Iterator[Item]:
    """The items, of which another thread makes the next while the caller has this one."""
    rest, context = ([item] for item in items), copy_context()

    def make() -> list[Item]:
        return context.run(lambda: next(rest, []))

    with ThreadPoolExecutor(1) as beside:
        coming = beside.submit(make)
        while made := coming.result():
            coming = beside.submit(make)
            yield made.pop()


def behind(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """``map``, where another thread works on an item while this one makes the next.

    A user's iterator, such as a database's cursor, may belong to this thread. If it fails, the result of its
    last item still comes first.
    """
    rest = ([item] for item in items)
    with ThreadPoolExecutor(1) as beside:
        made = next(rest, [])
        while made:
            result = beside.submit(copy_context().run, function, made.pop())
            try:
                made = next(rest, [])
            except Exception:
                yield result.result()
                raise
            yield result.result()
