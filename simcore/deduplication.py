"""`dedupe`: keeping each row unless an earlier kept row is too like it.

Where pairs are few, one search finds them all and a greedy pass reads them in order. Where they
are many, the rows are halved: the first half is settled, its kept rows strike their duplicates
from the second, and only what is left of that is searched.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from simcore.api import iter_pairs, iter_top_k, matrix
from simcore.core.rows import as_rows
from simcore.rowwise import require_finite

if TYPE_CHECKING:
    import pandas as pd

Ids = NDArray[np.int64]
Scores = NDArray[np.float32]
Batches = Iterator[tuple[Ids, Ids, Scores]]

# Pairs are few if there are under this many, or if under this share of all pairs reach the
# threshold. Listing them then costs about as much as searching for them, or less.
FEW_PAIRS, FEW_SHARE = 500_000, 1e-4
SAMPLE_ROWS = 512
# A search of fewer pairs than this is over too soon to deserve a progress bar.
LONG_SEARCH = 10**9


@dataclass(frozen=True, eq=False)
class Deduplication:
    """Which rows to keep, and for each of the others, the row that it repeats."""

    threshold: float
    duplicate_of: Ids
    """For each row, the most similar earlier kept row, or row of `against`; -1 where kept."""
    scores: Scores
    """Each row's cosine with that row; -1 where kept."""
    in_against: NDArray[np.bool_]
    """For each row, whether `duplicate_of` is a row of `against`."""

    @property
    def keep(self) -> Ids:
        return np.flatnonzero(self.duplicate_of < 0)

    @property
    def removed(self) -> Ids:
        return np.flatnonzero(self.duplicate_of >= 0)

    def to_frame(self) -> "pd.DataFrame":
        """The removed rows: columns row, duplicate_of, score and in_against."""
        import pandas as pd

        rows = self.removed
        partners = {"duplicate_of": self.duplicate_of[rows], "score": self.scores[rows]}
        return pd.DataFrame({"row": rows, **partners, "in_against": self.in_against[rows]})


def dedupe(
    vectors: Any, threshold: float = 0.9, *, against: Any = None, **options: Any
) -> Deduplication:
    """Remove each row that scores `threshold` or more with an earlier kept row, or with `against`.

    A removed row removes no other, so every removed row has a close partner that stays. `options`
    are those of `pairs`, such as `threads`, `memory` and `progress`. The answer is exact, unless
    `recall=` or `strategy=` makes the search miss some duplicates.
    """
    return dedupe_at(vectors, [threshold], against=against, **options)[0]


def dedupe_at(
    vectors: Any, thresholds: Iterable[float], *, against: Any = None, **options: Any
) -> list[Deduplication]:
    """`dedupe` at each threshold. One search serves them all, unless its pairs would be many."""
    if "queries" in options:
        raise TypeError("dedupe takes the other set of rows as against=, not queries=")
    vectors, thresholds = as_rows(vectors), list(thresholds)
    if not thresholds or not all(-1 <= threshold <= 1 for threshold in thresholds):
        raise ValueError(f"a threshold is a cosine, from -1 to 1, not {thresholds}")
    # Searches of some of the rows would give a bad row the wrong number.
    require_finite(vectors, "vectors")
    search, count = _Search(vectors, options), vectors.shape[0]
    rows, lowest = np.arange(count), min(thresholds)
    answers = [_all_kept(count, threshold) for threshold in thresholds]

    if against is not None:
        against = as_rows(against, "against")
        require_finite(against, "against")
        if count and against.shape[0] and against.shape[1] != vectors.shape[1]:
            raise ValueError(
                f"against has {against.shape[1]} dimensions, but vectors has {vectors.shape[1]}"
            )
        for found in search.matches(vectors, against, lowest):
            for answer in answers:
                _record(answer, *found, in_against=True)
        rows = np.unique(np.concatenate([answer.keep for answer in answers]))

    if search.has_few_pairs(search.select(rows), None, lowest):
        _sweep(search, rows, answers)
    else:
        for answer in answers:
            _halve(search, answer.keep, answer)
    return answers


def _all_kept(count: int, threshold: float) -> Deduplication:
    partners, scores = np.full(count, -1, np.int64), np.full(count, -1, np.float32)
    return Deduplication(float(threshold), partners, scores, np.zeros(count, bool))


def _sweep(search: "_Search", rows: Ids, answers: list[Deduplication]) -> None:
    """The greedy pass over all pairs among `rows`, which come sorted by their earlier row."""
    lowest = min(answer.threshold for answer in answers)
    for left, right, scores in search.pairs(None, search.select(rows), lowest):
        for answer in answers:
            close = (scores >= np.float32(answer.threshold)) & ~answer.in_against[rows[right]]
            earlier, later = rows[left[close]], rows[right[close]]
            is_kept = answer.duplicate_of < 0
            starts = np.flatnonzero(np.diff(earlier, prepend=-1, append=-1)).tolist()
            for start, stop in pairwise(starts):
                if is_kept[earlier[start]]:
                    is_kept[later[start:stop]] = False
            counts = is_kept[earlier]
            _record(answer, later[counts], earlier[counts], scores[close][counts])


def _halve(search: "_Search", rows: Ids, answer: Deduplication) -> None:
    """Settle `rows`, none of which repeats a row that was settled before."""
    if search.has_few_pairs(search.select(rows), None, answer.threshold):
        _sweep(search, rows, [answer])
        return
    first, second = np.array_split(rows, 2)
    _halve(search, first, answer)
    _strike(search, second, first[answer.duplicate_of[first] < 0], answer)
    is_struck = answer.duplicate_of[second] >= 0
    _halve(search, second[~is_struck], answer)
    # A row that the first half struck may be closer still to a kept row of its own half.
    _strike(search, second[is_struck], second[answer.duplicate_of[second] < 0], answer)


def _strike(search: "_Search", rows: Ids, kept: Ids, answer: Deduplication) -> None:
    """Record those of `rows` that repeat an earlier row among `kept`."""
    for left, right, scores in search.pairs(
        search.select(rows), search.select(kept), answer.threshold
    ):
        later, earlier = rows[left], kept[right]
        counts = earlier < later
        _record(answer, later[counts], earlier[counts], scores[counts])


def _record(
    answer: Deduplication, rows: Ids, partners: Ids, scores: Scores, in_against: bool = False
) -> None:
    """Give each row the best partner so far at the threshold; of equal ones, the earliest."""
    order = np.lexsort((partners, -scores, rows))
    best = order[np.diff(rows[order], prepend=-1) > 0]
    rows, partners, scores = rows[best], partners[best], scores[best]
    is_better = (answer.duplicate_of[rows] < 0) | (scores > answer.scores[rows])
    is_better &= scores >= np.float32(answer.threshold)
    rows = rows[is_better]
    answer.duplicate_of[rows], answer.scores[rows] = partners[is_better], scores[is_better]
    answer.in_against[rows] = in_against


@dataclass(frozen=True)
class _Search:
    """Searches with the caller's options. Each yields batches of query ids, corpus ids, scores."""

    vectors: Any
    options: dict[str, Any]

    def select(self, rows: Ids) -> Any:
        return (
            self.vectors if len(rows) == self.vectors.shape[0] else _Selection(self.vectors, rows)
        )

    def pairs(self, queries: Any, corpus: Any, threshold: float) -> Batches:
        for batch in iter_pairs(corpus, threshold, **self._options(queries, corpus)):
            yield batch.left, batch.right, batch.scores

    def matches(self, queries: Any, corpus: Any, threshold: float) -> Batches:
        """Pairs that include the best of each query that has any at the threshold."""
        if self.has_few_pairs(corpus, queries, threshold):
            yield from self.pairs(queries, corpus, threshold)
            return
        for batch in iter_top_k(corpus, 1, **self._options(queries, corpus)):
            yield np.array(batch.rows), batch.ids[:, 0], batch.scores[:, 0]

    def has_few_pairs(self, corpus: Any, queries: Any, threshold: float) -> bool:
        rows = corpus.shape[0]
        possible = rows * (rows - 1) // 2 if queries is None else rows * queries.shape[0]
        if possible <= FEW_PAIRS:
            return True
        asked = None if queries is None else _sample(queries)
        close = matrix(_sample(corpus), queries=asked, threads=1) >= threshold
        if queries is None:
            np.fill_diagonal(close, False)
        return close.mean() <= max(FEW_SHARE, FEW_PAIRS / possible)

    def _options(self, queries: Any, corpus: Any) -> dict[str, Any]:
        size = corpus.shape[0] * (corpus if queries is None else queries).shape[0]
        quiet = {"progress": False} if size < LONG_SEARCH else {}
        return {**self.options, **quiet, "queries": queries}


def _sample(vectors: Any) -> NDArray[Any]:
    count = vectors.shape[0]
    rows = np.random.default_rng(0).choice(count, min(count, SAMPLE_ROWS), replace=False)
    return _Selection(vectors, np.sort(rows))[:]


class _Selection:
    """Some ascending rows of a source, read only when sliced, so that `memory=` holds."""

    # A source other than an array need only take slices. This many values are read at once.
    READ_VALUES = 1 << 20

    def __init__(self, source: Any, rows: Ids) -> None:
        if isinstance(source, _Selection):
            source, rows = source._source, source._rows[rows]
        self._source: Any = source
        self._rows: Ids = rows
        self.shape, self.dtype = (len(rows), source.shape[1]), source.dtype

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> NDArray[Any]:
        rows = self._rows[index]
        if isinstance(self._source, np.ndarray):
            return self._source[rows]
        block = rows // max(1, self.READ_VALUES // self.shape[1])
        parts = np.split(rows, np.flatnonzero(np.diff(block)) + 1) if len(rows) else []
        read = [np.asarray(self._source[p.min() : p.max() + 1])[p - p.min()] for p in parts]
        return np.concatenate([np.empty((0, self.shape[1]), self.dtype), *read])
