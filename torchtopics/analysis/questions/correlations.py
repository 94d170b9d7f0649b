"""Which topics come together in a document, more or less than their summing to one explains.

Shares that are independent but for their sum are Dirichlet. With means m, their covariance is then
-c m_j m_k, where c is also the ratio of each one's variance to m (1 - m). The correlation here is of the
covariance beyond that.
"""

from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from torchtopics.analysis.questions.asking import Answered, Question, Sample
from torchtopics.analysis.regression import Intervals, q_values, satterthwaite
from torchtopics.errors import InputError
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.draws import Draw

if TYPE_CHECKING:
    from pandas import DataFrame

_FEWEST_TOPICS = 4  # with fewer, the sum and the variances leave the covariances no freedom


def require_enough_topics(n_topics: int) -> None:
    if n_topics < _FEWEST_TOPICS:
        raise InputError(f"Correlations need {_FEWEST_TOPICS} topics or more, since shares sum to one.")


def _spread(means: np.ndarray, variances: np.ndarray) -> float:
    """The c above."""
    return float(variances.sum() / (means @ (1 - means) + 1e-30))


class Correlations(Question):
    def __init__(self, sample: Sample) -> None:
        self._rows, self._clusters = sample.rows, sample.clusters.for_no_term()
        self._sum, self._variances, self._excess, self._squares = np.zeros((4, 1))
        self._n_draws = 0

    def prepare(self, applied: Applied) -> None:
        require_enough_topics(applied.model.n_topics_)

    def add(self, draw: Draw, chain: int) -> None:
        proportions = draw.proportions[self._rows].astype(float)
        means, covariance = proportions.mean(axis=0), np.cov(proportions.T)
        excess = covariance + _spread(means, covariance.diagonal()) * np.outer(means, means)
        self._sum, self._variances = self._sum + proportions, self._variances + covariance.diagonal()
        self._excess, self._squares = self._excess + excess, self._squares + excess**2
        self._n_draws += 1

    def _sampling_variance(self, proportions: np.ndarray) -> tuple[np.ndarray, float]:
        """Of the excess, (K, K), by cluster; and its degrees of freedom."""
        means, numbers, n_docs = proportions.mean(axis=0), self._clusters.numbers, len(proportions)
        # A document's part in the excess is the product of two of these.
        factors = proportions - (1 - _spread(means, proportions.var(axis=0))) * means
        members, sizes = sp.csr_matrix((np.ones(n_docs), (numbers, np.arange(n_docs)))), np.bincount(numbers)
        weights, variance = 1 / (n_docs * np.maximum(n_docs - sizes, 1)), np.zeros((len(means), len(means)))
        for topic, own in enumerate(factors.T):
            products = own[:, None] * factors[:, topic:]
            variance[topic, topic:] = weights @ (members @ (products - products.mean(axis=0))) ** 2
        return variance, max(float(n_docs**2 / (sizes @ sizes)) - 1, 1)

    def table(self, answered: Answered) -> "DataFrame":
        import pandas as pd

        n_draws, names = self._n_draws, np.array(answered.names, object)
        excess, (first, second) = self._excess / n_draws, np.triu_indices(len(names), 1)
        between = (self._squares / n_draws - excess**2).clip(min=0)
        variance, df = satterthwaite(
            self._sampling_variance(self._sum / n_draws), (between, max(n_draws - 1, 1))
        )
        # The prior has no correlations, and shrinks each topic's part in them by its reliability.
        units = np.sqrt(self._variances / n_draws) * answered.reliability + 1e-30
        unit = units[first] * units[second]
        found = Intervals.of(
            excess[first, second] / unit, variance[first, second] / unit**2, df[first, second]
        )
        table = {"topic": first, "name": names[first], "other": second, "other_name": names[second]}
        table |= {"correlation": found.estimate.clip(-1, 1), "se": found.se}
        table |= {
            "low": found.low.clip(-1, 1),
            "high": found.high.clip(-1, 1),
            "p": found.p,
            "q": q_values(found.p),
        }
        return pd.DataFrame(table | self._clusters.described)


def both_ways(table: "DataFrame") -> "DataFrame":
    """Each pair of the table, in both orders."""
    import pandas as pd

    swapped = {"topic": "other", "name": "other_name", "other": "topic", "other_name": "name"}
    return pd.concat([table, table.rename(columns=swapped)], ignore_index=True)
