"""This rank's documents, as batches that come to the device in turn."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.batch import Batch
from torchtopics.core.ops.graphs import Replay, run_directly

_MOST_REPLAYED = 2**24  # entries of the corpus and of the topics

B = TypeVar("B", bound=Batch)


@cache
def _copy_stream(device: torch.device) -> torch.cuda.Stream:
    """One for each device, since the allocator keeps its memory by stream."""
    return torch.cuda.Stream(device)


@dataclass(frozen=True)
class Shard(Generic[B]):
    batches: list[B]
    counts: sp.csr_matrix  # the same documents on the host, for the start
    first_doc: int
    usable: np.ndarray  # the non-empty documents of the whole corpus
    device: torch.device
    total: Callable[[Tensor], Tensor]  # sums a tensor over the ranks, in place
    streamed: bool = False  # batches and their state live on the host between turns
    spill: Callable[[Tensor], Tensor] | None = None  # a copy mapped from disk, if the corpus is
    n_ranks: int = 1

    @property
    def n_words(self) -> int:
        return int(self.counts.shape[1])

    def replay(self, ops: Ops, topic_slots: int) -> Replay:
        """How to run a step over these documents, with so many topics in all chains.

        Only small work waits for its launches. A graph of large work would just hold on to its memory.
        """
        size = self.counts.nnz + self.n_words * topic_slots
        is_plain = len(self.batches) == self.n_ranks == 1 and not self.streamed
        return ops.replay if is_plain and size <= _MOST_REPLAYED else run_directly

    def keep(self, local: Tensor) -> Tensor:
        """Put a batch's part of the state where it lives between turns."""
        if not self.streamed:
            return local.to(self.device)
        return local.cpu().pin_memory() if self.device.type == "cuda" else local.cpu()

    def keep_table(self, local: Tensor) -> Tensor:
        """The same for a row of topics for each document, which may be larger than the corpus."""
        on_host = self.streamed or self.device.type == "cpu"
        return self.spill(local.cpu()) if self.spill and on_host else self.keep(local)

    def stream(self, *state: list[Tensor]) -> Iterator[tuple[Any, ...]]:
        """Each batch with its part of each list, on the device. Changes made in place are kept."""
        turns = list(zip(self.batches, *state, strict=True))
        return self._copy_through(turns) if self.streamed else iter(turns)

    def for_each(self, make: Callable[[Any], Tensor]) -> list[Tensor]:
        """A new part of the state from each batch, kept without making the host wait for it."""
        parts = []
        for (batch,) in self.stream():
            part = make(batch)
            if self.streamed:  # the stream sees this copy finished before its next turn
                part = self.keep(torch.empty(part.shape, dtype=part.dtype)).copy_(part, non_blocking=True)
            parts.append(part)
        return parts

    def _copy_through(self, turns: list[tuple[Any, ...]]) -> Iterator[tuple[Any, ...]]:
        """The next batch is copied on a second CUDA stream while this one is worked on."""
        main = torch.cuda.current_stream(self.device) if self.device.type == "cuda" else None
        side = _copy_stream(self.device) if main else None

        def upload(tensor: Tensor) -> Tensor:
            if main is None:
                return tensor.clone()
            copy = tensor.pin_memory().to(self.device, non_blocking=True)
            copy.record_stream(main)
            return copy

        def fetch(index: int) -> tuple[Any, ...]:
            if index == len(turns):
                return ()
            with torch.cuda.stream(side) if side else contextlib.nullcontext():
                return turns[index][0].map(upload), *map(upload, turns[index][1:])

        upcoming = fetch(0)
        for index, (_, *homes) in enumerate(turns):
            current = upcoming
            if main and side:
                main.wait_stream(side)
            yield current
            for home, tensor in zip(homes, current[1:], strict=True):
                home.copy_(tensor, non_blocking=True)
            queued = main.record_event() if main else None
            upcoming = fetch(index + 1)
            if queued:  # the host must not run ahead, or every batch would be on the device
                queued.synchronize()
