"""The groups of rows that chains of pairs connect, and how loose each one is."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.api import top_k
from simcore.corpus.writers.tables import Batch

# Up to this size, all the groups of one size are scored in one call to numpy.
SMALL_GROUP = 128
GATHERED_VALUES = 1 << 22


def find_groups(pairs: Iterable[Batch], vectors: Any, threads: int | None = None) -> Batch:
    """Columns group, size, row and lowest_score, the largest group first, without lone rows."""
    labels = _components(pairs, len(vectors))
    sizes = np.bincount(labels)[labels]
    first_rows = np.unique(labels, return_index=True)[1][labels]
    rows = np.lexsort((first_rows, -sizes))[: np.count_nonzero(sizes > 1)]
    groups = np.cumsum(np.diff(labels[rows], prepend=-1) != 0) - 1
    lowest = _lowest_scores(vectors, rows, np.bincount(groups), threads)
    return {"group": groups, "size": sizes[rows], "row": rows, "lowest_score": lowest[groups]}


def _components(pairs: Iterable[Batch], rows: int) -> NDArray[np.int64]:
    """Merged batch by batch, so that the pairs are never all in memory."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    labels = np.arange(rows)
    for batch in pairs:
        left, right = labels[batch["left"]], labels[batch["right"]]
        if (apart := left != right).any():
            edges = (np.ones(np.count_nonzero(apart), bool), (left[apart], right[apart]))
            merged = connected_components(coo_array(edges, (rows, rows)), directed=False)[1]
            labels = merged[labels]
    return np.unique(labels, return_inverse=True)[1]


def _lowest_scores(
    vectors: Any, rows: NDArray[np.int64], sizes: NDArray[np.int64], threads: int | None
) -> NDArray[np.float32]:
    """The lowest cosine within each group. `rows` lists the groups one after another."""
    lowest, starts = np.empty(len(sizes), np.float32), np.cumsum([0, *sizes])
    # Each gathering may take a pass over a file, so it takes many groups.
    parts = starts[:-1] // max(1, GATHERED_VALUES // vectors.shape[1])
    for part in np.unique(parts):
        groups = np.flatnonzero(parts == part)
        first = starts[groups[0]]
        members = vectors[rows[first : starts[groups[-1] + 1]]]
        for size in np.unique(sizes[groups]):
            alike = groups[sizes[groups] == size]
            stack = members[starts[alike[0]] - first :][: size * len(alike)]
            lowest[alike] = _lowest(stack.reshape(len(alike), size, -1), threads)
    return lowest


def _lowest(stack: NDArray, threads: int | None) -> Any:
    """For each matrix in the stack, the lowest cosine between two of its rows."""
    if stack.shape[1] > SMALL_GROUP:
        # The nearest neighbor of a row's opposite is the row's farthest.
        signed = stack.astype(np.promote_types(stack.dtype, np.float32), copy=False)
        return [-top_k(x, 1, queries=-x, threads=threads).scores.max() for x in signed]
    unit = stack.astype(np.float64)
    # Scaled first, so that the squares of huge or tiny values stay in range.
    unit /= np.maximum(np.abs(unit).max(axis=2, keepdims=True), np.finfo(float).tiny)
    unit /= np.maximum(np.linalg.norm(unit, axis=2, keepdims=True), 1)
    return (unit @ unit.mT).min(axis=(1, 2)).clip(-1, 1)
