"""CUDA graphs, which replace the thousands of launches of a tensor-op sweep with one."""

from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor

from torchtopics.ops.batch import Batch


def _address(argument: Any) -> Hashable:
    if isinstance(argument, Tensor):
        return argument.data_ptr(), argument.shape
    parts = argument.tensors().values() if isinstance(argument, Batch) else argument
    return tuple(_address(part) for part in parts)


class Replayed:
    """An in-place operation that is recorded the second time it meets the same memory.

    The arguments at the positions in ``copied`` are small tensors that change from call to call.
    They are copied into memory that the graph owns; all others must stay where they are.
    """

    def __init__(self, operation: Callable[..., None], copied: tuple[int, ...]) -> None:
        self._operation, self._copied = operation, copied
        self._seen: set[Hashable] = set()
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, list[Any]]] = {}
        self._pool: Any = None
        self._stream: Any = None

    def __call__(self, *args: Any) -> None:
        key = tuple(_address(arg) for i, arg in enumerate(args) if i not in self._copied)
        if key not in self._seen:  # this run also does the lazy set-up that cannot be recorded
            self._seen.add(key)
            self._operation(*args)
            return
        if key not in self._graphs:
            owned = [arg.clone() if i in self._copied else arg for i, arg in enumerate(args)]
            graph = torch.cuda.CUDAGraph()
            self._stream = self._stream or torch.cuda.Stream()  # torch's default is on the first GPU used
            with torch.cuda.graph(graph, pool=self._pool, stream=self._stream):
                self._operation(*owned)
            self._pool = graph.pool()  # graphs run in turn and leave nothing behind, so they share
            self._graphs[key] = graph, owned
        graph, owned = self._graphs[key]
        for i in self._copied:
            owned[i].copy_(args[i])
        graph.replay()
