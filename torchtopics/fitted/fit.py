"""All that a model has learned, as one value."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from torchtopics.core.inference.consensus.recurrence import Census
from torchtopics.core.tables import Chain, Tables
from torchtopics.core.training.result import VOTE_CHANCES, Result
from torchtopics.corpus.metadata.design import Design
from torchtopics.corpus.text.settings import TextSettings, spelled
from torchtopics.corpus.token_ids import has_pieces
from torchtopics.corpus.vocabulary import Source
from torchtopics.errors import InputError
from torchtopics.fitted.annotations import Annotations
from torchtopics.fitted.arrays import Array, Group
from torchtopics.fitted.matching import match_chains, recurrence
from torchtopics.fitted.trained import Trained

ByAttribute = dict[str, np.ndarray]
Groups = Sequence[Sequence[int]]  # for each new topic, the old ones that it is made of

# With embeddings, a word is a topic's own from so many times its least probability, or this weight.
_ABOVE_PRIOR = 1.25
_FAINT = 1e-3


class Merge(NamedTuple):
    """What a merged fit was made from. New documents are read by these topics, and then summed."""

    arrays: ByAttribute  # with every chain in the reported one's order
    groups: Groups  # a topic that is in none was dropped
    settings: dict[str, Any]  # those that depend on the number of topics, as they were

    @property
    def n_unmerged(self) -> int:
        return int(self.arrays["components_"].shape[1])

    @property
    def places(self) -> dict[int, int]:
        """The new number of each topic that was not dropped."""
        return {old: new for new, group in enumerate(self.groups) for old in group}

    @property
    def n_dropped(self) -> int:
        return self.n_unmerged - sum(map(len, self.groups))

    def keeps_largest(self, proportions: np.ndarray) -> np.ndarray:
        """For rows over the unmerged topics: False where a dropped topic is larger than any that remains."""
        dropped = np.delete(proportions, list(self.places), axis=1).max(axis=1, initial=0)
        return np.asarray(sums_by_group(proportions, self.groups).max(axis=1) >= dropped)

    def summed(self, proportions: np.ndarray) -> np.ndarray:
        """Rows that sum to 1 again."""
        sums = sums_by_group(proportions, self.groups)
        return _rescaled(sums) if self.n_dropped else sums


def sums_by_group(values: np.ndarray, groups: Groups) -> np.ndarray:
    """Each column of the result is the sum of a group's columns."""
    starts = np.cumsum([0, *map(len, groups[:-1])])
    return np.add.reduceat(values[:, np.concatenate(groups)], starts, axis=1)


def _rescaled(proportions: np.ndarray) -> np.ndarray:
    raised = proportions + np.float32(1e-30)
    return np.asarray(raised / raised.sum(axis=-1, keepdims=True))


def _stacked(chains: Sequence[ByAttribute]) -> ByAttribute:
    return {name: np.stack([chain[name] for chain in chains]) for name in chains[0]}


@dataclass(frozen=True, eq=False)
class Fit:
    result: Result
    vocabulary: list[str] | None
    text: TextSettings | None
    trained: Trained
    design: Design | None = None  # of the covariates
    encoder: str | None = None  # the one that training took, since it was given no encoder and no embeddings
    merge: Merge | None = None
    census: Census | None = None  # if the number of topics was found
    source: Source | None = None  # of its columns, if they are token ids or those of a pruned matrix
    notes: Annotations = field(default_factory=Annotations)
    drift: float = 0.0  # the most of a topic's weight that batches have replaced since its name was checked
    # These two come from the model's class, when it adopts the fit.
    declared: Mapping[str, Array] = field(default_factory=dict)
    has_probabilities: bool = True

    @property
    def arrays(self) -> Tables:
        """Each has a leading axis of chains, and each chain its own order of topics."""
        return self.result.fitted

    def with_arrays(self, arrays: Mapping[str, np.ndarray], **changes: Any) -> Self:
        return replace(self, result=replace(self.result, fitted=Tables(arrays)), **changes)

    def annotated(self, **changes: Any) -> Self:
        return replace(self, notes=replace(self.notes, **changes))

    @property
    def n_chains(self) -> int:
        return len(self.arrays["history_"])

    @property
    def n_topics(self) -> int:
        return self.arrays.shape("components_")[1]

    @property
    def n_words(self) -> int:
        return self.arrays.shape("components_")[2]

    @property
    def n_documents(self) -> int:
        """Of which it has the proportions."""
        return self.arrays.shape("doc_topic_")[1]

    @property
    def chain(self) -> Chain:
        """The reported chain's arrays."""
        return Chain(self.arrays, self.best)

    @cached_property
    def best(self) -> int:
        """The reported chain."""
        return int(self.arrays["history_"][:, -1].argmax())

    @property
    def topics(self) -> np.ndarray:
        return np.asarray(self.arrays["components_"][self.best])

    @cached_property
    def _partners(self) -> np.ndarray:
        return match_chains(self.arrays["components_"], self.best, self.has_probabilities)

    @cached_property
    def stability(self) -> np.ndarray | None:
        by_vote = self.chain.get(VOTE_CHANCES)
        if self.n_chains == 1:
            return by_vote
        return recurrence(self.arrays["components_"], self.best, self._partners, by_vote)

    def _sizes_of(self, chain: Chain) -> np.ndarray:
        name = next((name for name in chain if self.declared[name].gives_sizes), "doc_topic_")
        by_topic = chain.tensor(name).movedim(self.declared[name].topic_axis or 0, 0)
        by_topic = by_topic.reshape(len(by_topic), by_topic[0].numel())
        if by_topic.is_cpu:  # NumPy's sums need no copy in float64, and do not depend on the threads
            sizes = by_topic.numpy().sum(axis=1, dtype=np.float64) + 1e-30
        else:
            sizes = by_topic.sum(1, dtype=torch.float64).cpu().numpy() + 1e-30
        return np.asarray(sizes / sizes.sum())

    @cached_property
    def sizes(self) -> np.ndarray:
        """Each topic's share of the training tokens, or else of the documents."""
        return self._sizes_of(self.chain)

    @property
    def reads_embeddings(self) -> bool:
        return "directions_" in self.arrays

    @property
    def has_examples(self) -> bool:
        """Whether texts steered any topic. A file lacks them, so further training would let it drift."""
        return any(each.n_examples for each in self.notes.seeding)

    @property
    def has_dropped(self) -> bool:
        return bool(self.merge and self.merge.n_dropped)

    @property
    def unknown_rows(self) -> np.ndarray:
        """Of ``doc_topic_``: the documents of which the model knows nothing, or whose topic was dropped."""
        has_none = self.reads_embeddings or not self.n_documents
        empty = self.trained.empty_rows[: 0 if has_none else None]
        if not (self.merge and self.has_dropped):
            return empty
        is_kept = self.merge.keeps_largest(self.merge.arrays["doc_topic_"][self.best])
        return np.union1d(empty, np.flatnonzero(~is_kept))

    def moments(self) -> np.ndarray:
        """(3, C, K): the sums of ``doc_topic_``, its squares and theirs, without the unknown documents."""
        unknown = Tables({"rows": self.arrays.rows("doc_topic_", self.unknown_rows)})
        return np.asarray(self.arrays.power_sums("doc_topic_") - unknown.power_sums("rows")).clip(min=0)

    def shares(self) -> np.ndarray:
        """Each topic's mean share of the training documents; by tokens if the model kept none."""
        totals = self.arrays.get("topic_totals_")
        if totals is None and not self.n_documents:
            return self.sizes
        own = (self.moments()[0] if totals is None else totals)[self.best]
        return np.asarray(own / own.sum())

    def own_columns(
        self, columns: Iterable[np.ndarray], topics: np.ndarray | None = None
    ) -> list[np.ndarray]:
        """Each topic's row, less the words that its texts lack. With embeddings, it may have none at all."""
        if not self.reads_embeddings:
            return list(columns)
        topics = self.topics if topics is None else topics
        floors = _ABOVE_PRIOR * topics.min(axis=1) if self.has_probabilities else np.full(len(topics), _FAINT)
        return [row[topic[row] > floor] for topic, row, floor in zip(topics, columns, floors, strict=True)]

    @cached_property
    def terms(self) -> list[str]:
        """The vocabulary, or else the columns' numbers before any pruning."""
        return self.vocabulary or list(map(str, self.source.columns if self.source else range(self.n_words)))

    @cached_property
    def index(self) -> dict[str, int]:
        """Each word's column."""
        return dict(zip(self.vocabulary or (), count(), strict=False))

    def take_index(self, earlier: "Fit") -> None:
        """For a fit whose words begin with the earlier one's. Copying is many times as fast as indexing."""
        if known := vars(earlier).get("index"):
            new_words = (self.vocabulary or [])[len(known) :]
            vars(self)["index"] = (
                known | dict(zip(new_words, count(len(known)), strict=False)) if new_words else known
            )

    @cached_property
    def has_pieces(self) -> bool:
        """Whether its words are a subword tokenizer's, and it lacks that tokenizer."""
        if self.source and self.source.width is None:
            return True
        return (self.text is None or self.text.tokenizer == "whitespace") and has_pieces(
            self.vocabulary or ()
        )

    def terms_at(self, columns: Iterable[np.ndarray]) -> list[list[str]]:
        return [[self.terms[column] for column in row.tolist()] for row in columns]

    def words_at(self, columns: Iterable[np.ndarray]) -> list[list[str]]:
        """Rows of columns as people read them: a stem is shown as its commonest word."""
        return [spelled(terms, self.text) for terms in self.terms_at(columns)]

    @property
    def given_names(self) -> list[str]:
        return list(self.notes.names or [""] * self.n_topics)

    def _regroup(self, arrays: Chain, groups: Groups) -> ByAttribute:
        """One chain's arrays with a topic for each group. A group of one only moves its topic."""
        axes = {name: axis for name in arrays if (axis := self.declared[name].topic_axis) is not None}
        out = dict(arrays) | {
            name: arrays[name].take([each[0] for each in groups], axes[name]) for name in axes
        }
        several = {place: list(members) for place, members in enumerate(groups) if len(members) > 1}
        sizes = self._sizes_of(arrays) if several else np.zeros(0)
        for place, members in several.items():
            parts = {name: arrays[name].swapaxes(0, axis)[members] for name, axis in axes.items()}
            group = Group(parts, sizes[members] / sizes[members].sum(), self.has_probabilities, self.design)
            for name, axis in axes.items():
                if (rule := self.declared[name].merge) is None:
                    raise InputError(f"These topics cannot be merged: {name} has no rule for it.")
                out[name].swapaxes(0, axis)[place] = rule(parts[name], group)
        return out

    def aligned(self, chain: int) -> ByAttribute:
        """One chain's arrays, with its topics in the reported chain's order."""
        if chain == self.best or self.merge:
            return dict(Chain(self.arrays, chain))
        return self._regroup(Chain(self.arrays, chain), self._partners[chain, :, None].tolist())

    def of_chain(self, chain: int) -> Self:
        merge = self.merge and self.merge._replace(
            arrays={name: array[chain : chain + 1] for name, array in self.merge.arrays.items()}
        )
        arrays = {name: array[None] for name, array in self.aligned(chain).items()}
        return self.with_arrays(arrays, merge=merge)

    def merged(self, groups: Groups, settings: dict[str, Any]) -> Self:
        """A group takes the first name that any of its topics was given. ``settings`` are ``Merge``'s."""
        given = self.given_names
        names = [next((given[k] for k in group if given[k]), "") for group in groups]
        if self.merge is None:
            merge = Merge(_stacked([self.aligned(chain) for chain in range(self.n_chains)]), groups, settings)
        else:
            earlier = self.merge.groups
            merge = self.merge._replace(
                groups=[[k for old in group for k in earlier[old]] for group in groups]
            )
        chains = (Chain(Tables(merge.arrays), chain) for chain in range(self.n_chains))
        arrays = _stacked([self._regroup(chain, merge.groups) for chain in chains])
        if merge.n_dropped:
            arrays["doc_topic_"] = _rescaled(arrays["doc_topic_"])
        merged = self.with_arrays(arrays, merge=merge)
        return merged.annotated(names=names, tree=None, extension=None, meanings={}, moved=())
