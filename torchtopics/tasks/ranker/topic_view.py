"""A fitted model's view of a collection, with its chains side by side."""

from dataclasses import dataclass, replace

import numpy as np

from torchtopics.corpus import Corpus
from torchtopics.tasks import protocol
from torchtopics.tasks.protocol import Topics


@dataclass(frozen=True)
class TopicView:
    """``doc_topic @ word_topic.T`` is the chains' mean of P(w|d), or of a unit mixture of topics."""

    doc_topic: np.ndarray  # (D, C·K)
    word_topic: np.ndarray  # (V, C·K)
    word_weights: np.ndarray  # (V,) for signed topics
    has_probabilities: bool

    @classmethod
    def of(cls, model: Topics, corpus: Corpus, fold_in: bool) -> "TopicView":
        """The corpus is over the model's words. Without ``fold_in``, it is the training corpus."""
        proportions, topics, chains = [], [], model.chains_
        features = model.features_of(corpus) if fold_in else None
        for chain in chains:
            theta = (
                chain.infer(corpus.counts, features, prior=False)
                if fold_in
                else protocol.training_proportions(chain, corpus)
            )
            own = protocol.word_probabilities(chain) if model.has_probabilities else chain.components_
            if not model.has_probabilities:
                squares = np.einsum("dk,dk->d", theta @ (own @ own.T), theta)
                theta = theta / np.sqrt(np.maximum(squares, 1e-30))[:, None]
            proportions.append(np.asarray(theta, np.float32))
            topics.append(np.asarray(own.T / len(chains), np.float32))
        doc_topic = np.hstack(proportions) if len(chains) > 1 else proportions[0]
        weights = getattr(model, "word_weights_", np.ones(corpus.shape[1]))
        return cls(doc_topic, np.hstack(topics), weights, model.has_probabilities)

    def over(self, places: np.ndarray, background: np.ndarray, n_chains: int) -> "TopicView":
        """For other words, at these ``places`` among the model's. Every topic gives an unknown one (-1)
        its share of the collection, or no weight.
        """
        word_topic, unknown = self.word_topic[places], places < 0
        word_topic[unknown] = background[unknown, None] / n_chains if self.has_probabilities else 0
        return replace(self, word_topic=word_topic, word_weights=self.word_weights[places])
