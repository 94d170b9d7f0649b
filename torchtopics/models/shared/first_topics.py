"""The topics that a fit starts from, (C, K, V), when they are an earlier fit's or the user's."""

from typing import Any

import numpy as np
import torch

from torchtopics.errors import InputError
from torchtopics.fitted.fit import Fit


def require_same_number(fit: Fit, n_topics: Any) -> None:
    if n_topics not in ("auto", fit.n_topics):
        raise InputError(
            f"Training further keeps the model's {fit.n_topics} topics, but n_topics is {n_topics}."
        )


def of_earlier_fit(fit: Fit, n_chains: int, n_words: int) -> np.ndarray:
    """Any chain may be reported next, so all are aligned. New words have no weight yet."""
    chains = range(n_chains) if fit.n_chains == n_chains else [fit.best] * n_chains
    if fit.reads_embeddings:
        return np.stack([fit.aligned(chain)["directions_"] for chain in chains])
    topics = np.stack([fit.aligned(chain)["components_"] for chain in chains])
    return np.pad(topics, [(0, 0), (0, 0), (0, n_words - fit.n_words)])


def of_user(given: Any, n_topics: Any, n_chains: int, width: int, are_probabilities: bool) -> np.ndarray:
    """Each is scaled to sum to 1, or to length 1."""
    topics = np.array(
        given.detach().cpu().float().numpy() if isinstance(given, torch.Tensor) else given, np.float32
    )
    if topics.ndim != 2 or topics.shape[1] != width or n_topics not in ("auto", len(topics)):
        raise InputError(f"initial_topics must have the shape ({n_topics}, {width}), not {topics.shape}.")
    sizes = np.linalg.norm(topics, ord=1 if are_probabilities else 2, axis=1, keepdims=True)
    if not (np.isfinite(topics).all() and sizes.all()) or (are_probabilities and topics.min() < 0):
        not_negative = "not negative, " * are_probabilities
        raise InputError(f"Each of initial_topics must be finite, {not_negative}and not all zeros.")
    return np.repeat((topics / sizes)[None], n_chains, axis=0)
