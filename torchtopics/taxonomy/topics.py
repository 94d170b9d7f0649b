"""What follows from a fit for its readers: the topics' names, marks and themes."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from torchtopics.core.training.runtime import Runtime
from torchtopics.corpus.text.collocations import collocations
from torchtopics.corpus.text.repeats import repeated_terms
from torchtopics.corpus.text.stop_lists import general_talk
from torchtopics.errors import InputError
from torchtopics.fitted.fit import Fit
from torchtopics.fitted.model import FittedModel
from torchtopics.fitted.tree import Tree
from torchtopics.fitted.words import relevance, top_columns
from torchtopics.taxonomy import marks, naming, themes

_LEAST_WEIGHT = 0.01  # of a topic in its branch, beside an average one's 1
_MOST_CORRELATED = 20_000  # documents


class Taxonomy:
    def __init__(self, fit: Fit, runtime: Runtime) -> None:
        self._runtime = runtime
        self._fit = copy(fit)  # or else `_KNOWN` would keep the fit alive

    def _top(self, values: np.ndarray, n: int) -> np.ndarray:
        with self._runtime.computing():
            return top_columns(values, n, self._runtime.device)

    def _name_terms(self, topics: np.ndarray, sizes: np.ndarray) -> list[list[list[str]]]:
        """Each topic's most relevant terms, and its commonest."""
        ranked = relevance(topics, sizes, self._fit.has_probabilities), topics
        columns = (self._fit.own_columns(self._top(each, naming.N_CANDIDATES), topics) for each in ranked)
        return list(map(self._fit.terms_at, columns))

    def phrases_in(self, texts: Sequence[Any] | None) -> list[list[str]]:
        """Of the topics' top words, for ``Annotations.phrases``."""
        if texts is None or self._fit.text is None:
            return []
        terms = {
            term
            for kind in self._name_terms(self._fit.topics, self._fit.sizes)
            for row in kind
            for term in row
        }
        return collocations(texts, self._fit.text, terms)

    def repeated_in(self, texts: Sequence[Any] | None) -> list[str]:
        """Of the topics' top words, for ``Annotations.repeated``."""
        if texts is None or self._fit.text is None:
            return []
        top = self._fit.terms_at(self._top(self._fit.topics, marks.N_WORDS))
        return repeated_terms(texts, self._fit.text, {term for row in top for term in row})

    def _names_of(self, topics: np.ndarray, sizes: np.ndarray) -> list[str]:
        return naming.Namer(self._fit.text, self._fit.notes.phrases).names(*self._name_terms(topics, sizes))

    @property
    def names(self) -> list[str]:
        return [given or words for given, words in zip(self._fit.given_names, self.word_names, strict=True)]

    @cached_property
    def word_names(self) -> list[str]:
        return self._names_of(self._fit.topics, self._fit.sizes)

    @property
    def _n_known(self) -> int:
        """The training documents that the model has proportions for, and knows something of."""
        return self._fit.n_documents - len(self._fit.unknown_rows)

    @property
    def _moments(self) -> np.ndarray:
        with self._runtime.computing():
            return self._fit.moments()[:, self._fit.best]

    def _likeness_by_documents(self) -> np.ndarray:
        """The correlation of the shares."""
        known = np.delete(np.arange(self._fit.n_documents), self._fit.unknown_rows)
        shares = self._fit.arrays.rows("doc_topic_", known[:: -(-len(known) // _MOST_CORRELATED)])[
            self._fit.best
        ].T
        return themes.likeness(shares, shares.mean(axis=1, keepdims=True))

    @cached_property
    def marks(self) -> list[str]:
        columns = self._top(self._fit.topics, marks.N_WORDS)
        overall = (
            (self._fit.sizes.astype(np.float32) @ self._fit.topics)[columns]
            if self._fit.has_probabilities
            else None
        )
        weights = np.take_along_axis(self._fit.topics, columns, axis=1)
        talk, repeated = (
            general_talk(self._fit.text.languages if self._fit.text else ()),
            set(self._fit.notes.repeated),
        )
        is_repeated = np.array([[term in repeated for term in row] for row in self._fit.terms_at(columns)])
        return marks.marks_of(
            self._fit.words_at(columns), weights, overall, self._moments, self._n_known, talk, is_repeated
        )

    @property
    def has_tree(self) -> bool:
        return self._fit.n_topics <= themes.MOST_TOPICS

    @cached_property
    def tree(self) -> Tree:
        """Topics are alike by their words, and by their embeddings or else their documents."""
        if self._fit.notes.tree:
            return self._fit.notes.tree
        if not self.has_tree:
            raise InputError(f"Themes are for models of up to {themes.MOST_TOPICS:,} topics.")
        words, sizes = (
            np.sqrt(self._fit.topics) if self._fit.has_probabilities else self._fit.topics,
            self._fit.sizes,
        )
        similarity = themes.likeness(words, sizes.astype(np.float32) @ words)
        if self._fit.reads_embeddings:
            similarity += themes.likeness(self._fit.arrays["directions_"][self._fit.best], np.zeros(1))
        elif self._n_known:
            similarity += self._likeness_by_documents()
        # In a branch, a topic that leads documents counts for more than one that is a small part of many.
        leading = self._moments[1] if self._n_known else sizes
        weights = leading / leading.mean() + _LEAST_WEIGHT
        return themes.grown(similarity * np.outer(weights, weights), sizes)

    def theme_names(self, n: int | None = None) -> list[str]:
        """A theme of one topic has its name. Any other is named by its topics that have no mark."""
        groups, sizes, own = self.tree.groups(n), self._fit.sizes, self._fit.given_names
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


_KNOWN: WeakKeyDictionary[Fit, Taxonomy] = WeakKeyDictionary()


def taxonomy_of(model: FittedModel) -> Taxonomy:
    """Each part of it is made once for a fit."""
    if model.fit_ not in _KNOWN:
        _KNOWN[model.fit_] = Taxonomy(model.fit_, model.runtime())
    return _KNOWN[model.fit_]
