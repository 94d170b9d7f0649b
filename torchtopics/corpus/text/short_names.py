"""Names that the rules for words would lose: C++ for its signs, R as a letter, and IT as a stop word."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import cache

WITH_SIGNS = "c++", "c#", "f#"  # these are words in every corpus
_LETTERS = "R", "C"
_ACRONYMS = (
    "IT",
    "US",
    "WHO",
    "UN",
    "EU",
    "UNO",
    "MIT",
    "AI",
    "SE",
)  # each is a function word in some language
_BEFORE, _AFTER = "(?<![A-Za-z0-9\xc0-\u024f])", "(?![A-Za-z\xc0-\u024f+#])"
_LEAST_SHARE, _FEWEST_TEXTS = 0.01, 3  # of the texts that use one as a name
_MOSTLY = 0.7  # of its uses
# Initials, R&D, (C) and a word that is shouted among others are no such uses.
_NO_NAME_BEFORE = re.compile(r"(?:\b[A-Z]{2,} |[&/'\u2019.\xb0-]|\d ?)$")
_NO_NAME_AFTER = re.compile(r" [A-Z]{2,}\b|[&'\u2019:=]")
_INITIAL = re.compile(r"\. ?[A-Z]|\)")


def spelling(name: str) -> str:
    """As a word. An acronym keeps its capitals, which tell it from the stop word."""
    return name if name in _ACRONYMS else name.lower()


@cache
def pattern(names: tuple[str, ...]) -> re.Pattern[str]:
    """Its one group is a name with signs, or one of these."""
    own = "".join(rf"|{name}(?!\d)" for name in names)
    firsts, signed = "".join(name[0] for name in names), "|".join(map(re.escape, WITH_SIGNS))
    return re.compile(rf"(?=[CcFf{firsts}]){_BEFORE}((?i:{signed}){own}){_AFTER}")


def split(names: tuple[str, ...], split_words: Callable[[str], list[str]], text: str) -> list[str]:
    """``split_words``, but for the names."""
    if not any(map(text.__contains__, ("++", "#", *names))):
        return split_words(text)
    parts = enumerate(pattern(names).split(text))
    return [word for place, part in parts for word in ([spelling(part)] if place % 2 else split_words(part))]


def _is_name(use: re.Match[str]) -> bool:
    text, (start, end) = use.string, use.span()
    is_initial = use[0] in _LETTERS and _INITIAL.match(text, end) and text[max(start - 2, 0)] != ","
    is_shouted = _NO_NAME_BEFORE.search(text[max(start - 12, 0) : start]) or _NO_NAME_AFTER.match(text, end)
    return not (is_initial or (is_shouted and "/" not in text[max(start - 1, 0) : start]))


def evident_names(texts: Sequence[str], stop_words: Collection[str]) -> tuple[str, ...]:
    """Those that enough of these texts use as names."""
    found = []
    for name in *_LETTERS, *(each for each in _ACRONYMS if each.lower() in stop_words):
        uses = re.compile(rf"{name}(?<![\w]{name})(?![\w+#])").finditer
        verdicts = [own for text in texts if name in text and (own := list(map(_is_name, uses(text))))]
        n_texts = sum(map(any, verdicts))
        is_usual = sum(sum(own) / len(own) for own in verdicts) >= _MOSTLY * len(verdicts)
        if is_usual and n_texts >= max(_LEAST_SHARE * len(texts), min(_FEWEST_TEXTS, len(texts)), 1):
            found.append(name)
    return tuple(found)
