"""Who talks about what, and when, with 95% intervals."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from torchtopics.analysis.questions import Effects, Prevalence, answer
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.model import FittedModel

if TYPE_CHECKING:
    from pandas import DataFrame


def effects(
    model: FittedModel, corpus: Any, formula: str, cluster: str | None = None, *, random_state: int = 0
) -> "DataFrame":
    """Regress each topic's share of a document on the metadata.

    For LDA the intervals hold the uncertainty of the topics and proportions, as well as sampling error.
    Give the model the same ``covariates``, or else effects in short documents come out too small.

    Parameters
    ----------
    formula : str
        Such as ``"party + bs(date, df=5)"``. Dates count in years.
    cluster : str, optional
        A column, such as the speech or author, whose documents are not independent of each other.

    Returns
    -------
    DataFrame
        ``topic``, ``name``, ``term``, ``estimate``, ``se``, ``low`` and ``high``. An estimate of 0.05
        means five more points of share for one more unit of the term.
    """
    applied = Applied(model, corpus)
    return answer(applied, [Effects(applied.corpus, formula, cluster)], random_state)[0]


def prevalence(
    model: FittedModel,
    corpus: Any,
    by: str | Sequence[str],
    cluster: str | None = None,
    *,
    period: str | None = None,
    random_state: int = 0,
) -> "DataFrame":
    """Each topic's mean share of a document in each group or period, with intervals as in ``effects``.

    Parameters
    ----------
    by : a column of the metadata, or a list of columns to cross
        Over 100 different numbers are cut into ten ranges, each of which goes by its mean.
    period : "day", "week", "month", "quarter", "year" or "decade", optional
        For dates. By default the shortest that gives at most 100 periods, with on average ten
        documents and five clusters.

    Returns
    -------
    DataFrame
        ``topic``, ``name``, the columns of ``by``, ``n_documents``, ``share``, ``se``, ``low`` and ``high``.
    """
    applied = Applied(model, corpus)
    return answer(applied, [Prevalence(applied.corpus, by, cluster, period)], random_state)[0]
