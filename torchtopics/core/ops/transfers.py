"""Moving arrays between the host and the device."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap

import numpy as np
import torch
from torch import Tensor

HOST = torch.device("cpu")
_LARGE_COPY, _STAGED_BYTES = 2**16, 2**26  # bytes of the least and the most that go through pinned memory


def moved(tensor: Tensor, device: torch.device) -> Tensor:
    """The host does not wait for a copy to a GPU, which has read the tensor when the call returns."""
    if device.type == "cuda" and tensor.is_cpu and _LARGE_COPY <= tensor.nbytes <= _STAGED_BYTES:
        tensor = tensor.pin_memory()  # or else the call would wait for the work that is queued
    return tensor.to(device, non_blocking=device.type == "cuda")


def fetched(tensors: Iterable[Tensor]) -> Iterator[Tensor]:
    """Each on the host. A GPU makes and copies the next one while the caller uses this one."""
    waiting: list[tuple[Tensor, torch.cuda.Event]] = []
    for tensor in tensors:
        if tensor.is_cpu:
            yield tensor
            continue
        copy = tensor.contiguous().to(HOST, non_blocking=True)
        waiting.append((copy, torch.cuda.current_stream(tensor.device).record_event()))
        if len(waiting) > 1:
            yield _arrived(*waiting.pop(0))
    yield from starmap(_arrived, waiting)


def _arrived(copy: Tensor, event: torch.cuda.Event) -> Tensor:
    event.synchronize()
    return copy


def copy_in_pieces(target: Tensor, source: Tensor) -> Tensor:
    """A large table comes to the host through pinned memory, from which all threads fill the fresh pages."""
    if source.is_cpu or target.is_cuda or source.nbytes <= _STAGED_BYTES:
        return target.copy_(source)
    step = max(_STAGED_BYTES // source[:, 0].nbytes, 1)
    for part, piece in zip(target.split(step, 1), fetched(source.split(step, 1)), strict=True):
        part.copy_(piece)
    return target


def on_device(array: np.ndarray, device: torch.device, dtype: type = np.int32) -> Tensor:
    return moved(torch.from_numpy(np.require(array, dtype, ["C", "W"])), device)


def new_table(shape: Sequence[int], dtype: torch.dtype, device: torch.device) -> Tensor:
    """An empty tensor. On the host NumPy allocates, since it asks for huge pages, which fill sooner."""
    if device.type != "cpu":
        return torch.empty(shape, dtype=dtype, device=device)
    return torch.from_numpy(np.empty(shape, torch.empty(0, dtype=dtype, device=HOST).numpy().dtype))


def on_host(tensor: Tensor) -> np.ndarray:
    if tensor.is_cpu:
        return tensor.numpy()
    table = new_table(tensor.shape, tensor.dtype, HOST)
    copy_in_pieces(table.view(1, table.numel()), tensor.reshape(1, table.numel()))
    return table.numpy()
