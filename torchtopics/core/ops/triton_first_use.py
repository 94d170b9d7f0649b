"""The first use of the Triton kernels on a machine: compile them side by side, check them, and remember."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import torch
import triton
from triton.runtime.cache import get_cache_manager

from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.self_check import check_against_reference, exercise
from torchtopics.core.ops.stamp import STAMP
from torchtopics.core.ops.triton_jit import only_compiling

_DRIVER = Path("/proc/driver/nvidia/version")


def machine_of(device: torch.device) -> tuple[str, ...]:
    """What else than our code a check's result depends on."""
    driver = _DRIVER.read_text() if _DRIVER.is_file() else ""
    return torch.cuda.get_device_name(device), driver, torch.__version__, triton.__version__


def check_once(ops: Ops, n_topics: int, member_sizes: Sequence[int]) -> None:
    """The notes of what has passed are kept in Triton's cache, so they go when the compiled kernels go."""
    notes = get_cache_manager(hashlib.sha256(repr((STAMP, *machine_of(ops.device))).encode()).hexdigest())
    checks = [f"all-{ops.width(n_topics)}", *(f"members-{size}" for size in member_sizes)]
    if all(map(notes.get_file, checks)):
        return
    with only_compiling(ops.device):
        exercise(ops, n_topics, member_sizes)
    check_against_reference(ops, n_topics, member_sizes)
    for check in checks:
        notes.put("passed", check, binary=False)
