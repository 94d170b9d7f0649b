"""What a cell records of a fitted model, as rows of the tidy table."""

from typing import Any

import numpy as np

from torchtopics.study.definition import Part
from torchtopics.tasks import protocol

Rows = list[dict[str, Any]]


def _rows(metrics: dict[str, Any], **columns: Any) -> Rows:
    return [{**columns, "metric": name, "value": float(value)} for name, value in metrics.items()]


def statistics(task: Any) -> Rows:
    corpus = task.corpus
    facts = {"documents": len(corpus), "words": corpus.shape[1], "mean_length": corpus._lengths.mean()}
    if hasattr(task, "qrels"):
        relevant = sum(grade > 0 for judged in task.qrels.values() for grade in judged.values())
        facts |= {"queries": len(task.qrels), "relevant": relevant}
    elif hasattr(task, "_classes"):
        sizes = np.bincount(task._classes[task._scored])
        facts |= {"classes": len(sizes), "largest_class": sizes.max(), "smallest_class": sizes.min()}
    return _rows(facts)


def _proportions(task: Any, model: Any) -> Rows:
    """The share of the topic that leans to the first class, for 400 documents at most."""
    theta, classes = protocol.training_proportions(model, task.corpus), task._classes
    share = theta[:, (theta[classes == 0].mean(axis=0) - theta[classes > 0].mean(axis=0)).argmax()]
    shown = np.random.default_rng(0).permutation(task._scored)[:400]
    rows = [
        {"item": int(doc), "class": int(classes[doc]), "metric": "proportion", "value": float(share[doc])}
        for doc in shown
    ]
    return rows + _rows({"certainty": theta.max(axis=1).mean()})


def measure(part: Part, task: Any, model: Any) -> Rows:
    if part.measure == "proportions":
        return _proportions(task, model)
    if part.measure == "training_error":
        return _rows({"training_error": task._training_error(model)})
    metrics = (
        task._quick_metrics(model) if part.iterations and part.measure == "metrics" else task._metrics(model)
    )
    rows = _rows(metrics | (task._baselines if part.baselines else {}))
    if part.measure == "grid":
        for weight, maps in zip(task.lambdas, task._grid_map.T, strict=True):
            rows += [
                {"lambda": weight, "mu": mu, "metric": "grid_map", "value": value}
                for mu, value in zip(task.mu, maps, strict=True)
            ]
            rows.append(
                {"lambda": weight, "metric": "log2_best_mu", "value": float(np.log2(task.mu[maps.argmax()]))}
            )
    if part.measure == "queries":
        for name, values in (
            ("average_precision", task._precision),
            ("baseline_average_precision", task._baseline_precision),
        ):
            rows += [
                {"item": query, "metric": name, "value": value}
                for query, value in zip(task.qrels, values.tolist(), strict=True)
            ]
    return rows
