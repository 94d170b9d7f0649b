"""A mixture of von Mises-Fisher distributions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from torchtopics.inference.spherical import movmf
from torchtopics.models.fitting import Fit
from torchtopics.models.spherical import SphericalModel
from torchtopics.ops.backends import Ops
from torchtopics.training.loop import Callback


class MovMF(SphericalModel):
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

    _stored_name = "MovMF"
    _fitted_names = ("components_", "doc_topic_", "kappa_", "weights_", "word_weights_")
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
        warm_start: bool = False,
        callbacks: Sequence[Callback] | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _algorithm(self, fit: Fit) -> movmf.MixtureEM:
        docs, weights = self._documents(fit)
        return movmf.MixtureEM(docs, fit.start, weights)

    def _proportions(self, ops: Ops) -> Any:
        state = movmf.State(
            *(self._tensor(each, ops) for each in (self.components_, self.kappa_, self.weights_))
        )
        return self._projector(ops, lambda batch, cosines: movmf.expect(batch, cosines, state)[0])
