"""The opening of a report: what was run, whether it helped, and whether training was done."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from torchtopics.corpus import Corpus
from torchtopics.fitted.model import FittedModel
from torchtopics.models.shared.encoders import USUAL_ENCODERS, usual_encoder
from torchtopics.taxonomy.marks import BOILERPLATE, FEW, GENERAL

if TYPE_CHECKING:
    from pandas import DataFrame

Metrics = dict[str, float]
_SIGNIFICANT = 0.05
# Each baseline's mean average precision, with its name and the p of its difference from ours.
_SEARCHES = {
    "no_topics_map": ("the same search without topics", "no_topics_p_value"),
    "bm25_feedback_map": ("BM25 with feedback", "bm25_feedback_p_value"),
    "bm25_map": ("BM25", "bm25_p_value"),
    "baseline_map": ("query likelihood", "p_value"),
}
_SHORT = 12  # words of the median text
_MANY_TEXTS = 100
_MOST_LISTED = 10  # topics in one sentence
_NOTABLE = 0.01  # a difference in NMI or in the share of wrong labels
_LAST_PART = 0.2  # a fit has settled if this share of its iterations
_LEVEL = 0.003  # added less than this share of the objective


class Opening(NamedTuple):
    run: str
    taxonomy: str
    verdict: str
    training: str
    advice: str


def _outcome(gain: float, notable: bool) -> str:
    return "made no clear difference to" if not notable else "helped" if gain > 0 else "hurt"


def _change(before: str, after: str) -> str:
    """Of two figures as they are shown."""
    if before == after:
        return f"stayed at {after}"
    old, new = (float(each.strip("%").replace(",", "")) for each in (before, after))
    return f"{'rose' if new > old else 'fell'} from {before} to {after}"


def _retrieval(metrics: Metrics) -> str:
    rival = max((key for key in _SEARCHES if key in metrics), key=metrics.__getitem__)
    (name, p_key), ours, theirs = _SEARCHES[rival], metrics["map"], metrics[rival]
    is_clear = metrics[p_key] < _SIGNIFICANT
    luck = "which is unlikely to be luck" if is_clear else "which could be luck"
    plain = ""
    if rival != "no_topics_map" and "no_topics_map" in metrics:  # the rival differs in more than the topics
        plain = f" The same search without topics scores {metrics['no_topics_map']:.3f}."
    return (
        f"Topics {_outcome(ours - theirs, is_clear)} retrieval. Against the strongest baseline, {name}, mean "
        f"average precision {_change(f'{theirs:.3f}', f'{ours:.3f}')}, {luck} (p = {metrics[p_key]:.2g}). "
        f"It would be 1 if all relevant documents came first.{plain}"
    )


def _clustering(metrics: Metrics) -> str:
    rivals = {"words": metrics["kmeans_nmi"], "embeddings": metrics.get("embedding_kmeans_nmi", -1)}
    features = max(rivals, key=rivals.__getitem__)
    ours, rival = metrics["nmi"], rivals[features]
    outcome, change = (
        _outcome(ours - rival, abs(ours - rival) >= _NOTABLE),
        _change(f"{rival:.2f}", f"{ours:.2f}"),
    )
    return (
        f"Topics {outcome} clustering. With topics in place of k-means on the {features}, agreement with "
        f"the labels (NMI, which is 1 when perfect) {change}."
    )


def _classification(metrics: Metrics) -> str:
    """Topics alone, and topics beside words, are each judged against the better of the two baselines."""
    words = min(metrics["unigram_error"], metrics.get("tfidf_error", 1))

    def judged(error: float) -> tuple[str, str]:
        return _outcome(words - error, abs(words - error) >= _NOTABLE), _change(
            f"{words:.1%}", f"{error:.1%}"
        )

    outcome, change = judged(metrics["error"])
    alone = f"Topics {outcome} classification in place of words: the error rate {change}."
    if "combined_error" not in metrics:
        return alone
    outcome, change = judged(metrics["combined_error"])
    return f"{alone} Added to the words, they {outcome} it: the error rate {change}."


def _prediction(metrics: Metrics) -> str:
    ours, without = metrics["perplexity"], metrics["unigram_perplexity"]
    outcome = _outcome(without - ours, abs(ours / without - 1) >= _NOTABLE)
    separately = ""
    if "perplexity_from_separate_fit" in metrics:
        fit = "a separate fit with its settings"
        if "perplexity_from_quick_fit" in metrics:
            fit = "a quick fit on a sample, which scores a little worse than it would,"
        separately = f" This model has seen every text, so {fit} was scored in its place."
    return (
        f"Topics {outcome} the prediction of unseen text. Against word frequencies alone, perplexity "
        f"{_change(f'{without:,.0f}', f'{ours:,.0f}')}; lower is better.{separately}"
    )


def verdict(metrics: Metrics) -> str:
    for baseline, sentence in (
        ("no_topics_p_value", _retrieval),
        ("kmeans_nmi", _clustering),
        ("unigram_error", _classification),
        ("unigram_perplexity", _prediction),
    ):
        if baseline in metrics:
            return sentence(metrics)
    return "Nothing was compared with a baseline, so this does not say whether the topics help a task."


def _training(model: FittedModel, metrics: Metrics) -> str:
    history, n_iter = model.history_, model.n_iter_
    levelled, stopped_early = (
        f"Training had levelled off after {n_iter:,} iterations.",
        n_iter < model.inference().max_iter,
    )
    if len(history) < 3:  # as with scikit-learn's models, which keep no curve
        return levelled if stopped_early else "Training has too few measurements to say if it levelled off."
    size = max(abs(history[-1]), 1e-30)
    gain = (history[-1] - np.interp((1 - _LAST_PART) * n_iter, model.history_iter_, history)) / size
    if gain < _LEVEL or (stopped_early and abs(history[-1] - history[-2]) < _LEVEL * size / 10):
        return levelled
    advice = "Try a larger max_iter."
    if "map" in metrics and model.n_chains > 1:
        advice = "For retrieval that is intended, since several short fits rank better than one long one."
    return (
        f"Training had not levelled off: the last fifth of its {n_iter:,} iterations still improved the fit "
        f"by {gain:.1%}. {advice}"
    )


def _echoes(reproduced: Sequence[str]) -> list[str]:
    pairs = [f"{topic} ({group})" for topic, group in enumerate(reproduced) if group]
    listed = ", ".join(pairs[:_MOST_LISTED]) + " and others" * (len(pairs) > _MOST_LISTED)
    subject = f"Topic {listed} merely reproduces" if len(pairs) == 1 else f"Topics {listed} merely reproduce"
    return [f"{subject} a column, and so cannot show how its groups differ."] * bool(pairs)


def _taxonomy(model: FittedModel, reproduced: Sequence[str]) -> str:
    sentences = [str(model.census_)] if model.census_ and not model.fit_.merge else []
    sentences += [str(each) for each in model.seeding_ if not each.found]
    sentences += map(str, filter(None, [model.extension_, *model.moved_]))
    for mark, meaning in (
        (GENERAL, "general talk"),
        (FEW, "only a few documents"),
        (BOILERPLATE, "boilerplate"),
    ):
        if topics := [str(k) for k, own in enumerate(model.topic_marks_) if own == mark]:
            listed = ", ".join(topics[:_MOST_LISTED]) + " and others" * (len(topics) > _MOST_LISTED)
            subject = f"Topic {listed} holds" if len(topics) == 1 else f"Topics {listed} hold"
            sentences.append(f"{subject} {meaning}.")
    return " ".join([*sentences, *_echoes(reproduced)])


def _advice(model: FittedModel, corpus: Corpus) -> str:
    if model.reads_embeddings or corpus.origin.texts is None or len(corpus) < _MANY_TEXTS:
        return ""
    if (length := np.median(corpus.whole_lengths)) > _SHORT:
        return ""
    return (
        f"These texts are short, with about {length:.0f} words each besides stop words. "
        "model=embedding usually finds better topics in such texts. It needs the embeddings extra, and "
        f"downloads a model of {USUAL_ENCODERS[usual_encoder(corpus)]} MB."
    )


def opening(
    model: FittedModel, corpus: Corpus, name: str | None, metrics: Metrics, topics: "DataFrame"
) -> Opening:
    """A run that trained has ``train_seconds`` among its metrics. ``topics`` is their table."""
    kind, n_topics, seconds = type(model).__name__, model.n_topics_, metrics.get("train_seconds")
    n_docs = metrics["n_documents"] if "n_sampled" in metrics else len(corpus)
    documents = f"{n_docs:,} document{'s' * (n_docs != 1)}{f' of {name}' if name else ''}"
    if metrics.get("n_trained", len(corpus)) < len(corpus):
        documents = f"{metrics['n_trained']:,} of the {documents}"
    if seconds is None:
        run = f"These are the {n_topics:,} topics of a trained {kind} model in {documents}."
    else:
        run = f"{kind} found {n_topics:,} topics in {documents}, in {seconds:,.1f} s."
    if "n_sampled" in metrics:
        run += f" Examples and intervals come from a sample of {len(corpus):,}."
    run += f" The vocabulary has {model.components_.shape[1]:,} words."
    return Opening(
        run,
        _taxonomy(model, topics.get("reproduces", ())),
        verdict(metrics),
        _training(model, metrics),
        _advice(model, corpus),
    )
