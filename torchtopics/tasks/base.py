"""What every task offers."""

from abc import ABC, abstractmethod
from copy import copy
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from torchtopics.corpus import Corpus
from torchtopics.corpus.text import is_missing
from torchtopics.errors import InputError
from torchtopics.models import checks
from torchtopics.models.inputs import to_corpus
from torchtopics.tasks import protocol

Metrics = dict[str, float]


class Task(ABC):
    """``run`` fits a model and scores it; ``evaluate`` scores one that was fitted on ``train``."""

    headline: ClassVar[str]  # the metric that a search goes by
    _scored: np.ndarray  # the documents or queries that the metrics are over

    def __init__(self, corpus: Any, seed: int) -> None:
        self.corpus, self.seed = to_corpus(corpus), checks.whole("seed", seed, 0, 2**32 - 1)

    @cached_property
    def train(self) -> Corpus:
        """The documents that the model learns from. It never sees labels or queries."""
        return self.corpus

    def run(self, model: Any) -> Metrics:
        return self.evaluate(protocol.fit(model, self.train))

    def evaluate(self, model: Any) -> Metrics:
        """The model's metrics, and its baselines'."""
        n_words = protocol.components(model).shape[1]
        if n_words != self.corpus.shape[1] or getattr(model, "vocabulary_", None) not in (
            None,
            self.corpus.vocabulary,
        ):
            raise InputError(
                "The model was fitted on another vocabulary. Fit it on task.train, or call task.run(model)."
            )
        return self._metrics(model) | self._baselines

    @abstractmethod
    def _metrics(self, model: Any) -> Metrics: ...

    @abstractmethod
    def _measure_baselines(self) -> Metrics: ...

    def _quick_metrics(self, model: Any) -> Metrics:
        """For curves during training."""
        return self._metrics(model)

    @cached_property
    def _baselines(self) -> Metrics:
        return self._measure_baselines()

    def _halves(self) -> tuple[Self, Self]:
        """A validation task and a test task, with the same training documents."""
        if len(self._scored) < 4:
            raise InputError("There is too little data to set half aside for validation.")
        _ = self.train
        shuffled = np.random.default_rng([self.seed, 1]).permutation(self._scored)
        halves = (copy(self), copy(self))
        for half, part in zip(halves, np.array_split(shuffled, 2), strict=True):
            half._scored = np.sort(part)
            vars(half).pop("_baselines", None)
        return halves


def class_numbers(corpus: Corpus, task: str) -> np.ndarray:
    """Each document's class, from 0, or -1 where its label is blank."""
    if corpus.labels is None:
        raise InputError(
            f"{task} needs labels, and this data set has none. For a file, set dataset.label_column."
        )
    names = np.array(["" if is_missing(label) else str(label) for label in corpus.labels.tolist()])
    distinct, numbers = np.unique(names, return_inverse=True)
    numbers = numbers - (distinct[0] == "")
    if numbers.max() < 1:
        raise InputError(f"{task} needs at least two different labels.")
    if numbers.max() + 1 > max((numbers >= 0).sum() / 2, 2):
        raise InputError(
            f"{task} needs classes, but there are {numbers.max() + 1:,} labels for {len(corpus):,} documents."
        )
    return np.asarray(numbers)
