"""From scores to rankings, and from rankings to trec_eval's measures."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from torchtopics.errors import InputError
from torchtopics.io.qrels import Qrels

DEPTH = 1000
MEASURES = ("map", "ndcg_cut_10", "P_10")


def _sort_keys(scores: np.ndarray) -> np.ndarray:
    """Distinct integers whose ascending order is by falling score, then by position."""
    bits = (-scores).astype(np.float32).view(np.int32)
    return np.asarray(
        (bits ^ ((bits >> 31) & 0x7FFFFFFF)).astype(np.int64) << 32 | np.arange(scores.shape[-1])
    )


def _best(keys: np.ndarray) -> np.ndarray:
    return np.sort(np.partition(keys, DEPTH - 1)[..., :DEPTH] if keys.shape[-1] > DEPTH else keys)


def rank(scores: np.ndarray) -> np.ndarray:
    """The positions of the best documents along the last axis, best first."""
    return (_best(_sort_keys(scores)) & 0xFFFFFFFF).astype(np.int32)


def without(rankings: np.ndarray, document: int) -> np.ndarray:
    """Each ranking one shorter: without this document, or without its last if it lacks it."""
    order = np.argsort(rankings == document, axis=-1, kind="stable")
    return np.take_along_axis(rankings, order[..., :-1], axis=-1)


def average_precision(rankings: np.ndarray, relevant: np.ndarray, n_relevant: int) -> np.ndarray:
    """For many rankings at once, to choose among settings. Reported figures come from ``measure``."""
    hits = relevant[rankings]
    precision = hits.cumsum(axis=-1) / np.arange(1, rankings.shape[-1] + 1)
    return np.asarray((precision * hits).sum(axis=-1) / max(n_relevant, 1))


def trec_eval() -> Any:
    try:
        import pytrec_eval
    except ImportError as error:
        raise InputError(
            "Retrieval is scored by pytrec-eval-terrier, which is not installed. Add it with "
            "pip install 'torchtopics[retrieval]'. On Linux aarch64 that needs a C++ compiler."
        ) from error
    return pytrec_eval


def measure(rankings: dict[str, np.ndarray], qrels: Qrels, ids: Sequence[str]) -> dict[str, np.ndarray]:
    """Each measure for each query; an empty ranking scores 0."""
    # trec_eval rounds scores to float32 and breaks ties by id, so it is given scores made from ranks.
    scores = [float(DEPTH - place) for place in range(DEPTH)]
    run = {
        query: dict(zip(map(ids.__getitem__, docs.tolist()), scores, strict=False))
        for query, docs in rankings.items()
        if len(docs)
    }
    results = (
        trec_eval()
        .RelevanceEvaluator({query: qrels[query] for query in rankings}, set(MEASURES))
        .evaluate(run)
        if run
        else {}
    )
    return {
        name: np.array([results[query][name] if query in results else 0.0 for query in rankings])
        for name in MEASURES
    }
