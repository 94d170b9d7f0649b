"""One pass of collapsed variational inference of order zero, with the counts frozen.

Each non-zero entry (d, w) gets the responsibilities

    γ_k ∝ (n_wk - γ'_k + β) (n_dk - γ'_k + α_dk) / (n_k + Vβ)

where the n are expected counts and γ' is the entry's γ of the pass before, taken out once however
large its count. Only the largest γ' is remembered, so nothing has the size of entries times topics.
The new counts come from the whole γ.

Most of a document's topics soon hold a small fraction of one token, much of which is some entry's
own γ' that was not remembered. Such a topic is dead: a pass reads its n_dk as zero, and only α_dk
can bring it back. That predicts short texts better, and leaves the CPU less to add up.

Frozen counts move too little in a pass, so they are over-relaxed. Each new count is multiplied by
1 + ω (ratio - 1), where the ratio is of the new count to the old one, both with their prior, and is
held within a factor of ``LARGEST_RATIO``. The document or word is then scaled back to its total.
A fixed point of the plain pass is one of this too.
"""

from typing import NamedTuple

from torch import Tensor

LARGEST_RATIO = 5.0
DEAD_COUNT, DEAD_SHARE = 0.3, 0.5  # a dead topic is below this count, and this share of the largest
TINY = 1e-20  # keeps a ratio of zeros finite


class Frozen(NamedTuple):
    """The words' side of the counts, which a pass only reads."""

    counts: Tensor  # (C, V, W) n_wk
    beta: Tensor  # (C,)
    scale: Tensor  # (C, W) 1 / (n_k + Vβ), and 0 for padding


class DocumentCounts(NamedTuple):
    """A batch's side, which a pass changes in place."""

    counts: Tensor  # (C, D, W) n_dk
    topic: Tensor  # (C, E) int16: where each entry's γ' is largest
    share: Tensor  # (C, E) and its value there


def topic_bits(n_topics: int) -> int:
    """A mask for a topic's number.

    Positive floats are ordered as their bits are. With the number put in a weight's lowest bits, one
    integer maximum finds the largest weight and its topic. Of weights that differ only in those
    bits, the last wins.
    """
    return (1 << max(n_topics - 1, 15).bit_length()) - 1
