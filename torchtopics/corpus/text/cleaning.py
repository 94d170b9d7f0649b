"""Learning from a sample of a corpus what it has to be cleaned of, and what language it is in."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torchtopics.core.threads import ordered_map
from torchtopics.corpus.strings import STRING, Batch, Bytes, string_array
from torchtopics.corpus.text import junk
from torchtopics.corpus.text.boilerplate import commonest_of, learn_boilerplate
from torchtopics.corpus.text.detection import subjects_among_stop_words, words_by_language
from torchtopics.corpus.text.scanning import checksums
from torchtopics.corpus.text.settings import AUTO, TextSettings
from torchtopics.corpus.text.short_names import evident_names
from torchtopics.corpus.text.tokenizer import are_separated

logger = logging.getLogger(__name__)

_SAMPLE, _FOR_KINDS, _FOR_LANGUAGE = 4000, 1000, 300  # different texts
_BEGINNING = 400  # the characters of each that show the language
_ENDS = 4000  # the characters that are looked at, of a long text's beginning and of its end
_FEWEST_TEXTS = 2  # that have a kind; and their share, for each kind. Programs have an @ too
_EVIDENT = {"escapes": 0.02, "markup": 0.02, "mail": 0.02, "urls": 0.02, "addresses": 0.02, "handles": 0.1}


def _ends(texts: pa.Array) -> pa.Array:
    """A long text is cut down to its beginning and its end."""
    if not (is_long := np.diff(Bytes.of(texts).ends) > 2 * _ENDS).any():
        return texts
    is_long[is_long] = pc.greater(pc.utf8_length(texts.filter(is_long)), 2 * _ENDS)
    long, space = texts.filter(is_long), pa.scalar(" ", STRING)
    ends = pc.utf8_slice_codeunits(long, 0, _ENDS), pc.utf8_slice_codeunits(long, -_ENDS)
    return pc.replace_with_mask(texts, is_long, pc.binary_join_element_wise(*ends, space))


class _Hashed(NamedTuple):
    keys: np.ndarray  # distinct and sorted
    texts: pa.Array
    n_copies: np.ndarray


def _smallest(found: list[_Hashed]) -> _Hashed:
    keys, texts, n_copies = zip(*found, strict=True)
    distinct, firsts, places = np.unique(np.concatenate(keys), return_index=True, return_inverse=True)
    totals = np.bincount(places, np.concatenate(n_copies)).astype(np.int64)
    return _Hashed(distinct[:_SAMPLE], pa.concat_arrays(texts).take(firsts[:_SAMPLE]), totals[:_SAMPLE])


class _Sample:
    """The texts with the smallest hashes, which are the same in any order of the documents."""

    def __init__(self, batches: Iterable[Batch], cleans: bool) -> None:
        self._cleans = cleans
        self.has_attachment = False  # one is evidence enough, and is enough to make a topic
        self._highest = 2**32
        found = [self._candidates([])]
        for candidates in ordered_map(self._candidates, batches):
            found.append(candidates)
            if sum(len(each.keys) for each in found) > 2 * _SAMPLE:
                found = [_smallest(found)]
                self._highest = found[0].keys[-1] if len(found[0].keys) == _SAMPLE else self._highest
        _, texts, n_copies = _smallest(found)
        self.copies: dict[str, int] = dict(zip(texts.to_pylist(), n_copies.tolist(), strict=True))  # by text

    def _candidates(self, batch: Batch) -> _Hashed:
        whole = (
            batch
            if isinstance(batch, pa.Array)
            else string_array([each for each in batch if isinstance(each, str)])
        )
        texts = junk.KINDS["attachments"].removed_from(whole) if self._cleans else whole
        if texts is not whole and not texts.equals(whole):
            self.has_attachment = True
        hashes = checksums(texts := _ends(texts)).astype(np.int64)
        rows = np.flatnonzero((np.diff(Bytes.of(whole).ends) > 0) & (hashes <= self._highest))
        keys, firsts, n_copies = np.unique(hashes[rows], return_index=True, return_counts=True)
        return _Hashed(keys[:_SAMPLE], texts.take(rows[firsts[:_SAMPLE]]), n_copies[:_SAMPLE])


def _evident_kinds(sample: _Sample) -> list[str]:
    texts = string_array(list(sample.copies)[:_FOR_KINDS])
    kinds: list[str] = []
    for kind, share in _EVIDENT.items():
        cleaned = junk.KINDS[kind].removed_from(texts)
        if pc.not_equal(texts, cleaned).true_count >= max(
            share * len(texts), min(_FEWEST_TEXTS, len(texts)), 1
        ):
            texts, kinds = cleaned, [*kinds, kind]
    return kinds + ["attachments"] * sample.has_attachment


def _with_cleaning(settings: TextSettings, sample: _Sample, n_cells: int) -> TextSettings:
    kinds = junk.in_order([*_evident_kinds(sample), *(junk.ON_REQUEST if settings.clean is True else ())])
    kinds = tuple(kind for kind in kinds if kind != "handles" or "mentions" not in kinds)
    copies, first = Counter[str](), [kind for kind in kinds if kind in ("escapes", "markup")]
    for text, n in sample.copies.items():
        copies[junk.without(first, text)] += n
    lines = learn_boilerplate(copies, n_cells)
    return replace(settings, clean=bool(kinds or lines), junk=kinds, boilerplate=lines)


def _with_language(settings: TextSettings, texts: list[str]) -> TextSettings:
    found = words_by_language([text[:_BEGINNING] for text in texts[:_FOR_LANGUAGE]])
    if list(found) != ["english"]:
        logger.info(f"The texts are in {' and '.join(map(str.title, found))}. If not, set language.")
    return settings.in_languages(list(found), subjects_among_stop_words(found))


def _with_words(settings: TextSettings, texts: list[str]) -> TextSettings:
    names = evident_names(texts, set(settings.stop_words))
    is_separated = are_separated(text[:_BEGINNING] for text in texts[:_FOR_LANGUAGE])
    if names:
        logger.info(f"These count as words, in capitals: {', '.join(names)}.")
    if is_separated:
        logger.info("The texts have spaces between their words already, so those are kept whole.")
    return replace(settings, short_names=names, is_separated=is_separated)


def learned_from(settings: TextSettings, batches: Iterable[Batch], n_cells: int = 1) -> TextSettings:
    """Settings that know the junk, the language and the names. Each text was joined from so many cells."""
    if settings.junk is not None and settings.language != AUTO and settings.short_names is not None:
        return settings
    sample = _Sample(batches, settings.junk is None)
    if settings.junk is None:
        settings = _with_cleaning(settings, sample, n_cells)
    texts = settings.all_cleaned(string_array(list(sample.copies)[:_FOR_KINDS])).to_pylist()
    if settings.language == AUTO:
        settings = _with_language(settings, texts)
    return _with_words(settings, texts) if settings.short_names is None else settings


def note_cleaning(settings: TextSettings, some_texts: Iterable[str]) -> None:
    if settings.removed:
        line = commonest_of(set(settings.boilerplate), some_texts)
        example = f', such as "{line:.60}"' if line else ""
        logger.info(
            f"Removed before counting: {'; '.join(settings.removed)}{example}. clean=false keeps them."
        )
