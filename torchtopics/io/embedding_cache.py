"""The vectors that encoders gave before, in one folder of limited size, by a hash of encoder and text."""

import hashlib
import logging
import os
import sqlite3
import zlib
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from torchtopics.errors import InputError

logger = logging.getLogger(__name__)

_USUAL_GIGABYTES = 2.0  # about a million vectors of 384 numbers
_CHECK_BYTES, _DATABASE = 4, "cache.db"
_LARGEST_ROW = 2**30  # so that no vector gets a file of its own
_LOOK_UP = "SELECT value FROM Cache WHERE key = ? AND raw = 1 AND typeof(value) = 'blob'"
_PRIVATE = 0o700  # much of a text can be recovered from its vector

Vectors = dict[str, np.ndarray]  # by text


def cache_folder() -> Path | None:
    import pooch

    folder = os.environ.get("TORCHTOPICS_CACHE") or pooch.os_cache("torchtopics")
    return None if folder == "off" else Path(folder).expanduser()


def _size_limit() -> int:
    given = os.environ.get("TORCHTOPICS_CACHE_GB") or _USUAL_GIGABYTES
    try:
        return max(int(float(given) * 1e9), 0)
    except (ValueError, OverflowError):
        raise InputError(f"TORCHTOPICS_CACHE_GB must be a number of gigabytes, not {given!r}.") from None


def _checked(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(_CHECK_BYTES, "little") + data


class EmbeddingCache:
    """The oldest vectors make room for new ones, and a damaged vector counts as missing.

    A database that cannot be used says so once, and then holds nothing.
    """

    def __init__(self, encoder_identity: str) -> None:
        folder = cache_folder()
        self._folder, self._identity = folder and folder / "embeddings", encoder_identity

    def _key(self, text: str) -> bytes:
        return hashlib.sha256(f"{self._identity}\0{text}".encode(errors="surrogatepass")).digest()

    def _using(self, use: Callable[[Path], Vectors]) -> Vectors:
        from diskcache import Timeout  # the models must import without it

        assert self._folder
        try:
            self._folder.mkdir(_PRIVATE, parents=True, exist_ok=True)
            if self._folder.stat().st_mode & ~_PRIVATE & 0o777:
                self._folder.chmod(_PRIVATE)
            return use(self._folder)
        except (OSError, sqlite3.DatabaseError, Timeout) as error:
            logger.warning(f"Going on without the cache of embeddings at {self._folder}: {error}")
            self._folder = None
        return {}

    def get(self, texts: Sequence[str]) -> Vectors:
        """Those that it has. Looking creates no cache, records nothing, and does not wait for a writer."""

        def look_up(folder: Path) -> Vectors:
            # diskcache would write its settings on opening, and unpickle what it finds.
            with closing(sqlite3.connect(folder / _DATABASE)) as database:
                found = {text: database.execute(_LOOK_UP, [self._key(text)]).fetchone() for text in texts}
            rows = {text: row[0] for text, row in found.items() if row}
            return {
                text: np.frombuffer(row, "<f4", offset=_CHECK_BYTES)
                for text, row in rows.items()
                if row == _checked(row[_CHECK_BYTES:])
            }

        exists = self._folder and os.path.isfile(self._folder / _DATABASE)
        return self._using(look_up) if exists else {}

    def put(self, vectors: Vectors) -> None:
        def add(folder: Path) -> Vectors:
            from diskcache import Cache

            with Cache(folder, disk_min_file_size=_LARGEST_ROW) as cache:
                cache.reset("size_limit", _size_limit())
                cache.reset("cull_limit", 0)  # in a transaction the file does not shrink, and all would go
                with cache.transact():
                    for text, vector in vectors.items():
                        cache.set(self._key(text), _checked(vector.astype("<f4").tobytes()))
                cache.cull()
            return vectors

        if self._folder:
            self._using(add)
