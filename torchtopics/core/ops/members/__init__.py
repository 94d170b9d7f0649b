"""The quick fits that vote on a model's first topics, a batch of M members at a time.

A pass is that of ``ops/cvb0`` with nothing left out, so that

    γ_k ∝ (n_wk + β) (n_dk + α) / (n_k + Vβ)

Members agree as well with it as with CVB0 itself, and on a CPU it is several times as fast.

Each member has its own D documents. The batch is their block-diagonal matrix: member m has the
documents from m D, and the words from m V.
"""

from typing import NamedTuple

from torch import Tensor

ALPHA, BETA = 0.03, 0.01
WIDEST_NARROW = 80  # topics; up to here a CPU is faster with a member for each thread, and needs no postings
OMEGA = 0.9  # of the over-relaxation
SMALLEST_OVERLAP = 0.05  # a count below this adds nothing to two topics' overlap


class Members(NamedTuple):
    """Their expected counts, which the passes change in place."""

    word_topic: Tensor  # (M, V, W)
    doc_topic: Tensor  # (M, D, W)
    sizes: Tensor  # (M, W): the sums of `word_topic`
    n_topics: int
