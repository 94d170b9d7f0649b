"""What every task offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np

from torchtopics import checks
from torchtopics.corpus import Corpus
from torchtopics.corpus.text.settings import is_missing
from torchtopics.errors import InputError
from torchtopics.fitted.inputs import to_corpus
from torchtopics.models import TopicModel
from torchtopics.tasks.foreign import Estimator, as_model, trainable

Metrics = dict[str, float]
T = TypeVar("T")
FEWEST_SCORED = 4  # documents or queries, so that they can be halved


@dataclass(frozen=True)
class Result:
    """What a task measured. A task that has more to tell extends it."""

    metrics: Metrics


class Task(ABC):
    """``run`` fits a model and scores it; ``evaluate`` scores one that is fitted already."""

    headline: ClassVar[str]  # the metric that a search goes by
    scored: np.ndarray  # the documents or queries that the metrics are over

    def __init__(self, corpus: Any, seed: int) -> None:
        self.corpus, self.seed = to_corpus(corpus), checks.whole("seed", seed, 0, 2**32 - 1)

    @cached_property
    def train(self) -> Corpus:
        """Documents that a model may learn from, without seeing what it is tested on."""
        return self.corpus

    @property
    def final_train(self) -> Corpus:
        """Those for the model that the user keeps."""
        return self.train

    def run(self, model: Estimator) -> Metrics:
        """Fit the model, and evaluate it."""
        return self.evaluate(trainable(model).fit(self.final_train))

    def evaluate(self, model: Estimator) -> Metrics:
        """The model's metrics, and its baselines'."""
        topics = as_model(model)
        return self.measure(topics).metrics | self.baselines(topics)

    def prepare(self, model: TopicModel) -> None:  # noqa: B027
        """Make any further fit that ``evaluate`` needs. In a distributed run, every rank calls this."""

    @abstractmethod
    def measure(self, model: TopicModel) -> Result:
        """The model's own metrics, with whatever details the task has."""

    def quick_metrics(self, model: TopicModel) -> Metrics:
        """For curves during training."""
        return self.measure(model).metrics

    @abstractmethod
    def baselines(self, model: TopicModel) -> Metrics:
        """The metrics without topics that this model is compared with. Each is computed once."""

    @cached_property
    def _memo(self) -> dict[Hashable, Any]:
        return {}

    def _once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Remember a baseline, which holds for as long as the same items are scored."""
        key = key, self.scored.tobytes()
        if key not in self._memo:
            self._memo[key] = compute()
        return cast(T, self._memo[key])

    def halves(self) -> tuple[Self, Self]:
        """A validation task and a test task, with the same training documents."""
        if len(self.scored) < FEWEST_SCORED:
            raise InputError("There is too little data to set half aside for validation.")
        shuffled = np.random.default_rng([self.seed, 1]).permutation(self.scored)
        halves = (copy(self), copy(self))
        for half, part in zip(halves, np.array_split(shuffled, 2), strict=True):
            half.scored, half.train = np.sort(part), self.train
        return halves


def without_labels(corpus: Corpus) -> Corpus:
    """Also without any column of the metadata that is the labels, under whatever names."""
    hidden = copy(corpus)
    hidden.labels = None
    if corpus.labels is not None and corpus.has_metadata:
        import pandas as pd

        groups, frame = pd.Series(corpus.labels).astype(str).factorize()[0], corpus.metadata
        differs = [
            not np.array_equal(column.astype(str).factorize()[0], groups) for _, column in frame.items()
        ]
        hidden.metadata = frame.loc[:, differs]
    return hidden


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
