"""Numbering what the texts hold.

A token is what the tokenizer gives. Folded, it is a word. A word is a stop word, or no word at all
(a number, a letter), or stands for a term: its stem, or itself. Terms are what a corpus counts.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import compress, count, filterfalse, repeat
from typing import Any

import numpy as np

from torchtopics.corpus.runs import Run
from torchtopics.corpus.text.languages import stemmer
from torchtopics.corpus.text.settings import TextSettings, is_missing
from torchtopics.corpus.text.tokenizer import fold, is_more_than_punctuation, is_word
from torchtopics.errors import InputError

# A word's code is its term's number, or one of these. Further stop words count down.
NO_WORD, FIRST_STOP_WORD = -1, -2
_NUMBERED_TOGETHER = 2**14  # tokens
_LONGEST_PART, _GAP = 2**21, re.compile(r"[\s\u3002]")  # characters


def added(totals: np.ndarray, more: np.ndarray) -> np.ndarray:
    """The sum of two tallies, of which either may have met words that the other has not."""
    if len(more) > len(totals):
        totals = np.append(totals, np.zeros(len(more) - len(totals), totals.dtype))
    totals[: len(more)] += more
    return totals


def _parts(text: str) -> Iterator[str]:
    """Cut at white space, since a list of all its tokens would take ten times a text's memory."""
    start = 0
    while start < len(text):
        gap = _GAP.search(text, start + _LONGEST_PART)
        yield text[start : (start := gap.start() if gap else len(text))]


class Lexicon(dict[str, int]):
    """Maps tokens to word numbers. Stop words and stems are looked up once for each spelling."""

    def __init__(self, settings: TextSettings) -> None:
        self.settings = settings
        self.words: list[str] = []
        self.word_terms: list[str | None] = []  # None if the word is not counted
        self.terms: dict[str, int] = {}
        self.phrase_spellings: Counter[tuple[str, str]] = Counter()  # by term and spelling
        self._folds = settings.tokenizer == "words"  # other tokenizers' tokens are words as they are
        self.occurrences = np.zeros(0, np.int64)  # of each word, as far as they were tallied
        self.codes = np.zeros(0, np.int32)  # of each word. It is replaced as it grows, so threads may read it
        self._stop_codes = {word: FIRST_STOP_WORD - i for i, word in enumerate(settings.stop_words)}
        self._stem = stemmer(settings.language) if settings.stem else None
        self._is_word: Callable[[str], bool] = is_word if self._folds else bool
        if callable(settings.tokenizer) and settings.text_rules > 3:
            self._is_word = is_more_than_punctuation
        names = list(settings.kept_names)  # which come first, so that they are never folded
        self._add_words(names, names, is_counted=bool)

    def _folded(self, tokens: list[str]) -> list[str]:
        language = self.settings.language
        is_simple, whole = language != "turkish", "".join(tokens)
        if whole.isascii() and whole == whole.lower():
            return tokens
        return [each.lower() if is_simple and each.isascii() else fold(each, language) for each in tokens]

    def _add_words(self, words: list[str], folded: list[str], is_counted: Callable[[str], bool]) -> None:
        """New and distinct ones. A whole list at a time is several times as fast as a word at a time."""
        codes = np.fromiter(map(self._stop_codes.get, folded, repeat(NO_WORD)), np.int32, len(words))
        is_term = (codes == NO_WORD) & np.fromiter(map(is_counted, words), bool)
        terms = list(compress(words, is_term.tolist()))
        terms = list(map(self._stem, terms)) if self._stem else terms
        new_terms = list(filterfalse(self.terms.__contains__, dict.fromkeys(terms) if self._stem else terms))
        self.terms.update(zip(new_terms, count(len(self.terms)), strict=False))
        codes[is_term] = np.fromiter(map(self.terms.__getitem__, terms), np.int32, len(terms))
        word_terms = np.full(len(words), None, object)
        word_terms[is_term] = terms
        self.update(zip(words, count(len(self.words)), strict=False))
        self.words += words
        self.word_terms += word_terms.tolist()
        self.codes = np.append(self.codes, codes)

    def _numbers(self, tokens: list[Any]) -> np.ndarray:
        numbers = np.fromiter(map(self.get, tokens, repeat(-1)), np.int32, len(tokens))
        unknown = list(map(tokens.__getitem__, np.flatnonzero(numbers < 0).tolist()))
        if new := list(dict.fromkeys(unknown)):
            if odd := [token for token in new if not isinstance(token, str)]:
                raise InputError(f"Tokens must be strings, but one is {odd[0]!r}.")
            folded = self._folded(new)
            if not self._folds or folded == new:
                self._add_words(list(map(str, new)), folded, self._is_word)
            else:
                words = list(dict.fromkeys(filterfalse(self.__contains__, folded)))
                self._add_words(words, words, self._is_word)
                self.update(zip(new, map(self.__getitem__, folded), strict=True))
            numbers[numbers < 0] = np.fromiter(map(self.__getitem__, unknown), np.int32, len(unknown))
        return numbers

    def numbers_of(self, words: list[str]) -> np.ndarray:
        """Of the words of another lexicon with these settings, which are not folded again."""
        new = list(filterfalse(self.__contains__, words))
        self._add_words(new, new if self._folds else self._folded(new), self._is_word)
        return np.fromiter(map(self.__getitem__, words), np.int32, len(words))

    def term_number(self, term: str) -> int:
        return self.terms.setdefault(term, len(self.terms))

    def read(self, documents: Iterable[Any]) -> Run:
        """The word numbers of documents, each a cleaned text, a list of tokens, or missing (None or NaN)."""
        numbers, tokens, ends, n_done, split = [], list[Any](), [0], 0, None
        for document in documents:
            if isinstance(document, str):
                split = split or self.settings.splitter()
                parts: Iterable[Any] = map(
                    split, _parts(document) if len(document) > _LONGEST_PART else [document]
                )
            elif isinstance(document, list | tuple | np.ndarray) or is_missing(document):
                parts = [] if is_missing(document) else [document]
            else:
                raise InputError(
                    f"A document must be a string or a list of tokens, but one is {document!r:.60}."
                )
            for part in parts:
                tokens.extend(part)
                if len(tokens) > _NUMBERED_TOGETHER:
                    numbers.append(self._numbers(tokens))
                    tokens, n_done = [], n_done + len(tokens)
            ends.append(n_done + len(tokens))
        return Run(np.concatenate([*numbers, self._numbers(tokens)]), np.array(ends, np.int64))

    def stopped(self) -> list[str]:
        """The stop words that were met, the commonest first."""
        met = np.flatnonzero((self.codes[: len(self.occurrences)] < NO_WORD) & (self.occurrences > 0))
        ranked = met[np.argsort(-self.occurrences[met], kind="stable")]
        return list(dict.fromkeys(self._folded([self.words[number] for number in ranked])))

    def commonest_words(self) -> dict[str, str]:
        """For each term."""
        rarest_first = np.argsort(-self.occurrences, kind="stable")[::-1].tolist()
        pairs = [(self.word_terms[number], self.words[number]) for number in rarest_first]
        pairs += sorted(sorted(self.phrase_spellings, reverse=True), key=self.phrase_spellings.__getitem__)
        return {term: word for term, word in pairs if term is not None}
