"""Reading a number of topics from how well topics recur at each size.

A corpus that has a number of its own shows a peak there. Most texts have none: their topics divide into ever
finer ones, which recur ever less. Then the number is the size up to which they recur nearly as well as
broad topics do. The constants were chosen on the corpora of ``make bench-stability``.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

_BY_CHANCE = 0.25  # the recurrence of topics in texts that have none


@dataclass(frozen=True)
class _Peak:
    """A size's merit is its number of topics, times how far their recurrence exceeds a standard."""

    standard: float = 0.55  # as a share of the best recurrence
    lowest: float = 0.38  # the recurrence of the lowest peak
    rise: float = 0.82  # a half or a third as many topics recur at most this share as well
    averaged: float = 0.88  # the estimate is an average of the sizes with this share of the best merit
    nearly_as_good: float = 0.8  # the sizes with this share of it make the reported range
    near: float = 1.5  # two sizes are near each other if their ratio is below this


@dataclass(frozen=True)
class _Slope:
    """Without a peak, the number is how many sizes recur nearly as well as broad topics do."""

    broad: tuple[int, int] = (8, 24)  # the sizes at which topics are broad
    of_broad: float = 0.75  # the share of their recurrence that counts as nearly as good
    least: float = 0.29  # no lower recurrence ever counts
    a_doubling: float = 0.02  # added to the least as the size doubles, or a level curve would have no end
    blur: float = 0.02  # the noise of a measured recurrence
    level_below: float = 0.365  # a curve whose broad topics recur less runs along the least, without an edge
    blur_if_level: float = 0.05  # so its edge is blurred more


_PEAK, _SLOPE = _Peak(), _Slope()


class Census(NamedTuple):
    """What ``n_topics="auto"`` found."""

    n_topics: int
    fewest: int  # any number from this to the next is nearly as well supported
    most: int
    recurrence: float | None  # of the average topic between halves, from 0 to 1; None if no fits were needed
    firmness: str  # "clear" at a narrow peak of recurrence, else "rough", and "guess" if nothing recurs

    @classmethod
    def guessed(cls, n_topics: int, recurrence: float | None = 0.0) -> Self:
        return cls(n_topics, n_topics, n_topics, recurrence and round(recurrence, 3), "guess")

    def __str__(self) -> str:
        if self.recurrence is None:
            compared = "than the same words shuffled at random"
            if self.firmness == "guess":
                return f"The texts show no more topics {compared}, so {self.n_topics} is a guess."
            return f"The number is clear: beyond {self.n_topics} topics, the texts show no more {compared}."
        if self.firmness == "guess":
            return f"Too few topics recur in separate halves of the texts, so {self.n_topics} is a guess."
        found = f"{self.n_topics} topics recur in separate halves of the texts"
        span = f"{self.fewest} to {self.most} would do nearly as well"
        if self.firmness == "rough":
            return f"About {found}. The texts have no sharp number, and {span}."
        return f"{found}. The number is clear{f', though {span}' * (self.fewest < self.most)}."


class Curve:
    """``clearly`` is the recurrence from which the best size counts as a peak, whatever lies beside it."""

    def __init__(self, by_size: Mapping[int, float], clearly: float) -> None:
        self._sizes, self._values = np.array(sorted(by_size.items())).T
        self._clearly = clearly
        self._merit = self._sizes * (self._values - max(_PEAK.standard * self._values.max(), _BY_CHANCE))
        is_broad = (self._sizes >= min(_SLOPE.broad[0], self._sizes[-1])) & (self._sizes <= _SLOPE.broad[1])
        least = _SLOPE.least + _SLOPE.a_doubling * np.log2(self._sizes / _SLOPE.broad[1]).clip(min=0)
        self._broad = self._values[is_broad].mean()
        self._level = np.maximum(_SLOPE.of_broad * self._broad, least)

    def _at(self, size: float) -> float:
        return float(np.interp(np.log(size), np.log(self._sizes), self._values))

    @property
    def _best(self) -> tuple[float, float]:
        """The size with the most merit, and its recurrence."""
        return self._sizes[self._merit.argmax()], self._values[self._merit.argmax()]

    @property
    def rises(self) -> bool:
        """Towards the best size."""
        size, height = self._best
        return height > _PEAK.lowest and min(self._at(size / 2), self._at(size / 3)) < _PEAK.rise * height

    @property
    def has_peak(self) -> bool:
        return bool(self._merit.max() > 0 and (self.rises or self._best[1] > self._clearly))

    def _size_above(self, level: np.ndarray) -> int:
        """How many sizes recur better than this. The edge is blurred, since the curve is noisy."""
        blur = _SLOPE.blur if self._broad > _SLOPE.level_below else _SLOPE.blur_if_level
        is_above = expit((self._values - level) / blur)
        return round(self._sizes[0] * is_above[0] + np.trapezoid(is_above, self._sizes))

    def merit_near_end(self) -> float:
        """Of the largest third of the sizes, as a share of the best."""
        return float(self._merit[self._sizes > self._sizes[-1] / _PEAK.near].max() / self._merit.max())

    def may_only_sink(self) -> bool:
        """Broad topics recur, and the finest too little to count, so that no peak can lie beyond.

        A peak below the broad sizes may be noise, since its rise is a mean over two or three topics.
        """
        ends_low = (self._values < _SLOPE.of_broad * self._broad)[
            self._sizes > self._sizes[-1] / _PEAK.near
        ].all()
        has_firm_peak = self.has_peak and self._best[0] >= _SLOPE.broad[0]
        return bool(not has_firm_peak and ends_low and self._broad > _SLOPE.level_below)

    def census(self, guess: int) -> Census:
        if not self.has_peak:
            most, found, fewest = (
                self._size_above(self._level + step * 2 * _SLOPE.blur) for step in (-1, 0, 1)
            )
            # Fewer than the broad sizes recur a little by chance.
            if found < max(guess / 2, _SLOPE.broad[0]) or self._at(found) < _BY_CHANCE:
                return Census.guessed(guess, self._at(guess))
            return Census(found, max(fewest, 2), most, round(self._at(found), 3), "rough")
        logs, merit = np.log(self._sizes), self._merit / self._merit.max()
        size = np.exp(np.average(logs, weights=(merit - _PEAK.averaged).clip(min=0) * np.gradient(logs)))
        # Just past the peak a few topics are split, and those count as far as they recur.
        just_before = self._values[(self._sizes > size / _PEAK.near) & (self._sizes < size)]
        found = round(size * self._at(size) / just_before.max(initial=self._at(size)))
        good = self._sizes[merit >= _PEAK.nearly_as_good]
        firmness = "clear" if good[-1] <= _PEAK.near * good[0] else "rough"
        return Census(found, min(int(good[0]), found), int(good[-1]), round(self._at(found), 3), firmness)
