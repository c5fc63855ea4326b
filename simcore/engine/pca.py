"""The mean and the principal axes of a corpus, from a sample."""

import numpy as np

from simcore.core.rows import Floats, Rows
from simcore.core.source import BASIS_ROWS, Source
from simcore.core.threads import Workers

MOST_AXES = 512


def mean_of(source: Source, workers: Workers) -> Floats:
    """Near enough the mean unit row."""
    return source.sample(min(1024, max(64, (1 << 17) // source.dim)), workers)[1].unit().mean(0)


def basis_of(source: Source, mean: Floats, count: int) -> tuple[Floats, Floats]:
    """`principal_axes`, at least `count`, from the same sample however the rows are held."""
    count = min(source.dim, max(count, MOST_AXES))
    if (key := f"{count} axes") not in source.learned:
        rows = source.sample(max(1024, min(BASIS_ROWS, (1 << 21) // source.dim)), Workers())[1]
        source.learned[key] = principal_axes(rows, mean, count)
    return source.learned[key]


def principal_axes(rows: Rows, mean: Floats, count: int) -> tuple[Floats, Floats]:
    """Orthonormal columns along which the centered rows vary most, the most telling first.

    Also the variance that is left out by none of them, by the first, by the first two, and so on.
    """
    sample = rows.unit()
    sample -= mean
    basis, total = None, np.vdot(sample, sample)
    if rows.dim > 512:
        # A full decomposition takes seconds here, so find the leading subspace first.
        basis = np.random.default_rng(0).standard_normal((rows.dim, count), np.float32)
        for _ in range(2):
            basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
        sample = sample @ basis
    variances, axes = (part[..., ::-1][..., :count] for part in np.linalg.eigh(sample.T @ sample))
    left_out = np.maximum(total - np.cumsum([0, *variances]), 0) / len(rows)
    return np.ascontiguousarray(axes if basis is None else basis @ axes, np.float32), left_out
