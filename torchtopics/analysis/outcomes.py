"""Telling a column that describes the texts, such as a code of complaint, from one that names a source.

Texts with the same code are alike because of what they say. They were not sampled together, so such a
column is no cluster.
"""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from torchtopics.corpus.metadata.cells import as_text
from torchtopics.corpus.metadata.variables import kind_of

if TYPE_CHECKING:
    from pandas import Series

_MOST_GROUPS = 20  # of a column that may decide where another is blank
_FEWEST_IN_GROUP = 5  # documents
_WHOLLY = 0.95  # the share of a group's cells from which it counts as blank
_NOTABLE = 0.1  # the share of the groups or documents that blank groups must make

_HEADINGS = re.compile("(reason|category|categories|topic|theme|label|intent|sentiment|emotion|genre)s?$")
_LETTERS = re.compile(r"[^\W\d_]{3,}")
_MOST_WORDS = 4  # of a usual code; a longer value is more often a title
_N_VALUES = 20  # the commonest values of a column are looked for in the texts
_N_TEXTS = 50  # that are read for each
_READ_LENGTH = 2000  # characters of each text
_LEAST_USE = 0.1  # the share of a value's texts that have its word
_LEAST_RATIO = 3  # over that share in the other texts


def is_blank_by_group(codes: np.ndarray, groups: np.ndarray) -> bool:
    """Whether ``codes`` is missing, which is -1, for whole groups."""
    if groups.max() >= _MOST_GROUPS or codes.min() >= 0:
        return False
    is_grouped = groups >= 0
    sizes, n_blank = (np.bincount(groups[is_grouped], each) for each in (None, codes[is_grouped] < 0))
    is_blank = (n_blank >= _WHOLLY * sizes) & (sizes >= _FEWEST_IN_GROUP)
    return bool(is_blank.any() and max(is_blank.mean(), sizes[is_blank].sum() / len(codes)) >= _NOTABLE)


def describes_texts(
    heading: str, values: "Series", codes: np.ndarray, texts: Sequence[Any] | None, rows: np.ndarray
) -> bool:
    """By its heading, or because most values are words that their own texts use, and not as names."""
    if _HEADINGS.search(heading.strip().casefold()):
        return True
    if texts is None or kind_of(values) != "groups":
        return False
    commonest = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:_N_VALUES]
    members = [np.flatnonzero(codes == code)[:_N_TEXTS] for code in commonest]
    names = [as_text(values.iloc[each[0]]).lower() for each in members]
    if np.median([len(name.split()) for name in names]) > _MOST_WORDS:
        return False
    used = [[set(_LETTERS.findall(as_text(texts[row])[:_READ_LENGTH])) for row in rows[m]] for m in members]

    def is_typical(word: str, place: int) -> bool:
        shares = np.array([np.mean([word in text for text in own]) for own in used])
        return bool(shares[place] >= max(_LEAST_USE, _LEAST_RATIO * np.delete(shares, place).mean()))

    are_used = [
        any(is_typical(word, place) for word in _LETTERS.findall(name)) for place, name in enumerate(names)
    ]
    return bool(np.mean(are_used) > 1 / 2)
