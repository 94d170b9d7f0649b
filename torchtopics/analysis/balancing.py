"""A sample of a corpus in which the topics come in chosen proportions."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from torchtopics import checks
from torchtopics.analysis.tables import topic_number
from torchtopics.corpus import Corpus
from torchtopics.errors import InputError
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.model import FittedModel

_MOST_LISTED = 10  # topics in one message

Weights = Sequence[float] | Mapping[int | str, float]


def _weights(given: Weights | None, names: list[str]) -> np.ndarray:
    if hasattr(given, "items"):
        weights = np.zeros(len(names))
        for topic, weight in cast(Mapping[int | str, float], given).items():
            weights[topic_number(topic, names)] = checks.number("A weight", weight, 0, 1e300)
    else:
        weights = np.ones(len(names)) if given is None else np.asarray(given, float)
    if weights.shape != (len(names),) or not (
        np.isfinite(weights).all() and weights.min() >= 0 < weights.sum()
    ):
        raise InputError(
            f"weights needs a number for each of the {len(names)} topics, none below 0 and some above."
        )
    return weights


def _quotas(n: int, weights: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A topic that has too few gives all, and the others divide the rest by their weights."""
    is_short = weights == 0
    while True:
        given = np.where(is_short, sizes * (weights > 0), 0)
        open_weights = weights * ~is_short
        exact = given + (n - given.sum()) * open_weights / max(open_weights.sum(), 1e-300)
        if not (newly := ~is_short & (exact >= sizes)).any():
            break
        is_short |= newly
    quotas = np.floor(exact).astype(np.int64)
    largest_remainders = np.lexsort((rng.random(len(exact)), quotas - exact, is_short))
    quotas[largest_remainders[: n - quotas.sum()]] += 1
    return quotas


def balanced_sample(
    model: FittedModel, corpus: Any, n: int, weights: Weights | None = None, random_state: int | None = None
) -> Corpus:
    """``n`` documents whose main topics come in equal proportions, or in those of ``weights``.

    They are drawn without replacement, and keep their order. A document without a main topic is never drawn.
    A topic that has too few gives all that it has, a warning names it, and the others make up the rest.

    Parameters
    ----------
    weights : a number for each topic, or a dict by topic number or name, optional
        A topic that the dict lacks gets no documents.
    """
    n, applied = checks.whole("n", n, 1), Applied(model, corpus)
    names, rng = model.topic_names_, np.random.default_rng(random_state)
    shares = _weights(weights, names)
    rows = np.flatnonzero(applied.has_topics)
    main = np.concatenate([proportions.argmax(axis=1) for _, proportions in applied.blocks()])[rows]
    sizes = np.bincount(main, minlength=len(names))
    if n > (n_usable := sizes[shares > 0].sum()):
        raise InputError(
            f"n is {n:,}, but only {n_usable:,} documents have one of these topics as their main one."
        )
    wanted = np.floor(n * shares / shares.sum()).astype(np.int64)
    if short := [
        f"{k} ({names[k]}) has {sizes[k]:,} of {wanted[k]:,}" for k in np.flatnonzero(sizes < wanted)
    ]:
        listed = "; ".join(short[:_MOST_LISTED]) + "; and others" * (len(short) > _MOST_LISTED)
        warnings.warn(
            f"{len(short):,} topic(s) have too few documents, so the others make up the rest: {listed}.",
            stacklevel=2,
        )
    order = np.lexsort((rng.random(len(rows)), main))
    ranks = np.arange(len(rows)) - np.repeat(sizes.cumsum() - sizes, sizes)
    chosen = np.sort(rows[order[ranks < _quotas(n, shares, sizes, rng)[main[order]]]])
    return (corpus if isinstance(corpus, Corpus) else applied.corpus)[chosen]
