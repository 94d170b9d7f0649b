"""Clustering: a document's cluster is its most probable topic (Lu, Mei and Zhai, section 4)."""

from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from torchtopics.errors import InputError
from torchtopics.models import checks
from torchtopics.models.stability import match_topics
from torchtopics.tasks import protocol
from torchtopics.tasks.base import Metrics, Task, class_numbers


def nmi(classes: np.ndarray, clusters: np.ndarray) -> float:
    """Mutual information over the larger of the two entropies, as in the paper."""
    return float(normalized_mutual_info_score(classes, clusters, average_method="max"))


class Clustering(Task):
    """Compare the most probable topics with the labels, beside k-means on tf-idf.

    The headline is the chain with the highest objective, never the one that best fits the labels.
    With ``consensus``, ``consensus_nmi`` scores the mean θ of the chains, their topics matched.
    """

    headline = "nmi"

    def __init__(self, corpus: Any, *, consensus: bool = False, seed: int = 0) -> None:
        super().__init__(corpus, seed)
        checks.flag("consensus", consensus)
        self.consensus = consensus
        self._classes = class_numbers(self.corpus, "Clustering")
        self._scored = np.flatnonzero(self._classes >= 0)
        self.n_classes = int(self._classes.max()) + 1

    def clusters(self, model: Any) -> np.ndarray:
        """Each document's cluster; the consensus, if the task has that option."""
        return self._consensus(model) if self.consensus else self._most_probable(model)

    def _most_probable(self, model: Any) -> np.ndarray:
        return np.asarray(protocol.training_proportions(model, self.corpus).argmax(axis=1))

    def _consensus(self, model: Any) -> np.ndarray:
        chains = protocol.chains(model)
        if len(chains) < 2:
            raise InputError("Consensus clustering needs several chains. Set n_chains, for example to 8.")
        partners = (
            match_topics(model.components_, chain.components_, protocol.has_probabilities(model))[0]
            for chain in chains
        )
        total = sum(
            protocol.training_proportions(chain, self.corpus)[:, order]
            for chain, order in zip(chains, partners, strict=True)
        )
        return np.asarray(np.argmax(total, axis=1))

    def _nmi(self, clusters: np.ndarray) -> float:
        return nmi(self._classes[self._scored], clusters[self._scored])

    def _metrics(self, model: Any) -> Metrics:
        clusters = self._most_probable(model)
        table = contingency_matrix(self._classes[self._scored], clusters[self._scored])
        each = np.array([self._nmi(self._most_probable(chain)) for chain in protocol.chains(model)])
        metrics = {
            "nmi": self._nmi(clusters),
            "accuracy": table[linear_sum_assignment(table, maximize=True)].sum() / table.sum(),
            "purity": table.max(axis=0).sum() / table.sum(),
            "nmi_mean": each.mean(),
            "nmi_std": each.std(),
            "nmi_min": each.min(),
            "nmi_max": each.max(),
        }
        if self.consensus:
            metrics["consensus_nmi"] = self._nmi(self._consensus(model))
        return {key: float(value) for key, value in metrics.items()}

    def evaluate(self, model: Any) -> Metrics:
        """k-means gets as many clusters as the model has topics."""
        n_topics = len(protocol.components(model))
        return super().evaluate(model) | ({} if n_topics == self.n_classes else self._kmeans(n_topics))

    def _measure_baselines(self) -> Metrics:
        return self._kmeans(self.n_classes)

    def _kmeans(self, n_clusters: int) -> Metrics:
        features = TfidfTransformer().fit_transform(self.corpus.counts)
        kmeans = KMeans(min(n_clusters, len(self.corpus)), n_init=10, random_state=self.seed)
        return {"kmeans_nmi": self._nmi(kmeans.fit_predict(features))}
