"""The mean and the principal axes of a corpus, from a sample."""

import numpy as np

from simcore.core.rows import Floats, Rows
from simcore.core.source import Source
from simcore.core.threads import Workers

PCA_ROWS = 4096
_MOST_AXES = 504


def mean_of(source: Source, workers: Workers) -> Floats:
    """Near enough the mean unit row."""
    return source.sample(min(1024, max(64, (1 << 17) // source.dim)), workers)[1].unit().mean(0)


def principal_axes(rows: Rows, mean: Floats, count: int) -> Floats:
    """Orthonormal columns along which the centered rows vary most, the most telling first."""
    sample = rows.unit()
    sample -= mean
    basis = None
    if rows.dim > 512:
        # A full decomposition takes seconds here, so find the leading subspace first.
        basis = np.random.default_rng(0).standard_normal((rows.dim, count), np.float32)
        for _ in range(2):
            basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
        sample = sample @ basis
    axes = np.linalg.eigh(sample.T @ sample)[1][:, ::-1][:, :count]
    return np.ascontiguousarray(axes if basis is None else basis @ axes, np.float32)


def leading_axes(
    rows: Rows, mean: Floats, count: int | None, share: float, spare_bytes: int = 0
) -> Floats:
    """`count` principal axes; or enough for this share of the variance, in whole cache lines."""
    axes = principal_axes(rows, mean, min(rows.dim, count or _MOST_AXES))
    if count is None:
        centered = rows.unit(slice(512)) - mean
        held = np.cumsum(np.square(centered @ axes).sum(axis=0))
        needed = int(np.searchsorted(held, share * np.square(centered).sum())) + 1
        count = needed + -(needed + spare_bytes) % 64
    return np.ascontiguousarray(axes[:, :count])
