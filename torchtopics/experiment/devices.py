"""Giving jobs that run at the same time a GPU each."""

import getpass
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from torchtopics.core.ops.selection import count_gpus
from torchtopics.core.training.ranks import launched_by_torchrun


@contextmanager
def own_device(device: str, backend: str) -> Iterator[str]:
    """For ``auto`` and ``cuda``, the GPU that has the fewest of this user's jobs, held for the block."""
    n_gpus = count_gpus()
    if device not in ("auto", "cuda") or backend == "numba" or n_gpus < 2 or launched_by_torchrun():
        yield device
        return
    names = (
        os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(n_gpus)))).replace("/", "-").split(",")
    )
    for slot in range(2**20):
        turn, index = divmod(slot, n_gpus)
        lock = FileLock(
            Path(tempfile.gettempdir()) / f"torchtopics-{getpass.getuser()}-gpu{names[index]}-{turn}.lock"
        )
        try:
            lock.acquire(blocking=False)
        except Timeout:
            continue
        try:
            yield f"cuda:{index}"
        finally:
            lock.release()
        return
