"""The vectors that an encoder gave before, in an SQLite file, by a hash of each text."""

import hashlib
import logging
import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

logger = logging.getLogger(__name__)


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()


def cache_folder() -> Path | None:
    import pooch

    folder = os.environ.get("TORCHTOPICS_CACHE") or pooch.os_cache("torchtopics")
    return None if folder == "off" else Path(folder).expanduser()


class EmbeddingCache:
    """One that cannot be read or written says so once, and then holds nothing."""

    def __init__(self, encoder_identity: str) -> None:
        folder = cache_folder()
        self._path = folder and folder / "embeddings" / f"{_key(encoder_identity).hex()[:24]}.sqlite"

    def _connect(self, path: Path) -> sqlite3.Connection:
        path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(path, timeout=60)
        connection.execute("CREATE TABLE IF NOT EXISTS vectors (text BLOB PRIMARY KEY, vector BLOB)")
        return connection

    def _give_up(self, error: Exception) -> None:
        logger.warning(f"Going on without the cache of embeddings at {self._path}: {error}")
        self._path = None

    def get(self, texts: Sequence[str]) -> dict[str, np.ndarray]:
        """Those that it has."""
        if self._path is None:
            return {}
        try:
            with closing(self._connect(self._path)) as connection:
                query = "SELECT vector FROM vectors WHERE text = ?"
                rows = {text: connection.execute(query, (_key(text),)).fetchone() for text in texts}
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)
            return {}
        return {text: np.frombuffer(row[0], "<f4") for text, row in rows.items() if row}

    def put(self, vectors: dict[str, np.ndarray]) -> None:
        if self._path is None:
            return
        rows = [(_key(text), vector.astype("<f4").tobytes()) for text, vector in vectors.items()]
        try:
            with closing(self._connect(self._path)) as connection, connection:
                connection.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)
