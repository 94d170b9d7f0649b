"""The processes that train one model together, on torch.distributed."""

import atexit
import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any
from weakref import ref

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from torchtopics.errors import InputError, RankLost

_MESSAGE_BYTES = 2**26
_PATIENCE = timedelta(days=14)


def launched_by_torchrun() -> bool:
    return int(os.environ.get("WORLD_SIZE", "1")) > 1 and "RANK" in os.environ


def _destroy(group: ref[Any]) -> None:
    if (alive := group()) is not None:
        with suppress(ValueError):  # the script has destroyed it already
            dist.destroy_process_group(alive)


@cache
def _host_group(world: ref[Any], timeout: timedelta | None = None) -> ref[Any]:
    """Our own Gloo group within ``world``, for host tensors.

    A Gloo thread that frees its last tensor while Python shuts down aborts the process, and the threads
    end only when nothing refers to their group. So the references here are weak, and the default group
    is not used: importing ``torch.distributed.nn`` keeps that one for good.
    """
    group = ref(dist.new_group(backend="gloo", timeout=timeout))
    atexit.register(_destroy, group)
    return group


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls, device: torch.device) -> "Ranks":
        """Use the process group that exists, or start one from torchrun's variables."""
        if device.type == "cuda":
            torch.cuda.set_device(device)
        if not dist.is_initialized():
            if "RANK" not in os.environ:
                raise InputError("distributed=True needs a launcher: start the script with torchrun.")
            dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
            atexit.register(_destroy, ref(dist.group.WORLD))
        return cls(dist.get_rank(), dist.get_world_size())

    def _together(
        self, operation: Any, tensor: Tensor, timeout: timedelta | None = None, **options: Any
    ) -> None:
        assert tensor.is_contiguous()  # NCCL insists, and Gloo would hide the mistake
        try:
            group = None if tensor.is_cuda else _host_group(ref(dist.group.WORLD), timeout)()
            operation(tensor, group=group, **options)
        except RuntimeError as error:
            raise RankLost(f"Rank {self.rank} lost contact with another rank: {error}") from error

    def total(self, tensor: Tensor) -> Tensor:
        """Sum over the ranks, in place."""
        if self.size > 1:
            self._together(dist.all_reduce, tensor)
        return tensor

    def any(self, flag: bool) -> bool:
        return flag if self.size == 1 else bool(self.total(torch.tensor(int(flag), device="cpu")))

    def wait(self) -> None:
        """For all the ranks, however long they take. Call it once early too, which connects them."""
        if self.size > 1:
            self._together(dist.all_reduce, torch.zeros(1, device="cpu"), _PATIENCE)

    def gather(self, number: int) -> list[int]:
        """Every rank's 63-bit number."""
        numbers = torch.zeros(self.size, dtype=torch.int64, device="cpu")
        numbers[self.rank] = number
        return list(self.total(numbers).tolist())

    def share(self, table: Tensor, bounds: np.ndarray) -> None:
        """Fill ``table`` everywhere, where rank r holds ``table[:, bounds[r]:bounds[r + 1]]``."""
        for owner in range(self.size if self.size > 1 else 0):
            for part in table[:, bounds[owner] : bounds[owner + 1]]:
                if part.numel():
                    for message in part.view(-1).view(torch.uint8).split(_MESSAGE_BYTES):
                        self._together(dist.broadcast, message, src=owner)
