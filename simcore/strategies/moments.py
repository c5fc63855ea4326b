"""The mean and the principal axes of a set of rows, from a sample."""

from typing import NamedTuple

import numpy as np

from simcore.core.rows import Floats, Rows


class Frame(NamedTuple):
    """What codes are taken relative to. Any frame gives true bounds; a good one, tight bounds."""

    mean: Floats
    axes: Floats | None = None
    """Orthonormal columns, the most telling first, if they have been worked out."""


def mean_of(rows: Rows) -> Floats:
    """Near enough the mean unit row."""
    return rows.unit(rows.sample(min(1024, max(64, (1 << 17) // rows.dim)))).mean(axis=0)


def principal_axes(rows: Rows, mean: Floats, count: int) -> Floats:
    """Orthonormal columns along which a sample of the centered rows varies most."""
    sample = rows.unit(rows.sample(4096)) - mean
    basis = None
    if rows.dim > 512:
        # A full decomposition takes seconds here, so find the leading subspace first.
        basis = np.random.default_rng(0).standard_normal((rows.dim, count), np.float32)
        for _ in range(2):
            basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
        sample = sample @ basis
    axes = np.linalg.eigh(sample.T @ sample)[1][:, ::-1][:, :count]
    return np.ascontiguousarray(axes if basis is None else basis @ axes, np.float32)
