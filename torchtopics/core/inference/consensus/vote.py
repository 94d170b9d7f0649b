"""One vote for each chain, held a batch of members at a time so that it can be stopped and resumed."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from torchtopics.core.inference.consensus.election import Elected, Pause, elect, matches_in
from torchtopics.core.inference.consensus.stability import Calibration, after_race
from torchtopics.core.inference.start import Start
from torchtopics.core.ops.backends import Ops

_MOST_POOLED = {"cpu": 2**25, "cuda": 2**28}  # counts of all members' topics; the election holds three copies


def members_within(affordable: float, member_counts: int, device_type: str = "cpu") -> int:
    """The default number of members, if each gives the pool so many counts.

    It is even, to share among threads; or else 1, which is no vote.
    """
    return max(int(min(affordable, _MOST_POOLED[device_type] / member_counts)) // 2 * 2, 1)


class Voters(Protocol):
    """A kind of member. Its topics are counts of N things, which are words or documents."""

    floor: float  # of the similarity at which one topic begins to represent another
    n_things: int
    at_once: int  # members in a batch
    calibration: Calibration

    def fit(self, rngs: Sequence[np.random.Generator], pause: Pause) -> Tensor:
        """The topics of a member for each generator, (M, K, N)."""

    def raced(self, elected: Tensor, rng: np.random.Generator, pause: Pause) -> Elected | None:
        """If the elected counts (K, N) race single starts: the winner's, with its matches in the losers."""

    def first_topics(self, elected: np.ndarray) -> np.ndarray:
        """The model's own kind of topics, from the elected counts (K, N)."""

    def seeded_topics(self) -> np.ndarray:
        """The same kind, for the topics that have seeds. The members know nothing of those."""


def _places_for(seeded: np.ndarray, elected: np.ndarray) -> np.ndarray:
    """An order of the elected topics that starts with the one most like each seeded topic."""
    own, others = (np.sign(each) * np.sqrt(abs(each)) for each in (seeded, elected))
    replaced = linear_sum_assignment(own @ others.T, maximize=True)[1]
    return np.concatenate([replaced, np.setdiff1d(np.arange(len(elected)), replaced)])


class Vote:
    """``saved`` is what ``export`` gave, or empty."""

    def __init__(
        self, voters: Voters, start: Start, n_members: int, ops: Ops, saved: dict[str, np.ndarray]
    ) -> None:
        self._voters, self._start, self._n_members, self._ops = voters, start, n_members, ops
        self._elected = list(saved.get("vote_elected", ()))  # these two are of the chains that have voted
        self._chances = list(saved.get("vote_chances", ()))
        self._pool = [torch.tensor(each, device=ops.device) for each in saved.get("vote_pool", ())]

    @staticmethod
    def is_in(state: dict[str, np.ndarray]) -> bool:
        return "vote_pool" in state

    @property
    def progress(self) -> tuple[int, int]:
        """How many members are fitted, and how many there will be."""
        return len(self._elected) * self._n_members + len(self._pool), self._start.n_chains * self._n_members

    def export(self) -> dict[str, np.ndarray]:
        return {
            "vote_elected": np.array(self._elected, np.float32),
            "vote_chances": np.array(self._chances, np.float32),
            "vote_pool": np.array([member.cpu().numpy() for member in self._pool], np.float32),
        }

    def _decide(self, members: Tensor, chain: int, pause: Pause) -> tuple[Tensor, np.ndarray]:
        """The counts of a chain's first topics, and each one's chance to recur."""
        voters, chances = self._voters, self._voters.calibration.chances
        elected = elect(members, voters.floor, pause, self._ops.replay)
        winner = voters.raced(elected.counts, self._start.generator(chain), pause)
        if winner is None:
            return elected.counts, chances(elected.matches.cpu().numpy())
        by_members = chances(matches_in(members, winner.counts).cpu().numpy())
        return winner.counts, after_race(by_members, winner.matches.cpu().numpy())

    def hold(self, pause: Pause) -> tuple[np.ndarray, np.ndarray]:
        """Each chain's first topics, and for each of those the chance that another vote elects it."""
        voters, start = self._voters, self._start
        for chain in range(len(self._elected), start.n_chains):
            rngs = start.generator(chain).spawn(self._n_members)
            for first in range(len(self._pool), self._n_members, voters.at_once):
                self._pool += voters.fit(rngs[first : first + voters.at_once], pause)
                pause()
            members = torch.stack(self._pool)
            self._pool = list(members)  # a checkpoint during the election still holds them
            counts, chances = self._decide(members, chain, pause)
            self._pool = []
            self._elected.append(counts.cpu().numpy())
            self._chances.append(chances)
        topics, chances = np.array(list(map(voters.first_topics, self._elected))), np.array(self._chances)
        if start.seed_words:  # each seeded topic takes the place of an elected one
            seeded = voters.seeded_topics()
            for chain, order in enumerate([_places_for(seeded, own) for own in topics]):
                topics[chain], chances[chain] = topics[chain, order], chances[chain, order]
            topics[:, : len(seeded)] = seeded
        return topics, chances
