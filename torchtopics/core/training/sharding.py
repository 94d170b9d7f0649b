"""Cutting a corpus into ranks and batches, and putting per-batch results together again."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchtopics.core.count_matrix import CountMatrix
from torchtopics.core.inference.algorithm import Recipe
from torchtopics.core.inference.shard import Shard
from torchtopics.core.matrices import row_ranges, rows
from torchtopics.core.memory import allocate, require_memory
from torchtopics.core.ops.backends import SPARE_BYTES, Ops
from torchtopics.core.ops.batch import Batch
from torchtopics.core.ops.transfers import copy_in_pieces, moved
from torchtopics.core.tables import SparseTable
from torchtopics.core.training.ranks import Ranks
from torchtopics.core.training.runtime import Runtime
from torchtopics.errors import InputError

_CPU_BATCH = 2**23  # elements; a batch's topics then stay in the last-level cache
_SMALLEST_GPU_BATCH, _LARGEST_BATCH = 2**16, 2**30
_TEMPORARY_BYTES = 100  # for each element of the batch in hand, at most
_WORK_SPACE = 2**26  # elements of a batch's largest (C, D, K) array, unless a GPU has room for more
_TEMPORARY_TABLE_BYTES = 32  # for each of those, at most
_RESULTS_SHARE = 1 / 4  # of a GPU's spare memory, that one result may keep
_ADVICE = "Use fewer topics, chains or words (min_df, max_features)"


def _divide(ends: np.ndarray, n_ranks: int) -> np.ndarray:
    """Where each rank's documents start: at equal numbers of elements, but with a document for each."""
    n_docs = len(ends) - 1
    if n_docs < n_ranks:
        raise InputError(f"{n_ranks} ranks need at least as many documents, not {n_docs}.")
    shares, order = ends[-1] * np.arange(1, n_ranks) // n_ranks, np.arange(n_ranks + 1)
    spare = np.array([0, *np.searchsorted(ends, shares), n_docs]) - order
    return np.asarray(np.maximum.accumulate(spare.clip(0, n_docs - n_ranks)) + order)


def _rounded_down(size: int) -> int:
    """To a power of two, so that a little more or less free memory does not change a fit's rounding."""
    return 1 << (int(size).bit_length() - 1)


class Layout:
    """Which documents this rank has, in which batches, and where they live."""

    def __init__(
        self, corpus: CountMatrix, recipe: Recipe, topic_slots: int, runtime: Runtime, ranks: Ranks
    ) -> None:
        """``topic_slots`` is the number of chains times the number of topics."""
        self.corpus, self.recipe, self.device, self.ranks = corpus, recipe, runtime.device, ranks
        self.folder, footprint = corpus.folder, recipe.footprint
        sizes = np.diff(corpus.counts.indptr) if recipe.sizes is None else recipe.sizes
        self.ends = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
        self.bounds = _divide(self.ends, ranks.size)
        first, last = self.bounds[ranks.rank : ranks.rank + 2].tolist()

        n_elements = int(self.ends[last] - self.ends[first])
        resident = n_elements * footprint.per_element + (last - first) * footprint.per_document
        if self.folder:  # results and batches are then mapped from disk
            require_memory(footprint.fixed, "This fit", f"{_ADVICE}.")
        else:
            results = len(corpus) * footprint.result_per_document * recipe.keep_documents
            needed = footprint.fixed + resident + results
            require_memory(needed, "This fit", f"{_ADVICE}, or keep the corpus on disk (cache).")

        size, work_space, self.streamed = _CPU_BATCH, _WORK_SPACE, False
        self.spare_bytes = SPARE_BYTES * max(runtime.n_threads, 2)  # before the corpus is laid out
        if self.device.type == "cuda":
            free = _free_memory(self.device)
            require_memory(footprint.fixed, "The topics", f"{_ADVICE}.", free, str(self.device))
            room = (free - footprint.fixed) // 2  # the other half is for temporaries
            self.spare_bytes = room
            size, self.streamed = room // _TEMPORARY_BYTES, resident > room
            if self.streamed:  # three batches are then on the device at once
                size = min(size, n_elements * room // (3 * resident))
            size = _rounded_down(max(size, _SMALLEST_GPU_BATCH))
            if not self.streamed:
                work_space = _rounded_down(max(room // _TEMPORARY_TABLE_BYTES, _WORK_SPACE))
        size, most_docs = min(runtime.batch_size or size, _LARGEST_BATCH), max(work_space // topic_slots, 1)
        ranges = row_ranges(self.ends[first : last + 1], size, most_docs)
        self.ranges = [(first + start, first + stop) for start, stop in ranges]

    def require_room(self, n_bytes: int, what: str, advice: str) -> None:
        """On the device that computes."""
        if self.device.type == "cuda":
            return require_memory(n_bytes, what, advice, _free_memory(self.device), str(self.device))
        return require_memory(n_bytes, what, advice)

    def _spill(self, tensor: Tensor) -> Tensor:
        array = allocate(tuple(tensor.shape), tensor.numpy().dtype, self.folder)
        return torch.from_numpy(array).copy_(tensor)

    def _batch(self, ops: Ops, start: int, stop: int) -> Batch:
        batch = self.recipe.lay_out(ops, rows(self.corpus.counts, start, stop), start)
        if self.recipe.prior_rows is None:
            return batch
        return replace(batch, prior_rows=torch.tensor(self.recipe.prior_rows[start:stop], dtype=torch.int32))

    def shard(self, ops: Ops) -> Shard[Any]:
        def place(tensor: Tensor) -> Tensor:
            if self.device.type == "cuda" and not self.streamed:
                return moved(tensor, self.device)
            if self.folder:
                return self._spill(tensor.cpu())
            return tensor.cpu().pin_memory() if self.device.type == "cuda" else tensor

        batches = [self._batch(ops, start, stop).map(place) for start, stop in self.ranges]
        first, last = self.bounds[self.ranks.rank : self.ranks.rank + 2].tolist()
        own = rows(self.corpus.counts, first, last)
        return Shard(
            batches,
            own,
            first,
            np.flatnonzero(np.diff(self.ends)),
            self.device,
            self.ranks.total,
            self.streamed,
            self._spill if self.folder else None,
            self.ranks.size,
        )

    def _room_for(self, shape: tuple[int, ...], like: Tensor) -> Tensor:
        """A result stays on a GPU that has ample room, unless ranks must share it or it belongs on disk."""
        is_small = math.prod(shape) * like.element_size() <= self.spare_bytes * _RESULTS_SHARE
        if like.is_cuda and is_small and self.ranks.size == 1 and not self.folder:
            return like.new_empty(shape)
        return torch.from_numpy(allocate(shape, torch.empty(0, dtype=like.dtype).numpy().dtype, self.folder))

    def _end_to_end(self, parts: list[Tensor]) -> Tensor:
        """Vectors of any lengths, from all ranks."""
        edges = np.cumsum([0, *self.ranks.gather(sum(map(len, parts)))])
        out = self._room_for((1, int(edges[-1])), parts[0])
        own = out[0, edges[self.ranks.rank] : edges[self.ranks.rank + 1]]
        for target, part in zip(own.split(list(map(len, parts))), parts, strict=True):
            target.copy_(part)
        self.ranks.share(out, edges)
        return out[0]

    def _join_sparse(self, parts: list[SparseTable]) -> SparseTable:
        first, fields = parts[0], [part.tensors() for part in parts]
        joined: dict[str, Any] = {
            name: self._end_to_end([each[name] for each in fields]) for name in fields[0] if name != "priors"
        }
        table = replace(first, shape=(first.shape[0], len(self.corpus), first.shape[2]), **joined)
        return table.to(table.values.device)

    def join(self, parts: Iterable[Any]) -> Tensor | SparseTable:
        """One table, on every rank, from those of all batches of all ranks."""
        if self.device.type == "cuda":
            torch.cuda.current_stream(self.device).synchronize()
        first = next(parts := iter(parts))
        if isinstance(first, SparseTable):
            return self._join_sparse([first, *parts])
        # A part is (C, N) by token or entry, or else (C, D, K).
        ends = self.ends if first.dim() == 2 else np.arange(len(self.corpus) + 1)
        out = self._room_for((len(first), int(ends[-1]), *first.shape[2:]), first)
        for (start, stop), part in zip(self.ranges, chain([first], parts), strict=True):
            copy_in_pieces(out[:, ends[start] : ends[stop]], part)
        self.ranks.share(out, ends[self.bounds])
        return out

    def split(self, array: np.ndarray) -> list[Tensor]:
        """This rank's batches of an array that ``join`` made."""
        ranges = self.ends[np.array(self.ranges)] if array.ndim == 2 else self.ranges
        return [torch.from_numpy(array[:, first:last].copy()) for first, last in ranges]


def _free_memory(device: torch.device) -> int:
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return int(torch.cuda.mem_get_info(device)[0] + cached)
