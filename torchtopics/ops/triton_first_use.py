"""The first use of the Triton kernels on a machine: compile them side by side, check them, and remember."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import torch
import triton
from triton.runtime.cache import get_cache_manager

from torchtopics.ops.backends import Ops
from torchtopics.ops.self_check import check_against_reference, exercise
from torchtopics.ops.stamp import STAMP
from torchtopics.ops.triton_jit import only_compiling

_DRIVER, _PASSED = Path("/proc/driver/nvidia/version"), "self-check-passed"


def machine_of(device: torch.device) -> tuple[str, ...]:
    """What else than our code a check's result depends on."""
    driver = _DRIVER.read_text() if _DRIVER.is_file() else ""
    return torch.cuda.get_device_name(device), driver, torch.__version__, triton.__version__


def check_once(ops: Ops, n_topics: int, member_sizes: Sequence[int]) -> None:
    """The note that it passed is kept in Triton's cache, so it goes when the compiled kernels go."""
    checked = STAMP, *machine_of(ops.device), ops.width(n_topics), *member_sizes
    notes = get_cache_manager(hashlib.sha256(repr(checked).encode()).hexdigest())
    if notes.get_file(_PASSED):
        return
    with only_compiling(ops.device):
        exercise(ops, n_topics, member_sizes)
    check_against_reference(ops, n_topics, member_sizes)
    notes.put(repr(checked), _PASSED, binary=False)
