"""Host memory: refusing at once what cannot fit, and arrays that a file backs."""

import contextlib
import os
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from torchtopics.errors import InputError


def _local_ranks() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE") or 1)


@cache
def host_memory() -> int:
    """This process's bytes: its share of the machine's or the container's memory, or its own limit."""
    # Windows has no sysconf, and there nothing is refused.
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 2**62
    with contextlib.suppress(OSError, ValueError):
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    total //= _local_ranks()
    with contextlib.suppress(ImportError):
        import resource

        limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
        total = min([total, *(limit for limit in limits if limit > 0)])
    return total


def require_memory(
    n_bytes: float, what: str, advice: str, available: int | None = None, where: str | None = None
) -> None:
    available = host_memory() if available is None else available
    if n_bytes > available:
        where = where or "each rank on " * (_local_ranks() > 1) + "this machine"
        raise InputError(
            f"{what} would need about {n_bytes / 1e9:,.1f} GB of memory, "
            f"and {where} has {available / 1e9:,.1f} GB. {advice}"
        )


def allocate(shape: tuple[int, ...], dtype: Any, folder: Path | None) -> np.ndarray:
    """An empty array; with a folder, mapped from a file there that vanishes with the array."""
    if folder is None or not np.prod(shape):
        return np.empty(shape, dtype)
    writable = os.access(folder, os.W_OK)  # or else the system's folder for temporary files serves
    with tempfile.TemporaryFile(dir=folder if writable else None) as file:
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))
