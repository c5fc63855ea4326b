"""What `top_k` and `pairs` return."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Neighbors:
    """Each row's most similar rows, best first; `ids` and `scores` have shape (rows, k)."""

    ids: NDArray[np.int64]
    scores: NDArray[np.float32]
    shape: tuple[int, int]
    """Queries and corpus rows in the whole job."""
    spec: str = ""
    """The strategy that ran."""
    estimated_recall: float | None = None
    """1 for an exact strategy, the estimate for `recall=`, and otherwise None."""
    start: int = 0
    """The first row, in a batch from `iter_top_k`."""
    has_queries: bool = False
    """Whether the rows are queries, and so another set than their neighbors."""

    @property
    def rows(self) -> range:
        return range(self.start, self.start + len(self.ids))

    def to_frame(self) -> "pd.DataFrame":
        """Columns row, rank (from 1), neighbor and score."""
        import pandas as pd

        ranks = np.tile(np.arange(1, self.ids.shape[1] + 1), len(self.ids))
        columns = {"neighbor": self.ids.ravel(), "score": self.scores.ravel()}
        return pd.DataFrame({"row": self._row_of_each(), "rank": ranks, **columns})

    def to_sparse(
        self, *, distances: bool = False, symmetric: bool = False, include_self: bool = False
    ) -> "csr_array":
        """The score at (row, neighbor). The options are those of `Pairs.to_sparse`."""
        entries = self._row_of_each(), self.ids.ravel(), self.scores.ravel()
        return _sparse(self, *entries, distances, symmetric, include_self)

    def _row_of_each(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(self.rows.start, self.rows.stop), self.ids.shape[1])


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pairs that reach a threshold, sorted by (left, right).

    With `queries=`, `left` counts queries and `right` corpus rows; otherwise `left < right`.
    """

    left: NDArray[np.int64]
    right: NDArray[np.int64]
    scores: NDArray[np.float32]
    shape: tuple[int, int]
    """Queries and corpus rows in the whole job."""
    rows: range
    """The left rows that this answer covers: all of them, but for a batch from `iter_pairs`."""
    spec: str = ""
    estimated_recall: float | None = None
    has_queries: bool = False

    def __len__(self) -> int:
        return len(self.left)

    def to_frame(self) -> "pd.DataFrame":
        """Columns left, right and score."""
        import pandas as pd

        return pd.DataFrame({"left": self.left, "right": self.right, "score": self.scores})

    def to_sparse(
        self, *, distances: bool = False, symmetric: bool = False, include_self: bool = False
    ) -> "csr_array":
        """The score at (left, right); by default each pair is stored once.

        Args:
            distances: Store 1 - score, nearest first in each row, as scikit-learn reads a
                precomputed graph. Identical rows are stored zeros.
            symmetric: Store each entry in both directions.
            include_self: Store each row with itself, at score 1.
        """
        entries = self.left, self.right, self.scores
        return _sparse(self, *entries, distances, symmetric, include_self)


def _sparse(
    answer: Neighbors | Pairs,
    rows: NDArray[np.int64],
    columns: NDArray[np.int64],
    scores: NDArray[np.float32],
    distances: bool,
    symmetric: bool,
    include_self: bool,
) -> "csr_array":
    """Built from its parts, because scipy's own sums and maxima would drop the stored zeros."""
    from scipy.sparse import csr_array

    height, width = answer.shape
    if (symmetric or include_self) and (answer.has_queries or height != width):
        raise ValueError("symmetric and include_self are for a set with itself, not for queries=")
    if symmetric:
        cells = np.concatenate([rows * width + columns, columns * width + rows])
        cells, first = np.unique(cells, return_index=True)
        (rows, columns), scores = np.divmod(cells, width), np.tile(scores, 2)[first]
    if include_self:
        own = np.arange(answer.rows.start, answer.rows.stop)
        rows, columns = np.concatenate([own, rows]), np.concatenate([own, columns])
        scores = np.concatenate([np.ones(len(own), np.float32), scores])
    values = 1 - scores if distances else scores
    # Floats that are not negative sort as their bits do. The sort is stable, so self stays first.
    order = np.argsort(rows << 32 | (values.view(np.int32) if distances else columns), stable=True)
    starts = np.concatenate([[0], np.bincount(rows, minlength=height).cumsum()])
    # Several of scikit-learn's estimators take no wider indices.
    index = np.int32 if len(values) < 2**31 else np.int64
    parts = values[order], columns[order].astype(index), starts.astype(index)
    return csr_array(parts, shape=answer.shape)
