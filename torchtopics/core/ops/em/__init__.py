"""The passes of PLSA's EM, with R = X ⊘ (ΘΦ + offset) on the non-zeros of X alone.

``update_documents`` computes R and the new Θ ∝ Θ ∘ (RΦᵀ) + prior. ``accumulate_words`` adds the
expected counts Φ ∘ (ΘᵀR). ``normalize_topics`` turns those into the new Φ.

Several steps on Θ converge sooner with a ``momentum`` m. Each step then starts not from the last step's
result θ, but from θ (1 + m (θ / θ' - 1)), normalised. There θ' is the result before that, and the ratio is
held within a factor of ``LARGEST_RATIO``. The fixed point is that of EM.
"""

from typing import NamedTuple

from torch import Tensor

# Parameters never fall below this. EM cannot revive a zero, and denormal numbers are slow.
FLOOR = 1e-12
LARGEST_RATIO = 5.0


class DocumentPass(NamedTuple):
    """Where ``update_documents`` writes. The last two describe the input of its last step."""

    doc_topic: Tensor  # (C, D, W)
    ratio: Tensor  # (C, E)
    log_likelihood: Tensor  # (C, D) float64
