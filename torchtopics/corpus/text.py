"""The settings that turn a text into terms, and the counting of those terms."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from torchtopics.corpus.languages import language_name, stemmer, stop_list
from torchtopics.corpus.tokenizer import fold, is_word, split_ascii, split_words
from torchtopics.errors import InputError

Tokenizer = Callable[[str], Iterable[str]]
TOKENIZERS = ("words", "ascii", "whitespace")
NOT_STORED = "custom"  # stands for a function in a model file, which holds no code


@dataclass(frozen=True)
class TextSettings:
    """A model keeps these, with the stop list spelled out, to read new texts as it read the first."""

    language: str | None = None
    stop_words: tuple[str, ...] = ()
    stem: bool = False
    tokenizer: str | Tokenizer = "words"

    @classmethod
    def create(
        cls,
        language: str | None = "english",
        stop_words: bool | str | Iterable[str] | None = True,
        stem: bool = False,
        tokenizer: str | Tokenizer | None = None,
    ) -> "TextSettings":
        language, tokenizer = language_name(language), tokenizer or "words"
        if not callable(tokenizer) and tokenizer not in TOKENIZERS:
            raise InputError(
                f"tokenizer={tokenizer} is not known. Use a function or one of: {', '.join(TOKENIZERS)}."
            )
        if not isinstance(stem, bool):
            raise InputError(f"stem must be true or false, not {stem!r}.")
        if stem:
            stemmer(language)
        if stop_words is True or isinstance(stop_words, str):
            stop_words = stop_list(language if stop_words is True else language_name(stop_words))
        folded = {fold(str(word), language) for word in stop_words or ()}
        return cls(language, tuple(sorted(folded)), stem, tokenizer)

    def splitter(self) -> Tokenizer:
        if callable(self.tokenizer):
            return self.tokenizer
        if self.tokenizer == NOT_STORED:
            raise InputError(
                "This model was trained with your own tokenizer, which a model file cannot hold. "
                "Pass it again, as in load(path, tokenizer=...), or give lists of tokens."
            )
        if self.tokenizer == "words":
            return partial(split_words, language=self.language)
        return split_ascii if self.tokenizer == "ascii" else str.split


class TermCounter(dict[str, int]):
    """Maps tokens to term numbers. Stop words and stems are looked up once for each spelling."""

    def __init__(self, settings: TextSettings) -> None:
        self.settings = settings
        self.terms: dict[str, int] = {}
        self.stopped: set[str] = set()  # the stop words met
        self._stop_words = frozenset(settings.stop_words)
        self._stem = stemmer(settings.language) if settings.stem else None

    def __missing__(self, token: str) -> int:
        if not isinstance(token, str):
            raise InputError(f"Tokens must be strings, but one is {token!r}.")
        built_in = self.settings.tokenizer == "words"
        folded = (
            token.lower()
            if token.isascii() and self.settings.language != "turkish"
            else fold(token, self.settings.language)
        )
        term = folded if built_in else token
        number = -1
        if folded in self._stop_words:
            self.stopped.add(folded)
        elif is_word(term) if built_in else term:
            number = self.terms.setdefault(self._stem(term) if self._stem else term, len(self.terms))
        self[token] = number
        return number

    def count(self, documents: Iterable[Any]) -> sp.csr_matrix:
        """The documents' counts, as wide as the terms met so far.

        A document is a string, a list of tokens, or missing (None or NaN).
        """
        numbers, ends, split = array("i"), array("q", [0]), None
        for document in documents:
            if isinstance(document, str):
                split = split or self.settings.splitter()
                numbers.extend(map(self.__getitem__, split(document)))
            elif isinstance(document, list | tuple | np.ndarray):
                numbers.extend(map(self.__getitem__, document))
            elif not is_missing(document):
                raise InputError(
                    f"A document must be a string or a list of tokens, but one is {document!r:.60}."
                )
            ends.append(len(numbers))
        return self._matrix(numbers, ends)

    def _matrix(self, numbers: Sequence[int], ends: Sequence[int]) -> sp.csr_matrix:
        terms = np.asarray(numbers, np.int32)
        kept = np.flatnonzero(terms >= 0)
        parts = np.ones(len(kept), np.int32), terms[kept], np.searchsorted(kept, ends)
        # Transposing twice sorts each row in linear time.
        counts = sp.csr_matrix(parts, shape=(len(ends) - 1, len(self.terms))).tocsc()
        counts.sum_duplicates()
        return counts.tocsr()


def is_missing(value: Any) -> bool:
    """None, NaN or pandas' NA."""
    return value is None or (isinstance(value, float) and value != value) or str(value) == "<NA>"
