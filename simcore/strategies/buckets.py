import math
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from simcore.core import ragged
from simcore.core.rows import Ints, as_rows
from simcore.core.source import Source
from simcore.core.threads import Workers
from simcore.engine import costs, found
from simcore.engine.encoding import Block
from simcore.engine.exact import complete
from simcore.engine.groups import Candidates, Grouping, group_by, one_group
from simcore.engine.kmeans import probing
from simcore.engine.pca import mean_of
from simcore.engine.plan import Finished, Plan
from simcore.engine.planes import Codes, Signs
from simcore.engine.pruning import PairSample
from simcore.engine.quantizer import Quantizer
from simcore.engine.reducers import Reducer, Threshold
from simcore.engine.scan import Scan
from simcore.execution.job import Job
from simcore.execution.rescoring import rescored
from simcore.kernels.layout import BITS
from simcore.strategies.hashing import HammingPlan, Hashing, distinct_codes

_BUCKET_ROWS = 128
_POLYTOPE_PROBES = 4
_MOST_TABLES = 400
_MOST_PROBES = 1 << 22


@dataclass(frozen=True)
class Buckets(Hashing):
    """Hash tables keyed by sign bits; a row searches its bucket and those within `radius` bits.

    With `probes`, only that many of a row's least sure bits may differ. `rerank=auto` compares a
    row exactly with all that it meets; a number rescores only that many of the nearest codes or,
    with cross-polytopes, of the best int8 estimates.
    With `recall`, `pairs` takes the bits and tables that find each pair with at least that chance.
    """

    name: ClassVar[str] = "buckets"
    jobs: ClassVar[tuple[str, ...]] = ("top-k", "pairs")

    tables: int = 16
    radius: int = 1
    probes: int | None = None
    recall: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_at_least(1, "tables", "probes")
        self.check_at_least(0, "radius")
        if self.recall is not None and not 0 < self.recall < 1:
            raise ValueError(f"buckets: recall must be between 0 and 1, not {self.recall}")
        others = (f.name for f in fields(self) if getattr(self, f.name) != f.default)
        if self.recall and (clashes := set(others) - {"recall", "seed"}):
            raise ValueError(f"buckets: recall chooses {', '.join(sorted(clashes))} itself")
        if self.planes == "cross-polytope" and not (
            self.rerank != 0 and 2 <= (self.nbits or 2) <= 22
        ):
            raise ValueError(
                "buckets: planes=cross-polytope takes nbits from 2 to 22, and a rerank above 0"
            )

    def fit(self, job: Job) -> Plan:
        if self.recall:
            if job.kind != "pairs":
                raise ValueError(
                    "buckets:recall= is a promise about pairs at a threshold; use recall="
                )
            chosen, chance, _ = guaranteed(job, self.recall, self.seed)
            return replace(chosen.fit(job), estimated_recall=chance)
        nbits, polytopes = self._bits(job.shape[1]), self.planes == "cross-polytope"
        unsure = self.probes if self.probes and self.probes < nbits else 0
        quantizer = None
        if polytopes and self.rerank and job.kind != "pairs":
            job.sketch(quantizer := Quantizer.quickest(job.corpus, job.shape[0], job.workers))
        elif polytopes or self.rerank is None:
            quantizer = Quantizer(mean_of(job.corpus, job.workers))
        return BucketsPlan(
            planes=self.draw_for(job, nbits, self.tables),
            rerank=self.rerank,
            radius=self.radius,
            probes=(self.probes or _POLYTOPE_PROBES) if polytopes else unsure,
            quantizer=quantizer,
            spare=job.spare,
            **self.labels,
        )

    def index_facts(self, vectors: Any) -> dict[str, float]:
        return self.table_facts(vectors, self._bits(as_rows(vectors).shape[0]), self.tables)

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        return {
            "top-k": [
                "buckets:tables=4/16",
                "buckets:planes=cross-polytope,rerank=15,tables=4/8/16/32",
            ],
            "pairs": ["buckets:tables=1/2/4", "buckets:recall=0.9/0.99"],
        }.get(job, [])

    def _bits(self, rows: int) -> int:
        polytopes = self.planes == "cross-polytope"
        return self.nbits or max(
            1 + polytopes, round(math.log2(max(1, rows) / _BUCKET_ROWS)) + polytopes
        )


def guaranteed(job: Job, recall: float, seed: int = 0) -> tuple[Buckets, float, float]:
    """The cheapest tables that find each pair at the threshold with this chance or more.

    Also that chance, and their cost. A Gaussian plane through the origin parts two rows with
    chance θ/π whatever the data, so the sample only steers the cost.
    """
    agree, dim = 1 - math.acos(job.goal) / math.pi, job.corpus.dim
    rows = job.shape[1] + job.shape[0] * (not job.self_join)
    others = (
        1
        - np.arccos(
            np.clip(PairSample.of(job.queries, job.corpus, job.workers, fixed=True).scores(), -1, 1)
        )
        / np.pi
    )
    options = []
    # A row of zeros has no angle, yet pairs with every row at a threshold of 0.
    for bits in range(1, 25) if job.goal > 0 else []:
        meet = min(agree**bits, 1 - 1e-9)
        tables = math.ceil(math.log1p(-recall) / math.log1p(-meet))
        met = float(np.mean(others**bits)) * job.pair_count / rows
        cost = rows * (costs.hash_ns(dim, bits * tables) + tables * costs.table_ns(dim, met))
        options += [(cost, bits, tables, 1 - (1 - meet) ** tables)] * (tables <= _MOST_TABLES)
    if not options:  # both buckets of one bit: every pair
        return Buckets(1, tables=1, radius=1, seed=seed), 1, np.inf
    cost, bits, tables, chance = min(options)
    return Buckets(bits, None, "gaussian", False, seed, tables, radius=0), chance, cost


@dataclass(frozen=True, kw_only=True)
class BucketsPlan(HammingPlan):
    radius: int
    probes: int
    """How many unsure bits may differ, or 0 for all; with cross-polytopes, buckets to probe."""
    quantizer: Quantizer | None
    """With one, rows that meet are compared through int8 codes; exactly, if `rerank` is None."""

    def row_bytes(self, source: Source) -> float:
        codes = super().row_bytes(source)
        if self.quantizer:
            codes = self.quantizer.scan_bytes(source, not self.rerank)
        return codes + 12 * self.planes.tables + 200

    def annotate(self, source: Source, workers: Workers, asks: bool) -> tuple[np.ndarray, ...]:
        return self.planes.signs(source, workers, True, self.probes)

    def encode(self, source: Source, workers: Workers) -> Block:
        if self.quantizer is None:
            return super().encode(source, workers)
        return self.quantizer.for_scan(source, workers, not self.rerank)

    def search(self, queries: Block, corpus: Block, reducer: Reducer, workers: Workers) -> None:
        if self.quantizer is None:
            return super().search(queries, corpus, reducer, workers)
        scan = Scan(queries, corpus, workers, not self.rerank, reducer.self_join)
        scan.reduce(reducer, self.candidates(queries, corpus, reducer, workers))

    def for_pairs(self) -> Plan:
        return replace(self, rerank=None) if self.quantizer else super().for_pairs()

    def single_query(self, corpus: Block) -> None:
        return None

    def top_k(self, job: Job, k: int, start: int) -> Finished:
        """A row that meets fewer than k others is finished by a scan of all the codes."""
        job, scan = job.annotated(self), HammingPlan(planes=self.planes, rerank=self.rerank)
        exact = self.quantizer and not self.rerank
        count = k if exact else self.candidate_count(k, job.shape[1] - job.self_join)
        for span, met in job.top_k(self, count, start):
            if self.quantizer is None:
                complete(job, lambda short: short.top_k(scan, count), span.start, met, k)
                yield span, self.scored(job, span, met, k)
                continue
            best = met if exact else rescored(job, span, met, k, self.quantizer.margin)
            complete(job, lambda short: scan.top_k(short, k, 0), span.start, best, k)
            yield span, best

    def candidates(
        self, queries: Block, corpus: Block, reducer: Reducer, workers: Workers
    ) -> Iterator[Candidates]:
        bits, numbers = self.planes.table_bits, range(self.planes.tables)
        if self.planes.polytopes:
            for table in numbers:
                yield from self._probing(queries, corpus, table, reducer.self_join)
            return
        tables = (corpus.built(("table", t), partial(_Table.of, corpus, t, bits)) for t in numbers)
        if len(queries) == 1 and not reducer.self_join:
            signs = Signs(*queries.notes)
            met = [theirs.near(signs, table, self.radius) for table, theirs in enumerate(tables)]
            yield Candidates(one_group(1), one_group(np.unique(np.concatenate(met))))
            return
        for table, theirs in enumerate(tables):
            ours = theirs if queries is corpus else _Table.of(queries, table, bits)
            if queries is corpus:
                yield Candidates.within(theirs.rows)
                if self.radius == 0:
                    continue
            near = _within_radius(ours.codes, theirs.codes, self.radius, corpus, workers)
            yield from ours.probing(theirs, *near, self.spare)
            if reducer.self_join and self.probes:
                # Each row picks its own buckets, so a probe is not always returned.
                back = theirs.probing(ours, *near[::-1], self.spare)
                yield from back if queries is corpus else map(Candidates.flipped, back)

    def _probing(
        self, queries: Block, corpus: Block, table: int, self_join: bool
    ) -> Iterator[Candidates]:
        ours, theirs = (Signs(*block.notes).probing[:, table] for block in (queries, corpus))
        count = 2**self.planes.table_bits
        buckets = corpus.built(("table", table), lambda: group_by(theirs[:, 0], count))
        return probing(ours, buckets, queries is corpus, theirs if self_join else None)


@dataclass(frozen=True)
class _Table:
    """One hash table over a block: its distinct codes, the rows of each, and their unsure bits."""

    codes: Codes
    rows: Grouping
    unsure: np.ndarray | None

    @classmethod
    def of(cls, block: Block, table: int, bits: int) -> "_Table":
        signs = Signs(*block.notes)
        codes, labels = distinct_codes(signs.tables[:, table], bits)
        unsure = np.ascontiguousarray(signs.probing[:, table]) if signs.probing.shape[1] else None
        return cls(codes, group_by(labels, len(codes)), unsure)

    def near(self, query: Signs, table: int, radius: int) -> Ints:
        """The rows that one query meets, found without the fixed costs of a scan."""
        flipped = self.codes.view(np.uint32) ^ query.tables[0, table].view(np.uint32)
        near = np.bitwise_count(flipped).sum(axis=1) <= radius
        if query.probing.shape[1]:
            near &= ~(flipped & ~query.probing[0, table].view(np.uint32)).any(axis=1)
        return self.rows.rows[ragged.ranges(self.rows.starts[near], self.rows.sizes[near])]

    def probing(
        self, other: "_Table", ours: Ints, theirs: Ints, spare: float
    ) -> Iterator[Candidates]:
        """Our rows in each bucket of `ours` probe the matching one of `theirs`, if they may."""
        order = np.argsort(theirs, kind="stable")
        batch_of = ragged.starts(self.rows.sizes[ours[order]]) // int(
            min(_MOST_PROBES, 1 + spare / 48)
        )
        for batch in np.split(order, np.flatnonzero(np.diff(batch_of)) + 1):
            sizes = self.rows.sizes[ours[batch]]
            rows = self.rows.rows[ragged.ranges(self.rows.starts[ours[batch]], sizes)]
            targets = np.repeat(theirs[batch], sizes)
            if self.unsure is not None:
                flipped = np.repeat(
                    self.codes[ours[batch]] ^ other.codes[theirs[batch]], sizes, axis=0
                )
                allowed = ~(flipped.view(np.uint32) & ~self.unsure.view(np.uint32)[rows]).any(
                    axis=1
                )
                rows, targets = rows[allowed], targets[allowed]
            bounds = np.searchsorted(targets, np.arange(len(other.codes) + 1))
            yield Candidates(Grouping(rows, bounds[:-1], bounds[1:]), other.rows)


def _within_radius(
    ours: Codes, theirs: Codes, radius: int, like: Block, workers: Workers
) -> tuple[Ints, Ints]:
    """Pairs of codes at most `radius` apart, by a Hamming scan, at any width and radius."""

    def block(codes: Codes) -> Block:
        return Block(
            np.arange(len(codes), dtype=np.int32), like.rows, BITS, codes.shape[1] // 4, codes
        )

    corpus, reducer = block(theirs), Threshold(ours is theirs, -radius, found.PairCounter(np.inf))
    scan = Scan(
        corpus if ours is theirs else block(ours), corpus, workers, False, ours is theirs, None
    )
    scan.reduce(reducer)
    return found.join(reducer.parts)[:2]
