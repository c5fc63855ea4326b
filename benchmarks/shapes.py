"""Awkward inputs, on which the default must still keep up with plain BLAS tiles."""

import numpy as np

from .metrics import MEMORY, RECALL, TIME
from .profiles import PROFILE
from .suite import Suite
from .workloads import SEED, Workload

CASES = {"auto": PROFILE.sizes["shapes"], "chunked": PROFILE.sizes.get("shapes baseline")}


def _half_copies(rows):
    rows = rows.copy()
    rows[::2] = rows[0]
    return rows


def _cone(rows):
    """Nearly every cosine between 0.75 and 1, as with the e5 models."""
    return rows + np.float32(2 / np.sqrt(rows.shape[1]))


def _noise(rows):
    return np.random.default_rng(SEED).standard_normal(rows.shape, np.float32)


class Shape(Suite):
    metrics = (TIME, MEMORY, RECALL)
    cases = CASES


class FewDimensions(Shape):
    """Three dimensions, where nearly everything is a near tie."""

    workload = Workload("top-k", dim=3)


class ManyDimensions(Shape):
    """The size of the largest embedding models."""

    workload = Workload("top-k", dim=3072)


class ManyNeighbors(Shape):
    """A thousand neighbors a row."""

    workload = Workload("top-k", dim=384, k=1000)


class LowThreshold(Shape):
    """A threshold that a large share of all pairs passes."""

    workload = Workload("pairs", dim=384, threshold=0.3)


class OneQuery(Shape):
    """One query against n rows, too little work to repay an index."""

    workload = Workload("top-k", dim=384, queries=1)


class SmallCorpus(Shape):
    """n queries against twenty rows."""

    workload = Workload("top-k", dim=384, corpus=20)


class HalfCopies(Shape):
    """Every other row is the same."""

    workload = Workload("top-k", dim=384, name="half-copies", reshape=_half_copies)


class NarrowCone(Shape):
    """All rows point nearly the same way."""

    workload = Workload("top-k", dim=384, name="narrow-cone", reshape=_cone)


class Noise(Shape):
    """No structure to prune by."""

    workload = Workload("top-k", dim=384, name="noise", reshape=_noise)
