"""What a task needs of a model: ``fit``, ``transform`` and ``components_``, as in scikit-learn."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from torchtopics.corpus import Corpus
from torchtopics.inference.spherical.sphere import unit_rows
from torchtopics.models.estimator import Estimator
from torchtopics.ops.em import FLOOR


def fit(model: Any, corpus: Corpus) -> Any:
    model.fit(corpus if isinstance(model, Estimator) else corpus.counts.astype(np.float64))
    return model


def chains(model: Any) -> list[Any]:
    return list(getattr(model, "chains_", [model]))


def components(model: Any) -> np.ndarray:
    """The topics (K, V); those of its last step for a pipeline."""
    return np.asarray((model[-1] if hasattr(model, "steps") else model).components_)


def has_probabilities(model: Any) -> bool:
    return model._has_probabilities if isinstance(model, Estimator) else bool(components(model).min() >= 0)


def word_distributions(model: Any) -> np.ndarray:
    """P(w|k), with no zeros."""
    topics = model._word_distributions() if hasattr(model, "_word_distributions") else components(model)
    topics = np.maximum(topics / np.maximum(topics.sum(axis=1, keepdims=True), 1e-30), FLOOR)
    return np.asarray(topics, np.float32)


def proportions(model: Any, counts: sp.csr_matrix) -> np.ndarray:
    """θ (D, K). A non-negative factorisation's weights are put on the scale of its normalised topics."""
    if isinstance(model, Estimator):
        return model._infer(counts)
    weights = np.asarray(model.transform(counts.astype(np.float64)))
    if not has_probabilities(model) or np.allclose(weights.sum(axis=1), 1):
        return weights
    weights = weights * components(model).sum(axis=1) + 1e-30
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def training_proportions(model: Any, corpus: Corpus) -> np.ndarray:
    """θ of the documents that the model was fitted on: its own estimate, if it keeps one."""
    kept = getattr(model, "doc_topic_", None)
    return kept if kept is not None and len(kept) == len(corpus) else proportions(model, corpus.counts)


def folded_in(model: Any, counts: sp.csr_matrix) -> np.ndarray:
    """θ by EM without a prior, for the models that have that."""
    return np.asarray(model._fold_in(counts)) if hasattr(model, "_fold_in") else proportions(model, counts)


def unit_documents(model: Any, counts: sp.csr_matrix) -> sp.csr_matrix:
    return unit_rows(counts, getattr(model, "word_weights_", np.ones(counts.shape[1])))
