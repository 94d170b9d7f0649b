"""What follows from a fit for its readers: the topics' names, marks and themes."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from torchtopics.corpus.text.collocations import collocations
from torchtopics.errors import InputError
from torchtopics.fitted import marks, naming
from torchtopics.fitted import tree as trees
from torchtopics.fitted.tree import Tree
from torchtopics.fitted.words import relevance, top_columns

if TYPE_CHECKING:
    from torchtopics.fitted.fit import Fit

_LEAST_WEIGHT = 0.01


class Taxonomy:
    def __init__(self, fit: "Fit") -> None:
        self._fit = copy(
            fit
        )  # which does not point back here, so that a fit is freed as soon as it is let go

    def _name_terms(self, topics: np.ndarray, sizes: np.ndarray) -> list[list[list[str]]]:
        """Each topic's most relevant terms, and its commonest."""
        name = str if self._fit.vocabulary is None else self._fit.vocabulary.__getitem__
        ranked = relevance(topics, sizes, self._fit.has_probabilities), topics
        columns = (self._fit.own_columns(top_columns(each, naming.N_CANDIDATES), topics) for each in ranked)
        return [[list(map(name, row.tolist())) for row in each] for each in columns]

    def phrases_in(self, texts: Sequence[Any] | None) -> list[list[str]]:
        """Of the topics' top words, for ``Fit.phrases``."""
        if texts is None or self._fit.text is None:
            return []
        terms = {
            term
            for kind in self._name_terms(self._fit.topics, self._fit.sizes())
            for row in kind
            for term in row
        }
        return collocations(texts, self._fit.text, terms)

    def _names_of(self, topics: np.ndarray, sizes: np.ndarray) -> list[str]:
        return naming.Namer(self._fit.text, self._fit.phrases).names(*self._name_terms(topics, sizes))

    @cached_property
    def word_names(self) -> list[str]:
        return self._names_of(self._fit.topics, self._fit.sizes())

    @cached_property
    def _proportions(self) -> np.ndarray:
        """Of the training documents that the model knows something of."""
        rows, unknown = self._fit.arrays["doc_topic_"][self._fit.best], self._fit.unknown_rows
        return np.delete(rows, unknown, axis=0) if len(unknown) else rows

    @cached_property
    def marks(self) -> list[str]:
        columns = top_columns(self._fit.topics, marks.N_WORDS)
        overall = (
            (self._fit.sizes().astype(np.float32) @ self._fit.topics)[columns]
            if self._fit.has_probabilities
            else None
        )
        weights = np.take_along_axis(self._fit.topics, columns, axis=1)
        return marks.marks_of(self._fit.words_at(columns), weights, overall, self._proportions)

    @property
    def has_tree(self) -> bool:
        return len(self._fit.topics) <= trees.MOST_TOPICS

    @cached_property
    def tree(self) -> Tree:
        """Topics are alike by their words, and by their embeddings or else their documents."""
        if self._fit.kept_tree:
            return self._fit.kept_tree
        if not self.has_tree:
            raise InputError(f"Themes are for models of up to {trees.MOST_TOPICS:,} topics.")
        words, sizes = (
            np.sqrt(self._fit.topics) if self._fit.has_probabilities else self._fit.topics,
            self._fit.sizes(),
        )
        similarity = trees.likeness(words, sizes.astype(np.float32) @ words)
        if self._fit.reads_embeddings:
            similarity += trees.likeness(self._fit.arrays["directions_"][self._fit.best], np.zeros(1))
        elif len(self._proportions):
            similarity += trees.likeness_by_documents(self._proportions)
        # In a branch, a topic that leads documents counts for more than one that is a small part of many.
        leading = (
            np.einsum("dk,dk->k", self._proportions, self._proportions) if len(self._proportions) else sizes
        )
        weights = leading / leading.mean() + _LEAST_WEIGHT
        return Tree.grown(similarity * np.outer(weights, weights), sizes)

    def theme_names(self, n: int | None = None) -> list[str]:
        """A theme of one topic has its name. Any other is named by its topics that have no mark."""
        groups, sizes, own = self.tree.groups(n), self._fit.sizes(), self._fit.given_names
        weights = np.zeros((len(groups), len(sizes)), np.float32)
        for row, group in zip(weights, groups, strict=True):
            plain = [topic for topic in group if not self.marks[topic]] or group
            row[plain] = sizes[plain]
        totals = weights.sum(axis=1)
        names = self._names_of((weights / totals[:, None]) @ self._fit.topics, totals / totals.sum())
        return [
            given or (name if len(group) > 1 else own[group[0]] or self.word_names[group[0]])
            for group, name, given in zip(groups, names, self.tree.given_names(n), strict=True)
        ]
