"""One model on one corpus. Whatever needs the documents' topics gets them here."""

import logging
from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from torchtopics.errors import InputError
from torchtopics.fitted import blocks
from torchtopics.fitted.inputs import aligned_corpus
from torchtopics.fitted.model import FittedModel
from torchtopics.fitted.trained import digest

logger = logging.getLogger(__name__)


def require_model(model: Any) -> FittedModel:
    if not isinstance(model, FittedModel):
        raise InputError(f"The first argument must be a torchtopics model, not a {type(model).__name__}.")
    return model


class Applied:
    """The documents are aligned with the model's words once, and encoded at most once.

    The corpus of training keeps the fit's own proportions. Any other is folded in, even if it has the
    same length, or the same documents in another order.
    """

    def __init__(self, model: FittedModel, documents: Any, embeddings: Any = None) -> None:
        self.model = require_model(model)
        if embeddings is not None and not model.reads_embeddings:
            raise InputError(
                f"This {type(model).__name__} was fitted on words alone, so it takes no embeddings."
            )
        self.corpus = aligned_corpus(documents, model).with_embeddings(embeddings)

    @cached_property
    def features(self) -> np.ndarray | None:
        """The documents' covariates or embeddings, if the model uses any."""
        return self.model.features_of(self.corpus)

    @cached_property
    def is_training_corpus(self) -> bool:
        """Whether ``doc_topic_`` has a row for each of these very documents."""
        model, corpus, trained = self.model, self.corpus, self.model.fit_.trained
        if len(model.doc_topic_) != len(corpus) or trained.fingerprint != corpus.fingerprint:
            return False
        has_features = corpus.embeddings is not None if model.reads_embeddings else corpus.has_metadata
        return not has_features or self.features is None or digest(self.features) == trained.features

    @property
    def has_topics(self) -> np.ndarray:
        """False for a document of which the model knows nothing."""
        return np.asarray(self.corpus.has_words | self.model.reads_embeddings)

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Bounded runs of documents, with their proportions."""
        if self.is_training_corpus:
            return blocks.numbered(blocks.split(self.model.doc_topic_))
        return blocks.numbered(self.model.infer_blocks(self.corpus.counts, self.features))

    def proportions(self, *, prior: bool = True) -> np.ndarray:
        if self.is_training_corpus:
            return np.asarray(self.model.doc_topic_)
        return self.model.infer(self.corpus.counts, self.features, prior=prior)

    def transformed(self) -> np.ndarray:
        """What ``transform`` gives. It folds training documents in too, unless they lack embeddings."""
        if self.model.reads_embeddings and self.corpus.embeddings is None:
            return self.proportions().copy()
        if not self.model.reads_embeddings:
            self.corpus.note_empty()
        return self.model.infer(self.corpus.counts, self.features)

    def chains(self) -> Iterator[Self]:
        """The same documents under each chain."""
        features = None if self.is_training_corpus else self.features
        for chain in self.model.chains_:
            applied = copy(self)
            applied.model, applied.features = chain, features
            yield applied

    def for_each_draw(self, seed: int, use: Callable[[np.ndarray], None]) -> None:
        """``use`` gets plausible values of the proportions, (D, K): posterior draws, or the one estimate."""
        if not self.model.has_posterior:
            logger.warning(
                f"{type(self.model).__name__} has no posterior to draw from, so the intervals show sampling "
                "error alone. LDA's also show the uncertainty of the topics and proportions."
            )
            return use(self.proportions())
        merge = self.model.fit_.merge
        return self.model.unmerged().draw_proportions(
            self.corpus, seed, lambda drawn: use(merge.summed(drawn) if merge else drawn)
        )
