"""Cosines as LSH codes estimate them, beside the true ones, for the chart that checks theory."""

from dataclasses import replace
from typing import Any

import numpy as np

import simcore
from simcore.bench.truth import unit_rows
from simcore.strategies import Strategy

_ROWS = 400
_PAIRS = 80


def sample(strategy: Strategy, vectors: np.ndarray) -> list[tuple[float, float]]:
    """(true, estimated) for pairs spread evenly over the range of cosines; none unless `lsh`."""
    if strategy.name != "lsh":
        return []
    rows = vectors[:_ROWS]
    unit = unit_rows(rows)
    left, right = np.triu_indices(len(rows), 1)
    true = (unit @ unit.T)[left, right]
    order = np.argsort(true)
    wanted = np.linspace(true.min(), true.max(), _PAIRS)
    chosen = order[np.unique(np.searchsorted(true[order], wanted))]

    # The theory is about the angle between the rows as given, so they are not centered.
    codes_alone: dict[str, Any] = {"rerank": 0, "center": False}
    estimated = simcore.matrix(rows, strategy=replace(strategy, **codes_alone))[left, right]
    return [(round(float(true[i]), 3), round(float(estimated[i]), 3)) for i in chosen]
