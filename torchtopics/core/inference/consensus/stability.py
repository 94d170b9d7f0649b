"""The chance that a fit with another seed finds an elected topic, from how closely the members matched it.

The weights are those of a logistic regression on whether topics came back under other seeds, with seven of
their ten top words. It covered 24 settings of five corpora, with 10 to 150 topics and 4 to 60 members.
Weights that were fitted without a corpus did as well on it. ``make bench-stability`` checks them.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

_CLOSEST, _MOST_MEMBERS = 0.999, 64  # beyond these nothing was measured


class Calibration(NamedTuple):
    """The terms of the log-odds."""

    constant: float
    closeness: float  # of -ln(1 - the median member's similarity)
    members: float  # of the logarithm of their number

    def chances(self, matches: np.ndarray) -> np.ndarray:
        """From each topic's similarity to the nearest topic of each member, (K, M)."""
        closeness = -np.log1p(-np.median(matches, axis=1).clip(0, _CLOSEST))
        members = np.log(min(matches.shape[1], _MOST_MEMBERS))
        return np.asarray(
            expit(self.constant + self.closeness * closeness + self.members * members), np.float32
        )


OF_WORDS = Calibration(constant=-4.2, closeness=1.5, members=0.75)
OF_DIRECTIONS = Calibration(constant=-1.8, closeness=1.05, members=0.38)
