"""Searching by the Hamming distance between sign bits."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from simcore.core.rows import Floats, Ints
from simcore.core.threads import spans
from simcore.kernels.rescore import rescore
from simcore.strategies import found, keys
from simcore.strategies.base import Found, Ranked, Search
from simcore.strategies.engine import ranking, visiting
from simcore.strategies.engine.encoding import as_bits
from simcore.strategies.engine.lists import Lists
from simcore.strategies.engine.meetings import Meetings
from simcore.strategies.engine.scanning import Scan
from simcore.strategies.planes import Planes, Signs

# How many standard deviations past its expected distance a pair at the threshold may lie.
_SLACK = 2.5


@dataclass(frozen=True)
class Hashed:
    """A search with the sign bits of both its sides."""

    search: Search
    nbits: int
    queries: Signs
    corpus: Signs

    @classmethod
    def of(cls, search: Search, planes: Planes, tables: int = 0, unsure: int = 0) -> "Hashed":
        corpus = queries = planes.signs(search.corpus_rows, search.workers, tables, unsure)
        if not search.symmetric:
            queries = planes.signs(search.query_rows, search.workers, tables, unsure)
        return cls(search, planes.nbits, queries, corpus)

    def scan(self, rescore: bool = False) -> Scan:
        search = self.search
        corpus = as_bits(search.corpus_rows, self.corpus.codes)
        queries = corpus if search.symmetric else as_bits(search.query_rows, self.queries.codes)
        return Scan(queries, corpus, search.workers, rescore)

    def estimates(self, left: Ints, right: Ints, distances: Floats) -> Floats:
        """Cosines from distances: a bit differs with probability θ/π, θ seen from the center."""
        a, b = self.queries.lengths[left], self.corpus.lengths[right]
        cosine = np.cos(distances * np.float32(np.pi / self.nbits))
        scores = np.clip(1 - (a - b) ** 2 / 2 - a * b * (1 - cosine), -1, 1)
        query_norms, norms = (
            self.search.query_rows.inverse_norms,
            self.search.corpus_rows.inverse_norms,
        )
        return np.where((query_norms[left] > 0) & (norms[right] > 0), scores, np.float32(0))

    def matrix(self, out: Floats) -> None:
        def signed(codes: np.ndarray) -> Floats:
            return np.unpackbits(codes, axis=1, count=self.nbits) - np.float32(0.5)

        def fill(place: tuple[slice, slice]) -> None:
            rows, columns = place
            agreement = signed(self.queries.codes[rows]) @ signed(self.corpus.codes[columns]).T
            distances = (self.nbits / 2 - 2 * agreement).astype(np.float32)
            left, right = np.ogrid[place]
            out[place] = self.estimates(left, right, distances)

        height, width = out.shape
        places = [(rows, columns) for rows in spans(height, 512) for columns in spans(width, 512)]
        self.search.workers.map(fill, places, "Estimating")

    def nearest(self, count: int) -> keys.Keys:
        """Each query's nearest codes, among all."""
        scan = self.scan()
        if count > ranking.LONGEST_RANKED_LIST:
            return ranking.rank_by_counting(scan, count)
        return visiting.best_met(scan, [scan.everything()], count).keys

    def rescore_into(self, lists: Lists, rows: Ints, candidates: keys.Keys) -> None:
        scan = self.scan()
        sides = scan.visitors.side(), scan.members.side()

        def offer(chunk: slice) -> None:
            ids = np.ascontiguousarray(keys.ids_of(candidates[chunk]))
            rescore(*sides, rows[chunk].astype(np.int32), ids, lists.slots, lists.floor_slot)

        size = 1 + (1 << 24) // (candidates.shape[1] * (100 + self.search.dim))
        self.search.workers.map(offer, spans(len(rows), size), "Rescoring")

    def top_k(self, candidates: keys.Keys, k: int, rescored: bool) -> Ranked:
        rows = np.arange(len(candidates))
        if rescored:
            lists = Lists.ranked(len(rows), k)
            self.rescore_into(lists, rows, candidates)
            return keys.unpack(lists.keys, self.search.workers)
        ids, closeness = keys.unpack(candidates)
        return keys.unpack(
            keys.best(k, keys.pack(ids, self.estimates(rows[:, None], ids, -closeness)))
        )

    def pairs(self, visits: Iterable[Meetings] | None, threshold: float, rescored: bool) -> Found:
        """The pairs among those that meet, or among all."""
        search, scan = self.search, self.scan(rescored)
        sides = (self.queries, search.query_rows), (self.corpus, search.corpus_rows)
        floors = [
            Lists.fixed(-self._farthest(signs.lengths, rows.inverse_norms, threshold, rescored))
            for signs, rows in sides
        ]
        counter, least = found.PairCounter(search.memory), threshold if rescored else -np.inf
        left, right, scores = found.join(
            [
                part
                for meetings in visits or [scan.everything()]
                for part in scan.run(meetings, floors[0], floors[1], least, counter)
            ]
        )
        if rescored:
            return left, right, scores
        scores = self.estimates(left, right, -scores)
        reached = scores >= threshold
        return left[reached], right[reached], scores[reached]

    def _farthest(
        self, lengths: Floats, inverse_norms: Floats, threshold: float, with_slack: bool
    ) -> Floats:
        # Rows at cosine t are √(2 - 2t) apart. Seen from the center, the angle between them is
        # then at most that of two rows at the shorter one's length.
        cosine = 1 - (1 - threshold) / np.maximum(lengths.astype(np.float64) ** 2, 1e-30)
        chance = np.arccos(np.clip(cosine, -1, 1)) / np.pi
        chance[(inverse_norms == 0) & (threshold <= 0)] = 1
        spread = np.sqrt(self.nbits * chance * (1 - chance))
        return (self.nbits * chance + 1 + _SLACK * spread * with_slack).astype(np.float32)
