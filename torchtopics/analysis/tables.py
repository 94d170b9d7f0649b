"""Topics and documents as DataFrames."""

import re
from copy import copy
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.stats import rankdata

from torchtopics import checks
from torchtopics.analysis.coherence import absent, npmi
from torchtopics.analysis.estimates import require_model
from torchtopics.analysis.fit import DocumentFit, unknown_shares, whole_lengths
from torchtopics.analysis.typical import DocumentSummary, text_of
from torchtopics.corpus import Corpus
from torchtopics.errors import InputError
from torchtopics.fitted.inputs import aligned_corpus
from torchtopics.fitted.words import relevance, top_columns, words_at
from torchtopics.models import TopicModel

if TYPE_CHECKING:
    from pandas import DataFrame

_COHERENCE_WORDS = 10
_BLOCK = 2**14  # documents
_OUR_COLUMNS = (
    r"id|label|text|share|fit|unknown_share|topic|topic_\d+|topic_name|top_name|top_(topic|share)(_\d+)?"
)


def _frex(topics: np.ndarray) -> np.ndarray:
    """The harmonic mean of a word's ranks by frequency and by exclusivity (Bischof and Airoldi, 2012)."""
    frequency, exclusivity = (rankdata(each, "max", axis=1) for each in (topics, topics / topics.sum(axis=0)))
    return np.asarray(2 / (1 / frequency + 1 / exclusivity))


def _summary(model: TopicModel, corpus: Corpus, n_typical: int = 1) -> DocumentSummary:
    summary = DocumentSummary(model, corpus, n_typical)
    for block in model.blocks_of(corpus):
        summary.add(block)
    return summary


def topic_table(
    model: TopicModel, corpus: Any = None, *, n_words: int = 10, rank_by: str = "probability"
) -> "DataFrame":
    """A row for each topic.

    Parameters
    ----------
    corpus : documents, optional
        Gives ``share`` and ``coherence``. Without it, the shares are those of training.
    rank_by : "probability", "relevance" or "frex"
        The last two favour words that other topics lack; FREX does so more.

    Returns
    -------
    DataFrame
        ``topic``, ``name``, ``share``, ``stability`` (NaN with one chain), ``coherence`` (the NPMI of the
        ten most probable words), ``absent_words`` (those of the ten that the corpus lacks), and the
        lists ``words`` and ``weights``, the words' values in ``components_``.
    """
    import pandas as pd

    require_model(model)
    checks.one_of("rank_by", rank_by, ("probability", "relevance", "frex"))
    scores = topics = model.components_
    if rank_by == "relevance":
        scores = relevance(topics, model.topic_sizes, model.has_probabilities)
    elif rank_by == "frex":
        if not model.has_probabilities:
            raise InputError(
                f'FREX needs probabilities, which {type(model).__name__} lacks. Use "relevance".'
            )
        scores = _frex(np.maximum(topics, 1e-30))
    columns = top_columns(scores, checks.whole("n_words", n_words, 1))
    table = {
        "topic": range(len(topics)),
        "name": model.topic_names_,
        "share": model.doc_topic_.mean(axis=0, dtype=float) if len(model.doc_topic_) else model.topic_sizes,
        "stability": np.nan if model.topic_stability_ is None else model.topic_stability_,
        "coherence": np.nan,
        "absent_words": np.nan,
        "words": words_at(model, columns),
        "weights": np.take_along_axis(topics, columns, axis=1).tolist(),
    }
    if corpus is not None:
        corpus, top = aligned_corpus(corpus, model), top_columns(topics, _COHERENCE_WORDS)
        table["share"], table["coherence"] = _summary(model, corpus).shares, npmi(top, corpus.counts)
        table["absent_words"] = absent(top, corpus.counts).sum(axis=1)
    return pd.DataFrame(table)


def metadata_columns(corpus: Corpus) -> "DataFrame":
    """The metadata, with an underscore after any name that the tables use themselves."""
    frame = corpus.metadata.rename(columns=str)
    for name in [each for each in frame.columns if re.fullmatch(_OUR_COLUMNS, each)]:
        free = f"{name}_"
        while free in frame.columns:
            free += "_"
        frame = frame.rename(columns={name: free})
    return frame


def _about(corpus: Corpus) -> "DataFrame":
    import pandas as pd

    own = {"id": list(corpus.ids)} | ({} if corpus.labels is None else {"label": corpus.labels})
    return pd.concat([pd.DataFrame(own), metadata_columns(corpus)], axis=1)


def document_table(model: TopicModel, corpus: Any) -> "DataFrame":
    """A row for each document, old or new.

    Returns
    -------
    DataFrame
        ``id``, ``label``, the metadata, ``top_topic``, ``top_name``, ``fit``, ``unknown_share``,
        and the proportions ``topic_0``, ``topic_1``, ... ``fit`` is the mean log probability of
        the document's known words, or for SAM, movMF and embeddings a cosine; it is low where no topic
        suits it. ``unknown_share`` is the part of its words that the model lacks.
    """
    import pandas as pd

    require_model(model)
    given, corpus = corpus, aligned_corpus(corpus, model)
    if model.reads_embeddings and not model.remembers(corpus):  # so that they are encoded once
        corpus = copy(corpus)
        corpus.embeddings = model.features_of(corpus)
    proportions, measure = model.proportions_of(corpus), DocumentFit(model, corpus)
    runs = (slice(first, min(first + _BLOCK, len(corpus))) for first in range(0, len(corpus), _BLOCK))
    fit, best = np.concatenate([measure(run, proportions[run]) for run in runs]), proportions.argmax(axis=1)
    found = {
        "top_topic": pd.Series(best, dtype="Int64").mask(np.isnan(fit)),
        "top_name": pd.Series(np.array(model.topic_names_, object)[best]).mask(np.isnan(fit)),
        "fit": fit,
        "unknown_share": unknown_shares(
            corpus.lengths, whole_lengths(given if isinstance(given, Corpus) else corpus, model)
        ),
    }
    shares = pd.DataFrame(proportions).add_prefix("topic_")
    return pd.concat([_about(corpus), pd.DataFrame(found), shares], axis=1)


def typical_documents(model: TopicModel, corpus: Any, topic: int | str, n: int = 10) -> "DataFrame":
    """The documents that show a topic best: much of it, and not too short. Copies appear once.

    ``topic`` is a number or a name. The index is the documents' positions, and the columns are ``topic``,
    ``topic_name``, ``share``, ``id``, ``label``, the metadata and ``text``.
    """
    require_model(model)
    names = model.topic_names_
    if isinstance(topic, str):
        if names.count(topic) != 1:
            raise InputError(f"{names.count(topic)} topics have the name {topic!r}. Give a number.")
        topic = names.index(topic)
    topic, corpus = checks.whole("topic", topic, 0, len(names) - 1), aligned_corpus(corpus, model)
    rows, shares = _summary(model, corpus, checks.whole("n", n, 1)).typical(topic)
    about = _about(corpus).iloc[rows]
    table = about.assign(
        topic=topic, topic_name=names[topic], share=shares, text=[text_of(corpus, row) for row in rows]
    )
    return table[["topic", "topic_name", "share", *about.columns, "text"]]
