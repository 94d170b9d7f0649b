"""Reading a number of topics from how well topics recur at each size.

A corpus that has a number of its own shows a peak there. Most texts have none: their topics divide into ever
finer ones, which recur ever less. Then the number is the size up to which they recur nearly as well as
broad topics do. The constants were chosen on the corpora of ``make bench-stability``.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

_BY_CHANCE, _LEAST = 0.25, 0.29  # the recurrence of topics in texts without any; and the least that counts

# At a peak. A topic speaks for a size by as much as its recurrence exceeds a share of the best size's.
_OF_BEST = 0.55
_FEW, _FEW_POWER = 12, 0.15  # so few topics recur easily, and set a lower standard
_FOR_ESTIMATE, _NEARLY_AS_GOOD = 0.88, 0.8  # shares of the best merit
_LOWEST_PEAK, _BEFORE_PEAK = 0.38, 0.82  # a half or a third as many topics recur at most this share as well
_FALL, _FALL_SLACK, _FALL_SPAN = 0.62, 1.2, 6  # random splits recur as size to the power of minus 0.62
_PLAIN, _NEAR = 0.9, 1.5  # a recurrence that needs no rise before it; a ratio of sizes

# Without one.
_BROAD, _OF_BROAD, _BLUR = (8, 24), 0.75, 0.02
_WELL_ABOVE, _BLUR_IF_LEVEL = 0.365, 0.05  # a curve that starts lower runs along the least, and has no edge
_A_DOUBLING = 0.02  # that is added to the least recurrence, or a level curve would give no end of topics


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
        best = (self._values * np.minimum(self._sizes / _FEW, 1) ** _FEW_POWER).max()
        self._merit = self._sizes * (self._values - max(_OF_BEST * best, _BY_CHANCE))
        is_broad = (self._sizes >= min(_BROAD[0], self._sizes[-1])) & (self._sizes <= _BROAD[1])
        least = _LEAST + _A_DOUBLING * np.log2(self._sizes / _BROAD[1]).clip(min=0)
        self._broad = self._values[is_broad].mean()
        self._level = np.maximum(_OF_BROAD * self._broad, least)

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
        return height > _LOWEST_PEAK and min(self._at(size / 2), self._at(size / 3)) < _BEFORE_PEAK * height

    @property
    def has_peak(self) -> bool:
        size, height = self._best
        far = min(_FALL_SPAN * size, self._sizes[-1])
        falls = height > _PLAIN and self._at(far) < _FALL_SLACK * height * (size / far) ** _FALL
        return bool(self._merit.max() > 0 and (self.rises or falls or height > self._clearly))

    def _size_above(self, level: np.ndarray) -> int:
        """How many sizes recur better than this. The edge is blurred, since the curve is noisy."""
        blur = _BLUR if self._broad > _WELL_ABOVE else _BLUR_IF_LEVEL
        is_above = expit((self._values - level) / blur)
        return round(self._sizes[0] * is_above[0] + np.trapezoid(is_above, self._sizes))

    def merit_near_end(self) -> float:
        """Of the largest third of the sizes, as a share of the best."""
        return float(self._merit[self._sizes > self._sizes[-1] / _NEAR].max() / self._merit.max())

    def only_sinks(self) -> bool:
        """Broad topics recur, and the finest too little to count, so that no peak can lie beyond."""
        ends_low = (self._values < _OF_BROAD * self._broad)[self._sizes > self._sizes[-1] / _NEAR].all()
        return bool(not self.has_peak and ends_low and self._broad > _WELL_ABOVE)

    def census(self, guess: int) -> Census:
        if not self.has_peak:
            most, found, fewest = (self._size_above(self._level + step * 2 * _BLUR) for step in (-1, 0, 1))
            # Fewer than the broad sizes recur a little by chance.
            if found < max(guess / 2, _BROAD[0]) or self._at(found) < _BY_CHANCE:
                return Census.guessed(guess, self._at(guess))
            return Census(found, max(fewest, 2), most, round(self._at(found), 3), "rough")
        logs, merit = np.log(self._sizes), self._merit / self._merit.max()
        size = np.exp(np.average(logs, weights=(merit - _FOR_ESTIMATE).clip(min=0) * np.gradient(logs)))
        # Just past the peak a few topics are split, and those count as far as they recur.
        just_before = self._values[(self._sizes > size / _NEAR) & (self._sizes < size)]
        found = round(size * self._at(size) / just_before.max(initial=self._at(size)))
        good = self._sizes[merit >= _NEARLY_AS_GOOD]
        firmness = "clear" if good[-1] <= _NEAR * good[0] else "rough"
        return Census(found, min(int(good[0]), found), int(good[-1]), round(self._at(found), 3), firmness)
