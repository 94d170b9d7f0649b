"""scikit-learn's NMF and variational LDA, for ``model=nmf`` and ``model=lda_variational``.

In Python the tasks take scikit-learn's estimators as they are. These wrappers add what the
command line needs: a vocabulary, text settings and a model file.
"""

import warnings
from abc import abstractmethod
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import digamma
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer

from torchtopics.inference.spherical.sphere import unit_rows
from torchtopics.models import checks
from torchtopics.models.estimator import Estimator
from torchtopics.models.inputs import require_counts, to_corpus


class ScikitModel(Estimator):
    _has_probabilities = True
    topic_sizes_: np.ndarray  # the sums of scikit-learn's own, unnormalised topics

    def fit(self, X: Any, y: Any = None, *, resume: None = None) -> Self:
        self._check_settings()
        corpus = to_corpus(X)
        self._check_corpus(corpus)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            topics, extras, objective, n_iter = self._train(corpus.counts.astype(np.float64))
        sizes = np.maximum(topics.sum(axis=1), 1e-30)
        arrays = {
            "components_": (topics / sizes[:, None]).astype(np.float32),
            "topic_sizes_": sizes,
            **extras,
        }
        arrays = {name: array[None] for name, array in (arrays | {"history_": np.array([objective])}).items()}
        self._adopt(
            arrays,
            corpus.vocabulary,
            corpus._settings,
            self.random_state,
            n_iter,
            np.array([n_iter]),
            "scikit-learn",
        )
        self.doc_topic_ = self._infer(corpus.counts)
        return self

    def _check_settings(self) -> None:
        checks.whole("n_topics", self.n_topics, 1, 2**15 - 1)
        checks.whole("max_iter", self.max_iter, 1)
        if self.random_state is not None:
            checks.whole("The seed (random_state)", self.random_state, 0, 2**32 - 1)

    def _check_corpus(self, corpus: Any) -> None:
        require_counts(corpus.counts, type(self).__name__, whole=False)
        super()._check_corpus(corpus)

    @property
    def _raw_topics(self) -> np.ndarray:
        return np.asarray(self.components_ * self.topic_sizes_[:, None])

    @abstractmethod
    def _train(self, counts: sp.csr_matrix) -> tuple[np.ndarray, dict[str, np.ndarray], float, int]: ...


class NMF(ScikitModel):
    """Least-squares NMF of tf-idf rows, its usual use on text. With the KL loss it would be PLSA."""

    _stored_name = "NMF"
    _fitted_names = ("components_", "doc_topic_", "topic_sizes_", "word_weights_")
    word_weights_: np.ndarray

    def __init__(self, n_topics: int = 10, *, max_iter: int = 200, random_state: int | None = None) -> None:
        self._store(locals())

    def _train(self, counts: sp.csr_matrix) -> tuple[np.ndarray, dict[str, np.ndarray], float, int]:
        idf = TfidfTransformer().fit(counts).idf_
        model = decomposition.NMF(self.n_topics, max_iter=self.max_iter, random_state=self.random_state).fit(
            unit_rows(counts, idf)
        )
        return model.components_, {"word_weights_": idf}, -model.reconstruction_err_, model.n_iter_

    def _infer(self, counts: sp.csr_matrix) -> np.ndarray:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            weights, _, _ = decomposition.non_negative_factorization(
                unit_rows(counts, self.word_weights_),
                H=self._raw_topics,
                n_components=self.n_topics,
                update_H=False,
                max_iter=50,
                tol=0,
            )
        weights = weights * self.topic_sizes_ + 1e-30
        return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


class VariationalLDA(ScikitModel):
    """LDA by batch variational EM (Blei et al., 2003)."""

    _stored_name = "VariationalLDA"
    _fitted_names = ("components_", "doc_topic_", "topic_sizes_")
    alpha: float
    beta: float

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
        for name in "alpha", "beta":
            checks.number(name, getattr(self, name), 1e-6, 1)

    def _model(self) -> Any:
        return decomposition.LatentDirichletAllocation(
            self.n_topics,
            doc_topic_prior=self.alpha,
            topic_word_prior=self.beta,
            max_iter=self.max_iter,
            random_state=self.random_state,
        )

    def _train(self, counts: sp.csr_matrix) -> tuple[np.ndarray, dict[str, np.ndarray], float, int]:
        model = self._model().fit(counts)
        return model.components_, {}, -np.log(model.bound_) * counts.sum(), model.n_iter_

    def _infer(self, counts: sp.csr_matrix) -> np.ndarray:
        model = self._model()
        model.components_ = self._raw_topics
        model.doc_topic_prior_ = self.alpha
        model.n_features_in_ = self.n_features_in_
        model.exp_dirichlet_component_ = np.exp(
            digamma(model.components_) - digamma(self.topic_sizes_)[:, None]
        )
        return np.asarray(model.transform(counts.astype(np.float64)), np.float32)
