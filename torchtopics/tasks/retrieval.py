"""Ad-hoc retrieval with topic-smoothed language models (Lu, Mei and Zhai, section 6)."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import wilcoxon

from torchtopics import checks
from torchtopics.corpus import Corpus
from torchtopics.errors import InputError
from torchtopics.fitted.applied import Applied
from torchtopics.io.collections import runs as run_files
from torchtopics.io.collections.qrels import match_judgments, unjudged_queries
from torchtopics.io.collections.runs import Run
from torchtopics.models import TopicModel
from torchtopics.tasks.base import Metrics, Result, Task
from torchtopics.tasks.foreign import Estimator, as_model
from torchtopics.tasks.ranker.hits import DEPTH, Hits, as_run, measure, trec_eval
from torchtopics.tasks.ranker.numbering import require_same_numbering
from torchtopics.tasks.ranker.queries import Collection
from torchtopics.tasks.ranker.scoring import Grid, Scorer, Setting
from torchtopics.tasks.ranker.topic_view import TopicView
from torchtopics.tasks.ranker.tuning import Relevant, Tuned

BASELINES = ("baseline", "no_topics", "bm25", "bm25_feedback")
_USUAL_WEIGHTS = (0.0, 0.3, 0.6)  # of BM25, and of feedback
_BM25 = Grid.of(Setting(lam=0, bm25=1))
_BM25_FEEDBACK = [
    replace(_BM25, feedbacks=(0, 0.2, 0.4, 0.6, 0.8), feedback_docs=n_docs, feedback_words=n_words)
    for n_docs in (3, 10)
    for n_words in (10, 30)
]

Values = float | Sequence[float]


class _System(NamedTuple):
    """A way of ranking, with its cross-validated results for the scored queries."""

    tuned: Tuned
    rankings: dict[str, Hits]
    results: dict[str, np.ndarray]  # trec_eval's measures by query

    def means(self, prefix: str = "") -> Metrics:
        return {f"{prefix}{name}": float(values.mean()) for name, values in self.results.items()}


@dataclass(frozen=True)
class Ranked(Result):
    """Arrays by query are in the order of ``queries``."""

    queries: list[str]
    precision: np.ndarray  # the average precision behind `map`
    baseline_precision: np.ndarray  # the same for query likelihood without topics
    grid_map: np.ndarray  # (μ, λ): the MAP under each, at the first weights of BM25 and feedback


def paired_p_value(first: np.ndarray, second: np.ndarray) -> float:
    """The two-sided Wilcoxon signed-rank test."""
    differences = np.round(first - second, 12)
    return float(wilcoxon(differences[differences != 0]).pvalue) if differences.any() else 1.0


def _values(name: str, values: Values, least: float, most: float) -> list[float]:
    return [
        checks.number(name, value, least, most)
        for value in (values if isinstance(values, list | tuple) and values else [values])
    ]


class Retrieval(Task):
    """Rank as ``Ranker`` does, with its settings chosen by five-fold cross-validation over the queries.

    Parameters
    ----------
    queries : dict from query id to text
    qrels : dict from query id to a dict from document id to grade
    mu, lambdas : number or list of numbers
        The values of μ and λ to choose from.
    bm25, feedback : number or list of numbers
        The same for those weights. With both 0, the score is the paper's formula.
    runs : list of paths, optional
        TREC run files of your own, to score beside ours.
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
        mu: Values = (50, 100, 200, 300, 500, 1000),
        lambdas: Values = (0.1, 0.2, 0.3, 0.5, 0.7),
        bm25: Values | None = None,
        feedback: Values | None = None,
        runs: Sequence[str | os.PathLike[str]] | None = None,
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
        self._collection = collection = Collection(self.corpus)
        self.mu, self.lambdas = _values("mu", mu, 1e-3, 1e7), _values("lambdas", lambdas, 0, 1)
        self.bm25 = _values("bm25", _USUAL_WEIGHTS if bm25 is None else bm25, 0, 1)
        self.feedback = _values("feedback", _USUAL_WEIGHTS if feedback is None else feedback, 0, 1)
        self._grid = Grid(tuple(self.mu), tuple(self.lambdas), tuple(self.bm25), tuple(self.feedback))
        self.sample = sample
        if isinstance(sample, int):
            checks.whole("sample", sample, 1)
        elif sample is not None:
            checks.number("sample", sample, 1e-9, 1)
        plain = {
            str(query): {str(doc): int(grade) for doc, grade in judged.items()}
            for query, judged in qrels.items()
        }
        given = {str(query): text for query, text in queries.items()}
        texts, self.qrels = match_judgments(given, plain, collection.ids)
        self._names, self.scored, self._unjudged = (
            list(texts),
            np.arange(len(texts)),
            unjudged_queries(given, texts),
        )
        require_same_numbering(collection, self._unjudged | texts, self.qrels)
        self._queries = collection.read(texts, lambda query: not self.qrels[query].get(query))
        self._users_runs = self._read_runs([runs] if isinstance(runs, str | os.PathLike) else runs or [])
        self._evaluated: dict[str, _System] = {}

    def _read_runs(self, paths: Sequence[str | os.PathLike[str]]) -> dict[str, Run]:
        names = [Path(str(path).removesuffix(".gz")).stem for path in paths]
        names = [
            f"{Path(path).absolute().parent.name}_{name}" if names.count(name) > 1 else name
            for name, path in zip(names, paths, strict=True)
        ]
        if len(set(names)) < len(names):
            raise InputError(
                f"Runs go by their files' names, and two are called {max(names, key=names.count)}."
            )
        return {
            name: run_files.read_run(path, self.qrels, self._collection.ids)
            for name, path in zip(names, paths, strict=True)
        }

    @cached_property
    def train(self) -> Corpus:
        n_docs = len(self.corpus)
        size = self.sample if isinstance(self.sample, int) else max(round((self.sample or 1) * n_docs), 1)
        if size >= n_docs:
            return self.corpus
        return self.corpus[np.sort(np.random.default_rng(self.seed).choice(n_docs, size, replace=False))]

    @property
    def _scored_names(self) -> list[str]:
        return [self._names[number] for number in self.scored]

    def _measures(self, run: Run) -> dict[str, np.ndarray]:
        return measure(run, {query: self.qrels[query] for query in self._scored_names})

    def _measured(self, rankings: dict[str, Hits]) -> dict[str, np.ndarray]:
        """No measure depends on what follows the last judged document, so trec_eval need not read that."""
        places, shortened = self._collection.places, {}
        for query, (docs, scores) in rankings.items():
            judged = np.array([places.get(doc, -1) for doc in self.qrels[query]])
            end = 1 + np.flatnonzero((docs[:, None] == judged).any(axis=1)).max(initial=0)
            shortened[query] = Hits(docs[:end], scores[:end])
        return self._measures(as_run(shortened, self._collection.ids))

    def _system(self, scorer: Scorer, grids: Sequence[Grid], cautious: bool = True) -> _System:
        places, relevant = self._collection.places, []
        for query in self._scored_names:
            wanted = [doc for doc, grade in self.qrels[query].items() if grade > 0]
            relevant.append(Relevant([places[doc] for doc in wanted if doc in places], len(wanted)))
        tuned = Tuned(scorer, self._queries.take(self.scored), relevant, grids, cautious)
        rankings = dict(zip(self._scored_names, tuned.rankings(), strict=True))
        return _System(tuned, rankings, self._measured(rankings))

    def _with_topics(self, model: TopicModel) -> _System:
        view = TopicView.of(Applied(model, self.corpus), self._collection)
        return self._system(Scorer(self._collection.corpus, view, model.runtime()), [self._grid])

    def _baseline(self, name: str, model: TopicModel) -> _System:
        no_topics = replace(self._grid, lambdas=(0,))
        grids = {
            "baseline": [replace(no_topics, bm25s=(0,), feedbacks=(0,))],
            "no_topics": [no_topics],
            "bm25": [_BM25],
            "bm25_feedback": _BM25_FEEDBACK,
        }[name]
        scorer = Scorer(self._collection.corpus, None, model.runtime())
        return self._once(tuple(grids), lambda: self._system(scorer, grids, cautious=name == "no_topics"))

    def _map_under(self, system: _System, setting: Setting) -> float:
        rankings = dict(zip(self._scored_names, system.tuned.under(setting), strict=True))
        return float(self._measured(rankings)["map"].mean())

    def quick_metrics(self, model: TopicModel) -> Metrics:
        return self._with_topics(model).means()

    def measure(self, model: TopicModel) -> Ranked:
        return self._result(self._with_topics(model), model)

    def _result(self, ours: _System, model: TopicModel) -> Ranked:
        best, precision = ours.tuned.oracle, ours.results["map"]
        baseline, no_topics = (
            self._baseline(name, model).results["map"] for name in ("baseline", "no_topics")
        )
        metrics = ours.means() | {
            "map_oracle": float(ours.tuned.precision.mean(axis=0).max()),
            "topics_only_map": self._map_under(ours, Setting(lam=1, bm25=0)),
            "p_value": paired_p_value(precision, baseline),
            "no_topics_p_value": paired_p_value(precision, no_topics),
            "best_mu": best.mu,
            "best_lambda": best.lam,
            "best_bm25": best.bm25,
            "best_feedback": best.feedback,
            "n_queries": len(self.scored),
        }
        grid_map = ours.tuned.precision.mean(axis=0).reshape(len(self.mu), len(self.lambdas), -1)[..., 0]
        return Ranked(metrics, self._scored_names, precision, baseline, grid_map)

    def evaluate(self, model: Estimator) -> Metrics:
        """The metrics of the model, the baselines and your runs. ``write_run`` then writes the rankings."""
        topics = as_model(model)
        ours = self._with_topics(topics)
        self._evaluated = {"torchtopics": ours} | {name: self._baseline(name, topics) for name in BASELINES}
        metrics = self._result(ours, topics).metrics | self.baselines(topics)
        others = {name: self._evaluated[name].results for name in ("bm25", "bm25_feedback")}
        others |= {f"run_{name}": self._measures(run) for name, run in self._users_runs.items()}
        for name, results in others.items():
            metrics |= {f"{name}_{key}": float(values.mean()) for key, values in results.items()}
            metrics[f"{name}_p_value"] = paired_p_value(ours.results["map"], results["map"])
        return metrics

    def baselines(self, model: TopicModel) -> Metrics:
        baseline = self._baseline("baseline", model)
        metrics = baseline.means("baseline_")
        metrics["baseline_map_oracle"] = float(baseline.tuned.precision.mean(axis=0).max())
        return metrics | {f"{name}_map": self._baseline(name, model).means()["map"] for name in BASELINES}

    def write_run(self, path: str | os.PathLike[str], system: str = "torchtopics") -> None:
        """Write the rankings behind the last ``map`` as a TREC run, or those of a baseline.

        ``system`` may be "baseline", "no_topics", "bm25" or "bm25_feedback". Unjudged queries are ranked
        under the setting that all the judged ones choose.
        """
        if not self._evaluated:
            raise InputError("There is no run to write: call run or evaluate first.")
        checks.one_of("system", system, self._evaluated)
        tuned, rankings, _ = self._evaluated[system]
        if self._unjudged:
            queries = self._collection.read(self._unjudged, lambda query: True)
            found = tuned.scorer.rank(queries, tuned.for_new_queries, DEPTH)
            rankings = rankings | dict(zip(self._unjudged, found, strict=True))
        run_files.write_run(path, as_run(rankings, self._collection.ids), system)
