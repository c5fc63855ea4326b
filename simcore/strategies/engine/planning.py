"""Choosing the cheapest form for an exact scan, from a sample.

Every form gives every pair the same score, so these estimates only ever change the time.
"""

import math

import numpy as np

from simcore.kernels.quantize import LEVELS
from simcore.kernels.tile import BYTES, FLOATS
from simcore.strategies.base import Search
from simcore.strategies.engine.encoding import as_head
from simcore.strategies.engine.scanning import Scan, pair_ns
from simcore.strategies.moments import principal_axes
from simcore.vectors import Floats

_HEADS = (32, 48, 64, 80, 96, 112, 128, 160, 192, 256, 320, 384, 512)
_FLOAT_FMA_NS = 0.012


def _rescore_ns(dim: int) -> float:
    return 10 + 0.07 * dim


def _sieve_ns(dim: int) -> float:
    return 25 + 0.03 * dim


def _margins(centered: Floats) -> Floats:
    """About what `quantize` adds to each row's bound."""
    errors = np.abs(centered).max(axis=1) ** 2 / LEVELS**2 * centered.shape[1] / 12
    return (errors * LEVELS + np.vecdot(centered, centered) / LEVELS) / 2 + 1e-5


def screen_pays(search: Search, mean: Floats, threshold: float | None, k: int = 0) -> bool:
    """Whether int8 codes and rescoring beat float tiles, for a threshold or else for top-k."""
    dim, (queries, corpus) = search.dim, search.shape
    encoding = (
        (corpus + (0 if search.symmetric else queries))
        * (30 + 0.3 * dim)
        / max(1, search.pair_count)
    )
    saving = pair_ns(FLOATS, dim) - pair_ns(BYTES, -(-dim // 4)) - encoding
    if saving <= 0:
        return False
    affordable_share = saving / _rescore_ns(dim)
    size = int(np.clip(math.sqrt(search.pair_count / 500), 32, 512))
    rows, columns = search.query_rows.sample(size // 2, 1), search.corpus_rows.sample(2 * size, 2)
    left, right = search.query_rows.unit(rows), search.corpus_rows.unit(columns)
    scores = left @ right.T
    if search.symmetric:
        scores[rows[:, None] == columns] = -1
    margin = 2 * _margins(left - mean).mean()
    if threshold is not None:
        return bool(np.mean(scores >= threshold - margin) < affordable_share)
    # As a list fills, about k·ln(n/k) rows enter it; more are rescored where scores crowd.
    entries = min(corpus, 2 * k if k > 64 else k * (1 + math.log(corpus / k)))
    rank = min(len(columns), max(4, round(entries * len(columns) / corpus)))
    floors = np.partition(scores, -rank, axis=1)[:, -rank, None]
    crowding = np.mean(np.sum(scores >= floors - margin, axis=1)) / rank
    return bool((1.5 if search.symmetric else 1) * entries / corpus * crowding < affordable_share)


def pruned(scan: Scan, mean: Floats, floors: Floats, member_floors: Floats | None) -> Scan:
    """The scan over the head of principal axes that costs least; or as it is, if none gains."""
    axes = best_head(scan, mean, floors, member_floors)
    if axes is None:
        return scan
    return scan.recoded(lambda full: as_head(full, mean, axes, scan.workers))


def best_head(
    scan: Scan, mean: Floats, floors: Floats, member_floors: Floats | None
) -> Floats | None:
    """The axes to project on."""
    visitors, members = scan.visitors.rows, scan.members.rows
    pairs = scan.everything().pair_count
    dim, whole = members.dim, pair_ns(BYTES, scan.members.width)
    heads = [head for head in _HEADS if head <= 0.7 * dim]
    if scan.members.kind != BYTES or not heads:
        return None
    if whole * pairs < 4 * scan.workers.threads * _axes_ns(dim, heads[-1]):
        return None
    axes = principal_axes(members, mean, heads[-1])
    rows, columns = visitors.sample(256, 1), members.sample(1024, 2)
    left, right = visitors.unit(rows), members.unit(columns)
    needed = np.repeat(floors[rows, None], len(columns), axis=1)
    if member_floors is not None:
        np.minimum(needed, member_floors[columns], out=needed)
    if scan.same_rows:
        needed[rows[:, None] == columns] = np.inf
    needed -= (left @ mean)[:, None] + right @ mean - mean @ mean
    centered = left - mean, right - mean
    projecting = (len(members) + len(visitors) * (not scan.same_rows)) / pairs
    projected = [rows @ axes for rows in centered]

    def cost(head: int) -> float:
        # A head, the tail's length and the margin, arranged so that one product is the bound.
        sides = []
        for side, (full, along) in enumerate(zip(centered, projected, strict=True)):
            part = along[:, :head]
            tail = np.sqrt(np.maximum(np.vecdot(full, full) - np.vecdot(part, part), 0))
            extra = [_margins(part), np.ones_like(tail)][:: 1 - 2 * side]
            sides.append(np.column_stack([part, tail, *extra]))
        surviving = np.count_nonzero(sides[0] @ sides[1].T >= needed) / needed.size
        encoding = projecting * dim * (0.1 + head * _FLOAT_FMA_NS)
        return pair_ns(BYTES, head // 4) + surviving * _sieve_ns(dim) + encoding

    costs = dict(zip(heads, scan.workers.map(cost, heads), strict=True))
    head = min(costs, key=costs.__getitem__)
    return np.ascontiguousarray(axes[:, :head]) if costs[head] < 0.9 * whole else None


def _axes_ns(dim: int, count: int) -> float:
    width = dim if dim <= 512 else count
    return 8e6 + _FLOAT_FMA_NS * 4096 * dim * width * (1 if dim <= 512 else 6) + 0.2 * width**3
