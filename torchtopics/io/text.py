"""A file's text, by lines or in stretches of UTF-8 that threads can take."""

import codecs
import io
import mmap
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa

from torchtopics.core.threads import ordered_map
from torchtopics.corpus import strings
from torchtopics.errors import InputError

ENCODING_ADVICE = (
    "Name its encoding, such as encoding=cp1252, cp1250, cp1251, mac_roman, cp932, cp949 or gb18030."
)
_LINE_END = re.compile(rb"\r\n?|\n")
_MOST_LINES_IN_QUOTES = 2**14  # by which a stretch grows, so as not to end inside a cell

Content = bytes | mmap.mmap
Stretch = memoryview  # of whole lines


def _stretches(content: Content, start: int, quote: bytes) -> Iterator[Stretch]:
    """Each ends after an even number of quotation marks, if a line near its end does."""

    def n_quotes(start: int, stop: int) -> int:
        has_any = quote and content.find(quote, start, stop) >= 0
        return int(np.count_nonzero(np.frombuffer(view[start:stop], np.uint8) == quote[0])) if has_any else 0

    view = memoryview(content)
    while start < len(content):
        stop, n_met, counted = len(content), 0, start
        for line_end in islice(_LINE_END.finditer(content, start + strings.BATCH), _MOST_LINES_IN_QUOTES):
            stop, n_met = line_end.end(), n_met + n_quotes(counted, line_end.end())
            if n_met % 2 == 0:
                break
            counted = stop
        yield view[start:stop]
        start = stop


def is_utf8(content: Content) -> bool:
    def is_valid(stretch: Stretch) -> bool:
        try:
            strings.one_string(stretch).validate(full=True)
        except pa.ArrowInvalid:
            return False
        return True

    return all(ordered_map(is_valid, _stretches(content, 0, b"")))


def lines_of(stretches: Iterable[Stretch]) -> Iterator[str]:
    for stretch in stretches:
        yield from io.StringIO(str(stretch, "utf-8"), newline=None)


@dataclass(frozen=True)
class Text:
    """It can be gone through several times."""

    name: str
    opener: Callable[[], AbstractContextManager[IO[bytes]]]
    encoding: str
    guess: str | None = None  # the code page that it was decoded from, if that was detected
    utf8: Content | None = None  # all of it, if it is held whole and needs no decoding

    @contextmanager
    def _decoded(self) -> Iterator[IO[str]]:
        with self.opener() as source:
            try:
                yield io.TextIOWrapper(source, self.encoding)
            except LookupError:
                raise InputError(f"encoding={self.encoding} is not known. {ENCODING_ADVICE}") from None
            except UnicodeError as error:
                raise InputError(
                    f"{self.name} is not text in {self.encoding} ({error}). {ENCODING_ADVICE}"
                ) from error

    def __iter__(self) -> Iterator[str]:
        with self._decoded() as text:
            first = text.readline()
            if "\0" in first:
                raise InputError(
                    f"{self.name} is not text, or is UTF-16 without a byte-order mark (encoding=utf-16-le)."
                )
            if first:
                yield first.removeprefix("\ufeff")
            yield from text

    def stretches(self, n_skipped: int = 0, quote: str = "") -> Iterator[Stretch]:
        """After so many lines. They seldom end between two of the marks ``quote``, if it is one character."""
        quote = quote if len(quote) == 1 else ""
        if self.utf8 is not None:
            start = len(codecs.BOM_UTF8) * (self.utf8[:3] == codecs.BOM_UTF8)
            if n_skipped:
                line_end = next(islice(_LINE_END.finditer(self.utf8), n_skipped - 1, None), None)
                start = line_end.end() if line_end else len(self.utf8)
            yield from _stretches(self.utf8, start, quote.encode())
            return
        with self._decoded() as text:
            for _ in islice(text, n_skipped):
                pass
            mark = "" if n_skipped else "\ufeff"
            while most := text.read(strings.BATCH):
                lines = [most.removeprefix(mark), text.readline()]
                n_met, mark = sum(each.count(quote) for each in lines if quote), ""
                while n_met % 2 and lines[-1] and len(lines) < _MOST_LINES_IN_QUOTES:
                    lines.append(text.readline())
                    n_met += lines[-1].count(quote)
                yield memoryview("".join(lines).encode())
