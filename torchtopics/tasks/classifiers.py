"""The two papers' classifiers, each as the error of one training and test split."""

import warnings
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.svm import LinearSVC

from torchtopics.core.matrices import distinct

C_VALUES = (1.0, 10.0, 100.0, 1000.0)
Features: TypeAlias = np.ndarray | sp.csr_matrix


def _error(
    classifier: LinearSVC | LogisticRegression,
    features: Features,
    classes: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
) -> float:
    known, unknown = features[train], features[test]
    if sp.issparse(known):  # a word that is not in the training part gets no weight
        used = distinct(known.indices)
        known, unknown = known[:, used], unknown[:, used]
    if len(np.unique(classes[train])) == 1 or not known.shape[1]:
        return float(np.mean(classes[test] != np.bincount(classes[train]).argmax()))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        return float(np.mean(classifier.fit(known, classes[train]).predict(unknown) != classes[test]))


def _svm_error_at(
    c: float, features: Features, classes: np.ndarray, train: np.ndarray, test: np.ndarray
) -> float:
    return _error(
        LinearSVC(C=c, multi_class="crammer_singer", tol=0.1, random_state=0), features, classes, train, test
    )


def svm_error(
    features: Features,
    classes: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
    tune_on_test: bool,
    on_train: bool = False,
) -> float:
    """A Crammer-Singer linear SVM, with C chosen by three folds of the training part, or on the test part."""

    def error(c: float, fitted: np.ndarray, scored: np.ndarray) -> float:
        return _svm_error_at(c, features, classes, fitted, scored)

    if tune_on_test:
        least, best = min((error(c, train, test), c) for c in C_VALUES)
        return error(best, train, train) if on_train else least
    folds = list(KFold(min(3, len(train))).split(train))
    best = min(C_VALUES, key=lambda c: sum(error(c, train[a], train[b]) for a, b in folds))
    return error(best, train, train if on_train else test)


def logistic_error(features: Features, classes: np.ndarray, train: np.ndarray, test: np.ndarray) -> float:
    return _error(LogisticRegression(C=100, max_iter=300), features, classes, train, test)
