"""Classification: topics as features, beside words and beside both."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.preprocessing import StandardScaler, normalize
from threadpoolctl import threadpool_limits

from torchtopics import checks
from torchtopics.corpus import Corpus
from torchtopics.errors import InputError
from torchtopics.fitted.applied import Applied
from torchtopics.models import MovMF, TopicModel
from torchtopics.tasks.base import FEWEST_SCORED, Metrics, Result, Task, class_numbers, without_labels
from torchtopics.tasks.classifiers import Features, logistic_error, svm_error

_FEATURES = ("topics", "unigram", "combined")


class Classification(Task):
    """Fit topics on all documents without labels, then train a classifier on part of them.

    Parameters
    ----------
    protocol : "svm" or "logistic"
        Lu et al.: a Crammer-Singer SVM on θ or on normalised counts. Reisinger et al.: logistic
        regression on standardised θ or on unit tf-idf rows.
    train_fraction : float, optional
        The random share of documents with labels, but at least two for each class there is. By
        default 0.01 for "svm", and ten stratified folds for "logistic".
    repeats : int, optional
        Of the split (by default 5) or of the folds (1).
    tune_on_test : bool
        Choose the SVM's C on the test part, as the paper may have. The errors are then optimistic,
        and the metrics hold ``tuned_on_test``.
    features : list of "topics", "unigram" and "combined"
    """

    headline = "error"

    def __init__(
        self,
        corpus: Any,
        *,
        protocol: str = "svm",
        train_fraction: float | None = None,
        repeats: int | None = None,
        tune_on_test: bool = False,
        features: Sequence[str] = _FEATURES,
        seed: int = 0,
    ) -> None:
        super().__init__(corpus, seed)
        checks.one_of("protocol", protocol, ("svm", "logistic"))
        checks.flag("tune_on_test", tune_on_test)
        if tune_on_test and protocol != "svm":
            raise InputError("tune_on_test is for protocol=svm; logistic regression has a fixed C.")
        if isinstance(features, str) or "topics" not in features or not set(features) <= set(_FEATURES):
            raise InputError(
                f"features must be a list of topics and any of unigram and combined, not {features!r}."
            )
        fraction = 0.01 if train_fraction is None and protocol == "svm" else train_fraction
        self.train_fraction = (
            None if fraction is None else checks.number("train_fraction", fraction, 1e-6, 0.99)
        )
        self.repeats = (
            (1 if fraction is None else 5) if repeats is None else checks.whole("repeats", repeats, 1, 1000)
        )
        self.protocol, self.tune_on_test, self.features = protocol, tune_on_test, features
        self.classes = class_numbers(self.corpus, "Classification")
        self.scored = np.flatnonzero(self.classes >= 0)
        firsts = np.unique(self.corpus.originals[self.scored], return_index=True)[1]
        self.scored = self.scored[np.sort(firsts)]  # or a text's copy would give its label away
        if len(self.scored) < FEWEST_SCORED:
            raise InputError("Classification needs at least four different labelled documents.")

    @cached_property
    def train(self) -> Corpus:
        return without_labels(self.corpus)

    def _splits(self) -> list[tuple[np.ndarray, np.ndarray]]:
        rows, classes = self.scored, self.classes[self.scored]
        if self.train_fraction is None:
            folds = RepeatedStratifiedKFold(
                n_splits=min(10, np.bincount(classes).max()), n_repeats=self.repeats, random_state=self.seed
            )
            with warnings.catch_warnings(action="ignore"):  # of a class with fewer than ten members
                return [(rows[train], rows[test]) for train, test in folds.split(rows, classes)]
        n_train = min(
            max(round(self.train_fraction * len(rows)), 2 * (int(classes.max()) + 1)), len(rows) - 1
        )
        rng = np.random.default_rng(self.seed)
        return [
            (order[:n_train], order[n_train:])
            for order in (rng.permutation(rows) for _ in range(self.repeats))
        ]

    def training_error(self, model: TopicModel) -> float:
        """The tuned SVM's error on its own training part."""
        features = self._topics(model)
        errors = [
            svm_error(features, self.classes, *split, self.tune_on_test, on_train=True)
            for split in self._splits()
        ]
        return float(np.mean(errors))

    def _errors(self, features: Features) -> np.ndarray:
        """One for each split."""
        splits = self._splits()
        with threadpool_limits(1):  # these problems are too small to share among threads
            if self.protocol == "svm":
                return np.array(
                    [svm_error(features, self.classes, *split, self.tune_on_test) for split in splits]
                )
            return np.array([logistic_error(features, self.classes, *split) for split in splits])

    def _tfidf(self) -> sp.csr_matrix:
        return TfidfTransformer().fit_transform(self.corpus.counts.astype(np.float64))

    def _words(self) -> sp.csr_matrix:
        return (
            normalize(self.corpus.counts.astype(np.float64), "l1")
            if self.protocol == "svm"
            else self._tfidf()
        )

    def _scaled(self, features: np.ndarray) -> np.ndarray:
        features = features.astype(np.float64)
        return (
            features
            if self.protocol == "svm"
            else StandardScaler().fit_transform(features) / np.sqrt(features.shape[1])
        )

    def _topics(self, model: TopicModel) -> np.ndarray:
        return self._scaled(Applied(model, self.corpus).proportions())

    def quick_metrics(self, model: TopicModel) -> Metrics:
        errors = self._errors(self._topics(model))
        return {"error": float(errors.mean()), "error_std": float(errors.std())}

    def measure(self, model: TopicModel) -> Result:
        metrics = self.quick_metrics(model)
        if "combined" in self.features:
            both = sp.hstack([self._words(), self._topics(model)], format="csr")
            metrics["combined_error"] = float(self._errors(both).mean())
        if isinstance(model, MovMF) and (self.corpus.embeddings is not None or not model.reads_embeddings):
            metrics["cosine_error"] = float(self._errors(self._scaled(model.cosines(self.corpus))).mean())
        return Result(metrics | ({"tuned_on_test": 1} if self.tune_on_test else {}))

    def baselines(self, model: TopicModel) -> Metrics:
        if "unigram" not in self.features:
            return {}
        words = self._once("unigram", lambda: float(self._errors(self._words()).mean()))
        if self.protocol == "logistic":  # its words are tf-idf already
            return {"unigram_error": words, "tfidf_error": words}
        tfidf = self._once("tfidf", lambda: float(self._errors(self._tfidf()).mean()))
        return {"unigram_error": words, "tfidf_error": tfidf}
