"""A fitted model's view of a collection, with its chains side by side."""

from dataclasses import dataclass

import numpy as np

from torchtopics.core.ops.em import FLOOR
from torchtopics.corpus.vocabulary import positions
from torchtopics.fitted.applied import Applied
from torchtopics.tasks.ranker.queries import Collection


def chain_proportions(applied: Applied, prior: bool = False) -> np.ndarray:
    """(D, C·K). Those of signed topics are scaled so that their mixture has length 1."""
    parts = []
    for chain in applied.chains():
        theta, topics = chain.proportions(prior=prior), chain.model.components_
        if not chain.model.has_probabilities:
            squares = np.einsum("dk,dk->d", theta @ (topics @ topics.T), theta)
            theta = theta / np.sqrt(np.maximum(squares, 1e-30))[:, None]
        parts.append(np.asarray(theta, np.float32))
    return np.hstack(parts) if len(parts) > 1 else parts[0]


@dataclass(frozen=True)
class TopicView:
    """``doc_topic @ word_topic.T`` is the chains' mean of P(w|d), or of a unit mixture of topics."""

    doc_topic: np.ndarray  # (D, C·K)
    word_topic: np.ndarray  # (V, C·K)
    word_weights: np.ndarray  # (V,) for signed topics
    has_probabilities: bool

    @classmethod
    def of(cls, applied: Applied, collection: Collection, is_papers: bool) -> "TopicView":
        """Over the words of the collection, which has the same documents.

        Every topic gives a word that the model lacks its share of the collection, or no weight. Only the
        paper's formula keeps the prior, and only in the documents of training.
        """
        model, chains, whole = applied.model, applied.model.chains_, collection.corpus
        word_topic = np.hstack([chain.word_distributions().T for chain in chains], dtype=np.float32)
        if model.has_probabilities:
            np.maximum(word_topic, FLOOR, out=word_topic)
        weights = getattr(model, "word_weights_", np.ones(len(word_topic)))
        if applied.corpus.vocabulary != whole.vocabulary:
            places = positions(whole.vocabulary or [], applied.corpus.vocabulary or [])
            totals = collection.as_read.word_totals
            totals = np.pad(totals, (0, whole.shape[1] - len(totals)))  # phrases' words come last
            shares = np.maximum(totals[places < 0, None] / totals.sum(), FLOOR)
            word_topic, weights = word_topic[places], weights[places]
            word_topic[places < 0] = shares if model.has_probabilities else 0
        if collection.expansion is not None:
            word_topic = np.asarray(collection.expansion.T @ word_topic, np.float32)
            word_topic /= word_topic.sum(axis=0) if model.has_probabilities else 1
        word_topic /= len(chains)
        doc_topic = chain_proportions(applied, prior=is_papers and applied.is_training_corpus)
        return cls(doc_topic, word_topic, weights, model.has_probabilities)
