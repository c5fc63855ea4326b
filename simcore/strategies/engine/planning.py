"""Choosing the cheapest form for an exact scan, from a sample.

Every form gives every pair the same score, so these estimates only ever change the time.
`rounds` is how many sets of members like the given one the visitors will meet.
"""

import math

import numpy as np

from simcore.core.rows import Floats, Ints, Rows
from simcore.kernels.quantize import LEVELS
from simcore.kernels.tile import BYTES, FLOATS
from simcore.strategies.base import Search
from simcore.strategies.engine.encoding import as_head
from simcore.strategies.engine.scanning import Scan, pair_ns
from simcore.strategies.moments import Frame, mean_of, principal_axes

_HEADS = (32, 48, 64, 80, 96, 112, 128, 160, 192, 256, 320, 384, 512)
_FLOAT_FMA_NS = 0.012
_CHOOSING_NS = 3e6


def _rescore_ns(dim: int) -> float:
    return 10 + 0.07 * dim


def _sieve_ns(dim: int) -> float:
    return 25 + 0.03 * dim


def _margins(centered: Floats) -> Floats:
    """About what `quantize` adds to each row's bound."""
    errors = np.abs(centered).max(axis=1) ** 2 / LEVELS**2 * centered.shape[1] / 12
    return (errors * LEVELS + np.vecdot(centered, centered) / LEVELS) / 2 + 1e-5


def _sample(left: Rows, right: Rows, pairs: float) -> tuple[Ints, Ints]:
    """Ids from each side: few enough that planning stays a small part of the scan."""
    size = int(np.clip(min(math.sqrt(pairs / 500), 1.5 * pairs**0.25), 32, 512))
    return left.sample(size // 2, 1), right.sample(2 * size, 2)


def screen_pays(search: Search, threshold: float | None, k: int, rounds: float) -> bool:
    """Whether int8 codes and rescoring beat float tiles, for a threshold or else for top-k."""
    dim, (queries, corpus) = search.dim, search.shape
    pairs = max(1, rounds * search.pair_count)
    encoding = (rounds * corpus + queries * (not search.symmetric)) * (30 + 0.3 * dim) / pairs
    saving = pair_ns(FLOATS, dim) - pair_ns(BYTES, -(-dim // 4)) - encoding
    if saving <= 0:
        return False
    affordable_share = saving / _rescore_ns(dim)
    rows, columns = _sample(search.query_rows, search.corpus_rows, pairs)
    left, right = search.query_rows.unit(rows), search.corpus_rows.unit(columns)
    scores = left @ right.T
    if search.symmetric:
        scores[rows[:, None] == columns] = -1
    margin = 2 * _margins(left - search.frame.mean).mean()
    if threshold is not None:
        return bool(np.mean(scores >= threshold - margin) < affordable_share)
    # As a list fills, about k·ln(n/k) rows enter it; more are rescored where scores crowd.
    entries = min(corpus, 2 * k if k > 64 else k * (1 + math.log(corpus / k)))
    rank = min(len(columns), max(4, round(entries * len(columns) / corpus)))
    floors = np.partition(scores, -rank, axis=1)[:, -rank, None]
    crowding = np.mean(np.sum(scores >= floors - margin, axis=1)) / rank
    return bool((1.5 if search.symmetric else 1) * entries / corpus * crowding < affordable_share)


def pruned(scan: Scan, floors: Floats, member_floors: Floats | None, rounds: float = 1) -> Scan:
    """The scan over the head of principal axes that costs least; or as it is, if none gains."""
    axes = best_head(scan, floors, member_floors, rounds)
    if axes is None:
        return scan
    return scan.recoded(lambda full: as_head(full, axes, scan.workers))


def job_frame(sample: Rows, pairs: int, threads: int) -> Frame:
    """One frame for all the blocks of a job, with axes if it is long enough to gain by them."""
    mean = mean_of(sample)
    count = _axes_worth_finding(sample.dim, pairs, threads)
    return Frame(mean, principal_axes(sample, mean, count) if count else None)


def best_head(
    scan: Scan, floors: Floats, member_floors: Floats | None, rounds: float
) -> Floats | None:
    """The axes to project on."""
    visitors, members = scan.visitors.rows, scan.members.rows
    if scan.members.frame is None:
        return None
    mean, axes = scan.members.frame
    pairs = rounds * scan.everything().pair_count
    dim, whole = members.dim, pair_ns(BYTES, scan.members.width)
    if axes is None and (count := _axes_worth_finding(dim, pairs, scan.workers.threads)):
        axes = principal_axes(members, mean, count)
    if axes is None or whole * pairs < 4 * scan.workers.threads * _CHOOSING_NS:
        return None
    rows, columns = _sample(visitors, members, pairs)
    left, right = visitors.unit(rows), members.unit(columns)
    needed = np.repeat(floors[rows, None], len(columns), axis=1)
    if member_floors is not None:
        np.minimum(needed, member_floors[columns], out=needed)
    if scan.same_rows:
        needed[rows[:, None] == columns] = np.inf
    needed -= (left @ mean)[:, None] + (right @ mean - mean @ mean)
    left -= mean
    right -= mean
    sides = [(np.vecdot(centered, centered), centered @ axes) for centered in (left, right)]
    projecting = (rounds * len(members) + len(visitors) * (not scan.same_rows)) / pairs

    def surviving(head: int) -> float:
        # A head, the tail's length and the margin, arranged so that one product is the bound.
        factors = []
        for side, (squares, along) in enumerate(sides):
            part = along[:, :head]
            tail = np.sqrt(np.maximum(squares - np.vecdot(part, part), 0))
            extra = [_margins(part), np.ones_like(tail)][:: 1 - 2 * side]
            factors.append(np.column_stack([part, tail, *extra]))
        return np.count_nonzero(factors[0] @ factors[1].T >= needed) / needed.size

    best, least = None, 0.9 * whole
    for head in _heads(dim):
        cost = pair_ns(BYTES, head // 4) + projecting * dim * (0.1 + head * _FLOAT_FMA_NS)
        if cost >= least:
            break
        cost += surviving(head) * _sieve_ns(dim)
        if cost < least:
            best, least = np.ascontiguousarray(axes[:, :head]), cost
    return best


def _heads(dim: int) -> list[int]:
    return [head for head in _HEADS if head <= 0.7 * dim]


def _axes_worth_finding(dim: int, pairs: float, threads: int) -> int:
    count = max(_heads(dim), default=0)
    width = dim if dim <= 512 else count
    cost = 8e6 + _FLOAT_FMA_NS * 4096 * dim * width * (1 if dim <= 512 else 6) + 0.2 * width**3
    return count if pair_ns(BYTES, -(-dim // 4)) * pairs >= 4 * threads * cost else 0
