"""Reordering and merging the topics of one chain's fitted arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from torchtopics import checks
from torchtopics.errors import InputError
from torchtopics.inference.spherical import vmf

Arrays = dict[str, np.ndarray]  # by attribute, without the chain axis

_ADDITIVE = {
    "doc_topic_": 1,
    "doc_topic_counts_": 1,
    "topic_word_counts_": 0,
    "alpha_": 0,
    "topic_sizes_": 0,
    "weights_": 0,
}
_TOPIC_AXES = _ADDITIVE | {"components_": 0, "directions_": 0, "kappa_": 0, "covariate_weights_": 1}
_NOTABLE_SHARE = 0.01
_WITHOUT_TOPICS = ("history_", "background_", "word_weights_", "embedding_mean_", "doc_fit_")


def unknown_arrays(arrays: Arrays) -> list[str]:
    """Those of a class from elsewhere, whose topics' axis is not known."""
    return [
        name for name, each in arrays.items() if each.ndim and name not in (*_TOPIC_AXES, *_WITHOUT_TOPICS)
    ]


def reordered(arrays: Arrays, order: Sequence[int] | np.ndarray) -> Arrays:
    return {
        name: array.take(order, _TOPIC_AXES[name]) if array.ndim and name in _TOPIC_AXES else array
        for name, array in arrays.items()
    }


def topic_sizes(arrays: Arrays) -> np.ndarray:
    """Each topic's share of the training tokens, or else of the documents."""
    if "topic_word_counts_" in arrays:
        sizes = arrays["topic_word_counts_"].sum(axis=1, dtype=np.float64)
    else:
        kept = arrays.get("topic_sizes_", arrays.get("weights_"))
        sizes = arrays["doc_topic_"].sum(axis=0, dtype=np.float64) if kept is None else kept.astype(float)
    return np.asarray((sizes + 1e-30) / (sizes + 1e-30).sum())


def all_groups(wanted: Any, n_topics: int) -> list[list[int]]:
    """The user's groups, and every other topic alone, in the order of their lowest numbers."""
    given = list(wanted) if np.iterable(wanted) and not isinstance(wanted, str | Mapping) else []
    if given and not any(map(np.iterable, given)):
        given = [given]
    given = [list(group) if np.iterable(group) else [] for group in given]
    if not given or min(map(len, given)) < 2:
        raise InputError(
            f"Give the topics to merge as [1, 4], or as [[1, 4], [2, 3, 7]]; not {wanted!r:.80}."
        )
    groups = [sorted(checks.whole("A topic", k, 0, n_topics - 1) for k in group) for group in given]
    named = [k for group in groups for k in group]
    if len(set(named)) < len(named):
        raise InputError(f"Topic {max(named, key=named.count)} is named twice.")
    return sorted([*groups, *([k] for k in set(range(n_topics)) - set(named))])


def merged(arrays: Arrays, groups: list[list[int]], probabilities: bool, mean_terms: Any = None) -> Arrays:
    """Counts, proportions and priors add up. Words' probabilities are averaged by the topics' sizes."""
    out, sizes = reordered(arrays, [group[0] for group in groups]), topic_sizes(arrays)
    for place, group in enumerate(groups):
        if len(group) == 1:
            continue
        for name in _ADDITIVE.keys() & arrays.keys():
            axis = _ADDITIVE[name]
            out[name].swapaxes(0, axis)[place] = arrays[name].take(group, axis).sum(axis)
        parts = sizes[group] / sizes[group].sum()
        if np.ndim(arrays.get("kappa_", 0)):  # the one vMF distribution with the mixture's mean
            means = arrays.get("directions_", arrays["components_"])[group]
            parts = parts * vmf.mean_length(means.shape[1], torch.tensor(arrays["kappa_"][group])).numpy()
            out["kappa_"][place] = vmf.concentration(means.shape[1], float(np.linalg.norm(parts @ means)))
        for name in {"components_", "directions_"} & arrays.keys():
            mean, is_unit = parts @ arrays[name][group], name == "directions_" or not probabilities
            out[name][place] = mean / max(np.linalg.norm(mean), 1e-30) if is_unit else mean
        if "doc_fit_" in arrays:  # it cannot be measured again without the embeddings
            out["doc_fit_"] = np.where(
                out["doc_topic_"][:, place] > _NOTABLE_SHARE, np.float32("nan"), out["doc_fit_"]
            )
        if "covariate_weights_" in arrays:
            out["covariate_weights_"][:, place] = _summed(arrays["covariate_weights_"][:, group], mean_terms)
    return out


def merged_settings(settings: dict[str, Any], fitted: Arrays, groups: list[list[int]]) -> dict[str, Any]:
    """Those that must change, so that the merged model can be trained further. ``fitted`` has all chains."""
    changed: dict[str, Any] = {"n_topics": len(groups)}
    if "alpha_" in fitted and not isinstance(settings.get("alpha", "auto"), str):
        alpha = fitted["alpha_"]
        changed["alpha"] = (alpha if np.ndim(settings["alpha"]) == 2 else alpha.mean(axis=0)).tolist()
    if seeds := settings.get("seed_words"):
        joined = ([word for k in group if k < len(seeds) for word in seeds[k]] for group in groups)
        changed["seed_words"] = list(filter(None, joined))
    return changed


def _summed(weights: np.ndarray, mean_terms: Any) -> np.ndarray:
    """The weights (P,) of a sum of priors (P, n), exact in value and slope at the average document."""
    alpha = np.exp(mean_terms @ weights)
    mixed = weights @ (alpha / alpha.sum())
    mixed[0] += np.log(alpha.sum()) - mean_terms @ mixed
    return np.asarray(mixed)
