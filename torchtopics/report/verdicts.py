"""Whether the topics helped a task. The sentence and the colours of the scores both come from here."""

from typing import NamedTuple

Metrics = dict[str, float]

_SIGNIFICANT = 0.05
_NOTABLE_PRECISION = 0.005  # a difference in mean average precision
_NOTABLE = 0.01  # one in NMI, in the share of wrong labels, or as a share of the perplexity
# Each baseline's mean average precision, with its name and the p of its difference from ours.
_SEARCHES = {
    "no_topics_map": ("the same search without topics", "no_topics_p_value"),
    "bm25_feedback_map": ("keyword search with feedback", "bm25_feedback_p_value"),
    "bm25_map": ("keyword search", "bm25_p_value"),
    "baseline_map": ("query likelihood", "p_value"),
}
_OUTCOMES = {True: "helped", False: "hurt", None: "made no clear difference to"}


class Verdict(NamedTuple):
    sentences: str
    helped: dict[str, bool | None]  # by the metrics that it rests on; None where there is no clear difference


def _helped(gain: float, least: float) -> bool | None:
    return gain > 0 if abs(gain) >= least else None


def _change(before: str, after: str) -> str:
    """Of two figures as they are shown."""
    if before == after:
        return f"stayed at {after}"
    old, new = (float(each.strip("%").replace(",", "")) for each in (before, after))
    return f"{'rose' if new > old else 'fell'} from {before} to {after}"


def _retrieval(metrics: Metrics) -> Verdict:
    """Topics helped only if they beat the strongest baseline, and also the same search without them."""

    def against(key: str) -> bool | None:
        is_clear = metrics[_SEARCHES[key][1]] < _SIGNIFICANT
        return _helped(metrics["map"] - metrics[key], _NOTABLE_PRECISION) if is_clear else None

    rival, role = (
        max((key for key in _SEARCHES if key in metrics), key=metrics.__getitem__),
        "the strongest baseline, ",
    )
    if against(rival) and not against("no_topics_map"):
        rival, role = "no_topics_map", ""
    (name, p_key), helped = _SEARCHES[rival], against(rival)
    if metrics[p_key] >= _SIGNIFICANT:
        meaning = "a gap that could be luck"
    else:
        meaning = "a gap too small to matter" if helped is None else "which is unlikely to be luck"
    change = _change(f"{metrics[rival]:.3f}", f"{metrics['map']:.3f}")
    gap = "" if change.startswith("stayed") else f", {meaning} (p = {metrics[p_key]:.2g})"
    plain = f" The same search without topics scores {metrics['no_topics_map']:.3f}." * (
        rival != "no_topics_map"
    )
    return Verdict(
        f"Topics {_OUTCOMES[helped]} retrieval. Against {role}{name}, mean average precision {change}{gap}. "
        f"It would be 1 if all relevant documents came first.{plain}",
        {"map": helped},
    )


def _clustering(metrics: Metrics) -> Verdict:
    rivals = {"words": metrics["kmeans_nmi"], "embeddings": metrics.get("embedding_kmeans_nmi", -1)}
    features = max(rivals, key=rivals.__getitem__)
    ours, rival = metrics["nmi"], rivals[features]
    helped = _helped(ours - rival, _NOTABLE)
    return Verdict(
        f"Topics {_OUTCOMES[helped]} clustering. With topics in place of k-means on the {features}, "
        f"agreement with the labels (NMI, which is 1 when perfect) {_change(f'{rival:.2f}', f'{ours:.2f}')}.",
        {"nmi": helped},
    )


def _classification(metrics: Metrics) -> Verdict:
    """Topics alone, and topics beside words, are each judged against the better of the two baselines."""
    words = min(metrics["unigram_error"], metrics.get("tfidf_error", 1))
    helped: dict[str, bool | None] = {
        key: _helped(words - metrics[key], _NOTABLE) for key in ("error", "combined_error") if key in metrics
    }
    forms = {
        "error": "Topics {} classification in place of words: the error rate {}.",
        "combined_error": "Added to the words, they {} it: the error rate {}.",
    }
    sentences = (
        forms[key].format(_OUTCOMES[own], _change(f"{words:.1%}", f"{metrics[key]:.1%}"))
        for key, own in helped.items()
    )
    return Verdict(" ".join(sentences), helped)


def _prediction(metrics: Metrics) -> Verdict:
    ours, without = metrics["perplexity"], metrics["unigram_perplexity"]
    helped, separately = _helped(1 - ours / without, _NOTABLE), ""
    if "perplexity_from_separate_fit" in metrics:
        fit = "a separate fit with its settings"
        if "perplexity_from_quick_fit" in metrics:
            fit = "a quick fit on a sample, which scores a little worse than it would,"
        separately = f" This model has seen every text, so {fit} was scored in its place."
    return Verdict(
        f"Topics {_OUTCOMES[helped]} the prediction of unseen text. Against word frequencies alone, "
        f"perplexity {_change(f'{without:,.0f}', f'{ours:,.0f}')}; lower is better.{separately}",
        {"perplexity": helped},
    )


def judged(metrics: Metrics) -> Verdict:
    for baseline, judge in (
        ("no_topics_p_value", _retrieval),
        ("kmeans_nmi", _clustering),
        ("unigram_error", _classification),
        ("unigram_perplexity", _prediction),
    ):
        if baseline in metrics:
            return judge(metrics)
    return Verdict(
        "Nothing was compared with a baseline, so this does not say whether the topics help a task.", {}
    )


def verdict(metrics: Metrics) -> str:
    return judged(metrics).sentences
