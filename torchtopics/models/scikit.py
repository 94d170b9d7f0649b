"""scikit-learn's NMF and variational LDA, for ``model=nmf`` and ``model=lda_variational``.

In Python the tasks take scikit-learn's estimators as they are. These wrappers add what the
command line needs: a vocabulary, text settings and a model file.
"""

import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from scipy.special import digamma
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer

from torchtopics import checks
from torchtopics.corpus import Corpus
from torchtopics.fitted.storage import PathLike
from torchtopics.inference.folding import BlockFunction
from torchtopics.inference.spherical.sphere import unit_rows
from torchtopics.models.base import TopicModel
from torchtopics.ops.backends import Ops
from torchtopics.training.result import Result


def _result(topics: np.ndarray, objective: float, n_iter: int, seed: Any, **extras: np.ndarray) -> Result:
    """``topic_sizes_`` keeps the sums of scikit-learn's own topics. The proportions are filled in later."""
    sizes = np.maximum(topics.sum(axis=1), 1e-30)
    arrays = {
        "components_": (topics / sizes[:, None]).astype(np.float32),
        "doc_topic_": np.empty((0, len(topics)), np.float32),
        "topic_sizes_": sizes,
        "history_": np.array([objective]),
        **extras,
    }
    fitted = {name: array[None] for name, array in arrays.items()}
    return Result(fitted, np.array([n_iter]), n_iter, seed, "scikit-learn")


def _check_seed(random_state: Any) -> None:
    if random_state is not None:
        checks.whole("The seed (random_state)", random_state, 0, 2**32 - 1)


class NMF(TopicModel):
    """Least-squares NMF of tf-idf rows, its usual use on text. With the KL loss it would be PLSA."""

    _fitted_names = ("components_", "doc_topic_", "topic_sizes_", "word_weights_")
    device = "cpu"
    topic_sizes_: np.ndarray
    word_weights_: np.ndarray

    def __init__(self, n_topics: int = 10, *, max_iter: int = 200, random_state: int | None = None) -> None:
        self._store(locals())

    @property
    def objective_label(self) -> str:
        return "minus the error"

    def _check_settings(self) -> None:
        super()._check_settings()
        _check_seed(self.random_state)

    def _learn(self, corpus: Corpus, resume: PathLike | None) -> None:
        counts = corpus.counts.astype(np.float64)
        idf = TfidfTransformer().fit(counts).idf_
        own = decomposition.NMF(self.n_topics, max_iter=self.max_iter, random_state=self.random_state)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            own.fit(unit_rows(counts, idf))
        result = _result(
            own.components_, -own.reconstruction_err_, own.n_iter_, self.random_state, word_weights_=idf
        )
        self._adopt(result, corpus.vocabulary, corpus.origin.settings)
        self.doc_topic_ = self.infer(corpus.counts)

    def _proportions(self, ops: Ops) -> BlockFunction:
        topics = self.components_ * self.topic_sizes_[:, None]

        def apply(block: sp.csr_matrix) -> torch.Tensor:
            rows = unit_rows(block, self.word_weights_)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                weights, _, _ = decomposition.non_negative_factorization(
                    rows, H=topics, n_components=len(topics), update_H=False, max_iter=50, tol=0
                )
            weights = weights * self.topic_sizes_ + 1e-30
            return torch.from_numpy(weights / weights.sum(axis=1, keepdims=True)).float()[None]

        return apply


class VariationalLDA(TopicModel):
    """LDA by batch variational EM (Blei et al., 2003)."""

    _fitted_names = ("components_", "doc_topic_", "topic_sizes_")
    device = "cpu"
    alpha: float
    beta: float
    topic_sizes_: np.ndarray

    def __init__(
        self,
        n_topics: int = 10,
        *,
        alpha: float = 0.1,
        beta: float = 0.01,
        max_iter: int = 30,
        random_state: int | None = None,
    ) -> None:
        self._store(locals())

    def _check_settings(self) -> None:
        super()._check_settings()
        _check_seed(self.random_state)
        for name in "alpha", "beta":
            checks.number(name, getattr(self, name), 1e-6, 1)

    def _own_model(self) -> decomposition.LatentDirichletAllocation:
        return decomposition.LatentDirichletAllocation(
            self.n_topics,
            doc_topic_prior=self.alpha,
            topic_word_prior=self.beta,
            max_iter=self.max_iter,
            random_state=self.random_state,
        )

    def _learn(self, corpus: Corpus, resume: PathLike | None) -> None:
        own = self._own_model().fit(corpus.counts.astype(np.float64))
        bound = -np.log(own.bound_) * corpus.lengths.sum()
        self._adopt(
            _result(own.components_, bound, own.n_iter_, self.random_state),
            corpus.vocabulary,
            corpus.origin.settings,
        )
        self.doc_topic_ = self.infer(corpus.counts)

    def _proportions(self, ops: Ops) -> BlockFunction:
        own = self._own_model()
        own.components_ = self.components_ * self.topic_sizes_[:, None]
        own.doc_topic_prior_, own.n_features_in_ = self.alpha, self.n_features_in_
        own.exp_dirichlet_component_ = np.exp(digamma(own.components_) - digamma(self.topic_sizes_)[:, None])
        return lambda block: torch.from_numpy(own.transform(block.astype(np.float64))).float()[None]
