"""Who talks about what, when and in which words, with 95% intervals."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from torchtopics import checks
from torchtopics.analysis.questions.asking import Sample, answer
from torchtopics.analysis.questions.correlations import Correlations
from torchtopics.analysis.questions.effects import Effects, Predictions
from torchtopics.analysis.questions.prevalence import Prevalence
from torchtopics.analysis.questions.wording import Wording
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.model import FittedModel

if TYPE_CHECKING:
    from pandas import DataFrame


def effects(
    model: FittedModel,
    corpus: Any,
    formula: str,
    cluster: str | None = "auto",
    *,
    weights: str | None = None,
    random_state: int = 0,
) -> "DataFrame":
    """Regress each topic's share of a document on the metadata.

    The intervals hold the uncertainty of the topics and proportions, as well as sampling error. Several
    chains are pooled. The model need not have been fitted with these covariates.

    Parameters
    ----------
    formula : str
        Such as ``"party + bs(date, df=5)"``. Dates count in years, from their mean.
    cluster : str or None
        A column, such as the speech or author, whose documents are not independent of each other. "auto"
        takes for each term the coarsest other column within which it is constant. None takes the documents.
    weights : str, optional
        A column of survey weights.

    Returns
    -------
    DataFrame
        ``topic``, ``name``, ``term``, ``estimate``, ``se``, ``low``, ``high``, ``df``, ``p``, ``q``,
        ``joint_p``, ``label``, ``cluster`` and ``n_clusters``; with several chains, also
        ``chains_agreeing`` and ``n_chains``. An estimate of 0.05 means five more points of share for one
        more unit of the term. ``q`` is the false discovery rate among the topics, and ``joint_p`` tests all
        the rows of a spline or a factor together.
    """
    applied = Applied(model, corpus)
    return answer(
        applied,
        [Effects(Sample(applied.corpus, applied.has_topics, cluster, weights), formula)],
        random_state,
    )[0]


def predictions(
    model: FittedModel,
    corpus: Any,
    formula: str,
    over: str,
    by: str | None = None,
    cluster: str | None = "auto",
    *,
    weights: str | None = None,
    random_state: int = 0,
) -> "DataFrame":
    """The share that the regression of ``effects`` predicts, averaged over its other covariates.

    Parameters
    ----------
    over : str
        One of the formula's dates or numbers.
    by : str, optional
        Another of its columns. Each group gets a curve, over the range in which it has documents.

    Returns
    -------
    DataFrame
        ``topic``, ``name``, the columns ``by`` and ``over``, ``share``, ``se``, ``low``, ``high``,
        ``cluster`` and ``n_clusters``. With groups, ``gap``, ``gap_low`` and ``gap_high`` compare each with
        the first, which ``against`` names.
    """
    applied = Applied(model, corpus)
    question = Predictions(Sample(applied.corpus, applied.has_topics, cluster, weights), formula, over, by)
    return answer(applied, [question], random_state)[0]


def prevalence(
    model: FittedModel,
    corpus: Any,
    by: str | Sequence[str],
    cluster: str | None = "auto",
    *,
    period: str | None = None,
    weights: str | None = None,
    random_state: int = 0,
) -> "DataFrame":
    """Each topic's mean share of a document in each group or period, with intervals as in ``effects``.

    Parameters
    ----------
    by : a column of the metadata, or a list of columns to cross
        Over 100 different numbers are cut into ten ranges, each of which goes by its mean. A number that
        a tenth of the documents have is a range of its own.
    period : "day", "week", "month", "quarter", "year" or "decade", optional
        For dates. By default the shortest that gives at most 100 periods, with on average ten documents.

    Returns
    -------
    DataFrame
        ``topic``, ``name``, the columns of ``by``, ``n_documents``, ``share``, ``se``, ``low``, ``high``,
        ``cluster``, ``n_clusters``, ``band`` and, for dates, ``period``. ``band`` is "own", or else says
        whether a group with too few clusters took their spread from the "trend" or the "other groups".
    """
    applied = Applied(model, corpus)
    question = Prevalence(Sample(applied.corpus, applied.has_topics, cluster, weights), by, period)
    return answer(applied, [question], random_state)[0]


def wording(
    model: FittedModel,
    corpus: Any,
    by: str,
    cluster: str | None = "auto",
    *,
    period: str | None = None,
    random_state: int = 0,
) -> "DataFrame":
    """How groups or periods word the same topic differently.

    It covers each topic's words that occur at least ten times in it, up to 300.

    Parameters
    ----------
    by : a column of the metadata
        With up to 100 groups. Dates and numbers are divided into at most 12, unless ``period`` is given.

    Returns
    -------
    DataFrame
        ``topic``, ``name``, ``word``, the column ``by``, ``count``, ``rate`` (the word's part of the topic in
        this group), ``log_ratio`` (of that to its rate in the other groups, drawn towards 0), ``low``,
        ``high``, ``p``, ``q``, ``cluster``, ``n_clusters`` and, for dates, ``period``. Thousands of words
        are tested, so go by ``q``, the false discovery rate in the whole table.
    """
    applied = Applied(model, corpus)
    question = Wording(Sample(applied.corpus, applied.has_topics, cluster), by, period, random_state)
    return answer(applied, [question], random_state)[0]


def top_words(
    model: FittedModel, corpus: Any, by: str, n: int = 10, *, period: str | None = None, random_state: int = 0
) -> "DataFrame":
    """Each topic's commonest words in each group or period, which are divided as by ``wording``.

    Such lists always differ. Only ``wording`` says whether by more than chance.

    Returns
    -------
    DataFrame
        ``topic``, ``name``, the column ``by``, the list ``words``, and the ``typical_id`` and the beginning
        (``typical_text``) of the group's most typical document.
    """
    applied, n = Applied(model, corpus), checks.whole("n", n, 1)
    question = Wording(Sample(applied.corpus, applied.has_topics, None), by, period, random_state)
    return question.top_words(answer(applied, [question], random_state)[0], n)


def correlations(
    model: FittedModel, corpus: Any, cluster: str | None = "auto", *, random_state: int = 0
) -> "DataFrame":
    """How much more or less each two topics share a document than their summing to one explains.

    Parameters
    ----------
    cluster : str or None
        "auto" takes the coarsest column of texts that has at least eight values.

    Returns
    -------
    DataFrame
        ``topic``, ``name``, ``other``, ``other_name``, ``correlation``, ``se``, ``low``, ``high``, ``p``,
        ``q``, ``cluster`` and ``n_clusters``. Each pair appears once, with the lower number first.
    """
    applied = Applied(model, corpus)
    question = Correlations(Sample(applied.corpus, applied.has_topics, cluster))
    return answer(applied, [question], random_state)[0]
