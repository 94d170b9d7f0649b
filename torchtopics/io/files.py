"""One file: its compression, its size and its encoding."""

import bz2
import codecs
import gzip
import importlib
import io
import logging
import lzma
import mmap
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa

from torchtopics.core.memory import host_memory
from torchtopics.errors import InputError
from torchtopics.io.text import Content, Text, is_utf8

logger = logging.getLogger(__name__)

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_OPENERS |= dict.fromkeys(
    [".zst", ".zstd"], lambda raw: io.BufferedReader(pa.CompressedInputStream(raw, "zstd"))
)
# Told to consider every encoding, a detector takes short Western texts for rarer ones.
_DETECTED = [
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-32",
    "cp932",
    "gb18030",
    "big5hkscs",
    "cp949",
    "cp874",
    *(f"cp125{n}" for n in range(8)),
]
_BEYOND_ASCII, _MOST_LINES = (
    re.compile(rb"(?m)^.*?[\x80-\xff].*\n?"),
    2000,
)  # the lines that show the encoding
_WORTH_MAPPING, _SMALL_FILE = 2**22, 2**26  # bytes
_TRIAL_BYTES = 2**20  # are unpacked to see how far a file is compressed
_MOST_EXPANSION, _SMALL_CONTENT = 100, 2**25  # of a zipped document, unless it stays under so many bytes
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
_FOREIGN = {
    b"%PDF-": "a PDF",
    b"{\\rtf": "an RTF document",
    b"PK\x03\x04": "a Word, Excel or other zipped file",
    b"\xd0\xcf\x11\xe0": "a Word or Excel file of the old kind",
    b"\x89HDF": "an HDF5 file",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
}


class NotText(InputError):
    def __init__(self, name: str, kind: str) -> None:
        super().__init__(f"{name} is {kind}, not text. Save it as plain text, or a table as .csv or .xlsx.")
        self.kind = kind


class Unreadable(InputError):
    """A library could not parse the file."""


@contextmanager
def reading(name: object) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InputError(f"Could not read {name}: {getattr(error, 'strerror', None) or error}.") from error


@contextmanager
def quietly() -> Iterator[None]:
    """For a first look, without the notices that the real reading gives."""
    readers = logging.getLogger("torchtopics")
    level = readers.level
    readers.setLevel(logging.ERROR)
    try:
        yield
    finally:
        readers.setLevel(level)


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs the {extra} extra: in the checkout, run pip install '.[{extra}]'."
        ) from error


@contextmanager
def parsing(name: str, kind: str) -> Iterator[None]:
    """Around a library's reader, each of which has its own errors for a file that it cannot take."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise Unreadable(f"{name} is not {kind}, or is damaged or locked ({error!s:.200}).") from error


def _room() -> int:
    """The most bytes that are read whole. Decoded and split, text takes several times its size."""
    return host_memory() // 8


def require_room(size: int, name: object) -> None:
    if size > (limit := _room()):
        raise InputError(
            f"{name} holds over {limit / 1e9:.1f} GB, which would not fit in memory. "
            "Read it with cache=<folder>."
        )


def _read_whole(stream: IO[bytes], name: object) -> bytes:
    parts, size = [], 0
    while part := stream.read(2**24):
        parts.append(part)
        size += len(part)
        require_room(size, name)  # what a compressed file holds is known only now
    return b"".join(parts)


def _detected(data: bytes) -> str | None:
    """The detector reads only a beginning, which in a long file may be all ASCII."""
    import chardet

    lines = b"".join(found[0] for found in islice(_BEYOND_ASCII.finditer(data), _MOST_LINES))
    return chardet.detect(lines, include_encodings=_DETECTED)["encoding"]


def _mended(data: bytes, encoding: str) -> bytes:
    """As UTF-8. A stray byte makes UTF-8 look like a code page, and ftfy undoes that line by line."""
    import ftfy.bad_codecs

    name = codecs.lookup(encoding).name
    lines = data.decode(f"sloppy-{name}" if name.startswith("cp125") else name, "replace").split("\n")
    return "\n".join(line if line.isascii() else ftfy.fix_encoding(line) for line in lines).encode()


@dataclass(frozen=True)
class File:
    """A file on disk or in an archive."""

    name: str
    opener: Callable[[], IO[bytes]]
    size: int = 0  # in bytes as it is stored, where that is known
    path: Path | None = None  # unless it is in an archive
    modified: int = 0  # when it, or its archive, was last written, in nanoseconds

    @classmethod
    def at(cls, path: Path, name: str | None = None) -> "File":
        status = path.stat()
        return cls(name or path.name, lambda: path.open("rb"), status.st_size, path, status.st_mtime_ns)

    @cached_property
    def is_small(self) -> bool:
        """So that even a stream may hold it whole. A compressed file is judged by its beginning."""
        expansion = 1.0
        if decompress := _OPENERS.get(PurePosixPath(self.name.lower()).suffix):
            # Damage is reported when the file is read, so that it does not stop the other shards.
            with suppress(InputError), reading(self.name), self.opener() as raw, decompress(raw) as unpacked:
                expansion = len(unpacked.read(_TRIAL_BYTES)) / max(raw.tell(), 1)
        return self.size * expansion < min(_SMALL_FILE, _room())

    @property
    def suffix(self) -> str:
        """In lower case, and without that of the compression."""
        return PurePosixPath(self.unpacked_name.lower()).suffix

    @property
    def stem(self) -> str:
        return self.unpacked_name[: len(self.unpacked_name) - len(self.suffix)]

    @property
    def unpacked_name(self) -> str:
        return (
            self.name.rpartition(".")[0] if PurePosixPath(self.name.lower()).suffix in _OPENERS else self.name
        )

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        decompress = _OPENERS.get(PurePosixPath(self.name.lower()).suffix)
        with reading(self.name), self.opener() as raw:
            yield decompress(raw) if decompress else raw

    def read(self) -> bytes:
        require_room(self.size, self.name)
        with self.open() as stream:
            return _read_whole(stream, self.name)

    def content(self) -> Content:
        """``read``, except that a large file is mapped into memory if it is not compressed."""
        if self.path is None or self.size < _WORTH_MAPPING or self.unpacked_name != self.name:
            return self.read()
        with self.open() as stream:
            return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)

    def start(self, n_bytes: int) -> bytes:
        with self.open() as stream:
            return stream.read(n_bytes)

    def zipped(self) -> io.BytesIO:
        """A workbook or a Word document, unless it would expand beyond reason."""
        content = io.BytesIO(self.read())
        size, stored = (
            sum(each.file_size for each in zipfile.ZipFile(content).infolist()),
            len(content.getvalue()),
        )
        if size > max(_MOST_EXPANSION * stored, _SMALL_CONTENT):
            raise InputError(
                f"{self.name} would expand from {stored / 1e6:,.1f} MB to {size / 1e6:,.0f} MB, and the "
                f"limit is {_MOST_EXPANSION} times. If it is a real document, save it as CSV or plain text."
            )
        require_room(size, self.name)
        return content

    def _require_text(self, start: bytes) -> None:
        for mark, kind in _FOREIGN.items():
            if start.startswith(mark):
                raise NotText(self.name, kind)

    def text(self, encoding: str | None = None, stream: bool = False, as_before_7: bool = False) -> Text:
        """A ``stream`` is never held whole, so it is UTF-8 unless told otherwise."""
        if stream:
            self._require_text(self.start(16))
            return Text(self.name, self.open, encoding or "utf-8")
        require_room(self.size, self.name)
        content = self.content()
        self._require_text(content[:16])
        if (encoding or "utf-8").lower() in ("utf-8", "utf8") and is_utf8(content):
            opener = partial(io.BytesIO, content) if isinstance(content, bytes) else self.open
            return Text(self.name, opener, "utf-8", utf8=content)
        data = content[:]
        if encoding:
            return Text(self.name, partial(io.BytesIO, data), encoding)
        found = _detected(data)
        if found is None:
            raise NotText(self.name, "binary data")
        is_unicode = found.lower().startswith(("utf-16", "utf-32"))
        if is_unicode or as_before_7:
            return Text(self.name, partial(io.BytesIO, data), found if is_unicode else "cp1252")
        utf8 = _mended(data, found)
        return Text(self.name, partial(io.BytesIO, utf8), "utf-8", found, utf8)

    def lines(self, encoding: str | None = None) -> Iterator[str]:
        text = self.text(encoding)
        warn_of_encoding([text])
        return iter(text)


def warn_of_encoding(texts: list[Text], prefix: str = "") -> None:
    if guessed := [text for text in texts if text.guess]:
        others = f" and {len(guessed) - 1:,} more" if len(guessed) > 1 else ""
        logger.warning(
            f"{guessed[0].name}{others}: not all Unicode, so read as {guessed[0].guess}. If letters come out "
            f"wrong, name the encoding, such as {prefix}encoding=cp1252, cp1250 or mac_roman."
        )
