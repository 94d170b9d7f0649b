"""CUDA graphs, which replace the many launches of a repeated step with one."""

import gc
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from torchtopics.core.ops.batch import Batch


class Replay(Protocol):
    def __call__(self, step: Callable[..., Any], *arguments: Any, copied: Sequence[int] = ()) -> Any:
        """``step(*arguments)``, for a step that never makes the host wait and returns a tensor or None.

        The arguments at the positions in ``copied`` are small tensors that are new in every call. The
        others, and whatever else the step reads or changes, must stay where they are in memory.
        """


def run_directly(step: Callable[..., Any], *arguments: Any, copied: Sequence[int] = ()) -> Any:
    return step(*arguments)


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    arguments: list[Any]
    result: Tensor | None


# Graphs run in turn and leave nothing behind, so all of a device's share one stream and one pool of memory.
# The latest graph is kept, since a pool that has lost its graphs is not used again.
_latest: dict[int, tuple[torch.cuda.Stream, torch.cuda.CUDAGraph]] = {}


def _address(argument: Any) -> Hashable:
    if isinstance(argument, Tensor):
        return argument.data_ptr(), argument.shape
    if isinstance(argument, Batch):
        return _address(list(argument.tensors().values()))
    return tuple(map(_address, argument)) if isinstance(argument, list | tuple) else argument


def _record(step: Callable[..., Any], arguments: list[Any]) -> _Recording:
    """``torch.cuda.graph`` would also wait for the card and empty the allocator's cache, which is slow."""
    device, graph, collects = torch.cuda.current_device(), torch.cuda.CUDAGraph(), gc.isenabled()
    stream, earlier = _latest.get(device) or (torch.cuda.Stream(), None)
    gc.disable()  # freeing another graph would spoil the recording
    try:
        with torch.cuda.stream(stream):
            graph.capture_begin(pool=earlier.pool() if earlier else None, capture_error_mode="thread_local")
            try:
                result = step(*arguments)
            finally:
                graph.capture_end()
    finally:
        if collects:
            gc.enable()
    _latest[device] = stream, graph
    return _Recording(graph, arguments, result)


class Graphs:
    """A ``Replay`` that records a step the second time it meets the same memory."""

    def __init__(self) -> None:
        self._recordings: dict[Hashable, _Recording | None] = {}

    def __call__(self, step: Callable[..., Any], *arguments: Any, copied: Sequence[int] = ()) -> Any:
        if threading.current_thread() is not threading.main_thread():  # which alone may use the shared pool
            return step(*arguments)
        key = step, *(each.shape if i in copied else _address(each) for i, each in enumerate(arguments))
        if key not in self._recordings:  # this run also does the lazy set-up that cannot be recorded
            self._recordings[key] = None
            return step(*arguments)
        if recording := self._recordings[key]:
            for i in copied:
                recording.arguments[i].copy_(arguments[i])
        else:
            owned = [each.clone() if i in copied else each for i, each in enumerate(arguments)]
            recording = self._recordings[key] = _record(step, owned)
        recording.graph.replay()
        return None if recording.result is None else recording.result.clone()

    def forget(self) -> None:
        self._recordings.clear()
