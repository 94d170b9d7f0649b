"""A mixture of von Mises-Fisher distributions."""

from typing import Any

import numpy as np
import torch

from torchtopics.core.inference.spherical import vmf
from torchtopics.fitted.arrays import Array, Group, add, mean_direction
from torchtopics.methods.spherical import MixtureEM
from torchtopics.models.base import estimator
from torchtopics.models.shared import spherical
from torchtopics.models.shared.encoders import Encoder


def _expected(group: Group) -> tuple[np.ndarray, Group]:
    """The components' directions, and each one's weight in the mean of their mixture."""
    directions = group.arrays.get("directions_", group.arrays["components_"])
    lengths = vmf.mean_length(directions.shape[1], torch.tensor(group.arrays["kappa_"], device="cpu")).numpy()
    return directions, group._replace(weights=group.weights * lengths)


def _merged_direction(values: np.ndarray, group: Group) -> Any:
    return mean_direction(values, _expected(group)[1])


def _merged_concentration(values: np.ndarray, group: Group) -> Any:
    """That of the one distribution with the mixture's mean."""
    directions, group = _expected(group)
    return vmf.concentration(directions.shape[1], float(np.linalg.norm(group.weights @ directions)))


@estimator
class MovMF(spherical.SphericalModel):
    """The mixture of Banerjee et al. (2005), in which a document has one topic. SAM's baseline.

    ``transform`` gives posteriors, which on text are nearly one-hot; ``cosines`` makes better
    features. ``history_`` is the log-likelihood at the start of each iteration, less that of the
    uniform distribution.

    Parameters
    ----------
    weighting : "tfidf", "tf" or None
        None is for rows that are features already. Rows are always scaled to length 1.
    encoder : str, folder or function, optional
        As for ``SAM``.
    prompt : str
        Put before each text for the encoder. The e5 models need "query: ".
    tol : float
        Stop when the log-likelihood changes by less than this share of itself; 0 never stops.

    Attributes
    ----------
    kappa_, weights_ : (K,) arrays
        Each component's concentration and share. On embeddings all have one concentration, or
        else a loose component would take the outskirts of all the others.

    Examples
    --------
    >>> texts = ["cats purr, cats nap", "rockets orbit, rockets land"] * 20
    >>> MovMF(n_topics=2, n_chains=4, random_state=0).fit(texts).weights_.round(2).tolist()
    [0.5, 0.5]
    """

    weighting: str | None = "tfidf"
    encoder: Encoder | None = None
    prompt: str = ""
    tol: float = 1e-5

    components_ = Array("KV", merge=_merged_direction)
    directions_ = Array("KF", merge=_merged_direction, optional=True)
    kappa_ = Array("K", merge=_merged_concentration)
    has_one_topic_a_text = True
    weights_ = Array("K", merge=add, gives_sizes=True)

    def inference(self) -> MixtureEM:
        return MixtureEM(max_iter=self.max_iter, tol=self.tol, weighting=self.weighting)

    @property
    def method_in_words(self) -> str:
        return "a mixture of von Mises-Fisher distributions (Banerjee et al., 2005) and EM"
