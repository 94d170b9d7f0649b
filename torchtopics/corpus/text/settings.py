"""The settings that turn a text into terms."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from torchtopics.corpus.text.languages import language_name, stemmer
from torchtopics.corpus.text.markup import cleaned
from torchtopics.corpus.text.stop_lists import function_words, published_list
from torchtopics.corpus.text.tokenizer import fold, split_ascii, split_in_language, split_words
from torchtopics.errors import InputError

Tokenizer = Callable[[str], Iterable[str]]
TOKENIZERS = ("words", "ascii", "whitespace")
NOT_STORED = "custom"  # stands for a function in a model file, which holds no code

_PUNCTUATION = re.compile(r'[.,;:!?()\[\]"\u201c\u201d\u2013\u2014\u3001\u3002\uff0c]')
CLAUSE_END = "00000"  # a token that is no word stands for punctuation, so that no phrase spans it


@dataclass(frozen=True)
class TextSettings:
    """A model keeps these, with its lists spelled out, to read new texts as it read the first."""

    language: str | None = None
    stop_words: tuple[str, ...] = ()
    stem: bool = False
    tokenizer: str | Tokenizer = "words"
    clean: bool = False
    phrases: tuple[str, ...] | bool = ()  # True until they are learned
    text_rules: int = 2  # 1 in a model of the first release, which keeps that tokenizer
    # The commonest word behind each stem that differs from it. It is only for showing.
    spellings: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def create(
        cls,
        language: str | None = "english",
        stop_words: bool | str | Iterable[str] | None = True,
        stem: bool = False,
        tokenizer: str | Tokenizer | None = None,
        extra_stop_words: Iterable[str] | None = None,
        clean: bool = False,
        phrases: bool | Iterable[str] | None = False,
    ) -> "TextSettings":
        language, tokenizer = language_name(language), tokenizer or "words"
        if not callable(tokenizer) and tokenizer not in TOKENIZERS:
            raise InputError(
                f"tokenizer={tokenizer} is not known. Use a function or one of: {', '.join(TOKENIZERS)}."
            )
        for name, flag in ("stem", stem), ("clean", clean):
            if not isinstance(flag, bool):
                raise InputError(f"{name} must be true or false, not {flag!r}.")
        if stem:
            stemmer(language)
        own_phrases = phrases is True or tuple(dict.fromkeys(_entries("phrases", phrases)))
        settings = cls(language, (), stem, tokenizer, clean, own_phrases)
        entries = [*settings._stop_entries(stop_words), *_entries("extra_stop_words", extra_stop_words)]
        words = {word for entry in entries for word in settings._stop_words_in(entry)}
        return replace(settings, stop_words=tuple(sorted(words)))

    def _stop_entries(self, choice: bool | str | Iterable[str] | None) -> list[str]:
        if isinstance(choice, str) and choice != "function_words":
            return published_list(language_name(choice))
        if choice is True or isinstance(choice, str):
            return function_words(self.language)
        return _entries("stop_words", choice)

    def _stop_words_in(self, entry: str) -> list[str]:
        if self.tokenizer not in ("words", "ascii"):
            return [fold(entry, self.language)]
        return list(self.word_splitter()(entry))

    def after(self, earlier: "TextSettings | None") -> "TextSettings":
        """For a model that is trained further, and keeps the terms that it has."""
        if earlier is None:
            return self
        phrases = tuple(dict.fromkeys([*earlier.known_phrases, *self.known_phrases]))
        return replace(self, phrases=phrases, spellings={**self.spellings, **earlier.spellings})

    @property
    def known_phrases(self) -> tuple[str, ...]:
        return () if isinstance(self.phrases, bool) else self.phrases

    def word_splitter(self) -> Tokenizer:
        if callable(self.tokenizer):
            return self.tokenizer
        if self.tokenizer == NOT_STORED:
            raise InputError(
                "This model was trained with your own tokenizer, which a model file cannot hold. "
                "Pass it again, as in load(path, tokenizer=...), or give lists of tokens."
            )
        if self.tokenizer == "words":
            return partial(split_words if self.text_rules == 1 else split_in_language, language=self.language)
        return split_ascii if self.tokenizer == "ascii" else str.split

    def splitter(self) -> Tokenizer:
        """From a document to its tokens."""
        split_into_words = self.word_splitter()
        marks_clauses = bool(self.phrases) and self.tokenizer == "words"

        def split(text: str) -> Iterable[str]:
            text = cleaned(text) if self.clean else text
            return split_into_words(_PUNCTUATION.sub(f" {CLAUSE_END} ", text) if marks_clauses else text)

        return split if self.clean or marks_clauses else split_into_words


def _entries(name: str, given: Any) -> list[str]:
    if given is None or given is False:
        return []
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise InputError(f"{name} must be a list, such as [{given!r:.40}].")
    return [" ".join(map(str, each)) if isinstance(each, list | tuple) else str(each) for each in given]


def spelled(terms: Iterable[str], settings: TextSettings | None) -> list[str]:
    """Terms as people read them: a stem becomes its commonest word."""
    spellings = settings.spellings if settings else {}
    return [spellings.get(term, term) for term in terms]


def is_missing(value: Any) -> bool:
    """None, NaN, or pandas' NA or NaT."""
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")
