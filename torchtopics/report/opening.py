"""The opening of a report: what was run, whether it helped, and whether training was done."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from torchtopics.corpus import Corpus
from torchtopics.fitted.model import FittedModel
from torchtopics.models.shared.encoders import USUAL_ENCODERS, usual_encoder
from torchtopics.report.verdicts import Metrics, verdict
from torchtopics.taxonomy.marks import BOILERPLATE, FEW, GENERAL

if TYPE_CHECKING:
    from pandas import DataFrame

FIRM = 0.5  # the least stability of a topic that is not called weak
UNFINISHED = "Training had not levelled off"
_SHORT = 12  # words of the median text
_MANY_TEXTS = 100
_MOST_LISTED = 10  # topics in one sentence
_LAST_PART = 0.2  # a fit has settled if this share of its iterations
_LEVEL = 0.003  # added less than this share of the objective


class Opening(NamedTuple):
    run: str
    taxonomy: str
    firmness: str
    verdict: str
    training: str
    advice: str


def _training(model: FittedModel, metrics: Metrics) -> str:
    history, n_iter = model.history_, model.n_iter_
    levelled, stopped_early = (
        f"Training had levelled off after {n_iter:,} iterations.",
        n_iter < model.inference().max_iter,
    )
    if len(history) < 3:  # as with scikit-learn's models, which keep no curve
        return levelled if stopped_early else "Training has too few measurements to say if it levelled off."
    size = max(abs(history[-1]), 1e-30)
    # A sampler's objective wanders, so the end must beat everything before the last part,
    # and by more than the objective has ever fallen in the second half.
    start = (1 - _LAST_PART) * n_iter
    before = history[model.history_iter_ <= start].max(initial=np.interp(start, model.history_iter_, history))
    gain = (history[-1] - before) / size
    wander = -np.diff(history[model.history_iter_ >= n_iter / 2]).min(initial=0) / size
    if gain < max(_LEVEL, wander) or (stopped_early and abs(history[-1] - history[-2]) < _LEVEL * size / 10):
        return levelled
    advice = "Try a larger max_iter."
    if "map" in metrics and model.n_chains > 1:
        advice = "For retrieval that is intended, since several short fits rank better than one long one."
    return (
        f"{UNFINISHED}: the last fifth of its {n_iter:,} iterations still improved the fit "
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


def _firmness(model: FittedModel) -> str:
    stability = model.topic_stability_
    if stability is None or np.isnan(stability).all():
        return "This fit does not say how firm its topics are: another run may find other ones."
    n_weak, n_rated = int((stability < FIRM).sum()), int((~np.isnan(stability)).sum())
    rule = "training again would more likely than not find"
    if not n_weak:
        return f"{'The topic is' if n_rated == 1 else f'All {n_rated:,} topics are'} firm: {rule} each."
    return (
        f"{n_weak:,} of the {n_rated:,} topics {'is' if n_weak == 1 else 'are'} weak, so build no finding on "
        f"{'it' if n_weak == 1 else 'them'}. A topic is firm if {rule} it."
    )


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
        _firmness(model),
        verdict(metrics),
        _training(model, metrics),
        _advice(model, corpus),
    )
