"""Metrics arranged beside their baselines, for the terminal and the report."""

from typing import NamedTuple

# Metric: its description, whether higher is better, and its baselines by name.
_METRICS = {
    "map": ("mean average precision", True, {"no topics": "baseline_map", "BM25": "bm25_map"}),
    "map_oracle": ("μ and λ tuned on the same queries", True, {"no topics": "baseline_map_oracle"}),
    "ndcg_cut_10": ("nDCG at 10", True, {"no topics": "baseline_ndcg_cut_10"}),
    "P_10": ("precision at 10", True, {"no topics": "baseline_P_10"}),
    "topics_only_map": ("topics alone, λ = 1", True, {}),
    "p_value": ("Wilcoxon, map against no topics", None, {}),
    "nmi": (
        "normalised mutual information",
        True,
        {"k-means": "kmeans_nmi", "k-means on embeddings": "embedding_kmeans_nmi"},
    ),
    "consensus_nmi": ("consensus of the chains", True, {"k-means": "kmeans_nmi"}),
    "error": ("topics as features", False, {"words": "unigram_error"}),
    "combined_error": ("topics and words", False, {"words": "unigram_error"}),
    "cosine_error": ("cosines as features", False, {"words": "unigram_error"}),
    "tuned_on_test": ("C was tuned on the test part", None, {}),
    "perplexity": ("held out; lower is better", False, {"no topics": "unigram_perplexity"}),
    "npmi": ("coherence of top words, -1 to 1", True, {}),
    "npmi_absent_words": ("top words that no document holds; they lower npmi", None, {}),
    "diversity": ("share of top words that differ", True, {}),
}
_ABOUT_THE_RUN = ("n_documents", "n_words", "n_iter", "train_seconds")


class Row(NamedTuple):
    key: str
    description: str
    value: str
    baselines: str
    better: bool | None  # than every baseline


def shown(value: float) -> str:
    if float(value).is_integer() or abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.4f}" if abs(value) >= 1e-3 else f"{value:.1e}"


def metric_rows(metrics: dict[str, float]) -> list[Row]:
    hidden = {*_ABOUT_THE_RUN, *(key for _, _, baselines in _METRICS.values() for key in baselines.values())}
    if metrics.get("nmi_std") == 0:  # one chain
        hidden |= {"nmi_mean", "nmi_std", "nmi_min", "nmi_max"}
    if not metrics.get("npmi_absent_words"):
        hidden.add("npmi_absent_words")
    rows = []
    for key in (key for key in dict.fromkeys([*_METRICS, *metrics]) if key in metrics and key not in hidden):
        description, higher, names = _METRICS.get(key, ("", None, {}))
        baselines = {name: metrics[other] for name, other in names.items() if other in metrics}
        wins = [metrics[key] > value if higher else metrics[key] < value for value in baselines.values()]
        beside = ", ".join(f"{shown(value)} {name}" for name, value in baselines.items())
        rows.append(Row(key, description, shown(metrics[key]), beside, all(wins) if wins else None))
    return rows


def verdict(metrics: dict[str, float]) -> str:
    """One sentence on whether the topics helped."""
    if "map" in metrics:
        change = metrics["map"] - metrics["baseline_map"]
        if metrics["p_value"] >= 0.05:
            return (
                f"Topics made no significant difference to retrieval (MAP {change:+.3f}, "
                f"p = {metrics['p_value']:.2f})."
            )
        return (
            f"Topics {'helped' if change > 0 else 'hurt'} retrieval (MAP {change:+.3f}, "
            f"p = {metrics['p_value']:.1g})."
        )
    if "kmeans_nmi" in metrics:
        return f"Against k-means, topics changed NMI by {metrics['nmi'] - metrics['kmeans_nmi']:+.3f}."
    if "unigram_error" in metrics:
        changes = {"topics": "error", "topics with words": "combined_error"}
        parts = [
            f"{name} by {metrics[key] - metrics['unigram_error']:+.3f}"
            for name, key in changes.items()
            if key in metrics
        ]
        return f"Against words alone, {' and '.join(parts).replace(' by', ' changed the error by', 1)}."
    if "unigram_perplexity" in metrics:
        return (
            "Against word frequencies alone, topics changed held-out perplexity by "
            f"{metrics['perplexity'] / metrics['unigram_perplexity'] - 1:+.0%}."
        )
    return ""
