"""Checking the caller's vectors, and reading them as unit rows without changing them."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.core.threads import Workers, spans

Floats = NDArray[np.float32]
Ints = NDArray[np.signedinteger[Any]]
Index = slice | Ints

# Up to this width, float32 sums stay within the promised 1e-5.
MAX_DIM = 16_384
MAX_ROWS = 2**31 - 1
# A score above this is worked out again with more care, so that identical rows get exactly 1.
NEAR_ONE = 1 - 1e-4

# Products of rows whose squared norms lie between these neither overflow nor lose digits.
SAFE_SQUARES = (1e-20, 1e20)
_CHUNK_VALUES = 1 << 20


def as_rows(vectors: Any, name: str = "vectors") -> Any:
    """Check shape and type. Arrays, and sources that are read by slice, are not copied."""
    if hasattr(vectors, "toarray"):
        raise TypeError(
            f"{name} is a sparse matrix; simcore compares dense rows, so pass {name}.toarray(), "
            "or first reduce it with sklearn's TruncatedSVD"
        )
    if hasattr(vectors, "detach"):
        tensor = vectors.detach().cpu()
        vectors = (tensor.float() if tensor.element_size() < 4 else tensor).numpy()
    if isinstance(vectors, np.ma.MaskedArray) and vectors.mask.any():
        vectors = np.ma.filled(vectors.astype(np.float64), np.nan)
    if isinstance(vectors, np.ndarray) or not _is_row_source(vectors):
        vectors = _as_array(vectors, name)
    if vectors.dtype.kind not in "biuf":
        hint = "; embed texts first with simcore.embed" if vectors.dtype.kind in "SUT" else ""
        raise ValueError(f"{name} must hold real numbers, not {vectors.dtype}{hint}")
    shape = tuple(vectors.shape)
    if shape == (0,):
        return np.empty((0, 0), np.float32)
    if len(shape) != 2:
        hint = "; write one vector as [vector]" if len(shape) == 1 else ""
        raise ValueError(f"{name} must have shape (rows, dimensions), not {shape}{hint}")
    if shape[0] and not 1 <= shape[1] <= MAX_DIM:
        raise ValueError(f"{name} has {shape[1]:,} dimensions; it must have 1 to {MAX_DIM:,}")
    if shape[0] > MAX_ROWS:
        raise ValueError(f"{name} has {shape[0]:,} rows; the limit is {MAX_ROWS:,}")
    return vectors


def _is_row_source(vectors: Any) -> bool:
    typed = isinstance(getattr(vectors, "dtype", None), np.dtype)
    return typed and len(getattr(vectors, "shape", ())) == 2


def _as_array(vectors: Any, name: str) -> NDArray[Any]:
    try:
        array = np.asarray(vectors)
        if array.dtype == object and array.ndim == 1:  # a column that holds a vector a cell
            array = np.asarray(array.tolist())
        if array.dtype == object:
            import pandas as pd

            array = np.where(pd.isna(array), np.nan, array).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be rows of numbers, all of one length ({error})") from None
    return array


@dataclass(frozen=True)
class Rows:
    """Finite float32 rows: unit row i is `source[positions[i]] * inverse_norms[i]`.

    `source` is the caller's own memory where it can be, so it is read-only.
    """

    source: Floats
    positions: NDArray[np.int32]
    inverse_norms: Floats

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def dim(self) -> int:
        return self.source.shape[1]

    def select(self, index: Index) -> "Rows":
        """Some of the rows, sharing this one's memory."""
        return Rows(self.source, self.positions[index], self.inverse_norms[index])

    def values(self, index: Index = slice(None)) -> Floats:
        """The rows at their own magnitudes."""
        if self._first is not None:
            return self.source[self._first : self._first + len(self)][index]
        return self.source[self.positions[index]]

    def unit(self, index: Index = slice(None)) -> Floats:
        return self.values(index) * self.inverse_norms[index, None]

    def precise(self, index: Index) -> NDArray[np.float64]:
        """Unit rows in float64, for scores that float32 would round too far."""
        values = self.values(index).astype(np.float64)
        return values / np.sqrt(np.vecdot(values, values)).clip(min=1e-100)[:, None]

    def hashes(self, columns: int | None = None) -> NDArray[np.uint64]:
        """Of each row's norm and its first columns; by default, all of them."""
        words = replace(self, source=self.source[:, :columns]).values().view(np.uint32)
        mixed = np.einsum("ij,j->i", words, _hash_weights(words.shape[1]))
        return mixed ^ self.inverse_norms.view(np.uint32)

    @cached_property
    def _first(self) -> int | None:
        """Where the rows start in `source`, if they are consecutive there."""
        positions = self.positions
        if not len(positions) or positions[-1] - positions[0] != len(positions) - 1:
            return None
        return int(positions[0]) if (positions[1:] > positions[:-1]).all() else None


@cache
def _hash_weights(dim: int) -> NDArray[np.uint64]:
    counter = np.arange(1, dim + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return (counter ^ (counter >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9) | np.uint64(1)


def sample_ids(rows: int, count: int, seed: int) -> NDArray[np.int32]:
    """Ids of up to `count` distinct rows, in random order."""
    rng = np.random.default_rng(seed)
    return rng.choice(rows, min(count, rows), replace=False).astype(np.int32)


def is_native(vectors: Any) -> bool:
    """Whether kernels can read these vectors where they lie."""
    if not isinstance(vectors, np.ndarray):
        return False
    return vectors.dtype == np.float32 and vectors.flags.c_contiguous and vectors.flags.aligned


def read_rows(vectors: Any, workers: Workers, name: str = "vectors", first: int = 0) -> Rows:
    """Measure checked vectors, copying only if they are not plain float32 of ordinary size."""
    count, dim = vectors.shape
    chunks = spans(count, max(1, _CHUNK_VALUES // max(dim, 1)))
    source = vectors if is_native(vectors) else np.empty((count, dim), np.float32)
    squares = np.empty(count)

    def measure(chunk: slice) -> None:
        with np.errstate(all="ignore"):
            if source is not vectors:
                source[chunk] = vectors[chunk]
            squares[chunk] = squared_norms(source[chunk])

    workers.map(measure, chunks)
    unsafe = ~((squares >= SAFE_SQUARES[0]) & (squares <= SAFE_SQUARES[1]))
    for chunk in chunks if unsafe.any() else []:
        ids = chunk.start + np.flatnonzero(unsafe[chunk])
        if not len(ids):
            continue
        originals = np.asarray(vectors[chunk])[ids - chunk.start]
        wide = originals.astype(np.promote_types(originals.dtype, np.float64))
        largest = np.abs(wide).max(axis=1, keepdims=True)
        if not np.isfinite(largest).all():
            row = first + ids[np.argmin(np.isfinite(largest))]
            raise ValueError(f"row {row} of {name} holds NaN or infinity")
        if largest.any():
            source = source.copy() if source is vectors else source
            source[ids] = wide / np.where(largest > 0, largest, 1)
            squares[ids] = squared_norms(source[ids])

    source = source.view(np.ndarray)
    source.flags.writeable = False
    inverse_norms = np.divide(1, np.sqrt(squares), out=np.zeros(count), where=squares > 0)
    return Rows(source, np.arange(count, dtype=np.int32), inverse_norms.astype(np.float32))


def dot_products(a: Floats, b: Floats) -> NDArray[np.float64]:
    """Row by row. Short float32 sums are added in float64: one long sum would drift."""
    products = np.zeros(len(a))
    for part in spans(a.shape[1], 512):
        products += np.vecdot(a[:, part], b[:, part])
    return products


def squared_norms(rows: Floats) -> NDArray[np.float64]:
    return dot_products(rows, rows)
