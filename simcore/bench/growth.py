"""How a strategy's cost grows with the corpus, and so what a larger one would take."""

from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

# The power of n in a self-join's main cost, for the families that do not score every pair.
# Flat cells hold about √n rows each. Nested cells and buckets grow more slowly, and graphs slower.
_POWERS = {
    **dict.fromkeys(("faiss-ivfpq", "rabitq-ivf"), 1.5),
    **dict.fromkeys(("auto", "cells", "buckets"), 1.25),
    **dict.fromkeys(("graph", "faiss-hnsw", "usearch", "pynndescent", "rabitq-symqg"), 1.15),
}
_EVERY_PAIR = ("lsh", "faiss-lsh", "loops", "half")
_FITTED_SIZES = 3
_NEAR_LINEAR = 1.2
# A smaller peak is mostly buffers, which hide the part that grows.
_BUFFERS_MB = 30
# How far the power may be off, and what a quiet machine varies by.
_POWER_DOUBT, _NOISE = 0.25, 1.15
# Caches and a strategy's own choices change with the size, so no range of times is narrower.
_LEAST_DOUBT = 1.7


class Estimate(NamedTuple):
    middle: float
    low: float
    high: float


def power(row: Any) -> float | None:
    """The power of n that a case's time tends to; None for a strategy that is not known here."""
    if row["queries"] or row["job"] not in ("top-k", "pairs", "matrix"):
        return None if row["job"] == "text" else 1
    if row["exact"] or row["job"] == "matrix" or row["family"] in _EVERY_PAIR:
        return 2
    return _POWERS.get(row["family"])


def predict_seconds(rows: pd.DataFrame, n: int) -> Estimate:
    """One spec's time on `n` rows, from its times at two or more sizes.

    The model is c + a·n + b·n^p: a fixed cost, one for each row, and the family's main cost.
    """
    rows = rows.sort_values("n").tail(_FITTED_SIZES)
    last = rows.iloc[-1]
    ratio, known = n / last["n"], power(last)
    if last["family"] == "auto" and not last["exact"]:
        # recall= searches a small corpus exactly, which says little of its cost on a large one.
        rows = rows[rows["recall"] < 1]
    sizes, seconds = rows["n"].to_numpy(float) / last["n"], rows["seconds"].to_numpy(float)
    if known:
        powers = (known, max(1, known - _POWER_DOUBT), min(2, known + _POWER_DOUBT))
    else:
        powers = (np.clip(np.log(seconds[-2] / seconds[-1]) / np.log(sizes[-2]), 1, 2), 1, 2)

    if len(rows) < 2:
        fits = [last["seconds"] * ratio ** (min(powers[0], _NEAR_LINEAR) if len(rows) else 1)]
    else:
        # Three sizes cannot tell a fixed cost from a change of method, so both readings count.
        readings = [(1,), (0, 1)][: len(rows) - 1]
        fits = [
            geometric_mean(_fit(sizes, seconds, (*lower, each), ratio) for lower in readings)
            for each in powers
        ]
    # Small sizes can hide the main cost, so the range allows for half of the time being that.
    fits.append(last["seconds"] * (ratio + ratio ** powers[0]) / 2)
    return Estimate(fits[0], min(*fits, fits[0] / _LEAST_DOUBT), max(*fits, fits[0] * _LEAST_DOUBT))


def predict_megabytes(rows: pd.DataFrame, n: int) -> Estimate:
    """One spec's peak memory on `n` rows: fixed buffers, and a part that grows with the rows."""
    rows = rows.sort_values("n").tail(2)
    row = rows.iloc[-1]
    whole_matrix = not row["queries"] and (row["job"] == "matrix" or row["family"] == "matmul")
    (small, large), wanted = (
        rows["n"].to_numpy(float) ** (1 + whole_matrix),
        n ** (1 + whole_matrix),
    )
    before, peak = rows["peak_mb"]
    fitted = peak + max(0, peak - before) / (large - small) * (wanted - large)
    in_proportion = peak * wanted / large
    low, high = sorted((fitted, in_proportion))
    return Estimate(fitted if peak > _BUFFERS_MB else in_proportion, low / _NOISE, high * _NOISE)


def _fit(sizes: np.ndarray, seconds: np.ndarray, powers: tuple[float, ...], wanted: float) -> float:
    """The time at size `wanted`, by a sum of these powers of the size with no negative term."""
    from scipy.optimize import nnls

    # Errors count as ratios, and more at the larger sizes.
    weights = sizes / seconds
    factors, _ = nnls(np.power.outer(sizes, powers) * weights[:, None], seconds * weights)
    return float(np.power(wanted, powers) @ factors)
