"""Checking the names that a user gives to topics, and the groups that a user merges."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from torchtopics import checks
from torchtopics.errors import InputError

SETTINGS_BY_TOPIC = ("n_topics", "alpha", "seed_words")
_LONGEST = 200

Names = Mapping[int, str | None] | Sequence[str | None]
Naming = Callable[[list[str], list[str]], str | None]  # from a topic's words and typical texts


def with_names(current: list[str], given: Any) -> list[str]:
    """``current`` has "" for each topic that goes by its words, and so has the result."""
    if not isinstance(given, Mapping) and not hasattr(given, "items"):
        listed = [] if isinstance(given, str) or not np.iterable(given) else list(given)
        if len(listed) != len(current):
            raise InputError(
                f"Give {len(current)} names, one for each topic, or a dict such as {{0: 'Health'}}; "
                f"not {given!r:.80}."
            )
        given = dict(enumerate(listed))
    names = list(current)
    for topic, name in given.items():
        if name is not None and (not isinstance(name, str) or len(name) > _LONGEST):
            raise InputError(f"A name is a text of at most {_LONGEST} characters, not {name!r:.80}.")
        names[checks.whole("A topic", topic, 0, len(names) - 1)] = " ".join((name or "").split())
    return names


def all_groups(wanted: Any, n_topics: int) -> list[list[int]]:
    """The user's groups, and every other topic alone, in the order of their lowest numbers."""
    given = list(wanted) if np.iterable(wanted) and not isinstance(wanted, str | Mapping) else []
    if given and not any(map(np.iterable, given)):
        given = [given]
    given = [list(group) if np.iterable(group) else [] for group in given]
    if not given or min(map(len, given)) < 2:
        raise InputError(
            f"Give the topics to merge as [1, 4], or as [[1, 4], [2, 3, 7]]; not {wanted!r:.80}."
        )
    groups = [sorted(checks.whole("A topic", k, 0, n_topics - 1) for k in group) for group in given]
    named = [k for group in groups for k in group]
    if len(set(named)) < len(named):
        raise InputError(f"Topic {max(named, key=named.count)} is named twice.")
    return sorted([*groups, *([k] for k in set(range(n_topics)) - set(named))])


def merged_settings(
    settings: dict[str, Any], groups: list[list[int]], alpha: np.ndarray | None
) -> dict[str, Any]:
    """Those that must change, so that the merged model can be trained further.

    ``alpha`` is its fitted prior, (C, K), if it has one.
    """
    changed: dict[str, Any] = {"n_topics": len(groups)}
    if alpha is not None and not isinstance(settings.get("alpha", "auto"), str):
        changed["alpha"] = (alpha if np.ndim(settings["alpha"]) == 2 else alpha.mean(axis=0)).tolist()
    return changed
