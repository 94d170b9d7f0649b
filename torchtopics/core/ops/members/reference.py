"""The members' passes as CVB0's, with all members as one chain that remembers nothing."""

from collections.abc import Callable

import torch
from torch import Tensor

from torchtopics.core.ops.batch import Entries
from torchtopics.core.ops.cvb0 import DocumentCounts, Frozen
from torchtopics.core.ops.cvb0 import reference as cvb0
from torchtopics.core.ops.members import ALPHA, BETA, OMEGA, SMALLEST_OVERLAP, Members

_ROOT_STEPS = 256.0  # a count's square root is rounded to this fraction
_MOST_VALUES = {"cpu": 2**22, "cuda": 2**27}  # of a table, that are in float64 at a time


def member_passes(
    batch: Entries,
    members: Members,
    n_passes: int,
    cold: bool,
    cvb0_pass: Callable[..., Tensor] = cvb0.cvb0_pass,
    relax_words: Callable[..., Tensor] = cvb0.relax_words,
) -> None:
    """The first pass from ``cold`` counts is not over-relaxed."""
    counts = members.word_topic
    n_members, n_words, width = counts.shape
    real = (torch.arange(width, device=counts.device) < members.n_topics).float()[None]
    alpha, beta, no_beta = ALPHA * real[None], counts.new_full((n_members,), BETA), counts.new_zeros(1)
    shares = counts.new_zeros((1, len(batch.words)))
    docs = DocumentCounts(members.doc_topic.view(1, -1, width), shares.to(torch.int16), shares)
    new, sizes = torch.empty_like(counts), members.sizes
    for index in range(n_passes):
        omega = 0.0 if cold and index == 0 else OMEGA
        scale = real / (sizes + n_words * BETA)
        topics = Frozen((counts + BETA).mul_(scale[:, None]).view(1, -1, width), no_beta, real)
        cvb0_pass(batch, docs, topics, alpha, omega, new.view(1, -1, width), True)
        shares.zero_()
        sizes.copy_(relax_words(new, Frozen(counts, beta, scale), omega))
        counts, new = new, counts
    if counts is not members.word_topic:
        members.word_topic.copy_(counts)


def overlaps(counts: Tensor) -> Tensor:
    """Σ √(n_i n_j) over the rows of (M, rows, W), for each pair of topics: (M, W, W) in float64.

    The sums are of whole numbers, so they are the same for any number of threads, and under TF32.
    """
    n_members, _, width = counts.shape
    total = counts.new_zeros((n_members, width, width), dtype=torch.float64)
    for block in counts.split(max(_MOST_VALUES[counts.device.type] // (n_members * width), 1), dim=1):
        roots = block.masked_fill(block < SMALLEST_OVERLAP, 0).sqrt_().mul_(_ROOT_STEPS).round_().double()
        total.baddbmm_(roots.mT, roots)
    return total / _ROOT_STEPS**2


def merge_topics(table: Tensor, numbers: Tensor, out: Tensor) -> Tensor:
    """Add the columns of (C, rows, K) to those of ``out`` that have their new numbers."""
    table = table[..., : numbers.shape[1]]
    return out.scatter_add_(2, numbers[:, None].expand_as(table), table)
