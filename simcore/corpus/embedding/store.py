"""The embedding cache: an SQLite file for each model revision, and in it a row for each text.

SQLite's transactions make it safe against a kill and against two runs at once. It does not notice
a changed byte, so each row has a checksum. The cache is never a reason to fail.
"""

import hashlib
import json
import re
import sqlite3
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray

from simcore.corpus.embedding.readability import is_plain
from simcore.corpus.embedding.settings import Settings, Traits
from simcore.files import cache_folder

# Raise this when the layout changes, or the vector that a text gets.
FORMAT = 1
KEYS_PER_QUERY = 900
LOCK_WAIT_SECONDS = 60
_TRAITS_KEY = b"traits"


class Store:
    """Without a revision it holds nothing and keeps nothing."""

    def __init__(self, model: str, revision: str | None) -> None:
        name = re.sub(r"[^\w.-]", "_", Path(model).name)[:80]
        self._path = cache_folder("embeddings") / f"{name}-{str(revision)[:16]}-v{FORMAT}.sqlite"
        self._connection: sqlite3.Connection | None = None
        self._usable = revision is not None

    def get(
        self, texts: list[str], settings: Settings
    ) -> Iterator[tuple[list[int], NDArray[np.float32]]]:
        """The positions of some of the texts that are stored intact, and their vectors."""
        rows = {key: row for row, key in enumerate(_keys(texts if self._usable else [], settings))}
        # In the order of the index, so that each of its pages is read once.
        keys = sorted(rows)
        for start in range(0, len(keys), KEYS_PER_QUERY):
            if intact := self._read(keys[start : start + KEYS_PER_QUERY]):
                stacked = np.frombuffer(b"".join(intact.values()), "<f4")
                yield [rows[key] for key in intact], stacked.reshape(len(intact), -1)

    def put(self, texts: list[str], settings: Settings, vectors: NDArray[np.float32]) -> None:
        self._write(zip(_keys(texts, settings), map(bytes, vectors.astype("<f4")), strict=True))

    def get_traits(self) -> Traits | None:
        stored = self._read([_TRAITS_KEY]).get(_TRAITS_KEY)
        return None if stored is None else Traits(**json.loads(stored))

    def put_traits(self, traits: Traits) -> None:
        self._write([(_TRAITS_KEY, json.dumps(vars(traits)).encode())])

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _read(self, keys: list[bytes]) -> dict[bytes, bytes]:
        query = f"SELECT * FROM vectors WHERE key IN ({','.join('?' * len(keys))})"
        entries = []
        with self._tolerating_faults():
            entries = self._connect().execute(query, keys).fetchall() if self._usable else []
        asked = set(keys)
        return {
            key: value
            for key, checksum, value in entries
            if key in asked and type(value) is bytes and checksum == _checksum(key, value)
        }

    def _write(self, values: Iterable[tuple[bytes, bytes]]) -> None:
        if not self._usable:
            return
        entries = [(key, _checksum(key, value), value) for key, value in values]
        with self._tolerating_faults(), self._connect() as connection:
            connection.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", entries)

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


def _keys(texts: list[str], settings: Settings) -> Iterator[bytes]:
    """Cryptographic hashes, so that no text can be made to take another's vector.

    Under default settings plain texts have the keys of version 0.1.0, whose vectors for them are
    right. It screened nothing, so a screened text that could be unreadable has another key.
    """
    variant = (settings.prompt, settings.task, settings.precision)
    is_usual = variant == (None, None, "float32")
    hasher = partial(
        hashlib.blake2b,
        digest_size=16,
        person=b"truncated" if settings.truncate else b"windows",
        key=b"" if is_usual else hashlib.sha256(repr(variant).encode()).digest(),
    )
    plain, doubtful = hasher(), hasher(salt=b"screened" if settings.screened else b"")
    for text in texts:
        digest = (plain if is_plain(text) else doubtful).copy()
        digest.update(text.encode())
        yield digest.digest()


def _checksum(key: bytes, vector: bytes) -> bytes:
    return xxhash.xxh3_64_digest(key + vector)


def _is_damage(error: Exception) -> bool:
    """Whether the file's content is at fault, and not a lock, a permission or a full disk."""
    damage = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)
    return not isinstance(error, OSError) and code & 0xFF in damage
