"""From a path to text: compression, archives and decoding."""

import bz2
import gzip
import importlib
import io
import logging
import lzma
import math
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from torchtopics.core.memory import host_memory
from torchtopics.errors import InputError

logger = logging.getLogger(__name__)

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# Told to consider every encoding, the detector reads short Western texts as Central European.
_DETECTED = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
_MOST_CHAOS = 0.2  # the detector's usual limit for what passes as text
_MOST_EXPANSION, _SMALL_CONTENT = 100, 2**25  # of a zipped document, unless it stays under so many bytes
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
_ENCODING_ADVICE = (
    "Name its encoding, such as encoding=cp1252, cp1250, cp1251, mac_roman, shift_jis or gb18030."
)
_FOREIGN = {
    b"%PDF-": "a PDF",
    b"{\\rtf": "an RTF document",
    b"PK\x03\x04": "a Word, Excel or other zipped file",
    b"\xd0\xcf\x11\xe0": "a Word or Excel file of the old kind",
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
def _reading(name: object) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InputError(f"Could not read {name}: {getattr(error, 'strerror', None) or error}.") from error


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


def require_room(size: int, name: object) -> None:
    limit = host_memory() // 8  # decoded and split, text takes several times its size
    if size > limit:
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


@dataclass(frozen=True)
class File:
    """A file on disk or in an archive."""

    name: str
    opener: Callable[[], IO[bytes]]
    size: int = 0  # in bytes as it is stored, where that is known

    @classmethod
    def at(cls, path: Path, name: str | None = None) -> "File":
        return cls(name or path.name, lambda: path.open("rb"), path.stat().st_size)

    @property
    def suffix(self) -> str:
        """In lower case, and without that of the compression."""
        path = PurePosixPath(self.name.lower())
        return PurePosixPath(path.stem).suffix if path.suffix in _OPENERS else path.suffix

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        decompress = _OPENERS.get(PurePosixPath(self.name.lower()).suffix)
        with _reading(self.name), self.opener() as raw:
            yield decompress(raw) if decompress else raw

    def read(self) -> bytes:
        require_room(self.size, self.name)
        with self.open() as stream:
            return _read_whole(stream, self.name)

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

    def text(self, encoding: str | None = None, stream: bool = False) -> "Text":
        """A ``stream`` is never held whole, so it is UTF-8 unless told otherwise."""
        import charset_normalizer

        if stream:
            self._require_text(self.start(16))
            return Text(self.name, self.open, encoding or "utf-8")
        data = self.read()
        self._require_text(data)
        if encoding:
            return Text(self.name, partial(io.BytesIO, data), encoding)
        # Its own ranking would take a few signs in valid UTF-8 for Windows-1252.
        matches = charset_normalizer.from_bytes(
            data, cp_isolation=_DETECTED, threshold=math.inf, preemptive_behaviour=False
        )
        match = min(matches, key=lambda each: _DETECTED.index(each.encoding), default=None)
        if match is None or (match.encoding == "cp1252" and match.chaos > _MOST_CHAOS):
            raise InputError(f"{self.name} is not text in UTF-8, UTF-16 or Windows-1252. {_ENCODING_ADVICE}")
        return Text(self.name, partial(io.BytesIO, data), match.encoding, match.encoding == "cp1252")

    def lines(self, encoding: str | None = None) -> Iterator[str]:
        text = self.text(encoding)
        warn_of_encoding([self.name] * text.is_assumed)
        return iter(text)


@dataclass(frozen=True)
class Text:
    """A file's lines, which can be gone through several times."""

    name: str
    opener: Callable[[], AbstractContextManager[IO[bytes]]]
    encoding: str
    is_assumed: bool = False  # the encoding, which is then Windows-1252

    def __iter__(self) -> Iterator[str]:
        with self.opener() as source:
            try:
                text = io.TextIOWrapper(source, self.encoding)
                first = text.readline()
                if "\0" in first:
                    raise InputError(
                        f"{self.name} is not text, or is UTF-16 without a byte-order mark "
                        "(encoding=utf-16-le)."
                    )
                if first:
                    yield first.removeprefix("\ufeff")
                yield from text
            except LookupError:
                raise InputError(f"encoding={self.encoding} is not known. {_ENCODING_ADVICE}") from None
            except UnicodeError as error:
                raise InputError(
                    f"{self.name} is not text in {self.encoding} ({error}). {_ENCODING_ADVICE}"
                ) from error


def warn_of_encoding(names: list[str], prefix: str = "") -> None:
    if names:
        others = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
        logger.warning(
            f"{names[0]}{others}: not Unicode, so read as Windows-1252 (cp1252). If the language is not "
            f"Western European, name the encoding, such as {prefix}encoding=cp1250, cp1251 or cp1254."
        )


def _is_hidden(name: str) -> bool:
    parts = PurePosixPath(name).parts
    return any(
        part.startswith((".", "~$")) or part in ("__MACOSX", "Thumbs.db", "desktop.ini") for part in parts
    )


def _in_zip(content: IO[bytes]) -> list[File]:
    archive = zipfile.ZipFile(content)
    members = {each.filename.removeprefix("./"): each for each in archive.infolist() if not each.is_dir()}
    return [File(name, partial(archive.open, each), each.file_size) for name, each in members.items()]


def _in_tar(content: IO[bytes]) -> list[File]:
    """A member is opened by its entry, since finding it by name would go through all the others."""
    archive: Any = tarfile.TarFile(fileobj=content)
    members = {each.name.removeprefix("./"): each for each in archive if each.isfile() or each.islnk()}
    return [File(name, partial(archive.extractfile, each), each.size) for name, each in members.items()]


def files_in(path: Path) -> list[File]:
    """The files of a folder, a zip or a tar archive, sorted by name; any other file alone."""
    if not path.exists():
        raise InputError(f"There is no file or folder at {path}.")
    name = path.name.lower()
    with _reading(path):
        if path.is_dir():
            files = [
                File.at(each, each.relative_to(path).as_posix()) for each in path.rglob("*") if each.is_file()
            ]
        elif name.endswith((".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")):
            content = io.BytesIO(File.at(path, name.replace(".tgz", ".gz")).read())
            files = _in_zip(content) if name.endswith(".zip") else _in_tar(content)
        else:
            return [File.at(path)]
    files = sorted((file for file in files if not _is_hidden(file.name)), key=lambda file: file.name)
    if not files:
        raise InputError(f"{path} holds no files.")
    return files
