"""What a cell records of a fitted model, as rows of the tidy table."""

from typing import Any

import numpy as np

from torchtopics.fitted.applied import Applied
from torchtopics.models import TopicModel
from torchtopics.study.definition import Part
from torchtopics.tasks import Classification, Clustering, Retrieval
from torchtopics.tasks.base import Task
from torchtopics.tasks.retrieval import Ranked

Rows = list[dict[str, Any]]


def _rows(metrics: dict[str, Any], **columns: Any) -> Rows:
    return [{**columns, "metric": name, "value": float(value)} for name, value in metrics.items()]


def statistics(task: Task) -> Rows:
    corpus = task.corpus
    facts = {"documents": len(corpus), "words": corpus.shape[1], "mean_length": corpus.lengths.mean()}
    if isinstance(task, Retrieval):
        relevant = sum(grade > 0 for judged in task.qrels.values() for grade in judged.values())
        facts |= {"queries": len(task.qrels), "relevant": relevant}
    elif isinstance(task, Clustering | Classification):
        sizes = np.bincount(task.classes[task.scored])
        facts |= {"classes": len(sizes), "largest_class": sizes.max(), "smallest_class": sizes.min()}
    return _rows(facts)


def _proportions(task: Clustering, model: TopicModel) -> Rows:
    """The share of the topic that leans to the first class, for 400 documents at most."""
    theta, classes = Applied(model, task.corpus).proportions(), task.classes
    share = theta[:, (theta[classes == 0].mean(axis=0) - theta[classes > 0].mean(axis=0)).argmax()]
    shown = np.random.default_rng(0).permutation(task.scored)[:400]
    rows = [
        {"item": int(doc), "class": int(classes[doc]), "metric": "proportion", "value": float(share[doc])}
        for doc in shown
    ]
    return rows + _rows({"certainty": theta.max(axis=1).mean()})


def _grid(task: Retrieval, result: Ranked) -> Rows:
    rows: Rows = []
    for weight, maps in zip(task.lambdas, result.grid_map.T, strict=True):
        for mu, value in zip(task.mu, maps, strict=True):
            rows.append({"lambda": weight, "mu": mu, "metric": "grid_map", "value": value})
        rows.append(
            {"lambda": weight, "metric": "log2_best_mu", "value": float(np.log2(task.mu[maps.argmax()]))}
        )
    return rows


def _queries(result: Ranked) -> Rows:
    columns = {"average_precision": result.precision, "baseline_average_precision": result.baseline_precision}
    return [
        {"item": query, "metric": name, "value": value}
        for name, values in columns.items()
        for query, value in zip(result.queries, values.tolist(), strict=True)
    ]


def measure(part: Part, task: Task, model: TopicModel) -> Rows:
    """The planner has checked that the task suits ``part.measure``."""
    if isinstance(task, Clustering) and part.measure == "proportions":
        return _proportions(task, model)
    if isinstance(task, Classification) and part.measure == "training_error":
        return _rows({"training_error": task.training_error(model)})
    baselines = task.baselines(model) if part.baselines else {}
    if isinstance(task, Retrieval) and part.measure in ("grid", "queries"):
        result = task.measure(model)
        details = _grid(task, result) if part.measure == "grid" else _queries(result)
        return _rows(result.metrics | baselines) + details
    return _rows((task.quick_metrics(model) if part.iterations else task.measure(model).metrics) | baselines)
