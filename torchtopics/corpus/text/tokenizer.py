"""Splitting text into words, in any script."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from itertools import pairwise
from operator import add
from typing import Any

_ASCII_WORDS = "".join(c.lower() if c.isalnum() else " " for c in map(chr, range(128)))
_ASCII, _ASCII_WORD_BYTES = bytes(range(128)), _ASCII_WORDS.encode() + bytes(range(128, 256))
# Those from Devanagari on, whose letters may combine or go without spaces; but not more Latin and Greek.
_LATE_SCRIPTS, _JOINERS = re.compile("[\u0900-\u1dff\u2c00-\U0010ffff]"), "\u200c\u200d"
_ASCII_LETTERS = re.compile(r"\b[a-z]{2,}\b")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_SINGLE = re.compile("[\u3041-\u3096\u30a1-\u30fa\u30fc\u4e00-\u9fff]+")  # each is a character on its own
# One or two hiragana alone, apart from a few nouns.
_KANA_FRAGMENT = re.compile(
    r"(?=[ぁ-ゖ])(?<!\S)(?!(?:がん|ごみ|うつ|けが|かぜ|ねこ|いぬ|すし|そば|いす|かぎ)(?!\S))[ぁ-ゖ]{1,2}(?!\S)"
)
LONGEST_SEPARATED = 10  # characters of a word that its writer has set apart
_USUAL_IDEOGRAPHS, _USUAL_LETTERS, _MOSTLY = 3, 7, 0.8  # that share of words is no longer. Clauses are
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

Divide = Callable[[list[str]], list[str]]  # puts spaces into each run of a script that has none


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


def in_pairs(runs: list[str]) -> list[str]:
    """Overlapping pairs of characters, into which models from before format 7 divide such runs."""
    characters = (run if _SINGLE.fullmatch(run) else _patterns()[2].findall(run) for run in runs)
    return [" ".join(map(add, each, each[1:])) or run for each, run in zip(characters, runs, strict=True)]


def in_words(runs: list[str], longest_kept: int = 0) -> list[str]:
    """By ICU's dictionaries, but for short runs. They leave the endings of Japanese verbs in fragments."""
    from icu4py.breakers import WordBreaker

    divided = " ".join(WordBreaker("\n".join(runs), "en")).split("\n")
    if longest_kept:
        divided = [run if len(run) <= longest_kept else own for run, own in zip(runs, divided, strict=True)]
    return _KANA_FRAGMENT.sub("", "\n".join(divided)).split("\n")


def has_no_spaces(word: str) -> bool:
    """Whether it is wholly in such a script."""
    return word >= "\u0e00" and bool(_patterns()[1].fullmatch(word))


def are_separated(texts: Iterable[str]) -> bool:
    """Whether their writer has put spaces between the words of a script that has none."""
    text = " ".join(text for text in texts if not text.isascii())
    runs = list(_patterns()[1].finditer(text)) if text else []
    n_spaced = sum(text[one.end() : two.start()] == " " for one, two in pairwise(runs))
    n_words = sum(
        len(run[0]) <= (_USUAL_IDEOGRAPHS if run[0] >= _FIRST_IDEOGRAPH else _USUAL_LETTERS) for run in runs
    )
    return 2 * n_spaced > len(runs) > 2 and n_words >= _MOSTLY * len(runs)


def split_words(text: str, language: str | None = None, divide: Divide = in_words) -> list[str]:
    """Runs of letters, marks and digits."""
    if language == "turkish":
        return split_by_pattern(text, language, divide)
    if text.isascii():
        return text.translate(_ASCII_WORDS).split()
    tokens = _split_simply(text)
    return split_by_pattern(text, language, divide) if tokens is None else tokens


def split_by_pattern(text: str, language: str | None = None, divide: Divide = in_words) -> list[str]:
    """``split_words`` for any text."""
    word, unspaced, _ = _patterns()
    text = fold(text, language)
    if not unspaced.search(text):
        return list(word.findall(text))
    parts = unspaced.split(" ".join(word.findall(text)))
    parts[1::2] = divide(parts[1::2]) if len(parts) > 1 else []
    return " ".join(parts).split()


def _has_arabic_marks(text: str) -> bool:
    return bool(
        _ARABIC_MARKS.search(text) or (_ARABIC_FORMS.search(text) and _ARABIC_MARKS.search(fold(text)))
    )


def split_in_language(text: str, language: str | None = None, divide: Divide = in_words) -> list[str]:
    """``split_words``, without elided words, Turkish suffixes on names, and Arabic's optional marks."""
    if language in ATTACHED:
        text = ATTACHED[language].sub(" ", fold(text, language))
    if not text.isascii() and (language == "arabic" or _has_arabic_marks(text)):
        text = _ARABIC_MARKS.sub("", fold(text, language))
        text = _ALEFS.sub("\u0627", text) if language == "arabic" else text
    return split_words(text, language, divide)


def is_word(token: str) -> bool:
    """Numbers and single letters are not words; a single ideograph or syllable is."""
    return (len(token) > 1 or token >= _FIRST_IDEOGRAPH) and (token.isalpha() or any(map(str.isalpha, token)))


def is_more_than_punctuation(token: str) -> bool:
    return token.isalnum() or any(
        unicodedata.category(each)[0] not in "PZC" and each not in "~\uff5e" for each in token
    )


def split_ascii(text: str) -> list[str]:
    """Words of two or more of the letters a to z, as the published protocols use."""
    return _ASCII_LETTERS.findall(text.lower())
