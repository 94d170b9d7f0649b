"""What the sampler does with each of its sweeps: anneal, or take a sample for the posterior mean."""

from dataclasses import dataclass

import torch
from torch import Tensor

_USUAL_SAMPLES = 45
_FIRST_ALPHA = 0.4
_FIRST_MASS = 2.0  # of α, for each sweep of burn-in; more would melt topics that have no time to form again
_FIRST_BETA = 0.6  # times the mean count of a word in a topic


@dataclass(frozen=True)
class Schedule:
    n_sweeps: int
    burn_in: int
    n_samples: int = 1
    anneals: bool = True  # during burn-in; that would melt a vote's topics, if they are many

    @classmethod
    def of(cls, n_sweeps: int, burn_in: int | None, n_samples: int | None, warm: bool) -> "Schedule":
        """From the user's settings, where None asks for the default."""
        if burn_in is None:
            burn_in = 0 if warm else min(n_sweeps // 2, n_sweeps - (n_samples or 1))
        usual = min(_USUAL_SAMPLES, n_sweeps - (burn_in or n_sweeps // 2))
        return cls(n_sweeps, burn_in, n_samples or usual)

    @classmethod
    def after_vote(cls, n_sweeps: int, burn_in: int | None, n_samples: int | None) -> "Schedule":
        """The chain starts near its end. It is short, and so most of its sweeps are worth averaging."""
        if burn_in is None:
            burn_in = min(n_sweeps // 4, n_sweeps - (n_samples or 1))
        return cls(n_sweeps, burn_in, n_samples or min(_USUAL_SAMPLES, n_sweeps - burn_in), anneals=False)

    @property
    def samples(self) -> range:
        """The sweeps that are averaged: evenly spaced after burn-in, and ending with the last.

        A chain with no burn-in has not settled at first, so they come from its second half if they fit.
        """
        settled = self.n_sweeps - (self.burn_in or self.n_sweeps // 2)
        step = max(settled // self.n_samples, 1)
        return range(self.n_sweeps - step * (self.n_samples - 1), self.n_sweeps + 1, step)

    def annealed(
        self, sweep: int, alpha: Tensor, beta: Tensor, n_topics: int, mean_count: float
    ) -> tuple[Tensor, Tensor]:
        """The priors of a sweep of the burn-in, which fall from large ones to these true ones."""
        done = (sweep - 1) / self.burn_in
        first_alpha = alpha.clamp(min=min(_FIRST_ALPHA, _FIRST_MASS * self.burn_in / n_topics))
        # Words stop moving once β is small, so it stays high for most of the burn-in.
        first_beta = beta.clamp(min=_FIRST_BETA * mean_count)
        return first_alpha ** (1 - done) * alpha**done, first_beta ** (1 - done**3) * beta ** (done**3)

    def as_array(self, n_chains: int) -> Tensor:
        """For a checkpoint, which must continue as it began even if the defaults change."""
        return torch.tensor([self.n_sweeps, self.burn_in, self.n_samples, self.anneals]).repeat(n_chains, 1)
