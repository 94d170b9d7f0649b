"""A mixture of von Mises-Fisher distributions."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from torchtopics.corpus import Corpus
from torchtopics.inference.algorithm import Recipe
from torchtopics.inference.folding import BlockFunction
from torchtopics.inference.modules import MixturePosterior
from torchtopics.inference.spherical import movmf
from torchtopics.models import checks, spherical
from torchtopics.models.base import TopicModel
from torchtopics.models.callbacks import Callback
from torchtopics.models.inputs import like
from torchtopics.ops.backends import Ops


class MovMF(TopicModel):
    """The mixture of Banerjee et al. (2005), in which a document has one topic. SAM's baseline.

    ``transform`` gives posteriors, which on text are nearly one-hot; ``cosines`` makes better
    features. Besides ``weighting`` and ``tol``, which are as for ``SAM``, it has the settings and
    attributes of ``TopicModel``. ``history_`` is the log-likelihood at the start of each
    iteration, less that of the uniform distribution.

    Attributes
    ----------
    kappa_, weights_ : (K,) arrays
        Each component's concentration and share.

    Examples
    --------
    >>> texts = ["cats purr, cats nap", "rockets orbit, rockets land"] * 20
    >>> MovMF(n_topics=2, n_chains=4, random_state=0).fit(texts).weights_.round(2).tolist()
    [0.5, 0.5]
    """

    has_probabilities = False
    _fitted_names = ("components_", "doc_topic_", "kappa_", "weights_", "word_weights_")
    weighting: str | None
    word_weights_: np.ndarray
    kappa_: np.ndarray
    weights_: np.ndarray

    def __init__(
        self,
        n_topics: int = 10,
        *,
        weighting: str | None = "tfidf",
        max_iter: int = 200,
        tol: float = 1e-5,
        n_chains: int = 1,
        random_state: Any = None,
        device: str = "auto",
        backend: str = "auto",
        n_jobs: int | None = None,
        batch_size: int | None = None,
        distributed: bool = False,
        keep_documents: bool = True,
        warm_start: bool = False,
        callbacks: Sequence[Callback] | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _check_settings(self) -> None:
        super()._check_settings()
        checks.one_of("weighting", self.weighting, spherical.WEIGHTINGS)

    def _check_corpus(self, corpus: Corpus) -> None:
        super()._check_corpus(corpus)
        spherical.require_two_words(corpus, "MovMF")

    def cosines(self, X: Any) -> Any:
        """The cosine of each document with each topic, (D, K)."""
        counts = self._read(X)
        prepare = partial(spherical.projector, topics=self.components_, weights=self.word_weights_)
        return like(X, self._by_block(counts, prepare))

    def score(self, X: Any, y: Any = None) -> float:
        """The mean cosine between a document and its mixture of topics."""
        counts = self._read(X)
        return spherical.mean_cosine(self.components_, self.infer(counts), self.cosines(counts))

    def _recipe(self, corpus: Corpus, warm: bool) -> Recipe:
        weights = spherical.word_weights(corpus.counts, self.weighting)
        return spherical.recipe(
            lambda docs, ops, start: movmf.MixtureEM(docs, start, weights),
            weights,
            self.n_chains,
            self.n_topics,
        )

    def _module(self) -> MixturePosterior:
        return MixturePosterior(
            self.components_, word_weights=self.word_weights_, kappa=self.kappa_, weights=self.weights_
        )

    def _proportions(self, ops: Ops) -> BlockFunction:
        state = movmf.State(
            *(spherical.one_chain(each, ops) for each in (self.components_, self.kappa_, self.weights_))
        )
        return spherical.projector(
            ops,
            self.components_,
            self.word_weights_,
            lambda batch, cosines: movmf.expect(batch, cosines, state)[0],
        )
