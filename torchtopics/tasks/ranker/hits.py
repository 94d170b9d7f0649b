"""From scores to rankings, and from rankings to trec_eval's measures."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchtopics.errors import InputError
from torchtopics.fitted.words import largest
from torchtopics.io.collections.qrels import Qrels
from torchtopics.io.collections.runs import Run, strictly_falling

DEPTH = 1000
_SHALLOW = 32  # a depth this many times below the number of documents needs no sorting
_MOST_COUNTED = 24  # relevant documents; with more, sorting finds their places sooner than counting
MEASURES = ("map", "ndcg_cut_10", "P_10")


class Hits(NamedTuple):
    """Documents' positions and their scores along the last axis, best first."""

    docs: np.ndarray
    scores: np.ndarray


def rank(scores: Tensor, depth: int = DEPTH) -> np.ndarray:
    """The positions of the best documents along the last axis. Of equal ones, the earlier comes first."""
    if not scores.is_cpu or depth * _SHALLOW < scores.shape[-1]:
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


def as_run(rankings: Mapping[str, Hits], ids: Sequence[str]) -> Run:
    return {
        query: dict(zip(map(ids.__getitem__, docs.tolist()), strictly_falling(scores).tolist(), strict=True))
        for query, (docs, scores) in rankings.items()
    }


def _places_by_counting(scores: Tensor, docs: Tensor) -> Tensor:
    """A document's place is one more than the number that score higher, or as high and come earlier."""
    own = scores.gather(2, docs)
    step_down = own.nextafter(own.new_full((), -torch.inf)) - own  # so that an equal score counts as higher
    is_earlier = (torch.arange(scores.shape[2], device=scores.device) < docs[:, 0, :, None]).to(scores)
    places, flags = torch.ones_like(own), torch.empty_like(scores)
    for slot in range(docs.shape[2]):
        torch.mul(step_down[..., slot, None], is_earlier[:, None, slot], out=flags).add_(own[..., slot, None])
        places[..., slot] += torch.gt(scores, flags, out=flags).sum(2)
    return places


def _places_by_sorting(scores: Tensor, docs: Tensor) -> Tensor:
    ranked = torch.from_numpy(rank(scores)).to(scores.device)
    numbers = torch.arange(1, ranked.shape[2] + 1, device=scores.device).to(scores).expand_as(ranked)
    return torch.full_like(scores, torch.inf).scatter_(2, ranked, numbers).gather(2, docs)


def precision_sums(scores: Tensor, relevant: Sequence[Sequence[int]]) -> Tensor:
    """(B, S): the precisions at each query's relevant documents, summed, from its scores (B, S, D).

    Over the number that are relevant, it is the average precision by which settings are chosen.
    """
    width = max(*map(len, relevant), 1)
    padded = torch.tensor([[*docs, *[-1] * (width - len(docs))] for docs in relevant], device=scores.device)
    docs = padded.clamp(min=0)[:, None].expand(-1, scores.shape[1], -1)
    places = (_places_by_counting if width <= _MOST_COUNTED else _places_by_sorting)(scores, docs)
    is_missed = (padded < 0)[:, None] | (scores.gather(2, docs) == -torch.inf) | (places > DEPTH)
    places = places.masked_fill_(is_missed, torch.inf).sort(2).values.double()
    return (torch.arange(1, width + 1, device=scores.device) / places).sum(2)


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
