"""Turning the ``device``, ``backend`` and ``n_jobs`` settings into operations."""

import os
import re
import subprocess
import warnings
from functools import cache

import torch
from joblib import cpu_count

from torchtopics import checks
from torchtopics.core.ops.backends import Ops, numba_ops, tensor_ops, triton_ops
from torchtopics.core.ops.self_check import check_against_reference
from torchtopics.errors import InputError, MachineWarning

BACKENDS = ("auto", "torch", "numba", "triton")
_NEEDS_COMPILER = (
    " Triton needs a C compiler and Python's headers when it runs;"
    " on Debian or Ubuntu, install gcc and python3-dev"
)


@cache
def _n_cores() -> int:
    """Finding it out reads several files."""
    return int(cpu_count())


def select_threads(n_jobs: int | None) -> int:
    """``None`` follows torch, which respects OMP_NUM_THREADS; -1 is every core, -2 all but one."""
    if n_jobs is None:
        return max(min(torch.get_num_threads(), _n_cores()), 1)
    if checks.whole("n_jobs", n_jobs, -4096, 4096) == 0:
        raise InputError("n_jobs cannot be 0. Use a number of threads, or -1 for every core.")
    return n_jobs if n_jobs > 0 else max(_n_cores() + 1 + n_jobs, 1)


def count_gpus() -> int:
    """Those that torch can use. Its own count includes cards whose driver it cannot talk to."""
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def _driver_problem() -> str | None:
    if count_gpus() or not torch.cuda.device_count():
        return None
    return (
        f"This machine has a GPU, but torch {torch.__version__}, built for CUDA {torch.version.cuda}, cannot "
        "use it: the NVIDIA driver is probably too old. Update the driver, or install a build of torch for "
        "at most the CUDA version that nvidia-smi shows. For 12.6 to 12.9 that is: "
        "pip install --force-reinstall torch --index-url https://download.pytorch.org/whl/cu126"
    )


def select_device(device: str | torch.device, backend: str = "auto") -> torch.device:
    name = str(device)
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise InputError(f"device={name} is not known. Use auto, cpu, cuda or cuda:N.")
    if backend == "numba" and name.startswith("cuda"):
        raise InputError(f"backend=numba runs on the CPU, not on device={name}. Use backend=auto.")
    if name == "cpu" or backend == "numba":
        return torch.device("cpu")
    n_gpus, problem = count_gpus(), _driver_problem()
    if not n_gpus and name == "auto":
        if problem:
            warnings.warn(f"Running on the CPU. {problem}", MachineWarning, stacklevel=1)
        return torch.device("cpu")
    if not n_gpus:
        raise InputError(
            problem
            or f"device={name} was asked for, but torch sees no CUDA GPU. Use device=cpu or device=auto."
        )
    index = int(name[5:] or os.environ.get("LOCAL_RANK") or torch.cuda.current_device())
    if index >= n_gpus:
        raise InputError(f"There is no cuda:{index}: torch sees {n_gpus} GPU(s), numbered from 0.")
    return torch.device("cuda", index)


@cache
def _failure(
    backend: str, device: torch.device, n_topics: int, member_sizes: tuple[int, ...] = ()
) -> str | None:
    """Why Triton kernels or CUDA graphs cannot be trusted on this device, if they cannot."""
    try:
        with torch.cuda.device(device):
            if backend == "triton":
                from torchtopics.core.ops.triton_first_use import check_once

                check_once(triton_ops(device), n_topics, member_sizes)
            else:
                check_against_reference(tensor_ops(device, graphs=True), n_topics)
    except Exception as error:  # a compiler or a driver can raise anything
        built_c = isinstance(error, subprocess.CalledProcessError) or "C compiler" in str(error)
        return f"{type(error).__name__}: {error}" + _NEEDS_COMPILER * built_c
    return None


def _named_triton(device: torch.device, n_topics: int, member_sizes: tuple[int, ...]) -> Ops:
    if device.type == "cpu" and os.environ.get("TRITON_INTERPRET") != "1":
        raise InputError("backend=triton needs a CUDA GPU, and none is in use. Use backend=auto.")
    try:
        ops = triton_ops(device)
    except ImportError as error:
        raise InputError(f"backend=triton needs the triton package: {error}.") from error
    if device.type == "cuda" and (failure := _failure("triton", device, n_topics, member_sizes)):
        raise InputError(f"backend=triton does not work on {device} ({failure}). Use backend=torch.")
    return ops


def select_ops(
    backend: str,
    device: torch.device,
    n_threads: int,
    n_topics: int,
    graphs: bool = False,
    member_sizes: tuple[int, ...] = (),
) -> Ops:
    """A back end asked for by name runs or raises; ``auto`` warns when it has to fall back.

    ``member_sizes`` are the numbers of topics that a vote's members will have.
    """
    if backend == "triton":
        return _named_triton(device, n_topics, member_sizes)
    if device.type == "cpu":
        return tensor_ops(device) if backend == "torch" else numba_ops(n_threads)
    if backend == "auto":
        failure = _failure("triton", device, n_topics, member_sizes)
        if failure is None:
            return triton_ops(device)
        warnings.warn(
            f"Using tensor ops on {device} instead of the Triton kernels ({failure}).",
            MachineWarning,
            stacklevel=2,
        )
    if graphs and (failure := _failure("torch", device, 5)):
        warnings.warn(
            f"Running tensor ops on {device} without CUDA graphs ({failure}).", MachineWarning, stacklevel=2
        )
        graphs = False
    return tensor_ops(device, graphs)
