"""Topics' names: the user's, and for the rest their most relevant words."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from torchtopics import checks
from torchtopics.errors import InputError

N_NAME_WORDS = 3
_LONGEST = 200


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
