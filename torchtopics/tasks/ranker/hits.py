"""From scores to rankings, and from rankings to trec_eval's measures."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchtopics.errors import InputError
from torchtopics.fitted.words import largest
from torchtopics.io.collections.qrels import Qrels
from torchtopics.io.collections.runs import Run

DEPTH = 1000
MEASURES = ("map", "ndcg_cut_10", "P_10")


class Hits(NamedTuple):
    """Documents' positions and their scores along the last axis, best first."""

    docs: np.ndarray
    scores: np.ndarray


def rank(scores: Tensor, depth: int = DEPTH) -> np.ndarray:
    """The positions of the best documents along the last axis. Of equal ones, the earlier comes first."""
    if not scores.is_cpu:
        return largest(scores, depth).cpu().numpy()
    # NumPy sorts integers several times as fast. These ascend by falling score, then by position.
    bits = (0 - scores.numpy()).astype(np.float32, copy=False).view(np.int32)
    keys = (bits ^ ((bits >> 31) & 0x7FFFFFFF)).astype(np.int64)
    keys <<= 32
    keys |= np.arange(scores.shape[-1])
    if keys.shape[-1] > 2 * depth:
        keys.partition(depth - 1)
        keys = keys[..., :depth]
    keys.sort()
    return np.asarray(keys[..., :depth] & 0xFFFFFFFF)


def best(scores: Tensor, depth: int) -> Hits:
    docs = rank(scores, depth)
    return Hits(docs, scores.gather(-1, torch.from_numpy(docs).to(scores.device)).cpu().numpy())


def strictly_falling(scores: np.ndarray) -> np.ndarray:
    """Each tied score one step of float32 below the last, so that any reader keeps our order."""
    bits = (scores.astype(np.float32) + np.float32(0)).view(np.int32).astype(np.int64)
    ordered, places = np.where(bits < 0, -(bits & 0x7FFFFFFF), bits), np.arange(len(scores))
    ordered = np.minimum.accumulate(ordered + places) - places
    return np.where(ordered < 0, -ordered | 0x80000000, ordered).astype(np.uint32).view(np.float32)


def as_run(rankings: Mapping[str, Hits], ids: Sequence[str]) -> Run:
    return {
        query: dict(zip(map(ids.__getitem__, docs.tolist()), strictly_falling(scores).tolist(), strict=True))
        for query, (docs, scores) in rankings.items()
    }


def average_precision(rankings: np.ndarray, relevant: np.ndarray, n_relevant: int) -> np.ndarray:
    """For the rankings (S, depth) of one query, to choose among settings; ``measure`` reports."""
    settings, places = np.nonzero(relevant[rankings])
    n_found = np.arange(len(settings)) - np.searchsorted(settings, settings) + 1
    return np.asarray(np.bincount(settings, n_found / (places + 1), len(rankings)) / max(n_relevant, 1))


def trec_eval() -> Any:
    try:
        import pytrec_eval
    except ImportError as error:
        raise InputError(
            "Retrieval is scored by pytrec-eval-terrier, which is not installed. Add it with "
            "pip install 'torchtopics[retrieval]'. On Linux aarch64 that needs a C++ compiler, "
            "and access to GitHub for the source of trec_eval."
        ) from error
    return pytrec_eval


def measure(run: Run, qrels: Qrels) -> dict[str, np.ndarray]:
    """Each measure for each query of ``qrels``. One that finds nothing scores 0."""
    answered = {query: run[query] for query in qrels if run.get(query)}
    results = trec_eval().RelevanceEvaluator(qrels, set(MEASURES)).evaluate(answered) if answered else {}
    return {
        name: np.array([results[query][name] if query in results else 0.0 for query in qrels])
        for name in MEASURES
    }
