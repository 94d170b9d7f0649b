"""Learning from a sample of a corpus what it has to be cleaned of, and what language it is in."""

import logging
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from torchtopics.corpus.text import junk
from torchtopics.corpus.text.boilerplate import commonest_of, learn_boilerplate
from torchtopics.corpus.text.settings import AUTO, TextSettings
from torchtopics.corpus.text.stop_lists import other_language

logger = logging.getLogger(__name__)

_SAMPLE, _FOR_KINDS, _FOR_LANGUAGE = 4000, 1000, 100  # different texts
_BEGINNING = 1000  # the characters of each that show the language
_ENDS = 4000  # the characters that are looked at, of a long text's beginning and of its end
_EVIDENT, _FEWEST_TEXTS = 0.02, 2  # the share of the texts that has a kind
_BY_SHARE = ("markup", "headers", "urls", "addresses")


class _Sample:
    """The texts with the smallest hashes, which are the same in any order of the documents."""

    def __init__(self, documents: Iterable[Any], cleans: bool) -> None:
        self._cleans = cleans
        self.has_attachment = False  # one is evidence enough, and is enough to make a topic
        self._found: dict[int, tuple[str, int]] = {}
        self._highest = 2**32
        for document in documents:
            if isinstance(document, str) and document:
                self._add(document)
        self._trim()

    def _add(self, text: str) -> None:
        whole, text = text, junk.without(["attachments"], text) if self._cleans else text
        self.has_attachment |= text != whole
        ends = text if len(text) <= 2 * _ENDS else f"{text[:_ENDS]} {text[-_ENDS:]}"
        if (key := zlib.crc32(ends.encode(errors="replace"))) <= self._highest:
            self._found[key] = ends, self._found.get(key, ("", 0))[1] + 1
            if len(self._found) > 2 * _SAMPLE:
                self._highest = self._trim()

    def _trim(self) -> int:
        self._found = dict(sorted(self._found.items())[:_SAMPLE])
        return max(self._found, default=0)

    @property
    def copies(self) -> dict[str, int]:
        """By text."""
        return dict(self._found.values())


def _evident_kinds(sample: _Sample) -> list[str]:
    texts = list(sample.copies)[:_FOR_KINDS]
    needed = max(_EVIDENT * len(texts), min(_FEWEST_TEXTS, len(texts)), 1)
    kinds: list[str] = []
    for kind in _BY_SHARE:
        cleaned = [junk.without([kind], text) for text in texts]
        if sum(map(str.__ne__, texts, cleaned)) >= needed:
            texts, kinds = cleaned, [*kinds, kind]
    return kinds + ["attachments"] * sample.has_attachment


def _with_cleaning(settings: TextSettings, sample: _Sample, n_cells: int) -> TextSettings:
    kinds = junk.in_order([*_evident_kinds(sample), *(junk.ON_REQUEST if settings.clean is True else ())])
    copies, first = Counter[str](), [kind for kind in kinds if kind == "markup"]
    for text, n in sample.copies.items():
        copies[junk.without(first, text)] += n
    lines = learn_boilerplate(copies, n_cells)
    return replace(settings, clean=bool(kinds or lines), junk=kinds, boilerplate=lines)


def _with_language(settings: TextSettings, sample: _Sample) -> TextSettings:
    english = settings.in_language("english")
    texts = [settings.cleaned(text[:_BEGINNING]) for text in list(sample.copies)[:_FOR_LANGUAGE]]
    if not (other := other_language(texts, "english", english.stop_words)):
        return english
    logger.info(f"The texts are in {other.name.title()}, by their stop words. If not, set language.")
    return settings.in_language(other.name)


def learned_from(settings: TextSettings, documents: Iterable[Any], n_cells: int = 1) -> TextSettings:
    """Settings that know the junk and the language. Each document was joined from so many cells."""
    learns_junk, learns_language = settings.junk is None, settings.language == AUTO
    if not learns_junk and not learns_language:
        return settings
    sample = _Sample(documents, learns_junk)
    if learns_junk:
        settings = _with_cleaning(settings, sample, n_cells)
    return _with_language(settings, sample) if learns_language else settings


def note_cleaning(settings: TextSettings, some_texts: Iterable[str]) -> None:
    if settings.removed:
        line = commonest_of(set(settings.boilerplate), some_texts)
        example = f', such as "{line:.60}"' if line else ""
        logger.info(
            f"Removed before counting: {'; '.join(settings.removed)}{example}. clean=false keeps them."
        )
