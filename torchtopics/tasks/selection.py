"""Choosing the number of topics and α on validation data."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import clone

from torchtopics.errors import InputError
from torchtopics.models import LDA, SAM, TopicModel
from torchtopics.report.plots import search_figure
from torchtopics.tasks.base import Metrics, Task
from torchtopics.tasks.foreign import Estimator, trainable
from torchtopics.tasks.topics import TopicQuality

logger = logging.getLogger(__name__)

_FLAT_SHARE, _FLAT = 0.02, 0.01  # differences that another seed or split often reverses


@dataclass(frozen=True)
class Choice:
    metric: str
    table: list[dict[str, Any]]  # a row for each candidate: its settings and its metrics
    best: dict[str, Any]  # the winner's settings

    @property
    def ties(self) -> list[dict[str, Any]]:
        """The other settings within 2% of the best perplexity, or within 0.01 of another metric's best."""
        scored = [({name: row[name] for name in self.best}, row[self.metric]) for row in self.table]
        best = next(score for settings, score in scored if settings == self.best)
        margin = _FLAT_SHARE * best if self.metric.endswith("perplexity") else _FLAT
        return [
            settings for settings, score in scored if settings != self.best and abs(score - best) <= margin
        ]

    def plot(self) -> Any:
        """The metric against the candidates, as a matplotlib figure."""
        return search_figure(self.table, self.metric, self.best)


@dataclass(frozen=True)
class SearchResult(Choice):
    model: Estimator  # the winner, refitted on all documents
    test_metrics: Metrics  # the winner's, on the half of the data that did not choose it


def _distinct(values: list[Any]) -> list[Any]:
    return [value for place, value in enumerate(values) if value not in values[:place]]


def candidates(
    model: Estimator, n_topics: Sequence[int] | None, alpha: Sequence[float] | None
) -> list[dict[str, Any]]:
    """Every combination, checked before any is fitted."""
    size = "n_topics" if isinstance(model, TopicModel) else "n_components"
    grid = {
        name: _distinct(np.atleast_1d(values).tolist())
        for name, values in ((size, n_topics), ("alpha", alpha))
        if values is not None
    }
    if not grid or not all(grid.values()):
        raise InputError("A search needs values of n_topics, of alpha, or of both.")
    if unknown := set(grid) - set(clone(model).get_params()):
        raise InputError(f"{type(model).__name__} has no {unknown.pop()} to search.")
    settings = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    for each in settings if isinstance(model, TopicModel) else ():
        clone(model).set_params(**each).check()
    return settings


def _fit_row(model: Estimator, row: list[dict[str, Any]], task: Task) -> Sequence[TopicModel]:
    """Candidates that differ only in α run as the chains of one fit. "auto" gives them no vote."""
    if isinstance(model, TopicModel) and model.get_params().get("n_starts") == "auto":
        model = clone(model).set_params(n_starts=1)
    if (
        len(row) > 1
        and isinstance(model, LDA | SAM)
        and model.n_chains == 1
        and not getattr(task, "consensus", False)
    ):
        alphas = [[each["alpha"]] for each in row]
        batch: TopicModel = clone(model).set_params(**row[0] | {"alpha": alphas, "n_chains": len(row)})
        return batch.fit(task.train).chains_
    return [trainable(clone(model).set_params(**each)).fit(task.train) for each in row]


def _warn_of_edges(settings: list[dict[str, Any]], best: dict[str, Any]) -> None:
    for name, value in best.items():
        tried = sorted({each[name] for each in settings if not isinstance(each[name], str)})
        is_least_possible = name != "alpha" and value == 1
        if len(tried) > 1 and value in (tried[0], tried[-1]) and not is_least_possible:
            end, beyond = ("smallest", "smaller") if value == tried[0] else ("largest", "larger")
            warnings.warn(
                f"The best {name}, {value}, is the {end} tried: at the edge of the grid. "
                f"Try {beyond} ones too.",
                stacklevel=4,
            )


def _in_words(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items())


def _warn_if_flat(choice: Choice) -> None:
    if ties := choice.ties:
        advice = ' n_topics="auto" counts the topics that recur.' * any(
            each.get("n_topics") != choice.best.get("n_topics") for each in ties
        )
        warnings.warn(
            f"The curve of {choice.metric} is flat: {'; '.join(map(_in_words, ties[:5]))} did about as "
            f"well as {_in_words(choice.best)}, and another seed may choose differently.{advice}",
            stacklevel=4,
        )


class Trials:
    """The candidates, fitted and scored a few at a time. ``table`` has the rows that are known already."""

    def __init__(
        self,
        model: Estimator,
        validation: Task,
        settings: list[dict[str, Any]],
        metric: str | None,
        table: Sequence[dict[str, Any]] = (),
    ) -> None:
        self._model, self._validation, self._settings, self._metric = model, validation, settings, metric
        self.table = list(table)
        self.winner: TopicModel | None = None  # the best one's fit, unless its row was known

    @property
    def are_done(self) -> bool:
        return len(self.table) == len(self._settings)

    @property
    def metric(self) -> str:
        headline, known = self._validation.headline, self.table[0].keys() - self._settings[0].keys()
        metric = self._metric or (headline if headline in known else "npmi")
        if metric not in known:
            raise InputError(
                f"This task and model have no metric {metric!r}. Use one of: {', '.join(sorted(known))}."
            )
        return metric

    @property
    def _best(self) -> int:
        scores = np.array([row[self.metric] for row in self.table])
        merits = -scores if self.metric.endswith(("error", "perplexity")) else scores
        return int(np.nan_to_num(merits, nan=-np.inf).argmax())

    def try_next(self) -> None:
        """All values of α for the next number of topics."""
        row = self._settings[len(self.table) :][: len({each.get("alpha") for each in self._settings})]
        for each, fitted in zip(row, _fit_row(self._model, row, self._validation), strict=True):
            self.table.append(each | self._validation.measure(fitted).metrics)
            logger.info(f"{_in_words(each)}: {self.metric} {self.table[-1][self.metric]:.4f}")
            if self._best == len(self.table) - 1:
                self.winner = fitted

    def choice(self) -> Choice:
        while not self.are_done:
            self.try_next()
        _warn_of_edges(self._settings, self._settings[self._best])
        _warn_if_flat(choice := Choice(self.metric, self.table, self._settings[self._best]))
        return choice


def search(
    model: Estimator,
    data: Any,
    *,
    n_topics: Sequence[int] | None = None,
    alpha: Sequence[float] | None = None,
    metric: str | None = None,
    cluster: str | None = None,
) -> SearchResult:
    """Try every combination of ``n_topics`` and ``alpha``, and refit the best.

    Half of the task's queries, labels or held-out documents choose; the other half gives ``test_metrics``.

    Parameters
    ----------
    data : documents or a task
        Documents are judged by ``TopicQuality``, a fifth of them held out.
    metric : str, optional
        Any of the task's metrics. By default its headline: perplexity (NPMI for a model without
        word probabilities), map, nmi or error.
    cluster : str, optional
        A column whose documents are held out together. Otherwise passages of one speech, on both sides of the
        split, reward topics that only remember that speech.
    """
    if cluster is not None and isinstance(data, Task):
        raise InputError(
            "A task has made its split already. Give cluster to TopicQuality, or pass documents."
        )
    task = data if isinstance(data, Task) else TopicQuality(data, held_out=0.2, cluster=cluster)
    validation, test = task.halves()
    trials = Trials(model, validation, candidates(model, n_topics, alpha), metric)
    choice = trials.choice()
    assert trials.winner is not None
    refitted = clone(model).set_params(**choice.best)
    trainable(refitted).fit(task.corpus)
    return SearchResult(choice.metric, choice.table, choice.best, refitted, test.evaluate(trials.winner))
