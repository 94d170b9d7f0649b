"""The processes that train one model together, on torch.distributed."""

import atexit
import os
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from torchtopics.errors import InputError

_MESSAGE_BYTES = 2**26


class RankLost(RuntimeError):
    """Another rank died or stopped answering."""


def launched_by_torchrun() -> bool:
    return int(os.environ.get("WORLD_SIZE", "1")) > 1 and "RANK" in os.environ


def _leave() -> None:
    if dist.is_initialized():
        dist.destroy_process_group()


@cache
def _groups(world: Any) -> tuple[Any, Any]:
    """A group for host tensors and one for CUDA tensors, whatever the default group takes."""
    backends = str(dist.get_backend())
    host = world if "gloo" in backends else dist.new_group(backend="gloo")
    return host, world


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
            atexit.register(_leave)
        return cls(dist.get_rank(), dist.get_world_size())

    def _together(self, operation: Any, tensor: Tensor, **options: Any) -> None:
        assert tensor.is_contiguous()  # NCCL insists, and Gloo would hide the mistake
        host, device = _groups(dist.group.WORLD)
        try:
            operation(tensor, group=device if tensor.is_cuda else host, **options)
        except RuntimeError as error:
            raise RankLost(f"Rank {self.rank} lost contact with another rank: {error}") from error

    def total(self, tensor: Tensor) -> Tensor:
        """Sum over the ranks, in place."""
        if self.size > 1:
            self._together(dist.all_reduce, tensor)
        return tensor

    def any(self, flag: bool) -> bool:
        return flag if self.size == 1 else bool(self.total(torch.tensor(int(flag))))

    def gather(self, number: int) -> list[int]:
        """Every rank's 63-bit number."""
        numbers = torch.zeros(self.size, dtype=torch.int64)
        numbers[self.rank] = number
        return list(self.total(numbers).tolist())

    def share(self, array: np.ndarray, bounds: np.ndarray) -> None:
        """Fill ``array`` everywhere, where rank r holds ``array[:, bounds[r]:bounds[r + 1]]``."""
        for owner in range(self.size if self.size > 1 else 0):
            for part in array[:, bounds[owner] : bounds[owner + 1]]:
                if part.size:
                    for message in torch.from_numpy(part.reshape(-1).view(np.uint8)).split(_MESSAGE_BYTES):
                        self._together(dist.broadcast, message, src=owner)
