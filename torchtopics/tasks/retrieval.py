"""Ad-hoc retrieval with topic-smoothed language models (Lu, Mei and Zhai, section 6)."""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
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
from torchtopics.models.shared.encoders import Encoder, check_encoder
from torchtopics.tasks.base import Metrics, Result, Task
from torchtopics.tasks.foreign import Estimator, as_model
from torchtopics.tasks.ranker.families import BM25, BM25_FEEDBACK, Choices
from torchtopics.tasks.ranker.hits import DEPTH, Hits, as_run, measure, trec_eval
from torchtopics.tasks.ranker.numbering import require_same_numbering
from torchtopics.tasks.ranker.queries import Collection, Queries
from torchtopics.tasks.ranker.scoring import Scorer
from torchtopics.tasks.ranker.settings import DENSE, Grid, Setting, usual_setting
from torchtopics.tasks.ranker.topic_view import TopicView
from torchtopics.tasks.ranker.tuning import Relevant, Tried, Tuned

BASELINES = ("baseline", "no_topics", "bm25", "bm25_feedback")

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


def _values(name: str, values: Values | None, least: float = 0, most: float = 1) -> list[float] | None:
    if values is None:
        return None
    listed = values if isinstance(values, list | tuple) and values else [values]
    return list(dict.fromkeys(checks.number(name, value, least, most) for value in listed))


class Retrieval(Task):
    """Rank as ``Ranker`` does, with its settings chosen by five-fold cross-validation over the queries.

    Parameters
    ----------
    queries : dict from query id to text
    qrels : dict from query id to a dict from document id to grade
    mu, lambdas, bm25, feedback, dense : number or list of numbers, optional
        The values to choose from, for the settings of ``Ranker``. If none is given, the baselines are among
        the choices too. With ``bm25=0, feedback=0``, the score is the paper's formula.
    encoder : as for ``Ranker``
        The search without topics uses its embeddings too, so the topics must add to both.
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
        mu: Values | None = None,
        lambdas: Values | None = None,
        bm25: Values | None = None,
        feedback: Values | None = None,
        dense: Values | None = None,
        encoder: Encoder | None = None,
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
        check_encoder(encoder, "")
        self._encoder, self._choices = (
            encoder,
            Choices(
                mu=_values("mu", mu, 1e-3, 1e7),
                lam=_values("lambdas", lambdas),
                bm25=_values("bm25", bm25),
                dense=_values("dense", dense),
                feedback=_values("feedback", feedback),
            ),
        )
        self.mu, self.lambdas = list(self._choices.mus), list(self._choices.lambdas)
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
        self._texts = texts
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

    def _encoding(self, model: TopicModel) -> Hashable:
        """What the embeddings depend on."""
        return (
            id(self._encoder)
            if self._encoder
            else (str(getattr(model, "encoder_", "")), getattr(model, "prompt", ""))
        )

    def _reading(self, model: TopicModel) -> tuple[Collection, Queries]:
        """The documents and the scored queries, with their embeddings if any are used."""

        def read() -> tuple[Collection, Queries]:
            collection, dense = self._collection, self._choices.dense
            if any(dense) if dense else not self._choices.is_papers:
                collection = collection.with_encoder(self._encoder, model, required=bool(dense))
            texts = {query: self._texts[query] for query in self._scored_names}
            return collection, collection.read(texts, lambda query: not self.qrels[query].get(query))

        return self._once(("reading", self._encoding(model)), read)

    def _usual(self, model: TopicModel) -> Setting:
        has_embeddings = self._reading(model)[0].embeddings is not None
        return usual_setting(len(model.chains_))._replace(dense=DENSE * has_embeddings)

    def _tried(self, model: TopicModel, grid: Grid, view: TopicView | None) -> Tried:
        (collection, queries), relevant = self._reading(model), []
        for query in self._scored_names:
            wanted = [doc for doc, grade in self.qrels[query].items() if grade > 0]
            relevant.append(
                Relevant([collection.places[doc] for doc in wanted if doc in collection.places], len(wanted))
            )
        return Tried(Scorer(collection, view, model.runtime()), queries, relevant, grid)

    def _system(self, family: Sequence[Tried], cautious: bool) -> _System:
        tuned = Tuned(family, cautious)
        rankings = dict(zip(self._scored_names, tuned.rankings(), strict=True))
        return _System(tuned, rankings, self._measured(rankings))

    def _beside(self, own: Tried, baselines: Sequence[str], model: TopicModel) -> _System:
        """Unless the user lists its choices, they include these baselines, so it is never far behind one."""
        others = () if any(self._choices) else baselines
        family = [own, *(tried for name in others for tried in self._baseline(name, model).tuned.family)]
        return self._system(family, cautious=not self._choices.is_papers)

    def _with_topics(self, model: TopicModel) -> _System:
        view = TopicView.of(Applied(model, self.corpus), self._collection, self._choices.is_papers)
        return self._beside(
            self._tried(model, self._choices.with_topics(self._usual(model)), view), ["no_topics"], model
        )

    def _baseline(self, name: str, model: TopicModel) -> _System:
        grid = {
            "baseline": self._choices.query_likelihood,
            "no_topics": self._choices.without_topics(self._usual(model)),
            "bm25": BM25,
            "bm25_feedback": BM25_FEEDBACK,
        }[name]

        def tune() -> _System:
            own = self._tried(model, grid, None)
            if name == "no_topics":
                return self._beside(own, [other for other in BASELINES if other != name], model)
            return self._system([own], cautious=False)

        return self._once((name, self._encoding(model)), tune)

    def _map_of_topics_alone(self, ours: Tried) -> float:
        hits = ours.scorer.rank(ours.queries, Grid.of(Setting(lam=1, bm25=0, feedback=0)), DEPTH)
        return float(self._measured(dict(zip(self._scored_names, hits, strict=True)))["map"].mean())

    def quick_metrics(self, model: TopicModel) -> Metrics:
        return self._with_topics(model).means()

    def measure(self, model: TopicModel) -> Ranked:
        return self._result(self._with_topics(model), model)

    def _result(self, ours: _System, model: TopicModel) -> Ranked:
        own, best, precision = ours.tuned.family[0], ours.tuned.oracle, ours.results["map"]
        baseline, no_topics = (
            self._baseline(name, model).results["map"] for name in ("baseline", "no_topics")
        )
        metrics = ours.means() | {
            "map_oracle": float(ours.tuned.precision.mean(axis=0).max()),
            "topics_only_map": self._map_of_topics_alone(own),
            "p_value": paired_p_value(precision, baseline),
            "no_topics_p_value": paired_p_value(precision, no_topics),
            "best_mu": best.mu,
            "best_lambda": best.lam,
            "best_bm25": best.bm25,
            "best_feedback": best.feedback,
            "n_queries": len(self.scored),
        }
        if self._usual(model).dense:
            metrics["best_dense"] = best.dense
        grid_map = own.precision.mean(axis=0).reshape(len(self.mu), len(self.lambdas), -1)[..., 0]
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
            found = tuned.rank_new(tuned.family[0].scorer.collection.read(self._unjudged, lambda query: True))
            rankings = rankings | dict(zip(self._unjudged, found, strict=True))
        run_files.write_run(path, rankings, self._collection.ids, system)
