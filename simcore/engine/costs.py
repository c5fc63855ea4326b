"""The cost model: every timing constant, in nanoseconds on one core.

Estimates choose among routes, and size tasks. The constants were measured on a Zen 5 core, held
to each x86 instruction set in turn; Arm's follow from the width of its instruction.
"""

import math
from typing import NamedTuple

from simcore import kernels
from simcore.kernels.layout import BITS, BYTES, FLOATS


class _WordCosts(NamedTuple):
    """To compare one 32-bit word of a pair, by what the word holds."""

    codes: float
    bits: float
    floats: float


_WORD_NS = {
    "avx512-vnni": _WordCosts(0.008, 0.008, 0.0084),
    "avx-vnni": _WordCosts(0.016, 0.016, 0.017),
    "avx2": _WordCosts(0.025, 0.05, 0.017),
    "arm-dot": _WordCosts(0.03, 0.06, 0.034),
    "portable": _WordCosts(0.13, 0.2, 0.034),
}

# Below these sizes BLAS takes a few milliseconds, far less than loading the kernels would.
_KERNELS_FROM_PAIRS, _KERNELS_FROM_ROWS = 2048**2, 16

BLAS_MULTIPLY_NS = 0.012
CHOOSING_HEAD_NS = 3e6
SHORTEST_TASK_NS, LONGEST_TASK_NS = 2e5, 1.5e7
"""A task must repay the Python around it, and end soon enough for progress and Ctrl-C."""
WORTH_A_WARM_START_NS = 8e7
WORTH_TUNING_NS = 1e8
WORTH_A_CLUSTER_NS = 1.5e9


def kernels_pay(shape: tuple[int, int]) -> bool:
    """By size alone, so that an answer never depends on what the process ran before."""
    return shape[0] * shape[1] >= _KERNELS_FROM_PAIRS and min(shape) >= _KERNELS_FROM_ROWS


def pair_ns(kind: int, words: int) -> float:
    """The tile's time for one pair."""
    costs = _WORD_NS[kernels.isa.chosen().name]
    return 0.05 + words * {FLOATS: costs.floats, BITS: costs.bits}.get(kind, costs.codes)


def screen_ns(dim: int) -> float:
    """The same, for int8 codes of this many dimensions."""
    return pair_ns(BYTES, -(-dim // 4))


def rescore_ns(dim: int) -> float:
    return 10 + 0.07 * dim


def sieve_ns(dim: int) -> float:
    """To check one pair against its full int8 codes."""
    return 25 + 0.03 * dim


def encode_ns(dim: int) -> float:
    return 30 + 0.3 * dim


def sketch_ns(dim: int) -> float:
    """To project one row's int8 codes onto half as many axes, and encode that."""
    return encode_ns(dim // 2) + dim // 2 * screen_ns(dim)


def project_ns(dim: int, head: int) -> float:
    return dim * (0.1 + head * BLAS_MULTIPLY_NS)


def pca_ns(dim: int, axes: int) -> float:
    width = dim if dim <= 512 else axes
    return 8e6 + BLAS_MULTIPLY_NS * 4096 * dim * width * (1 if dim <= 512 else 6) + 0.2 * width**3


def hash_ns(dim: int, planes: int) -> float:
    return 100 + (planes + 24) * (1 + pair_ns(FLOATS, dim))


def list_ns(k: int, met: float) -> float:
    """To keep the k best of this many scores: about k·(1 + ln(met / k)) of them enter the list."""
    return k * (1 + math.log(max(1, met / k))) * (12 + k / 4)


def probe_ns(dim: int, rows: float) -> float:
    """For one query to meet a group of this many rows, with the padding of its last panel."""
    return 20 + 0.04 * dim + (rows + 24) * screen_ns(dim)


def probing_ns(rows: float, dim: int) -> float:
    """Roughly, for a whole self-join through cells."""
    return rows * (2500 + 3000 * screen_ns(dim))


def table_ns(dim: int, met: float) -> float:
    """For one row to be filed in a hash table, and to meet this many others there."""
    return 60 + 0.1 * dim + probe_ns(dim, met)


def exact_ns(kind: str, queries: int, pairs: float, dim: int) -> float:
    """Exact search, for the job "top-k" or "pairs"."""
    share, encodings = {"top-k": (0.55, 35), "pairs": (0.22, 4)}[kind]
    return pairs * screen_ns(dim) * share + queries * encodings * encode_ns(dim)


def graph_ns(width: int, row_bytes: int) -> float:
    """One query's walk over a graph."""
    return 5000 + width * (50 + 0.7 * row_bytes)


def refine_ns(width: int, dim: int) -> float:
    """To link one row to its neighbors, and walk from it."""
    return 800 + width * (100 + 0.3 * dim)


def refining_gain(recall: float) -> float:
    """The factor by which the narrowest such walk cuts the misses, on the way to this recall."""
    return 2 + 0.9 * min(1, max(0, math.log10(0.1 / (1 - recall))))


def single_scan_ns(dim: int) -> float:
    """For one query to be screened against one row."""
    return 2 + dim / 128


def batch_scan_ns(queries: int, rows: int, dim: int, k: int) -> float:
    """Exact search for one query of a batch, with its share of packing the rows."""
    return rows * (screen_ns(dim) + 0.05 * dim / queries) + 5 * list_ns(k, rows)
