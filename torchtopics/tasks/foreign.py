"""Another library's estimator as a model of ours, so that the tasks can score it."""

from typing import Any, Protocol, Self

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.base import clone

from torchtopics.core.inference.folding import BlockFunction
from torchtopics.core.ops.backends import Ops
from torchtopics.core.tables import Tables
from torchtopics.core.training.result import Result
from torchtopics.fitted.fit import Fit
from torchtopics.fitted.trained import Trained
from torchtopics.models import TopicModel


class Estimator(Protocol):
    """What users pass: scikit-learn's verbs, and ``components_`` once it is fitted."""

    def fit(self, X: Any, /) -> object: ...

    def transform(self, X: Any, /) -> Any: ...


class Foreign(TopicModel):
    """If its topics are non-negative, they are word distributions."""

    device = "cpu"

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any = None, *, resume: Any = None, initial_topics: Any = None) -> Self:
        self.estimator.fit(X.counts.astype(np.float64))
        return self.as_fitted(Trained.on(X, None))

    def as_fitted(self, trained: Trained) -> Self:
        estimator = self.estimator
        last: Any = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator  # of a pipeline
        topics = np.asarray(last.components_)
        self.has_probabilities, self._sizes = bool(topics.min() >= 0), topics.sum(axis=1)
        if self.has_probabilities:
            topics = topics / np.maximum(self._sizes, 1e-30)[:, None]
        rows = np.asarray(getattr(estimator, "doc_topic_", np.zeros((0, len(topics)))))
        arrays = {"components_": topics[None], "doc_topic_": rows[None], "history_": np.zeros((1, 1))}
        return self.adopt(Fit(Result(Tables(arrays), np.zeros(1), 0, 0, "other"), None, None, trained))

    def stand_in(self, quick: bool = False) -> "Foreign":
        return Foreign(clone(self.estimator, safe=False))

    def _proportions(self, ops: Ops) -> BlockFunction:
        """A non-negative factorisation's weights are put on the scale of its normalised topics."""

        def apply(block: sp.csr_matrix) -> torch.Tensor:
            weights = np.asarray(self.estimator.transform(block.astype(np.float64)))
            if self.has_probabilities and not np.allclose(weights.sum(axis=1), 1):
                weights = weights * self._sizes + 1e-30
                weights /= weights.sum(axis=1, keepdims=True)
            return torch.tensor(weights)[None]

        return apply


def trainable(model: Estimator) -> TopicModel:
    return model if isinstance(model, TopicModel) else Foreign(model)


def as_model(fitted: Estimator) -> TopicModel:
    """Nothing is known of the documents that another library's estimator was fitted on."""
    return fitted if isinstance(fitted, TopicModel) else Foreign(fitted).as_fitted(Trained())
