"""The settings that turn a text into terms."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from torchtopics.corpus.text import short_names
from torchtopics.corpus.text.boilerplate import Boilerplate
from torchtopics.corpus.text.junk import BEFORE_LINES, KINDS, ON_REQUEST, Kind, in_order
from torchtopics.corpus.text.languages import Language, language_name, language_names, stemmer
from torchtopics.corpus.text.stop_lists import function_words, published_list
from torchtopics.corpus.text.tokenizer import (
    LONGEST_SEPARATED,
    fold,
    has_no_spaces,
    in_pairs,
    in_words,
    is_word,
    split_ascii,
    split_in_language,
    split_words,
)
from torchtopics.errors import InputError

Tokenizer = Callable[[str], Iterable[str]]
TOKENIZERS = ("words", "ascii", "whitespace")
AUTO = "auto"
NOT_STORED = "custom"  # stands for a function in a model file, which holds no code

_FIRST_MARKS = r'.,;:!?()\[\]"\u201c\u201d\u2013\u2014\u3001\u3002\uff0c'
# Those of other scripts, such as Arabic's comma and the danda of Hindi; and more quotes, and bullets.
_MORE_MARKS = (
    r"\u037e\u0387\u055d\u0589\u060c\u061b\u061f\u06d4\u0964\u0965\u0f0d\u104a\u104b\u1362-\u1367\u17d4"
    r"\u3008-\u3011\uff01\uff08\uff09\uff0e\uff1a\uff1b\uff1f\uff61\xa1\xbf\xab\xbb\u201e\u2022\u2026\u2029|{}"
)
_FIRST_CLAUSE_ENDS = re.compile(f"[{_FIRST_MARKS}]")
_CLAUSE_ENDS = re.compile(rf"[{_FIRST_MARKS}{_MORE_MARKS}]|\n[^\S\n]*\n")
CLAUSE_END = "00000"  # a token that is no word stands for punctuation, so that no phrase spans it
ASCII_MARKS, _BLANK_LINE = '.,;:!?()[]"|{}', re.compile(r"\n[^\S\n]*\n")
_ALL_AS_STOPS = str.maketrans(ASCII_MARKS, "." * len(ASCII_MARKS))


def _with_clause_ends(text: str, text_rules: int) -> str:
    if text_rules > 2 and text.isascii():  # the same, sooner
        return _BLANK_LINE.sub(".", text).translate(_ALL_AS_STOPS).replace(".", f" {CLAUSE_END} ")
    return (_CLAUSE_ENDS if text_rules > 2 else _FIRST_CLAUSE_ENDS).sub(f" {CLAUSE_END} ", text)


@dataclass(frozen=True)
class TextSettings:
    """A model keeps these, with its lists spelled out, to read new texts as it read the first."""

    language: str | None = None  # "auto" until it is learned
    stop_words: tuple[str, ...] = ()  # until then, only the user's own entries
    stem: bool = False
    tokenizer: str | Tokenizer = "words"
    clean: bool | str = False  # once `junk` is learned, whether anything is removed
    phrases: tuple[str, ...] | bool = ()  # True until they are learned
    stop_phrases: tuple[str, ...] = ()
    junk: tuple[str, ...] | None = ()  # the kinds that are removed; None until they are learned
    boilerplate: tuple[int, ...] = ()  # the hashes of the lines that are
    # A stored model keeps its own rules. 1 has none by language, 2 has fewer ends of clauses, and up to 3 a
    # script without spaces gives pairs of characters, and no name has signs.
    text_rules: int = 4
    other_languages: tuple[str, ...] = ()  # which only add their stop words
    short_names: tuple[str, ...] | None = ()  # such as IT, which are kept; None until they are learned
    is_separated: bool = False  # the words of a script without spaces are set apart already
    # The terms that max_df dropped, which further training must not bring back.
    too_common: tuple[str, ...] = field(default=(), compare=False, repr=False)
    # The commonest word behind each stem that differs from it. It is only for showing.
    spellings: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def create(
        cls,
        language: Language = "english",
        stop_words: bool | str | Iterable[str] | None = True,
        stem: bool = False,
        tokenizer: str | Tokenizer | None = None,
        extra_stop_words: Iterable[str] | None = None,
        clean: bool | str = False,
        phrases: bool | Iterable[str] | None = False,
    ) -> "TextSettings":
        is_open = str(language).strip().lower() == AUTO
        languages, tokenizer = ["english"] if is_open else language_names(language), tokenizer or "words"
        language, *others = languages or [""]
        if not callable(tokenizer) and tokenizer not in TOKENIZERS:
            raise InputError(
                f"tokenizer={tokenizer} is not known. Use a function or one of: {', '.join(TOKENIZERS)}."
            )
        if not isinstance(stem, bool):
            raise InputError(f"stem must be true or false, not {stem!r}.")
        if not isinstance(clean, bool) and clean != AUTO:
            raise InputError(f"clean must be auto, true or false, not {clean!r}.")
        if clean == AUTO and tokenizer == "whitespace":  # these texts are tokens already
            clean = False
        if stem:
            stemmer(language or None)
        own_phrases = phrases is True or tuple(dict.fromkeys(_entries("phrases", phrases)))
        settings = cls(language or None, (), stem, tokenizer, clean, own_phrases, junk=None if clean else ())
        settings = replace(
            settings, other_languages=tuple(others), short_names=None if tokenizer == "words" else ()
        )
        is_named = stop_words is True or isinstance(stop_words, str)
        own = _entries("extra_stop_words", extra_stop_words) + _entries(
            "stop_words", not is_named and stop_words
        )
        if is_open and tokenizer != "whitespace" and stop_words is True:
            return replace(settings, language=AUTO, stop_words=tuple(own))
        stop_phrases = {entry for entry in own if settings._is_phrase(entry)}
        # A token of the user's own may hold spaces.
        entries = [entry for entry in own if entry not in stop_phrases or not settings.splits_words]
        entries += settings._named_list(stop_words) if is_named else []
        words = {word for entry in entries for word in settings._stop_words_in(entry)}
        return replace(settings, stop_words=tuple(sorted(words)), stop_phrases=tuple(sorted(stop_phrases)))

    def in_languages(self, languages: Sequence[str], subjects: Collection[str] = ()) -> "TextSettings":
        """If the language was left open. ``subjects`` are not stopped, unless the user said so."""
        if self.language != AUTO:
            return self
        known = self.create(languages, True, self.stem, self.tokenizer, extra_stop_words=self.stop_words)
        stopped = tuple(word for word in known.stop_words if word not in subjects or word in self.stop_words)
        return replace(
            self,
            language=known.language,
            other_languages=known.other_languages,
            stop_words=stopped,
            stop_phrases=known.stop_phrases,
        )

    @property
    def languages(self) -> tuple[str, ...]:
        return (self.language, *self.other_languages) if self.language else ()

    @property
    def kept_names(self) -> tuple[str, ...]:
        """The words that only ``short_names.pattern`` finds."""
        has_any = self.tokenizer == "words" and self.text_rules > 3
        return (
            (*short_names.WITH_SIGNS, *map(short_names.spelling, self.short_names or ())) if has_any else ()
        )

    @property
    def splits_words(self) -> bool:
        """Or else the tokens are the user's own."""
        return self.tokenizer in ("words", "ascii")

    def _named_list(self, choice: Any) -> list[str]:
        if choice is True:
            return [word for language in self.languages for word in function_words(language)]
        return published_list(language_name(choice))

    def _is_phrase(self, entry: str) -> bool:
        """Such as "all rights reserved" or "follow-up", but not "e-mail" or "we'll"."""
        if not self.splits_words:
            return len(entry.split()) > 1
        tokens = list(self.word_splitter()(entry))
        if len(entry.split()) > 1:
            return len(tokens) > 1
        return sum(map(is_word, tokens)) > 1 and not re.search("['\u2019]", entry)

    def _stop_words_in(self, entry: str) -> list[str]:
        if not self.splits_words:
            return [fold(entry, self.language)]
        return [fold(entry)] if has_no_spaces(entry) else list(self.word_splitter()(entry))

    def after(self, earlier: "TextSettings") -> "TextSettings":
        """For a model that is trained further: its own settings, with what these add to the defaults."""
        added = set(self.stop_words) - set(earlier.stop_words)
        if added:
            added -= set(TextSettings.create(self.languages, tokenizer=self.tokenizer).stop_words)
        keeps_tokenizer = self.tokenizer == "words" and earlier.tokenizer != NOT_STORED
        adds_cleaning = self.cleans_on_request and not earlier.cleans_on_request
        return replace(
            earlier,
            tokenizer=earlier.tokenizer if keeps_tokenizer else self.tokenizer,
            stop_words=tuple(sorted({*earlier.stop_words, *added})),
            stop_phrases=tuple(sorted({*earlier.stop_phrases, *self.stop_phrases})),
            clean=earlier.clean or adds_cleaning,
            junk=in_order([*(earlier.junk or ()), *ON_REQUEST]) if adds_cleaning else earlier.junk,
            phrases=tuple(dict.fromkeys([*earlier.known_phrases, *self.known_phrases])),
            too_common=tuple(dict.fromkeys([*earlier.too_common, *self.too_common])),
            spellings={**self.spellings, **earlier.spellings},
        )

    @property
    def known_phrases(self) -> tuple[str, ...]:
        return () if isinstance(self.phrases, bool) else self.phrases

    @property
    def cleans_on_request(self) -> bool:
        """Whether the user said ``clean=True``, which alone removes @mentions."""
        return "mentions" in (self.junk or ())

    @property
    def removed(self) -> list[str]:
        """What cleaning removes, for people."""
        n_lines = len(self.boilerplate)
        lines = f"{n_lines:,} line{'s' * (n_lines > 1)} of boilerplate"
        return [KINDS[kind].title for kind in self.junk or ()] + [lines] * bool(n_lines)

    @cached_property
    def cleaners(self) -> list[Kind]:
        """In the order in which they run."""
        kinds = (self.junk or ()) if self.clean else ()
        first, lines = [kind for kind in kinds if kind in BEFORE_LINES], Boilerplate(self.boilerplate)
        middle = [Kind("boilerplate", lines.removed_from, lines.suspects)] * bool(
            self.clean and self.boilerplate
        )
        return [*map(KINDS.__getitem__, first), *middle, *map(KINDS.__getitem__, kinds[len(first) :])]

    def cleaned(self, text: str) -> str:
        for kind in self.cleaners:
            text = kind.remove(text)
        return text

    def all_cleaned(self, texts: pa.Array) -> pa.Array:
        """``cleaned`` for each of them."""
        for kind in self.cleaners:
            texts = kind.removed_from(texts)
        return texts

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "cleaners"}

    def word_splitter(self) -> Tokenizer:
        if callable(self.tokenizer):
            return self.tokenizer
        if self.tokenizer == NOT_STORED:
            raise InputError(
                "This model was trained with your own tokenizer, which a model file cannot hold. "
                "Pass it again, as in load(path, tokenizer=...), or give lists of tokens."
            )
        if self.tokenizer != "words":
            return split_ascii if self.tokenizer == "ascii" else str.split
        if self.text_rules <= 3:
            return partial(
                split_words if self.text_rules == 1 else split_in_language,
                language=self.language,
                divide=in_pairs,
            )
        divide = partial(in_words, longest_kept=LONGEST_SEPARATED) if self.is_separated else in_words
        return partial(
            short_names.split,
            self.short_names or (),
            partial(split_in_language, language=self.language, divide=divide),
        )

    @property
    def marks_clauses(self) -> bool:
        return bool(self.phrases) and self.tokenizer == "words"

    def splitter(self) -> Tokenizer:
        """From a cleaned text to its tokens."""
        split = self.word_splitter()
        return (lambda text: split(_with_clause_ends(text, self.text_rules))) if self.marks_clauses else split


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
