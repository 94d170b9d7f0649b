"""The passes of PLSA's EM, with R = X ⊘ (ΘΦ + offset) on the non-zeros of X alone.

``update_documents`` computes R and the new Θ ∝ Θ ∘ (RΦᵀ) + prior. ``accumulate_words`` adds the
expected counts Φ ∘ (ΘᵀR). ``normalize_topics`` turns those into the new Φ.
"""

from typing import NamedTuple

from torch import Tensor

# Parameters never fall below this. EM cannot revive a zero, and denormal numbers are slow.
FLOOR = 1e-12


class DocumentPass(NamedTuple):
    """Where ``update_documents`` writes. The last two describe the input of its last step."""

    doc_topic: Tensor  # (C, D, W)
    ratio: Tensor  # (C, E)
    log_likelihood: Tensor  # (C, D) float64
