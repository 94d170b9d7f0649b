"""Cutting a corpus into ranks and batches, and putting per-batch results together again."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from torchtopics.corpus import Corpus
from torchtopics.corpus.matrices import row_ranges, rows
from torchtopics.corpus.memory import allocate, host_memory, require_memory
from torchtopics.errors import InputError
from torchtopics.inference.shard import Shard
from torchtopics.ops.batch import Batch
from torchtopics.training.ranks import Ranks

_CPU_BATCH = 2**23  # elements; a batch's topics then stay in the last-level cache
_GPU_BATCH = 2**26
_TEMPORARY_BYTES = 100  # for each element of the batch in hand, at most
_WORK_SPACE = 2**26  # elements of a batch's largest (C, D, K) array


@dataclass(frozen=True)
class Footprint:
    """Bytes of memory that an algorithm needs, for all its chains."""

    fixed: int  # the topics, with their copies
    per_element: int  # for a token or an entry, kept between turns
    per_document: int
    topic_slots: int  # chains times topics
    result_per_document: int


class Layout:
    """Which documents this rank has, in which batches, and where they live."""

    def __init__(
        self,
        corpus: Corpus,
        sizes: np.ndarray,
        footprint: Footprint,
        device: torch.device,
        ranks: Ranks,
        batch_size: int | None,
    ) -> None:
        self.corpus, self.device, self.ranks = corpus, device, ranks
        self.ends = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
        shares = self.ends[-1] * np.arange(1, ranks.size) // ranks.size
        if len(corpus) < ranks.size:
            raise InputError(f"{ranks.size} ranks need at least as many documents, not {len(corpus)}.")
        # Cut at equal numbers of elements, but leave every rank a document.
        order = np.arange(ranks.size + 1)
        spare = np.array([0, *np.searchsorted(self.ends, shares), len(corpus)]) - order
        self.bounds = np.maximum.accumulate(spare.clip(0, len(corpus) - ranks.size)) + order
        first, last = self.bounds[ranks.rank : ranks.rank + 2].tolist()

        n_elements = int(self.ends[last] - self.ends[first])
        resident = n_elements * footprint.per_element + (last - first) * footprint.per_document
        advice = "Use fewer topics, chains or words (min_df, max_features)"
        if corpus._folder:  # results and batches are then mapped from disk
            require_memory(footprint.fixed, "This fit", advice + ".", host_memory())
        else:
            needed = footprint.fixed + resident + len(corpus) * footprint.result_per_document
            require_memory(
                needed, "This fit", advice + ", or keep the corpus on disk (cache).", host_memory()
            )

        size, self.streamed = _CPU_BATCH, False
        if device.type == "cuda":
            free = _free_memory(device)
            require_memory(footprint.fixed, "The topics", advice + ".", free, str(device))
            room = (free - footprint.fixed) // 2  # the other half is for temporaries
            self.streamed = resident > room
            size = min(n_elements * room // (3 * max(resident, 1)), room // _TEMPORARY_BYTES)
            size = int(np.clip(size if self.streamed else room // _TEMPORARY_BYTES, 2**16, _GPU_BATCH))
        most_docs = max(_WORK_SPACE // footprint.topic_slots, 1)
        ranges = row_ranges(self.ends[first : last + 1], min(batch_size or size, 2**30), most_docs)
        self.ranges = [(first + start, first + stop) for start, stop in ranges]

    def _spill(self, tensor: Tensor) -> Tensor:
        array = allocate(tuple(tensor.shape), tensor.numpy().dtype, self.corpus._folder)
        return torch.from_numpy(array).copy_(tensor)

    def shard(self, lay_out: Callable[[sp.csr_matrix, int], Batch]) -> Shard[Any]:
        def place(tensor: Tensor) -> Tensor:
            if self.device.type == "cuda" and not self.streamed:
                return tensor.to(self.device)
            if self.corpus._folder:
                return self._spill(tensor)
            return tensor.pin_memory() if self.device.type == "cuda" else tensor

        counts = self.corpus.counts
        batches = [lay_out(rows(counts, start, stop), start).map(place) for start, stop in self.ranges]
        first, last = self.bounds[self.ranks.rank : self.ranks.rank + 2].tolist()
        own = rows(counts, first, last)
        return Shard(
            batches,
            own,
            first,
            np.flatnonzero(np.diff(self.ends)),
            self.device,
            self.ranks.total,
            self.streamed,
        )

    def join(self, parts: Iterable[Tensor]) -> np.ndarray:
        """One array, on every rank, from the tensors of all batches of all ranks."""
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        out, edges = None, self.bounds
        for (start, stop), part in zip(self.ranges, parts, strict=True):
            if out is None:
                by_element = part.dim() == 2  # (C, N) rather than (C, D, K)
                length = int(self.ends[-1]) if by_element else len(self.corpus)
                out = allocate(
                    (len(part), length, *part.shape[2:]), part[:0].cpu().numpy().dtype, self.corpus._folder
                )
                edges = self.ends[self.bounds] if by_element else self.bounds
            first, last = self.ends[[start, stop]] if out.ndim == 2 else (start, stop)
            out[:, first:last] = part.cpu().numpy()
        assert out is not None
        self.ranks.share(out, edges)
        return out

    def split(self, array: np.ndarray) -> list[Tensor]:
        """This rank's batches of an array that ``join`` made."""
        ranges = self.ends[np.array(self.ranges)] if array.ndim == 2 else self.ranges
        return [torch.from_numpy(array[:, first:last].copy()) for first, last in ranges]


def _free_memory(device: torch.device) -> int:
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return int(torch.cuda.mem_get_info(device)[0] + cached)
