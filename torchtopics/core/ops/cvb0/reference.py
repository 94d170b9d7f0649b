"""The CVB0 pass as tensor ops, on a bounded run of entries at a time."""

import torch
from torch import Tensor

from torchtopics.core.ops.batch import Entries
from torchtopics.core.ops.cvb0 import (
    DEAD_COUNT,
    DEAD_SHARE,
    LARGEST_RATIO,
    TINY,
    DocumentCounts,
    Frozen,
    topic_bits,
)


def add_rows(table: Tensor, rows: Tensor, values: Tensor) -> None:
    """table[:, rows[i]] += values[:, i], by the call that repeats exactly on this device."""
    if table.is_cpu:
        table.index_add_(1, rows, values)
    else:
        table.transpose(0, 1).index_put_((rows,), values.transpose(0, 1), accumulate=True)


def alive(doc_topic: Tensor) -> Tensor:
    """The counts (C, D, W), with zero for dead topics."""
    least = (DEAD_SHARE * doc_topic.amax(2, keepdim=True)).clamp_(max=DEAD_COUNT)
    return doc_topic.masked_fill(doc_topic < least, 0)


def _without(counts: Tensor, topic: Tensor, share: Tensor) -> Tensor:
    return counts.scatter_add_(2, topic[..., None].long(), -share[..., None]).clamp_(min=0)


def entry_weights(
    frozen: Frozen, words: Tensor, of_documents: Tensor, alpha: Tensor, topic: Tensor, share: Tensor
) -> Tensor:
    """γ before it is normalised, (C, E, W). ``of_documents`` has each entry's n_dk, and is spent."""
    of_words = _without(frozen.counts.index_select(1, words), topic, share) + frozen.beta[:, None, None]
    return of_words.mul_(_without(of_documents, topic, share).add_(alpha).mul_(frozen.scale[:, None]))


def over_relaxed(new: Tensor, old: Tensor, prior: Tensor, omega: float) -> Tensor:
    ratio = ((new + prior) / (old + prior + TINY)).clamp_(1 / LARGEST_RATIO, LARGEST_RATIO)
    relaxed = new * (1 + omega * (ratio - 1))
    return relaxed * (new.sum(2, keepdim=True) / (relaxed.sum(2, keepdim=True) + TINY))


def relax_words(new: Tensor, frozen: Frozen, omega: float) -> Tensor:
    """Over-relax the counts of a whole pass in place. Returns the topics' sizes (C, W), in float64."""
    step = max(2**22 // new[:, 0].numel(), 1)
    sizes = []
    for part, old in zip(new.split(step, 1), frozen.counts.split(step, 1), strict=True):
        part.copy_(over_relaxed(part, old, frozen.beta[:, None, None], omega))
        sizes.append(part.sum(1, dtype=torch.float64))
    return torch.stack(sizes).sum(0)


def cvb0_pass(
    batch: Entries,
    docs: DocumentCounts,
    frozen: Frozen,
    priors: Tensor,
    omega: float,
    out: Tensor,
    first: bool,
) -> Tensor:
    """Add the new n_wk to ``out``, which the ``first`` batch clears.

    Returns Σ c(w, d) ln Σ_k (the weight of γ_k) for each chain, in float64.
    """
    n_chains, _, width = priors.shape
    mask, topics = topic_bits(width), torch.arange(width, dtype=torch.int32, device=out.device)
    owners, old = batch.owners(), alive(docs.counts)
    new, log_total = torch.zeros_like(docs.counts), out.new_zeros(n_chains, dtype=torch.float64)
    if first:
        out.zero_()
    step = max((2**18 if out.is_cpu else 2**25) // (n_chains * width), 1)
    for start in range(0, len(owners), step):
        run = slice(start, start + step)
        rows, words, values = owners[run], batch.words[run].long(), batch.values[run]
        topic, share = docs.topic[:, run], docs.share[:, run]
        of_documents, alpha = old.index_select(1, rows), priors.index_select(1, batch.prior_rows[rows])
        weights = entry_weights(frozen, words, of_documents, alpha, topic, share)
        total = weights.sum(2)
        largest = (weights.view(torch.int32) & ~mask | topics).amax(2) & mask
        topic.copy_(largest)
        share.copy_(weights.gather(2, largest[..., None].long())[..., 0] / total)
        expected = weights.mul_((values / total)[..., None])
        add_rows(new, rows, expected)
        add_rows(out, words, expected)
        log_total += (values * total.log()).sum(1, dtype=torch.float64)
    docs.counts.copy_(over_relaxed(new, old, priors.index_select(1, batch.prior_rows), omega))
    return log_total


def digamma(x: Tensor) -> Tensor:
    """Within 0.002 for x ≥ 1, and several times as fast as torch's on a CPU."""
    shifted = x + 0.5
    return shifted.log() - x.reciprocal() + shifted.square_().reciprocal_().div_(24)


def drawn_from_prior(counts: Tensor, priors: Tensor, prior_rows: Tensor) -> Tensor:
    """The mean of prior · (ψ(n + prior) - ψ(prior)), for counts n with the expectations (C, rows, W).

    It is summed over the rows that share each row of ``priors`` (C, R, W), in float64.
    """
    drawn = torch.zeros_like(priors, dtype=torch.float64)
    step = max((2**16 if counts.is_cpu else 2**23) // counts[:, 0].numel(), 1)
    for block, rows in zip(counts.split(step, 1), prior_rows.long().split(step), strict=True):
        n, prior = block + TINY, (priors if priors.shape[1] == 1 else priors.index_select(1, rows)) + TINY
        above_zero = -(-n).expm1()
        terms = above_zero * (1 + prior * (digamma(n / above_zero + prior) - digamma(1 + prior)))
        if priors.shape[1] == 1:  # a GPU would add the rows of one index one after another
            drawn += terms.sum(1, keepdim=True, dtype=torch.float64)
        else:
            add_rows(drawn, rows, terms.double())
    return drawn
