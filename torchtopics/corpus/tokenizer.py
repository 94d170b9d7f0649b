"""Splitting text into words, in any script."""

import re
import unicodedata
from functools import cache
from itertools import pairwise
from typing import Any

_ASCII_WORDS = "".join(c.lower() if c.isalnum() else " " for c in map(chr, range(128)))
_ASCII_LETTERS = re.compile(r"\b[a-z]{2,}\b")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_FIRST_IDEOGRAPH = "\u2e80"


@cache
def _patterns() -> tuple[Any, Any, Any]:
    import regex

    # Joiners occur inside Persian and Indic words.
    word = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*(?:[\u200c\u200d][\p{L}\p{M}]+)*")
    return word, regex.compile(rf"([{_UNSPACED}][{_UNSPACED}\p{{M}}]*)"), regex.compile(r"\X")


def fold(text: str, language: str | None = None) -> str:
    """One spelling for all the letter cases and Unicode forms of a text."""
    text = unicodedata.normalize("NFKC", text).replace("\xad", "")
    if language == "turkish":
        text = text.replace("I", "\u0131")
    return unicodedata.normalize("NFC", text.replace("\u0130", "i").casefold())


def split_words(text: str, language: str | None = None) -> list[str]:
    """Runs of letters, marks and digits; overlapping pairs of characters where a script has no spaces."""
    if text.isascii() and language != "turkish":
        return text.translate(_ASCII_WORDS).split()
    word, unspaced, character = _patterns()
    tokens: list[str] = []
    text = fold(text, language)
    if not unspaced.search(text):
        return list(word.findall(text))
    for run in word.findall(text):
        for index, piece in enumerate(unspaced.split(run)):
            if index % 2:
                tokens += [a + b for a, b in pairwise(character.findall(piece))] or [piece]
            elif piece:
                tokens.append(piece)
    return tokens


def is_word(token: str) -> bool:
    """Numbers and single letters are not words; a single ideograph or syllable is."""
    return (len(token) > 1 or token >= _FIRST_IDEOGRAPH) and any(map(str.isalpha, token))


def split_ascii(text: str) -> list[str]:
    """Words of two or more of the letters a to z, as the published protocols use."""
    return _ASCII_LETTERS.findall(text.lower())
