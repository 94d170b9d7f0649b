"""Ad-hoc retrieval with topic-smoothed language models (Lu, Mei and Zhai, section 6)."""

import logging
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.stats import wilcoxon

from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import encode
from torchtopics.corpus.matrices import rows
from torchtopics.errors import InputError
from torchtopics.io.qrels import match_judgments
from torchtopics.models import checks
from torchtopics.tasks.base import Metrics, Result, Task
from torchtopics.tasks.protocol import Estimator, Topics
from torchtopics.tasks.ranking import DEPTH, average_precision, measure, rank, trec_eval, without
from torchtopics.tasks.scoring import Index, Query, TopicScorer, weighted_sum

logger = logging.getLogger(__name__)

_N_FOLDS = 5


class Grid(NamedTuple):
    """For each query, its ranking and average precision under every setting."""

    rankings: list[np.ndarray]  # (settings, depth) each; the depth is 0 if no word is known
    precision: np.ndarray  # (queries, settings)


@dataclass(frozen=True)
class Ranked(Result):
    """Arrays by query are in the order of ``rankings``."""

    rankings: dict[str, np.ndarray]  # behind `map`: each query's documents, best first
    precision: np.ndarray  # their average precision
    baseline_precision: np.ndarray  # the same without topics
    grid_map: np.ndarray  # (μ, λ): the MAP under each setting


def paired_p_value(first: np.ndarray, second: np.ndarray) -> float:
    """The two-sided Wilcoxon signed-rank test."""
    differences = np.round(first - second, 12)
    return float(wilcoxon(differences[differences != 0]).pvalue) if differences.any() else 1.0


def cross_validated(precision: np.ndarray) -> np.ndarray:
    """For each query, the setting that is best on the other folds; the middle one for a lone query."""
    folds = np.arange(len(precision)) % _N_FOLDS
    if len(precision) == 1:
        return np.array([precision.shape[1] // 2])
    return np.array([precision[folds != fold].mean(axis=0).argmax() for fold in range(_N_FOLDS)])[folds]


def _values(name: str, values: float | Sequence[float], least: float, most: float) -> list[float]:
    return [
        checks.number(name, value, least, most)
        for value in (values if isinstance(values, list | tuple) and values else [values])
    ]


class Retrieval(Task):
    """Rank by query likelihood with P(w|d) = (1 - λ) P_Dirichlet(w|d) + λ Σ_k θ_dk φ_kw.

    A model without word probabilities mixes the standardised cosine between the query and the
    document's topics with the standardised lexical score. Chains are averaged.

    Parameters
    ----------
    queries : dict from query id to text
    qrels : dict from query id to a dict from document id to grade
    mu, lambdas : number or list of numbers
        The values of μ and λ to choose from, by five-fold cross-validation over the queries.
    sample : float or int, optional
        Learn the topics on this share or number of the documents, and fold all of them in.
    """

    headline = "map"

    def __init__(
        self,
        corpus: Any,
        queries: Mapping[Any, str] | None,
        qrels: Mapping[Any, Mapping[Any, int]] | None,
        *,
        mu: float | Sequence[float] = (50, 100, 200, 300, 500, 1000),
        lambdas: float | Sequence[float] = (0.1, 0.2, 0.3, 0.5, 0.7),
        sample: float | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(corpus, seed)
        if not queries or not qrels:
            raise InputError(
                "Retrieval needs queries and judgments, and this data set has none. Use another task, "
                "a collection such as dataset=cranfield, or dataset.queries and dataset.qrels."
            )
        trec_eval()  # before any training
        if self.corpus.vocabulary is None:
            raise InputError("Retrieval needs words, and this data set has no vocabulary.")
        self._ids = list(self.corpus.ids)
        self._places = {name: place for place, name in enumerate(self._ids)}
        if len(self._places) < len(self._ids):
            repeated = next(name for place, name in enumerate(self._ids) if self._places[name] != place)
            raise InputError(f"Retrieval needs distinct document ids, and {repeated!r} occurs twice.")
        self.mu, self.lambdas = _values("mu", mu, 1e-3, 1e7), _values("lambdas", lambdas, 0, 1)
        self.sample = sample
        if isinstance(sample, int):
            checks.whole("sample", sample, 1)
        elif sample is not None:
            checks.number("sample", sample, 1e-9, 1)
        plain = {
            str(query): {str(doc): int(grade) for doc, grade in judged.items()}
            for query, judged in qrels.items()
        }
        texts, self.qrels = match_judgments(
            {str(query): text for query, text in queries.items()}, plain, self._ids
        )
        self._queries, self.scored = list(texts), np.arange(len(texts))
        queries_counts = encode(texts.values(), self.corpus.vocabulary, self.corpus.origin.settings)
        self._index, self._own_documents = (
            Index(self.corpus, queries_counts),
            self._same_documents(queries_counts),
        )
        self._run: dict[str, np.ndarray] | None = None

    def _same_documents(self, queries_counts: sp.csr_matrix) -> dict[int, int]:
        """For each query that is a document, in both id and words, that document's place."""
        same = {
            number: place
            for number, query in enumerate(self._queries)
            if (place := self._places.get(query)) is not None
            and not self.qrels[query].get(query)
            and not (queries_counts[number] != rows(self.corpus.counts, place, place + 1)).nnz
        }
        if same:
            logger.info(f"{len(same):,} queries are documents too, and are left out of their own rankings.")
        return same

    @cached_property
    def train(self) -> Corpus:
        n_docs = len(self.corpus)
        size = self.sample if isinstance(self.sample, int) else max(round((self.sample or 1) * n_docs), 1)
        if size >= n_docs:
            return self.corpus
        return self.corpus[np.sort(np.random.default_rng(self.seed).choice(n_docs, size, replace=False))]

    def _grid(self, rank_query: Callable[[Query], np.ndarray], n_settings: int) -> Grid:
        grid = Grid([], np.zeros((len(self.scored), n_settings)))
        for row, number in enumerate(self.scored):
            query = self._index.query(number)
            rankings = rank_query(query) if len(query.words) else np.zeros((n_settings, 0), np.int32)
            own = self._own_documents.get(number)
            grid.rankings.append(rankings if own is None else without(rankings, own))
            wanted = [doc for doc, grade in self.qrels[self._queries[number]].items() if grade > 0]
            relevant = np.zeros(len(self._ids), bool)
            relevant[[self._places[doc] for doc in wanted if doc in self._places]] = True
            grid.precision[row] = average_precision(grid.rankings[-1], relevant, len(wanted))
        return grid

    def _topic_grid(self, model: Topics) -> Grid:
        """Every μ with every λ, and last the topics alone."""
        scorer = TopicScorer(model, self.corpus, fold_in=len(self.train) < len(self.corpus))

        def rank_query(query: Query) -> np.ndarray:
            mix = scorer.mixer(query)
            settings = [*((mu, self.lambdas) for mu in self.mu), (self.mu[0], [1.0])]
            return np.concatenate(
                [rank(mix(self._index.dirichlet(query, mu), lambdas)) for mu, lambdas in settings]
            )

        return self._grid(rank_query, len(self.mu) * len(self.lambdas) + 1)

    def _rankings(self, grid: Grid, choices: Any) -> dict[str, np.ndarray]:
        chosen = zip(self.scored, grid.rankings, np.broadcast_to(choices, len(self.scored)), strict=True)
        return {self._queries[number]: rankings[choice] for number, rankings, choice in chosen}

    def _trec_measures(self, grid: Grid, choices: Any) -> dict[str, np.ndarray]:
        return measure(self._rankings(grid, choices), self.qrels, self._ids)

    def quick_metrics(self, model: Topics) -> Metrics:
        grid = self._topic_grid(model)
        return {
            name: float(values.mean())
            for name, values in self._trec_measures(grid, cross_validated(grid.precision[:, :-1])).items()
        }

    def measure(self, model: Topics) -> Ranked:
        grid = self._topic_grid(model)
        precision = grid.precision[:, :-1]
        choices, best = cross_validated(precision), int(precision.mean(axis=0).argmax())
        results = self._trec_measures(grid, choices)
        _, baseline_precision = self._once("lexical", self._without_topics)
        metrics = {name: float(values.mean()) for name, values in results.items()} | {
            "map_oracle": float(self._trec_measures(grid, best)["map"].mean()),
            "topics_only_map": float(self._trec_measures(grid, -1)["map"].mean()),
            "p_value": paired_p_value(results["map"], baseline_precision),
            "best_mu": self.mu[best // len(self.lambdas)],
            "best_lambda": self.lambdas[best % len(self.lambdas)],
            "n_queries": len(self.scored),
        }
        grid_map = precision.mean(axis=0).reshape(len(self.mu), -1)
        return Ranked(metrics, self._rankings(grid, choices), results["map"], baseline_precision, grid_map)

    def evaluate(self, model: Estimator) -> Metrics:
        """The model's metrics, and its baselines'. ``write_run`` then writes its rankings."""
        topics = self._checked(model)
        result = self.measure(topics)
        self._run = result.rankings
        return result.metrics | self.baselines(topics)

    def baselines(self, model: Topics) -> Metrics:
        metrics, _ = self._once("lexical", self._without_topics)
        return metrics

    def _without_topics(self) -> tuple[Metrics, np.ndarray]:
        """The baselines' metrics, and each query's average precision under the language model."""

        def rank_query(query: Query) -> np.ndarray:
            scores = [weighted_sum(query.weights, np.log(self._index.dirichlet(query, mu))) for mu in self.mu]
            return rank(np.stack([*scores, self._index.bm25(query)]))

        grid = self._grid(rank_query, len(self.mu) + 1)
        results = self._trec_measures(grid, cross_validated(grid.precision[:, :-1]))
        metrics = {f"baseline_{name}": float(values.mean()) for name, values in results.items()} | {
            "baseline_map_oracle": float(
                self._trec_measures(grid, grid.precision[:, :-1].mean(axis=0).argmax())["map"].mean()
            ),
            "bm25_map": float(self._trec_measures(grid, -1)["map"].mean()),
        }
        return metrics, results["map"]

    def write_run(self, path: str | os.PathLike[str]) -> None:
        """Write the rankings behind the last ``map`` as a TREC run. White space in an id becomes %20."""
        if self._run is None:
            raise InputError("There is no run to write: call run or evaluate first.")
        ids = [re.sub(r"\s", "%20", name) for name in self._ids]
        with Path(path).open("w", encoding="utf-8") as out:
            for query, docs in self._run.items():
                name = re.sub(r"\s", "%20", query)
                out.writelines(
                    f"{name} Q0 {ids[doc]} {place} {DEPTH + 1 - place} torchtopics\n"
                    for place, doc in enumerate(docs.tolist(), 1)
                )
