"""What `lsh` and `buckets` share: planes, and searching by the Hamming distance between codes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, get_args

import numpy as np

from simcore.core import keys, work
from simcore.core.rows import Floats, as_rows, read_rows
from simcore.core.source import Source, row_chunks
from simcore.core.threads import Workers, spans
from simcore.engine import ranking
from simcore.engine.encoding import Block, as_bits
from simcore.engine.groups import Candidates
from simcore.engine.lists import Lists
from simcore.engine.plan import Finished, Plan
from simcore.engine.planes import Codes, PlaneKind, Planes, Signs, packed_bytes, planes_needed
from simcore.engine.reducers import Dense, Reducer, Threshold, TopK
from simcore.engine.scan import Scan
from simcore.engine.single import QuerySearch, hamming_search
from simcore.execution.job import Job
from simcore.execution.rescoring import rescored
from simcore.strategies.base import Strategy
from simcore.workers import default_threads

# How many standard deviations past its expected distance a pair at the threshold may lie.
_SLACK = 2.5


@dataclass(frozen=True)
class Hashing(Strategy):
    collapses: ClassVar[bool] = True
    own_threads: ClassVar[bool] = True

    nbits: int | None = None
    rerank: int | None = None
    planes: PlaneKind = "orthogonal"
    center: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        self.check_at_least(1, "nbits")
        self.check_at_least(0, "rerank", "seed")
        if self.planes not in get_args(PlaneKind):
            raise ValueError(f"{self.name}: planes must be one of {', '.join(get_args(PlaneKind))}")

    def draw(self, source: Source, bits: int, tables: int, workers: Workers) -> Planes:
        with work.phase("drawing planes"):
            return Planes.draw(source, bits, tables, self.planes, self.center, self.seed, workers)

    def draw_for(self, job: Job, bits: int, tables: int) -> Planes:
        size = 8 * planes_needed(bits, tables, self.planes) * job.corpus.dim
        job.require(size, f"hashing to {bits * tables:,} bits", "use fewer")
        return self.draw(job.corpus, bits, tables, job.workers)

    def table_facts(self, vectors: Any, nbits: int, tables: int) -> dict[str, float]:
        """The codes' size, and how rows fall into buckets of equal code, per table."""
        workers = Workers(default_threads())
        source = Source.of(read_rows(as_rows(vectors), workers))
        signs = self.draw(source, nbits, tables, workers).signs(source, workers, keys=True)
        sizes = [
            np.bincount(distinct_codes(signs.tables[:, table], nbits)[1]) for table in range(tables)
        ]
        used = sum(map(len, sizes)) / tables
        return {
            "nbits": nbits,
            "index_bytes": len(source) * tables * packed_bytes(nbits),
            "buckets_used": used,
            "bucket_mean": len(source) / used,
            "bucket_largest": max(int(table.max()) for table in sizes),
        }


@dataclass(frozen=True, kw_only=True)
class HammingPlan(Plan):
    """A row's notes are its `Signs`. Every code meets every other."""

    planes: Planes
    rerank: int | None
    floats: bool = False
    """Whether pairs are rescored as they are found."""

    def row_bytes(self, source: Source) -> float:
        return self.planes.nbits / 4 + 48 + source.float_bytes * self.floats

    def annotate(self, source: Source, workers: Workers, asks: bool) -> tuple[np.ndarray, ...]:
        return self.planes.signs(source, workers)

    def encode(self, source: Source, workers: Workers) -> Block:
        return as_bits(source, Signs(*source.notes).codes, workers, self.floats)

    def candidates(
        self, queries: Block, corpus: Block, reducer: Reducer, workers: Workers
    ) -> Iterable[Candidates] | None:
        """The rows that meet, if not all do."""
        return None

    def search(self, queries: Block, corpus: Block, reducer: Reducer, workers: Workers) -> None:
        scan = Scan(queries, corpus, workers, False, reducer.self_join)
        rounds = self.candidates(queries, corpus, reducer, workers)
        if isinstance(reducer, Dense):
            self._estimate_all(scan, reducer.out)
        elif isinstance(reducer, Threshold):
            self._find(
                Scan(queries, corpus, workers, self.floats, reducer.self_join), reducer, rounds
            )
        elif rounds is None and isinstance(reducer, TopK) and ranking.wants_counting(scan, reducer):
            ranking.rank_by_counting(scan, reducer.lists)
        else:
            scan.reduce(reducer, rounds)

    def for_pairs(self) -> Plan:
        return replace(self, floats=self.rerank != 0)

    def single_query(self, corpus: Block) -> QuerySearch | None:
        if self.rerank == 0 or self.planes.nbits >= 2**15:
            return None
        return partial(hamming_search, self.planes, corpus, self.candidate_count)

    def candidate_count(self, k: int, rows: int) -> int:
        return min(rows, max(32, 5 * k) if self.rerank is None else max(k, self.rerank))

    def top_k(self, job: Job, k: int, start: int) -> Finished:
        job = job.annotated(self)
        for span, nearest in job.top_k(
            self, self.candidate_count(k, job.shape[1] - job.self_join), start
        ):
            yield span, self.scored(job, span, nearest, k)

    def scored(self, job: Job, span: slice, nearest: Lists, k: int) -> Lists:
        """From lists of the nearest codes to lists of cosines, or of their estimates."""
        if self.rerank != 0:
            return rescored(job, span, nearest, k, np.inf)
        ours, theirs = Signs(*job.queries.notes).lengths[span], Signs(*job.corpus.notes).lengths
        for chunk in row_chunks(nearest.slots):
            ids, closeness = keys.unpack(nearest.keys[chunk])
            scores = self._estimates(ours[chunk, None], theirs[ids], -closeness)
            nearest.keys[chunk] = keys.best(k, keys.pack(ids, scores))
        return nearest

    def _estimates(self, a: Floats, b: Floats, distances: Floats) -> Floats:
        """Cosines from rows' lengths: a bit differs with chance θ/π, θ seen from the center."""
        cosine = np.cos(distances * np.float32(np.pi / self.planes.nbits))
        scores = np.clip(1 - (a - b) ** 2 / 2 - a * b * (1 - cosine), -1, 1)
        return np.where((a >= 0) & (b >= 0), scores, np.float32(0))

    def _estimate_all(self, scan: Scan, out: Floats) -> None:
        ours = Signs(*scan.queries.notes)
        theirs = Signs(*scan.corpus.notes)
        nbits = self.planes.nbits

        def signed(codes: Codes) -> Floats:
            return np.unpackbits(codes, axis=1, count=nbits) - np.float32(0.5)

        def fill(place: tuple[slice, slice]) -> None:
            rows, columns = place
            distances = nbits / 2 - 2 * signed(ours.codes[rows]) @ signed(theirs.codes[columns]).T
            out[place] = self._estimates(
                ours.lengths[rows, None], theirs.lengths[columns], distances
            )

        places = [
            (rows, columns) for rows in spans(len(out), 512) for columns in spans(out.shape[1], 512)
        ]
        scan.workers.map(fill, places, "Estimating")

    def _find(self, scan: Scan, reducer: Threshold, rounds: Iterable[Candidates] | None) -> None:
        threshold = reducer.threshold
        ours, theirs = (Signs(*block.notes).lengths for block in (scan.queries, scan.corpus))
        cutoffs = [Lists.fixed(-self._farthest(lengths, threshold)) for lengths in (ours, theirs)]
        least = threshold if self.floats else -np.inf
        for candidates in [scan.everything()] if rounds is None else rounds:
            parts = scan.run(candidates, cutoffs[0], cutoffs[1], least, reducer.counter)
            for place, (left, right, closeness) in enumerate([] if self.floats else parts):
                scores = self._estimates(ours[left], theirs[right], -closeness)
                reached = scores >= threshold
                parts[place] = left[reached], right[reached], scores[reached]
            reducer.parts += scan.named(parts, candidates)

    def _farthest(self, lengths: Floats, threshold: float) -> np.ndarray:
        # Rows at cosine t are √(2 - 2t) apart. Seen from the center, the angle between them is
        # then at most that of two rows at the shorter one's length.
        cosine = 1 - (1 - threshold) / np.maximum(lengths.astype(np.float64) ** 2, 1e-30)
        chance, nbits = np.arccos(np.clip(cosine, -1, 1)) / np.pi, self.planes.nbits
        chance[(lengths < 0) & (threshold <= 0)] = 1
        return nbits * chance + 1 + _SLACK * np.sqrt(nbits * chance * (1 - chance)) * self.floats


def distinct_codes(codes: Codes, bits: int) -> tuple[Codes, np.ndarray]:
    """The distinct codes, and which of them each row has."""
    width = codes.shape[1]
    if 2**bits <= 4 * len(codes) and width == 4:  # counting is quicker than sorting
        numbers = codes.view(">u4")[:, 0] >> np.uint32(32 - bits)
        used = np.bincount(numbers) > 0
        distinct = (np.flatnonzero(used) << (32 - bits)).astype(">u4")
        return distinct.view(np.uint8).reshape(-1, 4), (np.cumsum(used, dtype=np.int32) - 1)[
            numbers
        ]
    whole = np.ascontiguousarray(codes).view(f"u{width}" if width <= 8 else f"V{width}").ravel()
    distinct, labels = np.unique(whole, return_inverse=True)
    return distinct.view(np.uint8).reshape(-1, width), labels
