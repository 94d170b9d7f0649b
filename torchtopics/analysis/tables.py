"""The one table of topics and the one of documents, for Python, the command's files and the report."""

import html
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.stats import rankdata

from torchtopics import checks
from torchtopics.analysis.coherence import absent, npmi
from torchtopics.analysis.echoes import echoes
from torchtopics.analysis.examples import example_of
from torchtopics.analysis.groups import FEW_PERIODS, Groups, group_names
from torchtopics.corpus import Corpus
from torchtopics.corpus.metadata.cells import as_text
from torchtopics.corpus.strings import Strings, string_array, taken
from torchtopics.errors import InputError
from torchtopics.fitted.applied import Applied, require_model
from torchtopics.fitted.document_fit import DocumentFit
from torchtopics.fitted.fit import sums_by_group
from torchtopics.fitted.model import FittedModel
from torchtopics.fitted.suitability import are_suited
from torchtopics.fitted.words import relevance, top_columns
from torchtopics.taxonomy.marks import FEW
from torchtopics.taxonomy.topics import taxonomy_of
from torchtopics.taxonomy.typical import DocumentSummary, text_of, typical_in_groups

if TYPE_CHECKING:
    from pandas import DataFrame, Index, Series

FEW_TOPICS = 8
_COHERENCE_WORDS = 10
_OUR_COLUMNS = (
    r"id|label|text|share|fit|unknown_share|topic|topic_\d+|topic_name|top_name|top_(topic|share)(_\d+)?"
    r"|theme(_name|_\d+)?"
)


def _frex(topics: np.ndarray) -> np.ndarray:
    """The harmonic mean of a word's ranks by frequency and by exclusivity (Bischof and Airoldi, 2012)."""
    frequency, exclusivity = (rankdata(each, "max", axis=1) for each in (topics, topics / topics.sum(axis=0)))
    return np.asarray(2 / (1 / frequency + 1 / exclusivity))


def _scores(model: FittedModel, rank_by: str) -> np.ndarray:
    checks.one_of("rank_by", rank_by, ("probability", "relevance", "frex"))
    if rank_by == "relevance":
        return relevance(model.components_, model.fit_.sizes, model.has_probabilities)
    if rank_by == "frex" and not model.has_probabilities:
        raise InputError(f'FREX needs probabilities, which {type(model).__name__} lacks. Use "relevance".')
    return _frex(np.maximum(model.components_, 1e-30)) if rank_by == "frex" else model.fit_.topics


def _training_counts(model: FittedModel) -> np.ndarray:
    largest = np.delete(model.doc_topic_.argmax(axis=1), model.fit_.unknown_rows)
    return np.bincount(largest, minlength=model.n_topics_)


def topic_rows(
    model: FittedModel, summary: DocumentSummary | None, n_words: int = 10, rank_by: str = "probability"
) -> "DataFrame":
    """``topic_table``, for documents that are summarised already."""
    import pandas as pd

    topics, runtime = model.components_, model.runtime()
    with runtime.computing():
        columns = top_columns(_scores(model, rank_by), checks.whole("n_words", n_words, 1), runtime.device)
        coherence, n_absent = np.full((2, len(topics)), np.nan)
        if summary:
            top, corpus = top_columns(topics, _COHERENCE_WORDS, runtime.device), summary.applied.corpus
            coherence, n_absent = npmi(top, corpus.counts), absent(top, corpus).sum(axis=1)
    own, marks = model.fit_.own_columns(columns), np.array(model.topic_marks_, object)
    words, shares = model.fit_.words_at(own), summary.shares if summary else model.fit_.shares()
    table: dict[str, Any] = {"topic": range(len(topics)), "name": model.topic_names_, "share": shares}
    if model.has_one_topic_a_text and (summary or model.fit_.n_documents):
        table["documents"] = summary.counts if summary else _training_counts(model)
    if taxonomy_of(model).has_tree:
        themes = model.topic_themes_
        table |= {"theme": themes, "theme_name": np.array(model.theme_names_, object)[themes]}
        table["theme_share"] = np.bincount(themes, shares)[themes]
    table |= {
        "mark": marks,
        "stability": np.nan if model.topic_stability_ is None else model.topic_stability_.astype(float),
        "coherence": np.where(marks == FEW, np.nan, coherence),
        "absent_words": n_absent,
        "words": words,
        "weights": [topic[row].tolist() for topic, row in zip(topics, own, strict=True)],
    }
    if summary and any(reproduced := echoes(summary)):
        table["reproduces"] = reproduced
    if topics.min() < 0:
        table["negative_words"] = model.readable_words(n_words, negative=True)
    if summary and (corpus := summary.applied.corpus).origin.texts is not None:
        commonest = model.readable_words(_COHERENCE_WORDS)
        table["example"] = [
            example_of(corpus, summary.typical(k)[0], each) for k, each in enumerate(commonest)
        ]
    return pd.DataFrame(table)


def by_size(topics: "DataFrame") -> "DataFrame":
    """Rows of ``topic_table``, the largest first and the marked ones last."""
    return topics.iloc[np.lexsort((-topics["share"], topics["mark"] != ""))]


def shows_themes(topics: "DataFrame") -> bool:
    """A few topics are better shown as one list, and so are themes of one topic each."""
    return "theme" in topics and len(topics) > max(FEW_TOPICS, topics["theme"].nunique())


def theme_rows(topics: "DataFrame") -> "DataFrame":
    """``theme_table``, from ``topic_table``."""
    columns = {"name": ("theme_name", "first"), "share": ("theme_share", "first")}
    columns |= {"documents": ("documents", "sum")} if "documents" in topics else {}
    others: dict[str, Any] = {"topics": ("topic", list), "topic_names": ("name", list)}
    others |= {"example": ("example", "first")} if "example" in topics else {}
    return by_size(topics).groupby("theme").agg(**columns, **others).reset_index()


def topic_table(
    model: FittedModel, corpus: Any = None, *, n_words: int = 10, rank_by: str = "probability"
) -> "DataFrame":
    """A row for each topic.

    Parameters
    ----------
    corpus : documents, optional
        Gives ``share``, the mean over its documents that have words or embeddings,
        and ``coherence``. Without it, the
        shares are those of training.
    rank_by : "probability", "relevance" or "frex"
        The last two favour words that other topics lack; FREX does so more.

    Returns
    -------
    DataFrame
        ``topic``, ``name``, ``share``; ``documents``, if a text has one topic; ``theme``, ``theme_name`` and
        ``theme_share``; ``mark`` (``topic_marks_``); ``stability`` (``topic_stability_``, or NaN);
        ``coherence`` (the NPMI of the ten most probable words, or NaN for a topic of a few documents);
        ``absent_words`` (those of the ten that the corpus lacks); the lists ``words`` and ``weights``, the
        words' values in ``components_``; and ``example``, a sentence from the corpus. Signed topics also
        have ``negative_words``. If some topics merely reproduce a group of the corpus's metadata,
        ``reproduces`` names it.
    """
    summary = None if corpus is None else DocumentSummary(Applied(model, corpus)).gather()
    return topic_rows(require_model(model), summary, n_words, rank_by)


def theme_table(model: FittedModel, corpus: Any = None) -> "DataFrame":
    """A row for each theme. ``model.set_themes`` chooses their number.

    Returns
    -------
    DataFrame
        ``theme``, ``name``, ``share``, ``documents`` if a text has one topic, the lists ``topics`` and
        ``topic_names`` by size, and with a corpus the ``example`` of the first of those.
    """
    taxonomy_of(require_model(model)).tree  # noqa: B018 (it refuses a model that is too large)
    return theme_rows(topic_table(model, corpus))


def notebook_table(model: FittedModel) -> str:
    """The topics by size, as HTML."""
    table = by_size(topic_rows(model, None))
    shown = table[["topic", "name", "share"]].assign(words=table["words"].str.join(", "))
    rows = shown.to_html(index=False, justify="left", formatters={"share": "{:.1%}".format})
    return f"<p>{html.escape(repr(model))}</p>{rows}"


def _column(texts: Sequence[Any], rows: "Index") -> "Series":
    own = taken(texts, rows.to_numpy())
    array = own.array(slice(None)) if isinstance(own, Strings) else string_array(list(map(as_text, own)))
    return array.to_pandas().set_axis(rows)


def _about(corpus: Corpus, rows: slice | np.ndarray, metadata: "DataFrame | None" = None) -> "DataFrame":
    """Ids, labels and metadata, with an underscore after any name that the tables use themselves."""
    frame = (corpus.metadata if metadata is None else metadata).iloc[rows].rename(columns=str)
    for name in [each for each in frame.columns if re.fullmatch(_OUR_COLUMNS, each)]:
        free = f"{name}_"
        while free in frame.columns:
            free += "_"
        frame = frame.rename(columns={name: free})
    if corpus.labels is not None:
        frame.insert(0, "label", corpus.labels[rows])
    frame.insert(0, "id", _column(corpus.stored_ids, frame.index))
    return frame


def document_rows(
    applied: Applied,
    top: int | None = None,
    note: Callable[[slice, np.ndarray, np.ndarray], None] | None = None,
    with_text: bool = True,
    reject: bool | float = False,
    metadata: "DataFrame | None" = None,
) -> Iterator[tuple["DataFrame", "DataFrame"]]:
    """``document_table`` a block at a time: its first columns, and its shares.

    With ``top``, each document has only so many of its largest topics, with their shares. ``note`` gets each
    block's rows, proportions and fits. ``metadata`` stands in for the corpus's own.
    """
    import pandas as pd

    corpus, measure, has_topics = applied.corpus, DocumentFit(applied), applied.has_topics
    model, is_placed = applied.model, are_suited(applied, reject)
    names = np.array([*model.topic_names_, None], object)  # each ends with what topic -1 has
    if taxonomy_of(model).has_tree:
        themes, theme_names = (
            np.append(model.topic_themes_, -1),
            np.array([*model.theme_names_, None], object),
        )
        groups = taxonomy_of(model).tree.groups()
    for docs, shares in applied.blocks():
        table, fit, whole = _about(corpus, docs, metadata), measure(docs, shares), corpus.whole_lengths[docs]
        if note:
            note(docs, shares, fit)
        if with_text and corpus.origin.texts is not None:
            table["text"] = _column(corpus.origin.texts, table.index)
        best = shares.argmax(axis=1)[:, None] if top is None else top_columns(shares, top)
        ranks = ["", *(f"_{rank}" for rank in range(2, best.shape[1] + 1))]
        own = np.where(is_placed[docs, None], best, -1)
        for rank, topics in zip(ranks, own.T, strict=True):
            table[f"top_topic{rank}"] = topics
        table["top_name"] = names[own[:, 0]]
        if taxonomy_of(model).has_tree:
            table["theme"] = themes[own[:, 0]]
            table["theme_name"] = theme_names[themes[own[:, 0]]]
        table["fit"] = np.where(has_topics[docs], fit, np.nan).astype(float)
        table["unknown_share"] = (1 - corpus.lengths[docs] / np.where(whole > 0, whole, np.nan)).clip(min=0)
        if top is not None:
            columns = [f"top_share{rank}" for rank in ranks]
            yield table, pd.DataFrame(np.take_along_axis(shares, best, axis=1), table.index, columns)
            continue
        parts = {"theme_": sums_by_group(shares, groups)} if taxonomy_of(model).has_tree else {}
        frames = (
            pd.DataFrame(each, table.index, copy=False).add_prefix(name)
            for name, each in (parts | {"topic_": shares}).items()
        )
        yield table, pd.concat(frames, axis=1)


def document_table(model: FittedModel, corpus: Any, *, reject: bool | float = False) -> "DataFrame":
    """A row for each document, old or new. With ``reject``, as in ``predict``, more have the topic -1.

    Returns
    -------
    DataFrame
        ``id``, ``label``, the metadata, ``text``, ``top_topic`` and ``top_name``, that topic's ``theme`` and
        ``theme_name``, ``fit``, ``unknown_share``, and the proportions ``theme_0``, ... and ``topic_0``, ...
        Those are -1 if a text is empty or its main topic was dropped. ``fit`` is the mean log probability of
        the document's known words, or for SAM, movMF and embeddings a cosine; it is low where no topic
        suits it. ``unknown_share`` is the part of its words that the model lacks.
    """
    import pandas as pd

    return pd.concat(
        pd.concat(parts, axis=1) for parts in document_rows(Applied(model, corpus), reject=reject)
    )


def topic_number(topic: int | str, names: list[str]) -> int:
    if not isinstance(topic, str):
        return checks.whole("topic", topic, 0, len(names) - 1)
    if names.count(topic) != 1:
        raise InputError(f"{names.count(topic)} topics have the name {topic!r}. Give a number.")
    return names.index(topic)


def typical_documents(
    model: FittedModel,
    corpus: Any,
    topic: int | str,
    n: int = 10,
    *,
    by: str | None = None,
    period: str | None = None,
) -> "DataFrame":
    """The documents that show a topic best: much of it, and not too short. Near copies appear once.

    ``topic`` is a number or a name. The index is the documents' positions, and the columns are ``topic``,
    ``topic_name``, ``share``, ``id``, ``label``, the metadata and ``text``. With ``by``, there are ``n``
    for each of its groups or periods, divided as by ``wording``, and the first column is their ``group``.
    """
    applied, names = Applied(model, corpus), model.topic_names_
    topic, corpus = topic_number(topic, names), applied.corpus
    checks.whole("n", n, 1)
    if by is None and period is None:
        rows, shares = DocumentSummary(applied, n).gather().typical(topic)
    else:
        groups = Groups(corpus, np.arange(len(corpus)), by or (), period, FEW_PERIODS)
        rows, shares = typical_in_groups(applied, topic, groups.members(), n)
    about = _about(corpus, rows)
    table = about.assign(
        topic=topic, topic_name=names[topic], share=shares, text=[text_of(corpus, row) for row in rows]
    )
    table = table[["topic", "topic_name", "share", *about.columns, "text"]]
    if by is not None:
        table = table.rename(columns={"group": "group_"})
        table.insert(
            0, "group", np.array(group_names(groups.table.iloc[:, 0], groups.period))[groups.numbers[rows]]
        )
    return table
