"""Metrics beside their baselines, each with a name and a meaning in plain words."""

import re
from typing import NamedTuple

from torchtopics.report.verdicts import judged


class _Metric(NamedTuple):
    title: str
    meaning: str
    baselines: tuple[str, ...] = ()


_BASELINES = {
    "no_topics_map": "without topics",
    "bm25_feedback_map": "keyword search with feedback",
    "bm25_map": "keyword search",
    "baseline_map": "query likelihood",
    "baseline_map_oracle": "query likelihood",
    "bm25_feedback_ndcg_cut_10": "keyword search with feedback",
    "bm25_ndcg_cut_10": "keyword search",
    "baseline_ndcg_cut_10": "query likelihood",
    "bm25_feedback_P_10": "keyword search with feedback",
    "bm25_P_10": "keyword search",
    "baseline_P_10": "query likelihood",
    "kmeans_nmi": "k-means on words",
    "embedding_kmeans_nmi": "k-means on embeddings",
    "unigram_error": "words",
    "tfidf_error": "tf-idf words",
    "unigram_perplexity": "without topics",
}
_KMEANS, _WORDS = ("kmeans_nmi", "embedding_kmeans_nmi"), ("unigram_error", "tfidf_error")
_BY_LUCK = "below 0.05, the difference in map is unlikely to be luck"


def _searches(measure: str) -> tuple[str, ...]:
    return tuple(f"{name}_{measure}" for name in ("no_topics", "bm25_feedback", "bm25", "baseline"))


_METRICS = {
    "map": _Metric(
        "Mean average precision", "how high the relevant documents rank; 1 is perfect", _searches("map")
    ),
    "ndcg_cut_10": _Metric("nDCG at 10", "the same for the first ten results", _searches("ndcg_cut_10")),
    "P_10": _Metric("Precision at 10", "the relevant share of the first ten results", _searches("P_10")),
    "map_oracle": _Metric(
        "Best case", "map with settings tuned on the same queries", ("baseline_map_oracle",)
    ),
    "topics_only_map": _Metric("Topics alone", "map without any matching of words"),
    "no_topics_p_value": _Metric("p against no topics", _BY_LUCK),
    "bm25_feedback_p_value": _Metric("p against keyword search with feedback", "the same test"),
    "bm25_p_value": _Metric("p against keyword search", "the same test"),
    "p_value": _Metric("p against query likelihood", "the same test"),
    "best_mu": _Metric("Best smoothing", "words of the collection added to each document"),
    "best_lambda": _Metric("Best weight of topics", "against a document's own words, 0 to 1"),
    "best_bm25": _Metric("Best weight of keywords", "the usual score for matching words, 0 to 1"),
    "best_feedback": _Metric("Best weight of feedback", "words added from the first results, 0 to 1"),
    "best_dense": _Metric("Best weight of embeddings", "closeness in meaning, 0 to 1"),
    "n_queries": _Metric("Queries", "those with judgments"),
    "nmi": _Metric(
        "Agreement with the labels", "normalised mutual information; 0 is none, 1 perfect", _KMEANS
    ),
    "consensus_nmi": _Metric("Agreement, all chains together", "the same for their vote", _KMEANS),
    "accuracy": _Metric("Accuracy", "documents in the right cluster, at one cluster a label"),
    "purity": _Metric("Purity", "documents with their cluster's commonest label"),
    "nmi_mean": _Metric("Mean agreement", "over the chains, which are separate fits"),
    "nmi_std": _Metric("Spread of agreement", "the chains' standard deviation"),
    "nmi_min": _Metric("Lowest agreement", "of any chain"),
    "nmi_max": _Metric("Highest agreement", "of any chain"),
    "error": _Metric(
        "Error rate, from topics", "the share of unseen documents that get a wrong label", _WORDS
    ),
    "error_std": _Metric("Spread of the error rate", "over different choices of the labelled part"),
    "combined_error": _Metric("Error rate, from topics and words", "both together", _WORDS),
    "cosine_error": _Metric("Error rate, from cosines", "each document's closeness to each topic", _WORDS),
    "tuned_on_test": _Metric("Tuned on the test part", "so the errors are optimistic"),
    "perplexity": _Metric(
        "Perplexity", "how surprised the model is by held-out text; lower is better", ("unigram_perplexity",)
    ),
    "npmi": _Metric("Coherence", "how often a topic's top words occur together, -1 to 1"),
    "npmi_absent_words": _Metric("Absent words", "top words that no document holds; they lower coherence"),
    "diversity": _Metric("Diversity", "the share of top words that are not repeats"),
}
_BEHIND_VERDICT, _FEW = ("map", "nmi", "error", "combined_error", "perplexity", "npmi"), 5
_ABOUT_THE_RUN = (
    "perplexity_from_separate_fit",
    "perplexity_from_quick_fit",
    "n_trained",
    "n_documents",
    "n_sampled",
    "n_empty",
    "n_failed_shards",
    "unknown_share",
    "n_words",
    "n_iter",
    "train_seconds",
)


class Row(NamedTuple):
    key: str
    title: str
    description: str
    value: str
    baselines: str
    better: bool | None  # as the verdict says


def shown(value: float) -> str:
    if float(value).is_integer() or abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.4f}" if abs(value) >= 1e-3 else f"{value:.1e}"


def _metric(key: str) -> _Metric:
    """One that is not listed is of a user's run, or of a task from elsewhere."""
    for measure, title in (
        ("map", "map"),
        ("ndcg_cut_10", "nDCG at 10"),
        ("P_10", "precision at 10"),
        ("p_value", "p against ours"),
    ):
        if key.startswith("run_") and key.endswith(f"_{measure}"):
            return _Metric(f"Your run {key[4 : -len(measure) - 1]}", title)
    return _METRICS.get(key, _Metric(key, ""))


def metric_rows(metrics: dict[str, float]) -> list[Row]:
    hidden = {*_ABOUT_THE_RUN, *_BASELINES}
    if metrics.get("nmi_std") == 0:  # one chain
        hidden |= {"nmi_mean", "nmi_std", "nmi_min", "nmi_max"}
    if not metrics.get("npmi_absent_words"):
        hidden.add("npmi_absent_words")
    rows, helped = [], judged(metrics).helped
    for key in (key for key in dict.fromkeys([*_METRICS, *metrics]) if key in metrics and key not in hidden):
        title, meaning, others = _metric(key)
        baselines = {_BASELINES[other]: metrics[other] for other in others if other in metrics}
        beside = ", ".join(f"{shown(value)} {name}" for name, value in baselines.items())
        rows.append(Row(key, title, meaning, shown(metrics[key]), beside, helped.get(key)))
    return rows


def verdict_rows(metrics: dict[str, float]) -> list[Row]:
    """The few that a verdict rests on, and the user's own runs. Of a task from elsewhere, the first few."""
    rows = metric_rows(metrics)
    is_run = re.compile(r"run_.*_map").fullmatch
    return [row for row in rows if row.key in _BEHIND_VERDICT or is_run(row.key)] or rows[:_FEW]
