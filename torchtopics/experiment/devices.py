"""Giving jobs that run at the same time a GPU each, and starting it."""

import getpass
import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from torchtopics.core.ops.selection import count_gpus, select_device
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


def _start(device: str) -> None:
    with torch.cuda.device(select_device(device)):
        square = torch.ones((1, 8, 8), dtype=torch.float64, device="cuda")
        torch.bmm(square, square)  # which loads cuBLAS

        from torchtopics.core.ops.triton_jit import load_triton

        load_triton()


@contextmanager
def starting(device: str, backend: str) -> Iterator[None]:
    """A GPU's libraries take over a second to load, which can pass while the documents are read.

    If that fails, it fails again where the GPU is used, and is explained there.
    """
    with ThreadPoolExecutor(1) as beside:
        if device != "cpu" and backend != "numba" and count_gpus():
            beside.submit(_start, device)
        yield
