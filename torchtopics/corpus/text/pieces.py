"""Tokenising many texts by their distinct pieces.

A piece lies between ASCII characters that the tokenizer would drop, wherever they stood. Only the
distinct ones reach Python. The first of those are remembered, since they are the
commonest, so the tokenizer sees few of a later batch's.
"""

import secrets
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torchtopics.corpus.runs import Run, expanded
from torchtopics.corpus.strings import STRING
from torchtopics.corpus.text import scanning
from torchtopics.corpus.text.lexicon import Lexicon
from torchtopics.corpus.text.piece_table import PieceTable
from torchtopics.corpus.text.settings import ASCII_MARKS, TextSettings
from torchtopics.corpus.text.tokenizer import ATTACHED

_REMEMBERED = (
    2**17
)  # pieces. Each batch joins their words to those of its own, which takes time in proportion
_SPLIT_TOGETHER = 256  # pieces. One of an unusual script sends them all the slow way
_BETWEEN = f" {secrets.randbits(64)} "
_BLANK_LINE = r"\n[\t\v\f\r\x1c-\x1f\x85\p{Z}]*\n"  # with Python's white space


class _Known(NamedTuple):
    pieces: PieceTable
    words: Run  # a document for each piece


class Cut(NamedTuple):
    """A batch of texts as pieces, which are numbered from the known ones on into the others."""

    pieces: Run
    known: _Known
    others: pa.Array


def _role(settings: TextSettings, character: str) -> int:
    if not settings.splits_words:
        return scanning.GAP if character.isspace() else scanning.INSIDE
    if settings.marks_clauses and character in ASCII_MARKS:
        return scanning.ALONE
    if settings.kept_names and character in "+#":
        return scanning.INSIDE
    has_patterns = settings.language in ATTACHED or settings.tokenizer == "ascii"  # which look at these two
    return scanning.INSIDE if character.isalnum() or (has_patterns and character in "'_") else scanning.GAP


def _written(settings: TextSettings, character: str) -> int:
    """Lower case makes fewer pieces. What becomes of I depends on the language, and on a dot after it."""
    has_case = character == "I" or any(character in name for name in settings.short_names or ())
    return ord(character.lower() if settings.splits_words and not has_case else character)


def _joined(first: Run, second: Run) -> Run:
    return Run(
        np.append(first.numbers, second.numbers), np.append(first.ends, second.ends[1:] + first.ends[-1])
    )


class PieceReader:
    """It gives what ``Lexicon.read`` gives for the whole texts."""

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon, settings = lexicon, lexicon.settings
        self._roles = scanning.byte_table(partial(_role, settings), scanning.INSIDE)
        self._written = scanning.byte_table(partial(_written, settings))
        self._known = _Known(PieceTable(pa.array([], STRING)), lexicon.read([]))

    def cut(self, texts: pa.Array) -> Cut:
        """Any thread may call this."""
        settings, known = self.lexicon.settings, self._known
        if settings.marks_clauses and settings.text_rules > 2:
            texts = pc.replace_substring_regex(texts, _BLANK_LINE, ".")
        pieces, ends = scanning.cut(texts, self._roles, self._written)
        places = known.pieces.places(pieces)
        others = np.flatnonzero(places < 0)
        numbered = pc.dictionary_encode(pieces.take(others) if len(known.pieces) else pieces)
        places[others] = len(known.pieces) + numbered.indices.to_numpy()
        return Cut(Run(places, ends), known, numbered.dictionary)

    def _tokenised(self, pieces: pa.Array) -> Run:
        """Many are split at once, with a number between them that no text has."""
        if self.lexicon.settings.tokenizer != "words":
            return self.lexicon.read(pieces.to_pylist())
        bounds = np.append(np.arange(0, len(pieces), _SPLIT_TOGETHER), len(pieces))
        joined = pc.binary_join(pa.LargeListArray.from_arrays(bounds, pieces), pa.scalar(_BETWEEN, STRING))
        numbers = self.lexicon.read([text + _BETWEEN for text in joined.to_pylist()]).numbers
        is_end = numbers == numbers[-1:]
        return Run(numbers[~is_end], np.append(0, np.flatnonzero(is_end) - np.arange(len(pieces))))

    def words(self, cut: Cut) -> Callable[[], Run]:
        """Call this in the order of the batches. Any thread may then call its result."""
        others, known, numbers = cut.others, self._known, None
        if known is not cut.known and len(others):  # more were learned while this batch was cut
            numbers = known.pieces.places(others)
            is_new = numbers < 0
            numbers[is_new] = len(known.pieces) + np.arange(is_new.sum())
            others = others.filter(is_new)
        words = self._tokenised(others)
        if n_kept := min(_REMEMBERED - len(known.pieces), len(others)):
            kept = Run(words.numbers[: words.ends[n_kept]], words.ends[: n_kept + 1])
            self._known = _Known(
                PieceTable(pa.concat_arrays([known.pieces.pieces, others[:n_kept]])),
                _joined(known.words, kept),
            )

        def expand() -> Run:
            pieces, n_known = cut.pieces, len(cut.known.pieces)
            if numbers is not None:
                places = np.append(np.arange(n_known), numbers).astype(np.int32)
                pieces = Run(places.take(pieces.numbers), pieces.ends)
            return expanded(pieces, _joined(known.words, words))

        return expand
