"""Numbering what the texts hold.

A token is what the tokenizer gives. Folded, it is a word. A word is a stop word, or no word at all
(a number, a letter), or stands for a term: its stem, or itself. Terms are what a corpus counts.
"""

import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from torchtopics.corpus.text.languages import stemmer
from torchtopics.corpus.text.settings import TextSettings, is_missing
from torchtopics.corpus.text.tokenizer import fold, is_word
from torchtopics.errors import InputError

# A word's code is its term's number, or one of these. Further stop words count down.
NO_WORD, FIRST_STOP_WORD = -1, -2
_LONGEST_RUN = 2**22  # tokens
_LONGEST_PIECE, _GAP = 2**21, re.compile(r"[\s\u3002]")  # characters


class Run(NamedTuple):
    """A number for each token of some documents."""

    numbers: np.ndarray
    ends: np.ndarray  # where each document ends, after a leading 0


def _pieces(text: str) -> Iterator[str]:
    """Cut at white space, since a list of all its tokens would take ten times a text's memory."""
    start = 0
    while start < len(text):
        gap = _GAP.search(text, start + _LONGEST_PIECE)
        yield text[start : (start := gap.start() if gap else len(text))]


class Lexicon(dict[str, int]):
    """Maps tokens to word numbers. Stop words and stems are looked up once for each spelling."""

    def __init__(self, settings: TextSettings) -> None:
        self.settings = settings
        self.words: list[str] = []
        self.word_terms: list[str | None] = []  # None if the word is not counted
        self.terms: dict[str, int] = {}
        self.phrase_spellings: Counter[tuple[str, str]] = Counter()  # by term and spelling
        self._numbers: dict[str, int] = {}
        self._codes, self._occurrences = array("i"), np.zeros(0, np.int64)
        self._stop_codes = {word: FIRST_STOP_WORD - i for i, word in enumerate(settings.stop_words)}
        self._stem = stemmer(settings.language) if settings.stem else None

    def _folded(self, token: str) -> str:
        language = self.settings.language
        return token.lower() if token.isascii() and language != "turkish" else fold(token, language)

    def __missing__(self, token: str) -> int:
        if not isinstance(token, str):
            raise InputError(f"Tokens must be strings, but one is {token!r}.")
        built_in, folded = self.settings.tokenizer == "words", self._folded(token)
        word, term = folded if built_in else token, None
        if folded not in self._stop_codes and (is_word(word) if built_in else word):
            term = self._stem(word) if self._stem else word
        self[token] = number = self.add(word, term)
        return number

    def add(self, word: str, term: str | None) -> int:
        """The word's number."""
        number = self._numbers.setdefault(word, len(self.words))
        if number == len(self.words):
            self.words.append(word)
            self.word_terms.append(term)
            code = (
                self._stop_codes.get(self._folded(word), NO_WORD) if term is None else self.term_number(term)
            )
            self._codes.append(code)
        return number

    def term_number(self, term: str) -> int:
        return self.terms.setdefault(term, len(self.terms))

    def read(self, documents: Iterable[Any]) -> Run:
        """The word numbers of documents, each a string, a list of tokens, or missing (None or NaN)."""
        numbers, ends, split = array("i"), array("q", [0]), None
        for document in documents:
            if isinstance(document, str):
                split = split or self.settings.splitter()
                for piece in _pieces(document) if len(document) > _LONGEST_PIECE else (document,):
                    numbers.extend(map(self.__getitem__, split(piece)))
            elif isinstance(document, list | tuple | np.ndarray):
                numbers.extend(map(self.__getitem__, document))
            elif not is_missing(document):
                raise InputError(
                    f"A document must be a string or a list of tokens, but one is {document!r:.60}."
                )
            ends.append(len(numbers))
        return Run(np.asarray(numbers, np.int32), np.asarray(ends))

    def codes(self, words: np.ndarray | Sequence[int]) -> np.ndarray:
        return np.asarray(self._codes, np.int32).take(np.asarray(words, np.intp))

    def tally(self, words: Run) -> None:
        """Add to the occurrences of each word."""
        grown = np.bincount(words.numbers, minlength=len(self.words))
        grown[: len(self._occurrences)] += self._occurrences
        self._occurrences = grown

    def counts(self, codes: Run) -> sp.csr_matrix:
        """Documents by terms, as wide as the terms met so far."""
        if len(codes.numbers) > (size := _LONGEST_RUN):  # a huge document; sorting takes 24 bytes a token
            starts = range(0, len(codes.numbers), size)
            pieces = (Run(codes.numbers[at : at + size], (codes.ends - at).clip(0, size)) for at in starts)
            return sum(map(self.counts, pieces))
        kept = np.flatnonzero(codes.numbers >= 0)
        parts = np.ones(len(kept), np.int32), codes.numbers[kept], np.searchsorted(kept, codes.ends)
        # Transposing twice sorts each row in linear time.
        counts = sp.csr_matrix(parts, shape=(len(codes.ends) - 1, len(self.terms))).tocsc()
        counts.sum_duplicates()
        return counts.tocsr()

    def stopped(self) -> list[str]:
        """The stop words that were met, the commonest first."""
        met = np.flatnonzero((self.codes(range(len(self._occurrences))) < NO_WORD) & (self._occurrences > 0))
        ranked = met[np.argsort(-self._occurrences[met], kind="stable")]
        return list(dict.fromkeys(self._folded(self.words[number]) for number in ranked))

    def commonest_words(self) -> dict[str, str]:
        """For each term."""
        rarest_first = np.argsort(-self._occurrences, kind="stable")[::-1].tolist()
        pairs = [(self.word_terms[number], self.words[number]) for number in rarest_first]
        pairs += [pair for pair, _ in reversed(self.phrase_spellings.most_common())]
        return {term: word for term, word in pairs if term is not None}
