"""What every method of inference supplies, and what only some do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor

from torchtopics.core.count_matrix import CountMatrix
from torchtopics.core.inference.algorithm import Recipe
from torchtopics.core.inference.consensus.census import Descending
from torchtopics.core.inference.folding import BlockFunction
from torchtopics.core.inference.start import Start
from torchtopics.core.ops.backends import Ops
from torchtopics.core.tables import Chain, Tables
from torchtopics.core.word_counts import WordCounts
from torchtopics.errors import InputError

Fitted = Mapping[str, np.ndarray]  # attributes by name


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What one fit is to be, apart from its method's own settings."""

    corpus: CountMatrix
    n_topics: int
    n_chains: int = 1
    n_starts: int = 1  # that vote on each chain's first topics
    device_type: str = "cpu"
    features: np.ndarray | None = None  # the documents' covariates or embeddings
    keep_documents: bool = True
    has_examples: bool = False  # whether texts steer some of the topics
    warm: bool = False  # whether it starts from given topics
    earlier: Fitted = field(default_factory=dict)  # the reported chain of the fit that those came from
    saved: Fitted = field(default_factory=dict)  # the shared state of the checkpoint that it continues


@dataclass(frozen=True, kw_only=True)
class Method:
    """A way to fit a model, with its settings. ``chain`` is always one chain of a fit that it made."""

    max_iter: int
    tol: float

    kernels: ClassVar[tuple[str, ...]] = ()  # the back ends that it has besides tensor ops
    objective_label: ClassVar[str] = "log-likelihood"  # what `history_` holds, for people
    shortest_voted: ClassVar[int] = 50  # the least `max_iter` at which it votes unasked

    def recipe(self, plan: Plan) -> Recipe:
        raise NotImplementedError

    def fold_in(self, chain: Chain, ops: Ops, prior: bool = True) -> BlockFunction:
        """From a block of documents to their proportions; without ``prior``, by maximum likelihood."""
        raise NotImplementedError

    def without_prior(self, chain: Chain, proportions: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """The fit's own proportions, without any counts that a prior has added to them."""
        return proportions

    def usual_starts(self, plan: Plan) -> int:
        """For ``n_starts="auto"``: on a CPU, as many as take about twice the time of a single start's fit."""
        return 1

    def word_distributions(self, chain: Chain) -> Tensor:
        """(K, V) rows that θ mixes into P(w|d), for a model with word probabilities."""
        return chain.tensor("components_")

    def module(self, chain: Chain, topics: Tensor) -> torch.nn.Module:
        """Folding in as a module, on the device of ``topics``, which are the chain's."""
        raise InputError("This model has no form as a torch.nn.Module.")


@runtime_checkable
class CountsTopics(Protocol):
    """A method that takes ``n_topics="auto"``."""

    def census_members(
        self, corpus: CountMatrix, features: np.ndarray | None, ops: Ops, start: Start
    ) -> Descending: ...


class AsLDA(NamedTuple):
    """What training knew, in LDA's terms."""

    counts: np.ndarray  # (K, V), behind the topics
    alpha: np.ndarray  # (K,)
    beta: float


@runtime_checkable
class MixesWords(Protocol):
    """A method whose documents mix word distributions, so that LDA's algorithms can go on from its fit."""

    def as_lda(self, chain: Chain) -> AsLDA: ...

    def of_new_topics(self, chain: Chain, counts: np.ndarray) -> dict[str, np.ndarray]:
        """The attributes of further topics with these word counts, apart from those that go by word."""


class OwnWords(NamedTuple):
    """A batch over the words that it uses, and a last column that stands for all other words."""

    corpus: CountMatrix
    words: np.ndarray
    whole: CountMatrix  # over the model's vocabulary


@runtime_checkable
class Online(Protocol):
    """A method that learns batch by batch. ``fitted`` has all chains, and ``chain`` the reported one."""

    def remembered(self, fitted: Tables, chain: Chain) -> tuple[WordCounts, np.ndarray]:
        """The topics' expected word counts, and each count's prior, (C,)."""

    def batch_recipe(self, batch: OwnWords, fitted: Fitted, chain: Chain) -> Recipe: ...

    def counts_of_batch(self, learned: Fitted, earlier_sizes: np.ndarray) -> np.ndarray:
        """The earlier counts plus the batch's, over the batch's columns."""

    def from_counts(self, counts: WordCounts, batch: OwnWords, chain: Chain) -> Tables:
        """The attributes that follow from the new counts."""
