"""Exact answers in float64, computed without any of the code that is being measured."""

import contextlib
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xxhash

from simcore.files import atomic, cache_folder

# Scores closer than this count as equal: it is the accuracy that strategies promise.
TOLERANCE = 1e-5

# The sample is as many rows as this many cosines allow, within these bounds.
_COSINES = 200_000_000
_FEWEST_ROWS, _MOST_ROWS = 1000, 5000
_MATRIX_ROWS = 256
_BLOCK = 2048
_CACHE_FORMAT = 1


@dataclass(frozen=True)
class Truth:
    """What a right answer holds on `rows`, a seeded sample of the `total` query rows.

    `target` has one number for each of them: the k-th best cosine for top-k, and the number of
    partners clearly above the threshold for pairs. A matrix is compared with the vectors directly.
    """

    job: str
    k: int
    threshold: float
    total: int
    rows: np.ndarray
    target: np.ndarray


def digest(vectors: np.ndarray) -> str:
    """A name for an array's content."""
    content = xxhash.xxh3_128(f"{vectors.dtype.str}{vectors.shape}".encode())
    for start in range(0, len(vectors), _BLOCK):
        content.update(np.ascontiguousarray(vectors[start : start + _BLOCK]).data)
    return content.hexdigest()


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Rows of length 1 in float64. An all-zero row stays zero."""
    rows = np.array(vectors, dtype=np.float64)
    if vectors.dtype.itemsize >= 8:
        # Squares of narrower types cannot overflow or vanish in float64; these can.
        largest = np.abs(rows).max(axis=1, keepdims=True)
        rows /= np.where(largest > 0, largest, 1)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    rows /= np.where(lengths > 0, lengths, 1)
    return rows


def cosine_tiles(
    vectors: np.ndarray, queries: np.ndarray, rows: np.ndarray
) -> Iterator[tuple[slice, slice, np.ndarray]]:
    """Cosines of `queries[rows]` with every vector, as (part of `rows`, columns, scores)."""
    for first in range(0, len(rows), _BLOCK):
        part = slice(first, first + _BLOCK)
        chosen = unit_rows(queries[rows[part]])
        for start in range(0, len(vectors), _BLOCK):
            columns = slice(start, start + _BLOCK)
            yield part, columns, chosen @ unit_rows(vectors[columns]).T


def exact(
    job: str,
    vectors: np.ndarray,
    queries: np.ndarray | None = None,
    *,
    k: int = 10,
    threshold: float = 0.9,
    sample: int | None = None,
) -> Truth:
    """The truth for one job on `sample` query rows, kept on disk under the data's content.

    By default that is up to 5,000 rows, falling to 1,000 as the corpus grows.
    """
    total = len(vectors if queries is None else queries)
    k = max(0, min(k, len(vectors) - (queries is None)))
    if sample is None:
        affordable = min(_MOST_ROWS, max(_FEWEST_ROWS, _COSINES // max(len(vectors), 1)))
        sample = _MATRIX_ROWS if job == "matrix" else affordable
    rows = np.sort(np.random.default_rng(0).choice(total, min(sample, total), replace=False))
    if job == "matrix" or (job == "top-k" and k == 0):
        return Truth(job, k, threshold, total, rows, np.empty(0))

    data = [digest(part) for part in (vectors, queries, rows) if part is not None]
    key = repr((_CACHE_FORMAT, job, k if job == "top-k" else float(threshold), data))
    path = cache_folder("truth") / f"{xxhash.xxh3_128_hexdigest(key.encode())}.npz"
    try:
        # An .npz carries a checksum, so a damaged file is computed again, not believed.
        with np.load(path) as stored:
            target = stored["target"]
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        tiles = _tiles_without_self(vectors, queries, rows)
        if job == "top-k":
            target = _kth_best(tiles, len(rows), k)
        else:
            target = _partner_counts(tiles, len(rows), threshold)
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic(path) as scratch, scratch.open("wb") as file:
                np.savez(file, target=target)
    return Truth(job, k, threshold, total, rows, target)


def _tiles_without_self(
    vectors: np.ndarray, queries: np.ndarray | None, rows: np.ndarray
) -> Iterator[tuple[slice, np.ndarray]]:
    for part, columns, scores in cosine_tiles(
        vectors, vectors if queries is None else queries, rows
    ):
        if queries is None:
            own = rows[part] - columns.start
            inside = np.flatnonzero((own >= 0) & (own < scores.shape[1]))
            scores[inside, own[inside]] = -np.inf
        yield part, scores


def _kth_best(tiles: Iterator[tuple[slice, np.ndarray]], count: int, k: int) -> np.ndarray:
    # Partitioning leaves each row's k-th best in column 0.
    best = np.full((count, k), -np.inf)
    for part, scores in tiles:
        kept = best[part]
        improved = np.flatnonzero(scores.max(axis=1) > kept[:, 0])
        merged = np.hstack([kept[improved], scores[improved]])
        merged.partition(-k, axis=1)
        kept[improved] = merged[:, -k:]
    return best[:, 0].copy()


def _partner_counts(
    tiles: Iterator[tuple[slice, np.ndarray]], count: int, threshold: float
) -> np.ndarray:
    partners = np.zeros(count, np.int64)
    for part, scores in tiles:
        partners[part] += np.count_nonzero(scores > threshold + TOLERANCE, axis=1)
    return partners
