"""Counting the terms of many documents, on all cores.

The workers are forked, as a DataLoader's are: a fresh process would spend seconds importing torch.
They run only the built-in tokenizers. A user's own may hold a GPU or other state that a fork breaks.
"""

import multiprocessing
import os
import signal
import sys
import warnings
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sized
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from joblib import cpu_count

from torchtopics.corpus.text import TOKENIZERS, TermCounter, TextSettings

_BATCH = 2**21  # characters, or tokens of lists
_FEWEST_BATCHES = 3  # that are worth starting workers for

_own: TermCounter  # in a worker


class _Counted(NamedTuple):
    worker: int
    new_terms: list[str]  # those that this worker had not met before, in the order of its columns
    stopped: set[str]
    counts: sp.csr_matrix


def _start_worker(settings: TextSettings) -> None:
    global _own
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports it
    _own = TermCounter(settings)


def _count_in_worker(documents: list[Any]) -> _Counted:
    known = len(_own.terms)
    counts = _own.count(documents)
    return _Counted(os.getpid(), list(islice(_own.terms, known, None)), _own.stopped, counts)


def _batches(documents: Iterable[Any]) -> Iterator[list[Any]]:
    """At least one, which may be empty."""
    batch: list[Any] = []
    size = 0
    for document in documents:
        if size >= _BATCH:
            yield batch
            batch, size = [], 0
        batch.append(document)
        size += 1 + (len(document) if isinstance(document, Sized) else 0)
    yield batch


def _in_workers(settings: TextSettings, batches: Iterable[list[Any]], n_workers: int) -> Iterator[_Counted]:
    """In order, with a bounded number of batches under way."""
    waiting: deque[Future[_Counted]] = deque()
    with ProcessPoolExecutor(
        n_workers, multiprocessing.get_context("fork"), _start_worker, (settings,)
    ) as pool:
        for batch in batches:
            # Python warns of forking beside threads, but the workers use none of torch's.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                waiting.append(pool.submit(_count_in_worker, batch))
            if len(waiting) > 2 * n_workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def count_chunks(counter: TermCounter, documents: Iterable[Any]) -> Iterator[sp.csr_matrix]:
    """Counts for runs of documents, each as wide as the terms met so far. A row's columns are in no order."""
    can_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
    n_cores = cpu_count() if can_fork and counter.settings.tokenizer in TOKENIZERS else 1
    rest = _batches(documents)
    first = list(islice(rest, max(n_cores, _FEWEST_BATCHES)))
    batches, n_workers = chain(first, rest), min(n_cores, len(first))
    # Lists of tokens take as long to send to a worker as to count.
    if n_workers == 1 or len(first) < _FEWEST_BATCHES or not any(isinstance(each, str) for each in first[0]):
        yield from map(counter.count, batches)
        return
    columns: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(0, np.int32))  # ours, for each worker's
    for worker, new_terms, stopped, counts in _in_workers(counter.settings, batches, n_workers):
        numbers = [counter.terms.setdefault(term, len(counter.terms)) for term in new_terms]
        columns[worker] = np.concatenate([columns[worker], np.array(numbers, np.int32)])
        counter.stopped |= stopped
        parts = counts.data, columns[worker][counts.indices], counts.indptr
        yield sp.csr_matrix(parts, shape=(counts.shape[0], len(counter.terms)))
