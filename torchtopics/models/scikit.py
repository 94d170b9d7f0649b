"""scikit-learn's NMF and variational LDA, for ``model=nmf`` and ``model=lda_variational``.

In Python the tasks take scikit-learn's estimators as they are. These wrappers add what the
command line needs: a vocabulary, text settings and a model file.
"""

import warnings
from copy import copy
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from scipy.special import digamma
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer

from torchtopics import checks
from torchtopics.core.inference.folding import BlockFunction
from torchtopics.core.inference.spherical.sphere import unit_rows
from torchtopics.core.ops.backends import Ops
from torchtopics.core.tables import Tables
from torchtopics.core.training.result import Result
from torchtopics.corpus import Corpus
from torchtopics.errors import InputError
from torchtopics.fitted.arrays import Array, add
from torchtopics.fitted.fit import Fit
from torchtopics.fitted.trained import Trained
from torchtopics.io.model_file import PathLike
from torchtopics.models.base import TopicModel
from torchtopics.models.workbench import annotated


class _Wrapped(TopicModel):
    device = "cpu"
    topic_sizes_ = Array("K", merge=add, gives_sizes=True)  # the sums of scikit-learn's own topics

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.random_state is not None:
            checks.whole("The seed (random_state)", self.random_state, 0, 2**32 - 1)

    def _fitted(self, corpus: Corpus) -> Fit:
        raise NotImplementedError

    def _learn(self, corpus: Corpus, resume: PathLike | None, initial_topics: Any) -> Fit:
        if resume is not None or initial_topics is not None:
            raise InputError(f"{type(self).__name__} takes neither resume nor initial_topics.")
        return annotated(self, self._fitted(corpus), corpus)

    def _fit_of(self, corpus: Corpus, own: Any, objective: float, **extras: np.ndarray) -> Fit:
        sizes = np.maximum(own.components_.sum(axis=1), 1e-30)
        arrays = {
            "components_": (own.components_ / sizes[:, None]).astype(np.float32),
            "doc_topic_": np.empty((0, len(sizes)), np.float32),
            "topic_sizes_": sizes,
            "history_": np.array([objective]),
            **extras,
        }
        fitted = {name: array[None] for name, array in arrays.items()}
        result = Result(
            Tables(fitted), np.array([own.n_iter_]), own.n_iter_, self.random_state, "scikit-learn"
        )
        fit = Fit(result, corpus.vocabulary, corpus.origin.settings, Trained.on(corpus, None))
        return fit.with_arrays(fitted | {"doc_topic_": copy(self).adopt(fit).infer(corpus.counts)[None]})


class NMF(_Wrapped):
    """Least-squares NMF of tf-idf rows, its usual use on text. With the KL loss it would be PLSA."""

    word_weights_ = Array("V")

    def __init__(self, n_topics: int = 10, *, max_iter: int = 200, random_state: int | None = None) -> None:
        self.n_topics, self.max_iter, self.random_state = n_topics, max_iter, random_state

    def _fitted(self, corpus: Corpus) -> Fit:
        counts = corpus.counts.astype(np.float64)
        idf = TfidfTransformer().fit(counts).idf_
        own = decomposition.NMF(self.n_topics, max_iter=self.max_iter, random_state=self.random_state)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            own.fit(unit_rows(counts, idf))
        return self._fit_of(corpus, own, -own.reconstruction_err_, word_weights_=idf)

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


class VariationalLDA(_Wrapped):
    """LDA by batch variational EM (Blei et al., 2003)."""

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
        self.n_topics, self.alpha, self.beta = n_topics, alpha, beta
        self.max_iter, self.random_state = max_iter, random_state

    def _check_settings(self) -> None:
        super()._check_settings()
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

    def _fitted(self, corpus: Corpus) -> Fit:
        own = self._own_model().fit(corpus.counts.astype(np.float64))
        return self._fit_of(corpus, own, -np.log(own.bound_) * corpus.lengths.sum())

    def _proportions(self, ops: Ops) -> BlockFunction:
        own = self._own_model()
        own.components_ = self.components_ * self.topic_sizes_[:, None]
        own.doc_topic_prior_, own.n_features_in_ = self.alpha, self.n_features_in_
        own.exp_dirichlet_component_ = np.exp(digamma(own.components_) - digamma(self.topic_sizes_)[:, None])
        return lambda block: torch.from_numpy(own.transform(block.astype(np.float64))).float()[None]
