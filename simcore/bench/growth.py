"""How a strategy's cost grows with the corpus, and so what a larger one would take."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

# The power of n in a self-join's main cost, for the families that do not score every pair.
# Cells hold about √n rows each; a graph or a table of buckets costs about n log n.
_POWERS = {
    "auto": 1.5,
    "cells": 1.5,
    "faiss-ivfpq": 1.5,
    "rabitq-ivf": 1.5,
    "buckets": 1.25,
} | dict.fromkeys(("graph", "faiss-hnsw", "usearch", "pynndescent", "rabitq-symqg"), 1.15)
_EVERY_PAIR = ("lsh", "faiss-lsh", "loops", "half")
_FITTED_SIZES = 3
# How far the power may be off, and what a quiet machine varies by.
_POWER_DOUBT, _NOISE = 0.25, 1.15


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

    The model is a·n + b·n^p: a cost for each row, and the main cost with the family's power.
    """
    rows = rows.sort_values("n").tail(_FITTED_SIZES)
    sizes, seconds = rows["n"].to_numpy(float), rows["seconds"].to_numpy(float)
    if known := power(rows.iloc[-1]):
        powers = (known, max(1, known - _POWER_DOUBT), min(2, known + _POWER_DOUBT))
    else:
        seen = np.log(seconds[-1] / seconds[-2]) / np.log(sizes[-1] / sizes[-2])
        powers = (np.clip(seen, 1, 2), 1, 2)
    fits = [_extrapolate(sizes, seconds, each, n) for each in powers]
    # Small sizes can hide the main cost, so the range allows for most of the time being that.
    ratio = n / sizes[-1]
    fits.append(seconds[-1] * (ratio + ratio ** powers[0]) / 2)
    return Estimate(fits[0], min(fits) / _NOISE, max(fits) * _NOISE)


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
    return Estimate(
        fitted, min(fitted, in_proportion) / _NOISE, max(fitted, in_proportion) * _NOISE
    )


def _extrapolate(sizes: np.ndarray, seconds: np.ndarray, exponent: float, n: int) -> float:
    from scipy.optimize import nnls

    def terms(size: Any) -> np.ndarray:
        return np.column_stack([size / sizes[-1], (size / sizes[-1]) ** exponent])

    # Errors count as ratios, and more at the larger sizes, where fixed costs matter less.
    weights = sizes / seconds
    factors, _ = nnls(terms(sizes) * weights[:, None], seconds * weights)
    return float((terms(np.array([n])) @ factors)[0])
