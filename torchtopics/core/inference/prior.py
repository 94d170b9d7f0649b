"""The Dirichlet prior on each document's topics, and how it is learned."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

SMALLEST, LARGEST = 1e-4, 1e4  # of a learned prior
INNER_STEPS = 4  # of a fixed-point iteration, for one evaluation of its costly numerator
BYTES_A_PRIOR = 80  # of an element of the table, with the copies and sums that an update makes
_PULL = 0.25  # tokens, by which a group's prior is drawn towards the common one


class Lengths:
    """How many documents of each length use each row of the priors."""

    def __init__(self, lengths: np.ndarray, rows: np.ndarray, n_rows: int, device: torch.device) -> None:
        distinct, ranks = np.unique(lengths, return_inverse=True)
        pairs, repeats = np.unique(rows.astype(np.int64) * len(distinct) + ranks, return_counts=True)
        pair_rows, pair_ranks = np.divmod(pairs, len(distinct))
        self._rows = torch.from_numpy(pair_rows).to(device)
        self._starts = torch.from_numpy(np.searchsorted(pair_rows, np.arange(n_rows + 1))).to(device)
        self._lengths = torch.from_numpy(distinct[pair_ranks]).double().to(device)
        self._repeats = torch.from_numpy(repeats).double().to(device)

    def total(self, term: Callable[[Tensor, Tensor], Tensor], masses: Tensor) -> Tensor:
        """The sum of ``term(n_d, Σα)`` over each row's documents; ``masses`` is Σα, (C, R)."""
        terms = term(self._lengths, masses[:, self._rows]) * self._repeats
        return torch.segment_reduce(terms.T, "sum", offsets=self._starts, unsafe=True).T


# The gradient of an algorithm's objective in ln α_rk is drawn_rk - α_rk · cost(Σ_k α_rk). ``drawn`` is
# how many of the row's tokens took topic k from the prior, rather than from the rest of their document.
Cost = Callable[[Tensor], Tensor]
# A better table (C, R, K) from the table, ``drawn`` and the cost, all in float64.
Update = Callable[[Tensor, Tensor, Cost], Tensor]


def fixed_point(table: Tensor, drawn: Tensor, cost: Cost) -> Tensor:
    """Minka's iteration for a Dirichlet-multinomial ("Estimating a Dirichlet distribution", 2000)."""
    for _ in range(INNER_STEPS):
        denominator = cost(table.sum(2))[..., None]
        table = torch.where(denominator > 0, (drawn / denominator).clamp(SMALLEST, LARGEST), table)
    return table


def multinomial_cost(n_tokens: Tensor, mass: Tensor) -> Tensor:
    """One Dirichlet-multinomial's part of the cost."""
    return (n_tokens + mass).digamma() - mass.digamma()


def better_beta(
    beta: Tensor, drawn: Tensor, sizes: Tensor, n_words: int, seeded: Tensor | None = None
) -> Tensor:
    """The same iteration for the topics' symmetric prior, (C,). ``seeded`` of ``sizes`` are prior counts."""
    before = torch.zeros_like(sizes) if seeded is None else seeded.expand_as(sizes)
    ends, better, a_word = torch.stack([sizes, before]).double(), beta.double(), drawn / n_words
    for _ in range(INNER_STEPS):  # each line is one launch or a few, which is all that it costs on a GPU
        with_tokens, without = ends.add(better[:, None], alpha=n_words).digamma_()
        better = (a_word / (with_tokens - without).sum(1)).clamp_(SMALLEST, LARGEST)
    return better.float()


@dataclass(frozen=True)
class DocumentPrior:
    """A table of priors, each document's row of it, and the rule that improves the table.

    A fixed prior has no ``update``, and a learned one has ``fixed_point``. Documents with the same
    covariates share a row, and an ``update`` may tie the rows together.
    """

    first: np.ndarray  # (C, R, K)
    rows: np.ndarray  # (D,), for the whole corpus
    update: Update | None = None
    weights: Callable[[Tensor], Tensor] | None = None  # a regression's coefficients, from its table
    move_to: Callable[[torch.device], None] = lambda device: None  # readies those two for a device
    learn_every: int = 2  # iterations
    regression_bytes: int = 0

    @classmethod
    def shared(cls, alpha: np.ndarray, n_docs: int, learned: bool = False) -> "DocumentPrior":
        """One α for all documents, given for each chain as (C, K)."""
        return cls(alpha[:, None], np.zeros(n_docs, np.int32), fixed_point if learned else None)

    @classmethod
    def by_group(cls, alpha: np.ndarray, groups: np.ndarray) -> "DocumentPrior":
        """A learned α for each group. A weak pull towards ``alpha`` (C, K) keeps a small group's above 0."""
        common = torch.tensor(alpha[:, None])

        def update(table: Tensor, drawn: Tensor, cost: Cost) -> Tensor:
            pull = _PULL / common.to(table)
            for _ in range(INNER_STEPS):
                table = ((drawn + _PULL) / (cost(table.sum(2))[..., None] + pull)).clamp(SMALLEST, LARGEST)
            return table

        return cls(np.repeat(alpha[:, None], groups.max() + 1, axis=1), groups.astype(np.int32), update)

    def is_due(self, iteration: int, first: int, last: int) -> bool:
        """Whether to learn at this iteration, of a fit that ends at ``last`` and should wait for ``first``.

        A regression's weights start at zero, which would read as a result. So a short fit hurries for them.
        """
        if self.weights and last < first + -first % self.learn_every:
            return iteration > last // 2
        return iteration >= first and iteration % self.learn_every == 0

    @property
    def is_replayable(self) -> bool:
        """Whether a CUDA graph can hold an update. A regression's calls solvers that cannot be recorded."""
        return self.update is fixed_point

    @property
    def work_bytes(self) -> int:
        return BYTES_A_PRIOR * self.first.size + self.regression_bytes

    def estimates(self, table: Tensor) -> dict[str, Tensor]:
        """The fitted attributes. ``alpha_`` is the prior of an average document, (C, K)."""
        shares = np.bincount(self.rows, minlength=table.shape[1]) / len(self.rows)
        mean = (table * torch.from_numpy(shares).to(table)[:, None]).sum(1)
        return {"alpha_": mean} | ({"covariate_weights_": self.weights(table)} if self.weights else {})
