"""Plausible values of the documents' topics, from which intervals are made."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from torchtopics.fitted.trained import digest

N_DRAWS = 25


@dataclass(frozen=True)
class Differences:
    """Those between documents that a question is about: of groups, along a design's terms, or none.

    A short text says little, so a draw leans on the prior, which would shrink any that it lacked.
    """

    groups: np.ndarray | None = None  # (D,), numbered from 0
    design: np.ndarray | None = None  # (D, P)

    @cached_property
    def key(self) -> tuple[str | None, ...]:
        """Questions with the same key can share their draws."""
        return tuple(None if each is None else digest(each) for each in (self.groups, self.design))


class Draw(NamedTuple):
    proportions: np.ndarray  # (D, K)
    expected: np.ndarray  # (D, K): what they would be without the words
    token_topics: (
        np.ndarray | None
    )  # (N,), in the order of the counts; -1 if dropped; None if tokens have none


UseDraw = Callable[[Draw], None]
