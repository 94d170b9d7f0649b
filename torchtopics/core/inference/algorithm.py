"""What training needs of an algorithm, and the recipe from which it makes one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp
from torch import Tensor

from torchtopics.core.count_matrix import CountMatrix
from torchtopics.core.inference.consensus.vote import Voters
from torchtopics.core.inference.shard import Shard
from torchtopics.core.inference.start import Start
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.batch import Batch


class Arrays(NamedTuple):
    """Named tensors with a leading chain axis and no padding topics.

    ``shared`` ones are the same on every rank. ``local`` ones come a batch at a time, with the batch's
    documents or tokens along the second axis; a result may come as a ``SparseTable``. A large shared result
    may be a function that makes it: each part of the state is then freed as soon as no result needs it.
    """

    shared: dict[str, Any]
    local: dict[str, Iterable[Any]]


class Algorithm(Protocol):
    @property
    def objective(self) -> str:
        """The name of what ``step`` reports."""

    def init(self) -> Any:
        """The first state."""

    def step(self, state: Any, iteration: int) -> tuple[Any, Tensor | None]:
        """The state after this iteration, counted from 1, and each chain's objective if it is due."""

    def results(self, state: Any) -> Arrays:
        """The estimator's fitted attributes, by name."""

    def export(self, state: Any) -> Arrays:
        """All that ``restore`` needs to continue exactly."""

    def restore(self, saved: Arrays) -> Any: ...


@dataclass(frozen=True, kw_only=True)
class Footprint:
    """Bytes of memory that an algorithm needs, for all its chains."""

    fixed: int  # the topics, with their copies
    per_element: int  # for a token or an entry, kept between turns
    per_document: int
    result_per_document: int


def table_bytes(n_chains: int, n_topics: int) -> int:
    """Of one word's or document's 32-bit numbers, with the most padding that a back end adds."""
    return 4 * n_chains * (n_topics + 15)


@dataclass(frozen=True)
class Recipe:
    """An algorithm, before training has decided where its documents go."""

    build: Callable[[Shard[Any], Ops, Start], Algorithm]
    footprint: Footprint
    lay_out: Callable[[Ops, sp.csr_matrix, int], Batch] = Ops.entries
    sizes: np.ndarray | None = None  # each document's elements in a batch; by default its non-zero entries
    prior_rows: np.ndarray | None = None  # each document's row of the priors; by default the first
    graphs: bool = False  # whether a step is so many launches that CUDA graphs pay
    keep_documents: bool = True  # whether the results have their rows by document
    window: int = 1  # the changes of the objective that `tol` judges together; more for one that wavers
    fewest_iterations: int = 0  # before `tol` may stop it
    corpus: CountMatrix | None = None  # what it runs on, if that is not the documents' counts
    n_starts: int = 1  # that vote on each chain's first topics
    voters: Callable[[Ops, Start], Voters] | None = None  # needed for more than one
    max_iter: int | None = None  # where the model's setting leaves it open
    features: np.ndarray | None = None  # the covariates or embeddings that it reads besides
