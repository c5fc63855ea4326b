"""`paired`: the cosine of each row with the same row of another set."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.core.rows import as_rows
from simcore.core.threads import spans

# Few enough to stay in a core's cache as float64.
_CHUNK_VALUES = 1 << 15
# The product of two squared norms between these neither overflows nor loses digits.
_SAFE_SQUARES = (1e-100, 1e100)


def paired(a: Any, b: Any) -> NDArray[np.float32]:
    """The cosine of row i of `a` with row i of `b`, for each i. An all-zero row scores 0."""
    a, b = as_rows(a, "a"), as_rows(b, "b")
    if a.shape != b.shape and (a.shape[0] or b.shape[0]):
        raise ValueError(f"a has shape {a.shape} and b has {b.shape}; they must be equal")
    scores = np.empty(a.shape[0], np.float32)
    for chunk in _chunks(a):
        left, left_squares = _measured(a, chunk, "a")
        right, right_squares = _measured(b, chunk, "b")
        lengths = np.sqrt(left_squares * right_squares)
        scores[chunk] = np.vecdot(left, right) / np.where(lengths > 0, lengths, 1)
    return scores


def require_finite(vectors: Any, name: str) -> None:
    """Raise ValueError naming the first row that holds NaN or infinity."""
    for chunk in _chunks(vectors):
        _require_finite(np.asarray(vectors[chunk]), chunk.start, name)


def _chunks(vectors: Any) -> list[slice]:
    # A file pays for each read, so it is read in longer pieces.
    values = _CHUNK_VALUES if isinstance(vectors, np.ndarray) else 64 * _CHUNK_VALUES
    return spans(vectors.shape[0], max(1, values // max(vectors.shape[1], 1)))


def _require_finite(rows: NDArray[Any], first: int, name: str) -> None:
    if not (finite := np.isfinite(rows)).all():
        raise ValueError(
            f"row {first + finite.all(axis=1).argmin()} of {name} holds NaN or infinity"
        )


def _measured(vectors: Any, chunk: slice, name: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """Float64 rows, rescaled if their magnitudes are extreme, and their squared norms."""
    rows = np.asarray(vectors[chunk], np.float64)
    with np.errstate(all="ignore"):
        squares = np.vecdot(rows, rows)
    if not _SAFE_SQUARES[0] <= squares.min() <= squares.max() <= _SAFE_SQUARES[1]:
        _require_finite(rows, chunk.start, name)
        largest = np.abs(rows).max(axis=1, keepdims=True)
        rows = rows / np.where(largest > 0, largest, 1)
        squares = np.vecdot(rows, rows)
    return rows, squares
