"""The Spherical Admixture Model."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from torchtopics import checks
from torchtopics.errors import InputError
from torchtopics.fitted.arrays import Array, add
from torchtopics.methods.spherical import VariationalEM
from torchtopics.models.base import estimator
from torchtopics.models.shared import spherical
from torchtopics.models.shared.codebook import SeedWords
from torchtopics.models.shared.encoders import Encoder

_LEARNABLE = ("alpha", "xi", "kappa", "mean")
_MERGED = 0.7  # mean cosine between topics; healthy fits of text are below 0.2


@estimator
class SAM(spherical.SphericalModel):
    """The Spherical Admixture Model of Reisinger et al. (2010), by variational EM.

    Documents and topics are unit vectors, and topics may give a word a negative weight. ``history_``
    is the bound, less its constant terms.

    Parameters
    ----------
    alpha : float or K floats
        The prior on a document's topics.
    kappa : float
        How closely a document follows its mixture of topics.
    topic_certainty : float
        The expected cosine between a topic and its mean, A_V(ξ). It stands for the paper's ξ,
        whose meaning depends on the vocabulary's size. Topics merge when it is small or near 1.
    kappa0 : float
        How closely the corpus mean follows the documents' mean direction.
    positive : bool
        Allow no negative weights.
    weighting : "tfidf", "tf" or None
        None is for rows that are features already. Rows are always scaled to length 1.
    encoder : str, folder or function, optional
        As for ``EmbeddingTopics``. With it, or with ``embeddings=``, the topics are ``directions_`` among
        the embeddings, and ``components_`` holds the weighted words that set their documents apart.
    prompt : str
        Put before each text for the encoder. The e5 models need "query: ".
    learn : list of "alpha", "xi", "kappa" and "mean"
        Hyperparameters to learn. The authors learn all but κ; doing so can merge the topics.
    seed_words : list of lists of words, or dict from names to such lists, optional
        Ties the first topics to these words, by their start and their prior mean.
    tol : float
        Stop when the bound changes by less than this share of itself; 0 never stops.

    Attributes
    ----------
    alpha_, kappa_, topic_certainty_
        The hyperparameters in force.
    mean_cosine_ : float
        The mean expected cosine ρ between a training document and its mixture.
    word_weights_ : (V,) array
        The idf, or ones.

    Examples
    --------
    >>> texts = ["cats purr, cats nap", "rockets orbit, rockets land"] * 20
    >>> sorted(SAM(n_topics=2, random_state=1).fit(texts).top_words(1))
    [['cats'], ['rockets']]
    """

    alpha: Any = 1.0
    kappa: float = 1500.0
    topic_certainty: float = 0.95
    kappa0: float = 10.0
    positive: bool = False
    weighting: str | None = "tfidf"
    encoder: Encoder | None = None
    prompt: str = ""
    learn: Sequence[str] = ()
    seed_words: SeedWords | None = None
    tol: float = 1e-4

    alpha_ = Array("K", merge=add)
    kappa_ = Array("")
    topic_certainty_ = Array("")
    mean_cosine_ = Array("")

    def _check_settings(self) -> None:
        super()._check_settings()
        if isinstance(self.alpha, str) and self.alpha == "auto":
            raise InputError(
                "alpha=auto is for LDA. For SAM, give a number, and put alpha in its learn setting."
            )
        checks.alpha_table(self.alpha, self.n_chains, self.n_topics)
        checks.number("kappa", self.kappa, 1e-3, 1e7)
        checks.number("kappa0", self.kappa0, 1e-3, 1e7)
        checks.number("topic_certainty", self.topic_certainty, 0.01, 0.9999)
        checks.flag("positive", self.positive)
        if not isinstance(self.learn, list | tuple) or not set(self.learn) <= set(_LEARNABLE):
            raise InputError(f"learn must be a list of any of {', '.join(_LEARNABLE)}; not {self.learn!r}.")

    def inference(self) -> VariationalEM:
        return VariationalEM(
            max_iter=self.max_iter,
            tol=self.tol,
            weighting=self.weighting,
            alpha=self.alpha,
            kappa=self.kappa,
            topic_certainty=self.topic_certainty,
            kappa0=self.kappa0,
            positive=self.positive,
            learn=self.learn,
        )

    @property
    def method_in_words(self) -> str:
        return "the spherical admixture model (Reisinger et al., 2010) and variational EM"

    def _review(self) -> None:
        n_topics = self.n_topics_
        total = self._directions.sum(axis=0, dtype=np.float64)
        cosine = (total @ total - n_topics) / max(n_topics * (n_topics - 1), 1)
        if cosine > _MERGED:
            warnings.warn(
                f"The topics have merged: their mean cosine is {cosine:.2f}. Try fewer topics, "
                "topic_certainty near 0.95, a smaller kappa0, or not learning xi.",
                stacklevel=4,
            )
