"""How good an answer is. Only its ids are believed: every score is computed again."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simcore.bench.truth import TOLERANCE, Truth, cosine_tiles, unit_rows

_PAIRS_AT_ONCE = 512


@dataclass(frozen=True)
class Quality:
    """An answer's marks. None stands for a mark that its job does not have."""

    recall: float | None = None
    # Half the width of the 95% interval that sampling rows leaves; 0 when all were checked.
    recall_error: float | None = None
    precision: float | None = None
    # The largest gap between a reported score and the true cosine; None if it gave none.
    max_error: float | None = 0.0


def score(
    answer: Any, truth: Truth, vectors: np.ndarray, queries: np.ndarray | None = None
) -> Quality:
    """Mark what `top_k`, `pairs` or `matrix` returned for the data that `truth` describes."""
    if truth.job == "matrix":
        return _score_matrix(np.asarray(answer), truth, vectors, queries)
    mark = _score_neighbors if truth.job == "top-k" else _score_pairs
    quality = mark(answer, truth, vectors, queries)
    return replace(quality, max_error=None) if answer.scores is None else quality


def _scores(answer: Any, ids: np.ndarray) -> np.ndarray:
    return np.zeros(ids.shape) if answer.scores is None else np.asarray(answer.scores)


def _score_neighbors(
    answer: Any, truth: Truth, vectors: np.ndarray, queries: np.ndarray | None
) -> Quality:
    # More than k guesses a row would be more chances to hit.
    _require_shape(answer.ids, (truth.total, truth.k))
    if truth.k == 0:
        return Quality(1.0, 0.0)
    places = np.repeat(np.arange(len(truth.rows)), truth.k)
    ids, reported = answer.ids[truth.rows].ravel(), _scores(answer, answer.ids)[truth.rows].ravel()
    places, cosines, error = _real_partners(places, ids, reported, truth, vectors, queries)
    found = places[cosines >= truth.target[places] - TOLERANCE]
    recall, spread = _recall(found, np.full(len(truth.rows), truth.k), truth.total)
    return Quality(recall, spread, None, error)


def _score_pairs(
    answer: Any, truth: Truth, vectors: np.ndarray, queries: np.ndarray | None
) -> Quality:
    left, right = np.asarray(answer.left), np.asarray(answer.right)
    # Within one corpus a pair belongs to both of its rows.
    sides = [(left, right), (right, left)] if queries is None else [(left, right)]
    parts = []
    strays = 0
    for own, other in sides:
        sampled = np.isin(own, truth.rows)
        places = np.searchsorted(truth.rows, own[sampled])
        parts.append((places, other[sampled], _scores(answer, left)[sampled]))
        strays += int(np.count_nonzero((own < 0) | (own >= truth.total)))
    places, ids, reported = (np.concatenate(column) for column in zip(*parts, strict=True))
    claimed = len(places) + strays
    places, cosines, error = _real_partners(places, ids, reported, truth, vectors, queries)

    found = places[cosines > truth.threshold + TOLERANCE]
    judged = claimed - int(np.count_nonzero(np.abs(cosines - truth.threshold) <= TOLERANCE))
    recall, spread = _recall(found, truth.target, truth.total)
    return Quality(recall, spread, len(found) / judged if judged else 1.0, error)


def _score_matrix(
    answer: np.ndarray, truth: Truth, vectors: np.ndarray, queries: np.ndarray | None
) -> Quality:
    _require_shape(answer, (truth.total, len(vectors)))
    tiles = cosine_tiles(vectors, vectors if queries is None else queries, truth.rows)
    gaps = (_gap(answer[truth.rows[part], columns], true) for part, columns, true in tiles)
    return Quality(max_error=max(gaps, default=0.0))


def _real_partners(
    places: np.ndarray,
    ids: np.ndarray,
    reported: np.ndarray,
    truth: Truth,
    vectors: np.ndarray,
    queries: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Drop ids that repeat, do not exist or are the row itself, and find the rest's cosines.

    `places` index `truth.rows`. Returns those kept, their cosines and the largest score error.
    """
    ids = ids.astype(np.int64)
    real = (ids >= 0) & (ids < len(vectors))
    if queries is None:
        real &= ids != truth.rows[places]
    kept = np.flatnonzero(real)
    kept = kept[np.unique(places[kept] * len(vectors) + ids[kept], return_index=True)[1]]
    places, ids = places[kept], ids[kept]

    own = unit_rows((vectors if queries is None else queries)[truth.rows])
    cosines = np.empty(len(ids))
    for start in range(0, len(ids), _PAIRS_AT_ONCE):
        part = slice(start, start + _PAIRS_AT_ONCE)
        cosines[part] = np.einsum("ij,ij->i", own[places[part]], unit_rows(vectors[ids[part]]))
    return places, cosines, _gap(reported[kept], cosines)


def _recall(found: np.ndarray, wanted: np.ndarray, total: int) -> tuple[float, float]:
    """The share of `wanted` that was found, and the 95% error from sampling the rows."""
    count, expected = len(wanted), int(wanted.sum())
    if expected == 0:
        # Nothing to find in these rows says nothing about the others.
        return 1.0, float(count < total)
    hits = np.bincount(found, minlength=count)
    recall = float(hits.sum() / expected)
    if count == total:
        return recall, 0.0
    # A ratio estimate over rows, since the hits of one row are not independent. A sample with
    # no miss has no variance, yet allows a miss rate of 3 in its size (the rule of three).
    variance = np.sum((hits - recall * wanted) ** 2) * count / max(count - 1, 1) / expected**2
    spread = 1.96 * math.sqrt(variance * (1 - count / total))
    return recall, min(1.0, max(spread, 3 / expected))


def _gap(reported: np.ndarray, true: np.ndarray) -> float:
    # A score that is not a number is as wrong as a cosine can be.
    return float(np.nan_to_num(np.abs(reported - true), nan=2.0, posinf=2.0).max(initial=0.0))


def _require_shape(answer: np.ndarray, shape: tuple[int, int]) -> None:
    if answer.shape != shape:
        raise ValueError(f"the answer has shape {answer.shape}, not {shape}")
