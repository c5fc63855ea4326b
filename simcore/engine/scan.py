"""Running the scan kernel over two blocks, on the job's threads."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simcore import kernels
from simcore.core import work
from simcore.core.rows import Ints
from simcore.core.threads import Workers, per_thread
from simcore.engine import costs
from simcore.engine.encoding import Block
from simcore.engine.found import Found, PairCounter
from simcore.engine.groups import Candidates, one_group
from simcore.engine.lists import Lists
from simcore.engine.reducers import Reducer, Threshold, TopK
from simcore.kernels.layout import BYTES

_OUTPUT_PAIRS = 1 << 16
# Even if every pair is rescored, a task this large ends well within a second.
_MOST_TASK_VALUES = 3e9


@dataclass(frozen=True)
class Scan:
    """Two blocks, which may be the same one, and how to score a pair of their rows."""

    queries: Block
    corpus: Block
    workers: Workers
    rescore: bool
    """Whether a pair's score is its cosine, worked out afresh, or else the tile's value."""
    self_join: bool = False
    label: str | None = "Comparing"
    shared: bool | None = None
    """Whether a list may be written by several threads; by default, if it has several."""

    @property
    def one_block(self) -> bool:
        return self.queries is self.corpus

    def everything(self) -> Candidates:
        """Every pair, once."""
        corpus = one_group(len(self.corpus))
        if self.one_block:
            return Candidates.within(corpus)
        return Candidates(one_group(len(self.queries)), corpus)

    def reduce(self, reducer: Reducer, rounds: Iterable[Candidates] | None = None) -> None:
        """Give the reducer the scores of the candidates, or of every pair."""
        for turn, candidates in enumerate([self.everything()] if rounds is None else rounds):
            if isinstance(reducer, Threshold):
                cutoffs = Lists.fixed(np.full(len(self.queries), reducer.threshold))
                parts = self.run(candidates, cutoffs, None, reducer.threshold, reducer.counter)
                reducer.parts += self.named(parts, candidates)
            elif isinstance(reducer, TopK):
                lists, other = reducer.lists, reducer.corpus_lists
                if turn == 0 and reducer.fresh:
                    candidates = self._seed(candidates, lists)
                scan = replace(self, shared=True) if reducer.concurrent else self
                scan.run(candidates, lists, lists if self.one_block else other)

    def named(self, parts: list[Found], candidates: Candidates) -> list[Found]:
        """Pairs of places, as `Threshold` keeps them."""
        for left, right, _ in parts:
            if self.one_block and not candidates.ascending:
                left[:], right[:] = np.minimum(left, right), np.maximum(left, right)
            right += self.corpus.ids[0]
        return parts

    def _seed(self, candidates: Candidates, lists: Lists) -> Candidates:
        """Start empty lists, and return the candidates that are left.

        Each row first meets a few others one way, on final values, where the kernel can pick its
        best outright.
        """
        start = replace(self, rescore=False, label=None)
        if self.rescore:
            start = replace(start, queries=self.queries.floats(), corpus=self.corpus.floats())
        most = kernels.panels.panel_capacity(start.corpus.width)
        queries, corpus, ascending = candidates
        if most < 2 * lists.k or not (ascending or (self.rescore and not self.one_block)):
            return candidates
        if ascending:
            pieces, earlier = corpus.pieces(most)
            apart = len(corpus.rows) == len(self.corpus)
            replace(start, shared=not apart).run(Candidates(pieces, pieces), lists, None)
            return Candidates(earlier, pieces)
        cuts = np.minimum(corpus.starts + most, corpus.stops)
        start.run(Candidates(queries, corpus._replace(stops=cuts)), lists, None)
        return Candidates(queries, corpus._replace(starts=cuts))

    def run(
        self,
        candidates: Candidates,
        lists: Lists,
        corpus_lists: Lists | None,
        threshold: float = 0,
        counter: PairCounter | None = None,
    ) -> list[Found]:
        """Fill the lists; or, if they are only cutoffs, return the places of the pairs found."""
        if not (pairs := candidates.pair_count):
            return []
        kernel, kind, width = kernels.scan, self.corpus.kind, self.corpus.width
        corpus_slots = (lists if corpus_lists is None else corpus_lists).slots
        queries = kernel.ScanSide(self.queries.side, lists.slots, candidates.queries.rows)
        corpus = kernel.ScanSide(self.corpus.side, corpus_slots, candidates.corpus.rows)
        settings = kernel.Settings(
            kind=kind,
            sink=lists.sink,
            cutoff_slot=lists.k,
            threshold=float(np.float32(threshold)),
            sieve=self.rescore and kind == BYTES and self.corpus.full is not None,
            rescore=self.rescore,
            mutual=corpus_lists is not None,
            self_join=self.self_join,
            shared=self.workers.threads > 1 if self.shared is None else self.shared,
            ascending=candidates.ascending,
        )

        @per_thread
        def buffers() -> tuple[Any, Any]:
            stage = kernels.panels.new_stage(kind, width)
            return stage, kernel.new_scratch(kind, stage, _OUTPUT_PAIRS if counter else 0)

        def run_task(groups: Ints) -> list[Found]:
            (stage, scratch), parts = buffers(), []
            while len(groups):
                done, emitted, rescored = kernel.scan(
                    queries, corpus, settings, groups, stage, scratch
                )
                groups = groups[done:]
                work.count(pairs_rescored=rescored)
                if emitted and counter:
                    counter.add(emitted)
                    left, right, scores = (column[:emitted].copy() for column in scratch.output)
                    parts.append((left, right, scores))
            return parts

        work.count(pairs_screened=pairs, words_screened=pairs * width)
        tasks = candidates.tasks(kernels.panels.panel_capacity(width), self._task_pairs(pairs))
        return [part for parts in self.workers.map(run_task, tasks, self.label) for part in parts]

    def _task_pairs(self, pairs: int) -> int:
        each = costs.pair_ns(self.corpus.kind, self.corpus.width)
        shares = 6 * self.workers.threads if self.workers.threads > 1 else 1
        duration = min(max(each * pairs / shares, costs.SHORTEST_TASK_NS), costs.LONGEST_TASK_NS)
        return int(min(duration / each, _MOST_TASK_VALUES / (200 + self.corpus.rows.dim)))
