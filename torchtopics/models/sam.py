"""The Spherical Admixture Model."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from torchtopics.corpus import Corpus
from torchtopics.errors import InputError
from torchtopics.inference.algorithm import Recipe
from torchtopics.inference.folding import BlockFunction
from torchtopics.inference.modules import SphericalProportions
from torchtopics.inference.products import gram
from torchtopics.inference.spherical import sam
from torchtopics.inference.spherical.sam_bound import Hyper, topic_products
from torchtopics.inference.spherical.sam_documents import infer
from torchtopics.inference.spherical.sphere import present
from torchtopics.models import checks, spherical
from torchtopics.models.base import TopicModel
from torchtopics.models.callbacks import Callback
from torchtopics.models.inputs import like
from torchtopics.ops.backends import Ops

_LEARNABLE = ("alpha", "xi", "kappa", "mean")
_MERGED = 0.7  # mean cosine between topics; healthy fits of text are below 0.2


class SAM(TopicModel):
    """The Spherical Admixture Model of Reisinger et al. (2010), by variational EM.

    Documents and topics are unit vectors, and topics may give a word a negative weight. Besides
    these, it has the settings and attributes of ``TopicModel``. ``history_`` is the bound, less
    its constant terms.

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
    learn : list of "alpha", "xi", "kappa" and "mean"
        Hyperparameters to learn. The authors learn all but κ; doing so can merge the topics.
    seed_words : list of lists of words, optional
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

    has_probabilities = False
    _fitted_names = (
        "components_",
        "doc_topic_",
        "alpha_",
        "kappa_",
        "topic_certainty_",
        "mean_cosine_",
        "word_weights_",
    )
    alpha: Any
    kappa: float
    topic_certainty: float
    kappa0: float
    positive: bool
    learn: Sequence[str]
    weighting: str | None
    word_weights_: np.ndarray
    alpha_: np.ndarray
    kappa_: float
    topic_certainty_: float

    def __init__(
        self,
        n_topics: int = 10,
        *,
        alpha: Any = 1.0,
        kappa: float = 1500.0,
        topic_certainty: float = 0.95,
        kappa0: float = 10.0,
        positive: bool = False,
        weighting: str | None = "tfidf",
        learn: Sequence[str] = (),
        seed_words: Sequence[Sequence[str]] | None = None,
        max_iter: int = 200,
        tol: float = 1e-4,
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

    @property
    def objective_label(self) -> str:
        return "bound"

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
        checks.one_of("weighting", self.weighting, spherical.WEIGHTINGS)
        checks.flag("positive", self.positive)
        if not isinstance(self.learn, list | tuple) or not set(self.learn) <= set(_LEARNABLE):
            raise InputError(f"learn must be a list of any of {', '.join(_LEARNABLE)}; not {self.learn!r}.")

    def _check_corpus(self, corpus: Corpus) -> None:
        super()._check_corpus(corpus)
        spherical.require_two_words(corpus, "SAM")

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
        alpha = checks.alpha_table(self.alpha, self.n_chains, self.n_topics)
        settings = sam.Settings(
            alpha, self.kappa, self.topic_certainty, self.kappa0, self.positive, tuple(self.learn), weights
        )
        return spherical.recipe(
            lambda docs, ops, start: sam.VariationalEM(docs, settings, start),
            weights,
            self.n_chains,
            self.n_topics,
        )

    def _module(self) -> SphericalProportions:
        return SphericalProportions(
            self.components_,
            word_weights=self.word_weights_,
            alpha=self.alpha_,
            kappa=self.kappa_,
            certainty=self.topic_certainty_,
        )

    def _proportions(self, ops: Ops) -> BlockFunction:
        topics, *rest = (
            spherical.one_chain(each, ops)
            for each in (self.components_, self.alpha_, self.kappa_, self.topic_certainty_)
        )
        hyper = Hyper(*rest)
        products = topic_products(gram(topics), hyper.a)
        return spherical.projector(
            ops,
            self.components_,
            self.word_weights_,
            lambda batch, projections: infer(projections, products, hyper, present(batch)),
        )

    def _review(self) -> None:
        n_topics = len(self.components_)
        total = self.components_.sum(axis=0, dtype=np.float64)
        cosine = (total @ total - n_topics) / max(n_topics * (n_topics - 1), 1)
        if cosine > _MERGED:
            warnings.warn(
                f"The topics have merged: their mean cosine is {cosine:.2f}. Try fewer topics, "
                "topic_certainty near 0.95, a smaller kappa0, or not learning xi.",
                stacklevel=3,
            )
