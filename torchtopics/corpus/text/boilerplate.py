"""Lines that many documents share and that say nothing of their own: signatures, footers and notices.

They are known by their hashes, so that a model holds none of their text.
"""

import hashlib
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from itertools import chain, compress, groupby, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torchtopics.corpus.text import scanning
from torchtopics.corpus.text.junk import HEADER_LINE
from torchtopics.corpus.text.tokenizer import beyond_ascii

_FEWEST_TEXTS = 5  # different ones, that share a line
_FEWEST_OWN_WORDS = 4  # in a text that has something to say besides
_CLOSING_WORDS = 8  # of its own that may follow a closing line, such as a name
_MOSTLY = 0.8
_NEARLY_ALL = 0.8  # a share of the texts
_SIGNED_WORDS = 12  # a longer line may be a canned answer, though a signature stands beside it
# What a signature has, and a common remark such as "The battery drains too fast" has not.
_SIGN = re.compile(
    r"^(?:thank|regards|best\b|kind regards|sincerely|cheers|yours|sent (?:from|via)|get outlook)"
    r"|@|https?:|www\.|\d{3}[ -]\d{4}"
)
_LEGAL = re.compile(r"©|copyright|unsubscribe|confidential|disclaimer|all rights reserved|intended recipient")
_FIELD = re.compile(r"(\w[\w ]{0,24}): \S")  # the name before a form's answer
_SPACES, _IGNORED, _CHECK_BITS = re.compile(r"[^\S\n]+"), b" \t\r\v\f\x1c\x1d\x1e\x1f>|", 16
_LOWER_CASE = scanning.byte_table(lambda each: ord(each.lower()))
_LINE_ROLES = scanning.byte_table(
    lambda each: (
        scanning.ALONE if each == "\n" else scanning.SKIPPED if ord(each) in _IGNORED else scanning.INSIDE
    ),
    scanning.INSIDE,
)
_QUOTED = ">", "|>"
# A line may be longer than what it accompanies if it is in so many texts, and this share of them.
_MANY_TEXTS, _MANY = 20, 0.02
_EVERYWHERE, _FEWEST_WORDS_ANYWHERE = 0.2, 4  # a line in this share of the texts need not close them


class _Line(NamedTuple):
    text: str
    continues: str | None  # the line before it, if they are of one sentence
    is_ruled_off: bool  # it follows a line such as "--"


class _Place(NamedTuple):
    """A shared line in one text. Own words are those of the lines that are not shared."""

    n_copies: int
    own_words: int
    shared_words: int
    own_words_after: int
    is_set_piece: bool  # the shared lines that it stands among look like a signature or a notice


def _plain_lines(text: str) -> list[bytes]:
    """Without case, white space or the marks of quotation."""
    data = text.encode(errors="replace")
    others = beyond_ascii(data)
    if others != "".join(others.split()).casefold():  # seldom, and slower
        data = _SPACES.sub("", text).casefold().encode(errors="replace")
    return data.lower().translate(None, _IGNORED).split(b"\n")


def _hash(line: str) -> int:
    """Its upper bits are a checksum, by which most lines are passed over quickly."""
    (plain,) = _plain_lines(line)
    return zlib.crc32(plain) << _CHECK_BITS | int.from_bytes(hashlib.blake2b(plain, digest_size=2).digest())


def _ends_sentence(line: str, before: str) -> bool:
    """As the last line of wrapped prose does, which other texts may share by chance."""
    is_short_end = line.endswith(".") and len(line.split()) < _FEWEST_WORDS_ANYWHERE
    return (before[-1:].isalpha() or before.endswith(",")) and (line[0].islower() or is_short_end)


def _is_figure(line: str) -> bool:
    """Such as "Pay April 30": a fact that other texts happen to have too."""
    words = line.split()
    return len(words) < _FEWEST_WORDS_ANYWHERE and any(map(str.isdigit, words))


def _lines(text: str) -> list[_Line]:
    """Those that hold a word, and are neither quoted nor a header."""
    lines = ["", *(" ".join(line.split()) for line in text.split("\n"))]
    return [
        _Line(
            line.casefold(),
            before.casefold() if _ends_sentence(line, before) else None,
            before[:2] in ("--", "__", "=="),
        )
        for before, line in pairwise(lines)
        if any(map(str.isalpha, line)) and not line.startswith(_QUOTED) and not HEADER_LINE.match(line)
    ]


def _places(
    lines: list[_Line], shared: set[str], n_copies: int, n_cells: int
) -> Iterator[tuple[str, _Place]]:
    """Of one text's shared lines. A whole cell, or the end of an own sentence, accompanies nothing."""
    sizes = [len(line.text.split()) for line in lines]
    n_shared = sum(size for line, size in zip(lines, sizes, strict=True) if line.text in shared)
    n_own = n_after = sum(sizes) - n_shared
    for is_shared, numbered in groupby(enumerate(lines), lambda each: each[1].text in shared):
        run = dict(numbered)
        n_words = sum(sizes[number] for number in run)
        if not is_shared:
            n_after -= n_words
            continue
        is_notice = any(line.is_ruled_off or _LEGAL.search(line.text) for line in run.values())
        is_signed = any(_SIGN.search(line.text) for line in run.values())
        for number, line in run.items():
            is_set_piece = is_notice or (is_signed and sizes[number] < _SIGNED_WORDS)
            is_cell = len(lines) <= n_cells or number < n_cells - 1
            is_own = is_cell or (line.continues is not None and line.continues not in shared)
            yield line.text, _Place(n_copies, 0 if is_own else n_own, n_shared, n_after, is_set_piece)


def _is_boilerplate(line: str, places: list[_Place], n_texts: int) -> bool:
    """It accompanies a writer's own text. An answer that many people give is their text."""
    accompanying = [place for place in places if place.own_words >= _FEWEST_OWN_WORDS]
    if sum(each.n_copies for each in accompanying) < _MOSTLY * sum(each.n_copies for each in places):
        return False
    is_set_piece = 2 * sum(place.is_set_piece for place in places) > len(places)
    if not is_set_piece and len(places) < _NEARLY_ALL * n_texts:
        return False
    is_everywhere = len(places) >= _EVERYWHERE * n_texts
    if is_everywhere and len(line.split()) >= _FEWEST_WORDS_ANYWHERE:
        return True
    may_be_long = is_everywhere or len(places) >= max(_MANY_TEXTS, _MANY * n_texts)
    closing = [
        place
        for place in accompanying
        if place.own_words_after <= min(_CLOSING_WORDS, place.own_words / 2)
        and (may_be_long or place.shared_words <= place.own_words)
    ]
    return len(closing) > len(places) / 2


def answers_to_a_field(lines: Collection[str]) -> set[str]:
    """Those such as "Resolution: we sent a new one", if the same field has other answers too."""
    fields = {line: found[1] for line in lines if (found := _FIELD.match(line)) and not _SIGN.search(line)}
    n_answers = Counter(fields.values())
    return {line for line, name in fields.items() if n_answers[name] > 1}


def _common_lines(texts: Iterable[str]) -> dict[str, set[str]]:
    """Of each text, those of its ``_lines`` that may be shared. A quick count rules most of them out."""
    plain = {text: _plain_lines(text) for text in texts}
    frequency = Counter(chain.from_iterable(map(set, plain.values())))
    is_common = {line for line, n in frequency.items() if n >= _FEWEST_TEXTS}.__contains__
    as_compared = cache(lambda line: "".join(each.text for each in _lines(line)))
    return {
        text: set(map(as_compared, compress(text.split("\n"), map(is_common, lines)))) - {""}
        for text, lines in plain.items()
    }


def learn_boilerplate(texts: Mapping[str, int], n_cells: int) -> tuple[int, ...]:
    """From different texts, with their numbers of copies. Each was joined from so many cells of a table."""
    if not any("\n" in text for text in texts):  # a text's only line accompanies nothing
        return ()
    common = _common_lines(texts)
    frequency = Counter(chain.from_iterable(common.values()))
    shared = {line for line, n in frequency.items() if n >= _FEWEST_TEXTS and not _is_figure(line)}
    shared -= answers_to_a_field(shared)
    places: dict[str, dict[str, _Place]] = defaultdict(dict)
    for text in (text for text, lines in common.items() if not shared.isdisjoint(lines)):
        for line, place in _places(_lines(text), shared, texts[text], n_cells):
            places[line][text] = place
    found = (line for line, each in places.items() if _is_boilerplate(line, list(each.values()), len(texts)))
    return tuple(sorted(map(_hash, found)))


class Boilerplate:
    def __init__(self, hashes: Iterable[int]) -> None:
        self._hashes = frozenset(hashes)
        self._checksums = frozenset(each >> _CHECK_BITS for each in self._hashes)

    def suspects(self, texts: pa.Array) -> scanning.Spans:
        """Those that have a line with one of the checksums. Beyond ASCII, only ``_plain_lines`` can tell."""
        lines, ends = scanning.cut(texts, _LINE_ROLES, _LOWER_CASE)
        n_found = np.append(0, np.isin(scanning.checksums(lines), list(self._checksums)).cumsum())
        is_plain = pc.string_is_ascii(texts).to_numpy(zero_copy_only=False) | (np.diff(ends) < 2)
        return scanning.whole(texts, (np.diff(n_found[ends]) > 0) | ~is_plain)

    def removed_from(self, text: str) -> str:
        """A text that has nothing else stays whole."""
        if not self._hashes or "\n" not in text:
            return text
        checksums = list(map(zlib.crc32, _plain_lines(text)))
        if self._checksums.isdisjoint(checksums):
            return text
        lines = zip(text.split("\n"), checksums, strict=True)
        kept = "\n".join(
            line for line, own in lines if own not in self._checksums or _hash(line) not in self._hashes
        )
        return kept if kept.strip() else text


def commonest_of(hashes: Collection[int], texts: Iterable[str]) -> str:
    """A line of boilerplate that these texts have, to show; or ""."""
    lines = Counter(line.strip() for text in texts for line in text.split("\n")) if hashes else Counter()
    return next((line for line, _ in lines.most_common() if _hash(line) in hashes), "")
