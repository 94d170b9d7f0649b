"""What ties the first topics to a user's codebook."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor


class SeedCounts(NamedTuple):
    """An element for each seed of each topic."""

    words: Tensor  # int64
    topics: Tensor  # int64
    counts: Tensor  # the prior counts


@dataclass(frozen=True)
class Seeds:
    """Each field has an entry for each seeded topic."""

    words: list[list[int]]  # the topic starts from the documents that hold them
    prior: sp.csr_matrix  # (S, V) counts that training adds to the topic's words, and its results leave out
    # For a model that reads embeddings: the sum of the examples' centred unit vectors, or zeros. (S, F)
    examples: np.ndarray | None = None

    def counts(self, device: torch.device, dtype: torch.dtype = torch.float32) -> SeedCounts:
        entries = self.prior.tocoo()
        words, topics = (torch.from_numpy(each.astype(np.int64)) for each in entries.coords[::-1])
        counts = torch.tensor(entries.data).to(dtype)
        return SeedCounts(*(each.to(device, non_blocking=True) for each in (words, topics, counts)))

    def for_sample(self, share: float) -> Self:
        """For a fit on this share of the corpus's tokens."""
        return replace(self, prior=self.prior * share)

    def or_examples(self, sums: Tensor) -> Tensor:
        """Sums of vectors (S, F) for the first directions: the examples', for each topic that has any."""
        if self.examples is None:
            return sums
        examples = torch.tensor(self.examples).to(sums)
        return torch.where(examples.any(1, keepdim=True), examples, sums)


NO_SEEDS = Seeds([], sp.csr_matrix((0, 0), dtype=np.int32))
