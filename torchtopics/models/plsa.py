"""Probabilistic latent semantic analysis."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from torchtopics.corpus import Corpus
from torchtopics.inference.plsa import em
from torchtopics.models import checks
from torchtopics.models.fitting import Fit
from torchtopics.models.inputs import require_counts
from torchtopics.models.probabilistic import ProbabilisticModel, folder
from torchtopics.ops.backends import Ops
from torchtopics.ops.batch import Entries
from torchtopics.training.loop import Callback
from torchtopics.training.sharding import Footprint


class PLSA(ProbabilisticModel):
    """Probabilistic latent semantic analysis by EM. Counts may be fractional.

    Besides these, it has the settings and attributes of ``TopicModel``. ``history_`` is the
    log-likelihood at the start of each iteration.

    Parameters
    ----------
    tol : float
        Stop when the log-likelihood changes by less than this share of itself; 0 never stops.
    background : float
        The share of every document that the collection's word distribution explains. At 0.9,
        common words leave the topics without a stop list.
    tempering : float
        The power of θφ in the E-step. Values such as 0.9 overfit less than plain EM, which is 1.
    seed_words, seed_weight
        As for ``LDA``.

    Attributes
    ----------
    background_ : (V,) array
        The collection's word distribution.

    Examples
    --------
    >>> texts = ["cats purr, cats nap", "rockets orbit, rockets land"] * 20
    >>> sorted(PLSA(n_topics=2, tol=0, random_state=0).fit(texts).top_words(1))
    [['cats'], ['rockets']]
    """

    _stored_name = "PLSA"
    _fitted_names = ("components_", "doc_topic_", "background_")
    background: float
    tempering: float
    background_: np.ndarray

    def __init__(
        self,
        n_topics: int = 10,
        *,
        max_iter: int = 200,
        tol: float = 1e-5,
        background: float = 0.0,
        tempering: float = 1.0,
        seed_words: Sequence[Sequence[str]] | None = None,
        seed_weight: float = 0.01,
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

    def _check_settings(self) -> None:
        super()._check_settings()
        checks.number("background", self.background, 0, 0.999)
        checks.number("tempering", self.tempering, 0.1, 1)

    def _check_corpus(self, corpus: Corpus) -> None:
        require_counts(corpus.counts, "PLSA", whole=False)
        super()._check_corpus(corpus)

    def _select_ops(self, device: torch.device, n_threads: int, graphs: bool) -> Ops:
        return super()._select_ops(device, n_threads, False)  # an iteration is few launches

    def _footprint(self, corpus: Corpus) -> Footprint:
        slots = self.n_chains * (self.n_topics + 15)
        return Footprint(16 * slots * corpus.shape[1], 16, 4 * slots, slots, 4 * slots)

    def _algorithm(self, fit: Fit) -> em.EM:
        settings = em.Settings(self.background, self.tempering, self._seed_count(fit.corpus))
        return em.EM(
            fit.layout.shard(Entries.from_matrix), fit.ops, settings, fit.start, fit.corpus._word_totals
        )

    def _word_distributions(self) -> np.ndarray:
        if not self.background:
            return self.components_
        return np.asarray(
            (1 - self.background) * self.components_ + self.background * self.background_, np.float32
        )

    def _folder(self, ops: Ops, prior: Any) -> Any:
        return folder(ops, self.components_, prior, (self.background_, self.background))

    def _proportions(self, ops: Ops) -> Any:
        return self._folder(ops, em.NO_PRIOR)
