"""Splitting text into words, in any script."""

import re
import unicodedata
from functools import cache, lru_cache
from operator import add
from typing import Any

_ASCII_WORDS = "".join(c.lower() if c.isalnum() else " " for c in map(chr, range(128)))
_ASCII, _ASCII_WORD_BYTES = bytes(range(128)), _ASCII_WORDS.encode() + bytes(range(128, 256))
# Those from Devanagari on, whose letters may combine or go without spaces; but not more Latin and Greek.
_LATE_SCRIPTS, _JOINERS = re.compile("[\u0900-\u1dff\u2c00-\U0010ffff]"), "\u200c\u200d"
_ASCII_LETTERS = re.compile(r"\b[a-z]{2,}\b")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_SINGLE = re.compile("[\u3041-\u3096\u30a1-\u30fa\u30fc\u4e00-\u9fff]+")  # each is a character on its own
_FIRST_IDEOGRAPH = "\u2e80"

_ARABIC_MARKS = re.compile("[\u064b-\u065f\u0670\u0640]")  # optional vowel signs, and the stretching stroke
_ARABIC_FORMS = re.compile("[\ufb50-\ufdff\ufe70-\ufe7f]")  # of presentation, which may fold to those
_ALEFS = re.compile("[\u0622\u0623\u0625]")  # which many writers type as a bare alef
_APOSTROPHE = "['\u2019\u02bc]"
_ELIDED = {
    "french": "jusqu|lorsqu|puisqu|quoiqu|quelqu|presqu|qu",
    "italian": "quest|quell|dell|nell|dall|sull|coll|all|un|anch|neanch|tutt|senz|cos|com|dov|quand|quant"
    "|nessun|ciascun|qualcun|qualcos|alcun|nient|ogn|mezz|bell|ch|gl|degl|negl|agl",
}
# What an apostrophe ties to a word without being one.
ATTACHED = {name: re.compile(rf"\b(?:{words}){_APOSTROPHE}(?=\w)") for name, words in _ELIDED.items()} | {
    "turkish": re.compile(rf"(?<=\w){_APOSTROPHE}[^\W\d]+")
}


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


@lru_cache(maxsize=2**14)
def _on_its_own(character: str) -> str | None:
    """Its folded letters, with spaces for anything else. None if its neighbours have a say in that."""
    folded = fold(character)
    kinds = [unicodedata.category(each)[0] for each in character + folded]
    is_late_letter = _LATE_SCRIPTS.search(character + folded) and not {*kinds}.isdisjoint("LN")
    if "M" in kinds or is_late_letter or character in _JOINERS or unicodedata.category(character) == "Cn":
        return None
    return "".join(each if kind in "LN" else " " for each, kind in zip(folded, kinds[1:], strict=True))


def beyond_ascii(data: bytes) -> str:
    """The other characters of a text in UTF-8."""
    return data.translate(None, _ASCII).decode()


def _split_simply(text: str) -> list[str] | None:
    """Several times as fast as a pattern, for a text whose characters can each be folded on its own."""
    if _SINGLE.search(text):
        return None
    data = text.encode(errors="replace")
    others = {each: _on_its_own(each) for each in set(beyond_ascii(data))}
    if None in others.values():
        return None
    text = data.translate(_ASCII_WORD_BYTES).decode()
    for character, folded in others.items():
        if folded != character:
            text = text.replace(character, folded or "")
    return text.split()


def split_words(text: str, language: str | None = None) -> list[str]:
    """Runs of letters, marks and digits; overlapping pairs of characters where a script has no spaces."""
    if language == "turkish":
        return split_by_pattern(text, language)
    if text.isascii():
        return text.translate(_ASCII_WORDS).split()
    tokens = _split_simply(text)
    return split_by_pattern(text, language) if tokens is None else tokens


def split_by_pattern(text: str, language: str | None = None) -> list[str]:
    """``split_words`` for any text."""
    word, unspaced, character = _patterns()
    tokens: list[str] = []
    text = fold(text, language)
    if not unspaced.search(text):
        return list(word.findall(text))
    for index, piece in enumerate(unspaced.split(" ".join(word.findall(text)))):
        if index % 2:
            characters = piece if _SINGLE.fullmatch(piece) else character.findall(piece)
            tokens += map(add, characters, characters[1:]) if len(characters) > 1 else [piece]
        else:
            tokens += piece.split()
    return tokens


def _has_arabic_marks(text: str) -> bool:
    return bool(
        _ARABIC_MARKS.search(text) or (_ARABIC_FORMS.search(text) and _ARABIC_MARKS.search(fold(text)))
    )


def split_in_language(text: str, language: str | None = None) -> list[str]:
    """``split_words``, without elided words, Turkish suffixes on names, and Arabic's optional marks."""
    if language in ATTACHED:
        text = ATTACHED[language].sub(" ", fold(text, language))
    if not text.isascii() and (language == "arabic" or _has_arabic_marks(text)):
        text = _ARABIC_MARKS.sub("", fold(text, language))
        text = _ALEFS.sub("\u0627", text) if language == "arabic" else text
    return split_words(text, language)


def is_word(token: str) -> bool:
    """Numbers and single letters are not words; a single ideograph or syllable is."""
    return (len(token) > 1 or token >= _FIRST_IDEOGRAPH) and (token.isalpha() or any(map(str.isalpha, token)))


def split_ascii(text: str) -> list[str]:
    """Words of two or more of the letters a to z, as the published protocols use."""
    return _ASCII_LETTERS.findall(text.lower())
