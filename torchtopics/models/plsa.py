"""Probabilistic latent semantic analysis."""

from torchtopics import checks
from torchtopics.core.inference.folding import steps_for
from torchtopics.fitted.arrays import Array, add
from torchtopics.methods.plsa import EM
from torchtopics.models.base import estimator
from torchtopics.models.shared.codebook import SeedWords
from torchtopics.models.shared.online import OnlineModel


@estimator
class PLSA(OnlineModel):
    """Probabilistic latent semantic analysis by EM. Counts may be fractional.

    ``history_`` is the log-likelihood at the start of each iteration.

    Parameters
    ----------
    tol : float
        Stop when the log-likelihood changes by less than this share of itself; 0 never stops.
    background : float
        The share of every document that the collection's word distribution explains. At 0.9,
        common words leave the topics without a stop list.
    tempering : float
        The power of θφ in the E-step. Values such as 0.9 overfit less than plain EM, which is 1.
    seed_words : list of lists of words, or dict from names to such lists, optional
        Ties the first topics to these words.
    seed_weight : float
        Each seed's prior count, as a share of the tokens of an average topic, up to its frequency.
    fold_in_steps : int, optional
        ``transform`` makes so many plain steps of EM. By default it makes 8 with momentum, which come about
        as near to EM's limit as 16 plain ones.

    Attributes
    ----------
    background_ : (V,) array
        The collection's word distribution.
    topic_sizes_ : (K,) array
        The tokens behind each topic, by which ``partial_fit`` weighs it against a new batch.

    Examples
    --------
    >>> texts = ["cats purr, cats nap", "rockets orbit, rockets land"] * 20
    >>> sorted(PLSA(n_topics=2, tol=0, random_state=0).fit(texts).top_words(1))
    [['cats'], ['rockets']]
    """

    tol: float = 1e-5
    background: float = 0.0
    tempering: float = 1.0
    seed_words: SeedWords | None = None
    seed_weight: float = 0.01
    fold_in_steps: int | None = None

    background_ = Array("V")
    topic_sizes_ = Array("K", merge=add, gives_sizes=True)

    def _check_settings(self) -> None:
        super()._check_settings()
        checks.number("background", self.background, 0, 0.999)
        checks.number("tempering", self.tempering, 0.1, 1)
        steps_for(self.fold_in_steps)

    @property
    def method_in_words(self) -> str:
        return "probabilistic latent semantic analysis (Hofmann, 1999) and EM"

    def inference(self) -> EM:
        return EM(
            max_iter=self.max_iter,
            tol=self.tol,
            background=self.background,
            tempering=self.tempering,
            fold_in_steps=self.fold_in_steps,
        )
