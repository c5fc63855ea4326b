"""A scikit-learn transformer from vectors to the graph of their nearest neighbors by cosine."""

from numbers import Integral
from typing import Any, Self

from scipy.sparse import csr_matrix

try:
    from sklearn import get_config
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        'simcore.sklearn needs scikit-learn 1.6: in a clone of simcore, pip install ".[sklearn]"'
    ) from error

from simcore.api import top_k

_FLOATS = ["float64", "float32"]


class NeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """As `KNeighborsTransformer(metric="cosine")`, for estimators with `metric="precomputed"`.

    Args:
        n_neighbors: Neighbors for each row. Mode "distance" stores one more, because scikit-learn
            expects a training row to be its own nearest.
        mode: "distance" stores 1 - cosine, nearest first. "connectivity" stores ones.
        recall: The share of the true neighbors to aim for. By default the search is exact.
        threads: By default, every core.
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        mode: str = "distance",
        recall: float | None = None,
        threads: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.mode = mode
        self.recall = recall
        self.threads = threads

    def fit(self, X: Any, y: Any = None) -> Self:
        if self.mode not in ("distance", "connectivity"):
            raise ValueError(f"mode must be 'distance' or 'connectivity', not {self.mode!r}")
        if not isinstance(self.n_neighbors, Integral) or self.n_neighbors < 1:
            raise ValueError(f"n_neighbors must be at least 1, not {self.n_neighbors!r}")
        self._vectors: Any = validate_data(self, X, dtype=_FLOATS)
        self.n_samples_fit_: int = len(self._vectors)
        self._n_features_out = self.n_samples_fit_
        return self

    def transform(self, X: Any) -> Any:
        """A float32 CSR graph: a row for each row of X, and a column for each training row."""
        check_is_fitted(self)
        queries = validate_data(self, X, dtype=_FLOATS, reset=False)
        return self._graph(queries)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """The graph of the training rows, each its own first neighbor, in about half the time."""
        return self.fit(X)._graph(None)

    def _graph(self, queries: Any) -> Any:
        k = self.n_neighbors + (self.mode == "distance")
        if k > self.n_samples_fit_:
            raise ValueError(
                f"n_neighbors={self.n_neighbors} needs {k} training rows, "
                f"but n_samples = {self.n_samples_fit_}"
            )
        is_own = queries is None and k > 1
        if queries is None and not is_own:
            queries = self._vectors
        found = top_k(
            self._vectors, k - is_own, queries=queries, recall=self.recall, threads=self.threads
        )
        graph = found.to_sparse(distances=True, include_self=is_own)
        if self.mode == "connectivity":
            graph.data[:] = 1
        return graph if get_config().get("sparse_interface") == "sparray" else csr_matrix(graph)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
