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

    def to_sparse(self) -> "csr_array":
        """The score at (row, neighbor)."""
        return _sparse(self._row_of_each(), self.ids.ravel(), self.scores.ravel(), self.shape)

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

    def to_sparse(self) -> "csr_array":
        """The score at (left, right); each pair is stored once."""
        return _sparse(self.left, self.right, self.scores, self.shape)


def _sparse(
    rows: NDArray[np.int64],
    columns: NDArray[np.int64],
    scores: NDArray[np.float32],
    shape: tuple[int, int],
) -> "csr_array":
    from scipy.sparse import csr_array

    return csr_array((scores, (rows, columns)), shape=shape)
