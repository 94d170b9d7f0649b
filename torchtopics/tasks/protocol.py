"""What a task needs of a model. Ours have it; other libraries' estimators get it from an adapter."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import scipy.sparse as sp

from torchtopics.corpus import Corpus
from torchtopics.models import TopicModel
from torchtopics.ops.em import FLOOR
from torchtopics.ops.selection import select_device, select_threads
from torchtopics.training.runtime import Runtime


class Estimator(Protocol):
    """What users pass: scikit-learn's verbs, and ``components_`` once it is fitted."""

    def fit(self, X: Any, /) -> object: ...

    def transform(self, X: Any, /) -> Any: ...


class Topics(Protocol):
    """A fitted model, as the tasks read it. ``TopicModel`` describes each member."""

    @property
    def components_(self) -> np.ndarray: ...

    @property
    def doc_topic_(self) -> np.ndarray | None: ...

    @property
    def vocabulary_(self) -> list[str] | None: ...

    @property
    def has_probabilities(self) -> bool: ...

    @property
    def reads_embeddings(self) -> bool: ...

    @property
    def chains_(self) -> Sequence["Topics"]: ...

    def features_of(self, corpus: Corpus) -> np.ndarray | None: ...

    def infer(
        self, counts: sp.csr_matrix, features: np.ndarray | None = None, *, prior: bool = True
    ) -> np.ndarray: ...

    def word_distributions(self) -> np.ndarray: ...

    def runtime(self) -> Runtime: ...


class _Foreign:
    """Another library's estimator. If its topics are non-negative, they are word distributions."""

    reads_embeddings = False

    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator
        last: Any = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator  # of a pipeline
        self.components_ = np.asarray(last.components_)
        self.has_probabilities = bool(self.components_.min() >= 0)
        self.doc_topic_ = getattr(estimator, "doc_topic_", None)
        self.vocabulary_ = getattr(estimator, "vocabulary_", None)

    @property
    def chains_(self) -> Sequence[Topics]:
        return [as_topics(chain) for chain in getattr(self._estimator, "chains_", ())] or [self]

    def features_of(self, corpus: Corpus) -> None:
        return None

    def infer(
        self, counts: sp.csr_matrix, features: np.ndarray | None = None, *, prior: bool = True
    ) -> np.ndarray:
        """A non-negative factorisation's weights are put on the scale of its normalised topics."""
        weights = np.asarray(self._estimator.transform(counts.astype(np.float64)))
        if not self.has_probabilities or np.allclose(weights.sum(axis=1), 1):
            return weights
        weights = weights * self.components_.sum(axis=1) + 1e-30
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def word_distributions(self) -> np.ndarray:
        return self.components_

    def runtime(self) -> Runtime:
        return Runtime(select_device("cpu"), "torch", select_threads(None))


def as_topics(model: Estimator) -> Topics:
    return model if isinstance(model, TopicModel) else _Foreign(model)


def fit(model: Estimator, corpus: Corpus) -> Estimator:
    model.fit(corpus if isinstance(model, TopicModel) else corpus.counts.astype(np.float64))
    return model


def word_probabilities(model: Topics) -> np.ndarray:
    """P(w|k), normalised and with no zeros."""
    topics = model.word_distributions()
    topics = np.maximum(topics / np.maximum(topics.sum(axis=1, keepdims=True), 1e-30), FLOOR)
    return np.asarray(topics, np.float32)


def training_proportions(model: Topics, corpus: Corpus) -> np.ndarray:
    """θ of the documents that the model was fitted on: its own estimate, if it keeps one."""
    kept = model.doc_topic_
    return (
        kept
        if kept is not None and len(kept) == len(corpus)
        else model.infer(corpus.counts, model.features_of(corpus))
    )
