"""One model on one corpus. Whatever needs the documents' topics gets them here."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from torchtopics.core.threads import threads
from torchtopics.errors import InputError
from torchtopics.fitted import blocks
from torchtopics.fitted.draws import Differences, Draw, UseDraw
from torchtopics.fitted.inputs import aligned_corpus
from torchtopics.fitted.model import FittedModel
from torchtopics.fitted.trained import digest


def require_model(model: Any) -> FittedModel:
    if not isinstance(model, FittedModel):
        raise InputError(f"The first argument must be a torchtopics model, not a {type(model).__name__}.")
    return model


class Applied:
    """The documents are aligned with the model's words once, and encoded at most once.

    A text's topics in ``transform``, ``predict`` and every table come from folding it in, so that it has the
    same ones wherever it stands. Only the tasks use the fit's own proportions for the corpus of training.
    """

    def __init__(self, model: FittedModel, documents: Any, embeddings: Any = None) -> None:
        self.model = require_model(model)
        if embeddings is not None and not model.reads_embeddings:
            raise InputError(
                f"This {type(model).__name__} was fitted on words alone, so it takes no embeddings."
            )
        with threads(model.runtime().n_threads):
            self.corpus = aligned_corpus(documents, model).with_embeddings(embeddings)

    @cached_property
    def features(self) -> np.ndarray | None:
        """The documents' covariates or embeddings, if the model uses any."""
        return self.model.features_of(self.corpus)

    @cached_property
    def is_training_corpus(self) -> bool:
        """Whether ``doc_topic_`` has a row for each of these very documents."""
        model, corpus, trained = self.model, self.corpus, self.model.fit_.trained
        if model.fit_.n_documents != len(corpus) or trained.fingerprint != corpus.fingerprint:
            return False
        has_features = corpus.embeddings is not None if model.reads_embeddings else corpus.has_metadata
        return not has_features or self.features is None or digest(self.features) == trained.features

    @property
    def is_known(self) -> np.ndarray:
        """False for a document of which the model knows nothing."""
        return self.corpus.has_content if self.model.reads_embeddings else self.corpus.has_words

    @cached_property
    def has_topics(self) -> np.ndarray:
        """False for those, and for one whose main topic was dropped."""
        if not ((merge := self.model.fit_.merge) and merge.n_dropped):
            return self.is_known
        parts = self._blocks_of(self.model.unmerged())
        return np.asarray(self.is_known & np.concatenate([*map(merge.keeps_largest, parts)]))

    def _blocks_of(self, model: FittedModel) -> Iterator[np.ndarray]:
        """Training documents that lack their embeddings are not encoded again."""
        if model.reads_embeddings and self.corpus.embeddings is None and self.is_training_corpus:
            return blocks.split(model.doc_topic_)
        return model.infer_blocks(self.corpus.counts, self.features)

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Bounded runs of documents, with their proportions."""
        return blocks.numbered(self._blocks_of(self.model))

    def proportions(self, *, prior: bool = True) -> np.ndarray:
        """Without the ``prior``, those of LDA are n_dk / |d|."""
        model = self.model
        if not self.is_training_corpus:
            return model.infer(self.corpus.counts, self.features, prior=prior)
        if prior:
            return np.asarray(model.doc_topic_)
        if model.fit_.arrays.get("covariate_weights_") is not None:  # each document has a prior of its own
            return model.infer(self.corpus.counts, prior=False)
        return model.inference().without_prior(
            model.fit_.chain, np.asarray(model.doc_topic_), self.corpus.lengths
        )

    def transformed(self) -> np.ndarray:
        """What ``transform`` gives."""
        if not self.model.reads_embeddings:
            self.corpus.note_empty()
        return blocks.joined(self._blocks_of(self.model), len(self.corpus), self.model.n_topics_)

    def chains(self) -> Iterator[Self]:
        """The same documents under each chain."""
        features = None if self.is_training_corpus else self.features
        for chain in self.model.chains_:
            applied = copy(self)
            applied.model, applied.features = chain, features
            yield applied

    @property
    def was_trained_on(self) -> bool:
        """Whether these are the training documents, in any order."""
        if self.model.fit_.trained.fingerprint == self.corpus.fingerprint:
            return True
        seen = self.model.fit_.trained.has_seen(self.corpus)
        return seen is not None and bool(seen.all()) and len(self.corpus) == self.model.fit_.n_documents

    @property
    def can_draw(self) -> bool:
        return self.model.can_draw(self.corpus)

    def for_each_draw(self, differences: Differences, seed: int, use: UseDraw) -> None:
        """A model that cannot draw gives its one estimate."""
        if not self.can_draw:
            proportions = self.proportions()
            return use(Draw(proportions, proportions, None))
        merge = self.model.fit_.merge
        corpus = self.corpus.with_embeddings(self.features) if self.model.reads_embeddings else self.corpus
        if merge is None:
            return self.model.draw_proportions(corpus, differences, seed, use)
        places = merge.places
        renumbered = np.array([places.get(old, -1) for old in range(merge.n_unmerged)])

        def use_merged(draw: Draw) -> None:
            topics = None if draw.token_topics is None else renumbered[draw.token_topics]
            use(Draw(merge.summed(draw.proportions), merge.summed(draw.expected), topics))

        return self.model.unmerged().draw_proportions(corpus, differences, seed, use_merged)
