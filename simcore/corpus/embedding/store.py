"""The embedding cache: an SQLite file for each model revision, and in it a row for each text.

SQLite's transactions make it safe against a kill and against two runs at once. It does not notice
a changed byte, so each row has a checksum. The cache is never a reason to fail.
"""

import hashlib
import re
import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray

from simcore.files import cache_folder

# Raise this when the layout changes, or the vector that a text gets.
FORMAT = 1
KEYS_PER_QUERY = 900
LOCK_WAIT_SECONDS = 60


class Store:
    """Without a revision it holds nothing and keeps nothing."""

    def __init__(self, model: str, revision: str | None, truncate: bool) -> None:
        name = re.sub(r"[^\w.-]", "_", Path(model).name)[:80]
        self._path = cache_folder("embeddings") / f"{name}-{str(revision)[:16]}-v{FORMAT}.sqlite"
        self._mode = b"truncated" if truncate else b"windows"
        self._connection: sqlite3.Connection | None = None
        self._usable = revision is not None

    def get(self, texts: list[str]) -> Iterator[tuple[list[int], NDArray[np.float32]]]:
        """The positions of some of the texts that are stored intact, and their vectors."""
        rows = {self._key(text): row for row, text in enumerate(texts)} if self._usable else {}
        # In the order of the index, so that each of its pages is read once.
        keys = sorted(rows)
        for start in range(0, len(keys), KEYS_PER_QUERY):
            asked = keys[start : start + KEYS_PER_QUERY]
            query = f"SELECT * FROM vectors WHERE key IN ({','.join('?' * len(asked))})"
            intact = {}
            with self._tolerating_faults():
                for key, checksum, vector in self._execute(query, asked):
                    if key in rows and type(vector) is bytes and checksum == _checksum(key, vector):
                        intact[rows[key]] = vector
            if intact:
                stacked = np.frombuffer(b"".join(intact.values()), "<f4")
                yield list(intact), stacked.reshape(len(intact), -1)

    def put(self, texts: list[str], vectors: NDArray[np.float32]) -> None:
        if not self._usable:
            return
        stored = zip(map(self._key, texts), map(bytes, vectors.astype("<f4")), strict=True)
        entries = [(key, _checksum(key, vector), vector) for key, vector in stored]
        with self._tolerating_faults(), self._connect() as connection:
            connection.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", entries)

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _key(self, text: str) -> bytes:
        # A cryptographic hash, so that no text can be made to take another's vector.
        return hashlib.blake2b(text.encode(), digest_size=16, person=self._mode).digest()

    def _execute(self, query: str, values: list[bytes]) -> list[tuple]:
        return self._connect().execute(query, values).fetchall() if self._usable else []

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            # Private, because a text can largely be recovered from its vector.
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._connection = sqlite3.connect(self._path, timeout=LOCK_WAIT_SECONDS)
            self._connection.executescript(
                """
                PRAGMA page_size = 16384;
                PRAGMA cache_size = -65536;
                CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, checksum BLOB, vector BLOB);
                """
            )
        return self._connection

    @contextmanager
    def _tolerating_faults(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, UnicodeDecodeError) as error:
            self.close()
            if _is_damage(error):
                with suppress(OSError):
                    self._path.unlink(missing_ok=True)
                    return
            self._usable = False
            warnings.warn(
                f"going on without the embedding cache in {self._path.parent} ({error}); "
                "set SIMCORE_CACHE to a writable folder to have one",
                stacklevel=2,
            )


def _checksum(key: bytes, vector: bytes) -> bytes:
    return xxhash.xxh3_64_digest(key + vector)


def _is_damage(error: Exception) -> bool:
    """Whether the file's content is at fault, and not a lock, a permission or a full disk."""
    damage = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)
    return not isinstance(error, OSError) and code & 0xFF in damage
