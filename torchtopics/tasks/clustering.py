"""Clustering: a document's cluster is its most probable topic (Lu, Mei and Zhai, section 4)."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from torchtopics import checks
from torchtopics.core.training.forks import safe_openmp
from torchtopics.corpus import Corpus
from torchtopics.errors import InputError
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.matching import match_topics
from torchtopics.models import TopicModel
from torchtopics.tasks.base import Metrics, Result, Task, class_numbers, without_labels
from torchtopics.tasks.foreign import Estimator, as_model


def nmi(classes: np.ndarray, clusters: np.ndarray) -> float:
    """Mutual information over the larger of the two entropies, as in the paper."""
    return float(normalized_mutual_info_score(classes, clusters, average_method="max"))


def _consensus(applied: Applied) -> np.ndarray:
    model, total = applied.model, 0.0
    if model.fit_.n_chains < 2:
        raise InputError("Consensus clustering needs several chains. Set n_chains, for example to 8.")
    for chain in applied.chains():  # those of a class from elsewhere may not come aligned
        partners, _ = match_topics(model.components_, chain.model.components_, model.has_probabilities)
        total = total + chain.proportions()[:, partners]
    return np.asarray(np.argmax(total, axis=1))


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
        self.classes = class_numbers(self.corpus, "Clustering")
        self.scored = np.flatnonzero(self.classes >= 0)
        self.n_classes = int(self.classes.max()) + 1

    @cached_property
    def train(self) -> Corpus:
        return without_labels(self.corpus)

    def clusters(self, model: Estimator) -> np.ndarray:
        """Each document's cluster; the consensus, if the task has that option."""
        applied = Applied(as_model(model), self.corpus)
        return _consensus(applied) if self.consensus else np.asarray(applied.proportions().argmax(axis=1))

    def _nmi(self, clusters: np.ndarray) -> float:
        return nmi(self.classes[self.scored], clusters[self.scored])

    def measure(self, model: TopicModel) -> Result:
        applied = Applied(model, self.corpus)
        by_chain = [chain.proportions().argmax(axis=1) for chain in applied.chains()]
        clusters = by_chain[model.fit_.best]
        table = contingency_matrix(self.classes[self.scored], clusters[self.scored])
        each = np.array(list(map(self._nmi, by_chain)))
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
            metrics["consensus_nmi"] = self._nmi(_consensus(applied))
        return Result({key: float(value) for key, value in metrics.items()})

    def baselines(self, model: TopicModel) -> Metrics:
        """k-means gets as many clusters as the model has topics."""
        n_clusters = min(model.n_topics_, len(self.corpus))
        metrics = {"kmeans_nmi": self._once(n_clusters, lambda: self._kmeans_nmi(self._tfidf(), n_clusters))}
        if model.reads_embeddings and (
            self.corpus.embeddings is not None or getattr(model, "encoder_", None)
        ):
            metrics["embedding_kmeans_nmi"] = self._kmeans_nmi(model.features_of(self.corpus), n_clusters)
        return metrics

    def _tfidf(self) -> Any:
        return TfidfTransformer().fit_transform(self.corpus.counts)

    def _kmeans_nmi(self, features: Any, n_clusters: int) -> float:
        with safe_openmp():
            return self._nmi(KMeans(n_clusters, n_init=10, random_state=self.seed).fit_predict(features))
