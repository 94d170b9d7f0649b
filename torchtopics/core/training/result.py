"""What training gives back."""

from dataclasses import dataclass, field

import numpy as np

from torchtopics.core.tables import Tables

VOTE_CHANCES = "vote_chances_"  # among the fitted arrays: that another vote elects each topic


@dataclass(frozen=True)
class Result:
    """Its tables cover the whole corpus, and have a leading chain axis."""

    fitted: Tables  # the algorithm's results, and "history_"
    history_iter: np.ndarray
    n_iter: int
    seed: int
    backend: str
    n_starts: int = 1
    # Only in a result that training can continue from:
    converged: bool = False
    shared_state: dict[str, np.ndarray] = field(default_factory=dict)
    local_state: dict[str, np.ndarray] = field(default_factory=dict)
