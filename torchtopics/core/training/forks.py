"""Staying alive in a forked child.

OpenMP's threads do not survive a fork, but its record of them does, so a child that asks for more
than one waits for ever. A child therefore gives torch and scikit-learn one thread. The Numba
kernels have threads of their own, and still follow ``n_jobs``.
"""

import os
from contextlib import AbstractContextManager, nullcontext

import torch
from threadpoolctl import threadpool_limits

_forked = False
_has_used_threads = False


def _in_child() -> None:
    global _forked
    _forked = True
    if _has_used_threads:  # any parallel tensor op would now hang, the program's own included
        torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)


def torch_threads(wanted: int) -> int:
    """How many threads torch may be given."""
    global _has_used_threads
    _has_used_threads = True
    return 1 if _forked else wanted


def safe_openmp() -> AbstractContextManager[object]:
    """A block in which scikit-learn's parallel code may run."""
    return threadpool_limits(1, "openmp") if _forked else nullcontext()
