"""The chance that a fit with another seed finds an elected topic, from how closely the members matched it.

The weights are those of a logistic regression on whether topics came back under other seeds, with seven of
their ten top words. It covered 24 settings of five corpora, with 10 to 150 topics and 4 to 60 members.
Weights that were fitted without a corpus did as well on it. ``make bench-stability`` checks them.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

_CLOSEST, _MOST_MEMBERS = 0.999, 64  # beyond these nothing was measured


def _closeness(similarity: np.ndarray) -> np.ndarray:
    return np.asarray(-np.log1p(-similarity.clip(0, _CLOSEST)))


class Calibration(NamedTuple):
    """The terms of the log-odds."""

    constant: float
    closeness: float  # of -ln(1 - the median member's similarity)
    members: float  # of the logarithm of their number

    def chances(self, matches: np.ndarray) -> np.ndarray:
        """From each topic's similarity to the nearest topic of each member, (K, M)."""
        closeness = _closeness(np.median(matches, axis=1))
        members = np.log(min(matches.shape[1], _MOST_MEMBERS))
        return np.asarray(
            expit(self.constant + self.closeness * closeness + self.members * members), np.float32
        )


OF_WORDS = Calibration(constant=-4.2, closeness=1.5, members=0.75)
OF_DIRECTIONS = Calibration(constant=-1.8, closeness=1.05, members=0.38)


_RACE_CONSTANT, _RACE_MEMBERS, _RACE_CLOSENESS = -1.9, 0.54, 1.7


def after_race(by_members: np.ndarray, matches: np.ndarray) -> np.ndarray:
    """The chances, if the topics also have these matches (K, R) in the other runs of a race.

    On short texts the quick members differ on topics that the sampler goes on to find from any start.
    The weights are of a regression like the other, on 20 settings of eleven corpora.
    """
    closeness = _closeness(matches.mean(axis=1))
    odds = _RACE_CONSTANT + _RACE_MEMBERS * logit(by_members) + _RACE_CLOSENESS * closeness
    return np.asarray(expit(odds), np.float32)
