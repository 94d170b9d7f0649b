"""A user's codebook, ``seed_words`` and ``seed_texts``, read and checked."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from torchtopics.corpus.metadata.cells import as_text
from torchtopics.errors import InputError
from torchtopics.fitted.names import with_names

SeedWords = Sequence[Sequence[str]] | Mapping[str, Sequence[str]]
SeedTexts = Mapping[str, str | Sequence[str]]

_FORM_OF_WORDS = 'a list of lists of words, such as [["space", "orbit"]], or a dict from names to such lists'


class Code(NamedTuple):
    name: str  # empty if the user gave none
    words: list[str]
    texts: list[str]


def _by_name(argument: str, given: Any, form: str) -> dict[str, list[str]]:
    """A single string stands for a list of one."""
    if given is None:
        return {}
    wrong = InputError(f"{argument} must be {form}, not {given!r:.80}.")
    if not isinstance(given, Mapping):
        raise wrong
    listed: dict[str, list[str]] = {}
    for name, each in zip(with_names([""] * len(given), list(map(str, given))), given.values(), strict=True):
        if not name or name in listed:
            raise InputError(f"Each topic of {argument} needs a name of its own, and {name!r} is none.")
        if not np.iterable(each) or iter(each) is each or getattr(each, "ndim", 1) > 1:
            raise wrong
        values = [each] if isinstance(each, str) else sorted(each) if isinstance(each, set) else each
        listed[name] = list(filter(str.strip, map(as_text, values)))
        if not listed[name]:
            raise InputError(f"{argument} has nothing for the topic {name!r}.")
    return listed


def read_codes(seed_words: Any, seed_texts: Any) -> list[Code]:
    """In the order of their topics: those with words first."""
    if isinstance(seed_words, list | tuple) and seed_words:
        if not all(isinstance(words, list | tuple | set) and words for words in seed_words):
            raise InputError(f"seed_words must be {_FORM_OF_WORDS}, not {seed_words!r:.80}.")
        if seed_texts:
            raise InputError("Beside seed_texts, seed_words must be a dict, so that each list has a name.")
        return [Code("", list(map(str, words)), []) for words in seed_words]
    is_empty = isinstance(seed_words, list | tuple)
    words = _by_name("seed_words", None if is_empty else seed_words, _FORM_OF_WORDS)
    texts = _by_name("seed_texts", seed_texts, 'a dict such as {"Refunds": ["I want my money back"]}')
    return [Code(name, words.get(name, []), texts.get(name, [])) for name in words | texts]


def in_order_of(codes: list[Code], names: list[str]) -> list[Code]:
    """For further training, in which a code stays with the fitted topic that has its name."""
    places = {name: topic for topic, name in reversed(list(enumerate(names))) if name}
    known = {places[code.name]: code for code in codes if code.name in places}
    if max(known, default=0) >= max(len(codes), 1):
        raise InputError(
            f"{known[max(known)].name!r} is topic {max(known)} of this model, and seeds go to the first "
            "topics. Give seeds for the topics before it too."
        )
    others = (code for code in codes if code.name not in places)
    return [known.get(topic) or next(others) for topic in range(len(codes))]


def merged_codes(codes: list[Code], groups: list[list[int]]) -> dict[str, Any]:
    """The two arguments, for topics that are these groups of the earlier ones."""
    joined = [own for group in groups if (own := [codes[k] for k in group if k < len(codes)])]
    words = [(own[0].name, [word for code in own for word in code.words]) for own in joined]
    texts = [(own[0].name, [text for code in own for text in code.texts]) for own in joined]
    if not all(code.name for code in codes):
        return {"seed_words": [each for _, each in words]}
    both = {"seed_words": words, "seed_texts": texts}
    return {
        argument: {name: each for name, each in pairs if each} or None for argument, pairs in both.items()
    }
