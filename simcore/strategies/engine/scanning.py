"""Running the scan kernel on the job's threads."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simcore.core.rows import Ints
from simcore.core.threads import Workers, per_thread, spans
from simcore.kernels import scan as kernel
from simcore.kernels.grouping import count_labels, place_pairs
from simcore.kernels.panels import member_capacity, new_stage
from simcore.kernels.primitives import ISA
from simcore.kernels.tile import BYTES, FLOATS
from simcore.strategies import found, ragged
from simcore.strategies.base import Found, Search
from simcore.strategies.engine.encoding import Encoded, as_bytes, as_floats
from simcore.strategies.engine.lists import Lists
from simcore.strategies.engine.meetings import Meetings, one_group

_OUTPUT_PAIRS = 1 << 18
_LONGEST_TASK_NS = 1.5e7
_SHORTEST_TASK_NS = 2e5
# Even if every pair is rescored, a task this large ends well within a second.
_MOST_TASK_VALUES = 3e9


def pair_ns(kind: int, width: int) -> float:
    """Rough time that the tile spends on one pair."""
    return 0.05 + width * (0.135 / ISA.lanes if kind == FLOATS else ISA.word_ns)


@dataclass(frozen=True)
class Scan:
    """Two sets of encoded rows, which may be the same, and how to score a pair of them."""

    visitors: Encoded
    members: Encoded
    workers: Workers
    rescore: bool
    """Whether a pair's score is its cosine, worked out afresh, or else the tile's value."""
    label: str | None = "Comparing"
    first_ids: tuple[int, int] = (0, 0)
    """The ids that lists know the first visitor and the first member by."""

    @classmethod
    def of(cls, search: Search, encode: Callable[[Any], Encoded], rescore: bool) -> "Scan":
        corpus = encode(search.corpus_rows)
        queries = corpus if search.symmetric else encode(search.query_rows)
        return cls(queries, corpus, search.workers, rescore)

    @classmethod
    def of_floats(cls, search: Search) -> "Scan":
        return cls.of(search, as_floats, rescore=False)

    @classmethod
    def of_bytes(cls, search: Search) -> "Scan":
        frame = search.frame
        return cls.of(search, lambda rows: as_bytes(rows, frame, search.workers), rescore=True)

    @property
    def same_rows(self) -> bool:
        return self.visitors is self.members

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.visitors.rows), len(self.members.rows)

    def recoded(self, encode: Callable[[Encoded], Encoded]) -> "Scan":
        members = encode(self.members)
        visitors = members if self.same_rows else encode(self.visitors)
        return replace(self, visitors=visitors, members=members)

    def everything(self) -> Meetings:
        """Every pair, once."""
        members = one_group(self.shape[1])
        if self.same_rows:
            return Meetings.within(members)
        return Meetings(one_group(self.shape[0]), members)

    def fill(self, meetings: Meetings, lists: Lists) -> None:
        """Offer each score to the visitor, and to the member too if both are of one set."""
        self.run(meetings, lists, lists if self.same_rows else None)

    def fill_empty(self, meetings: Meetings, lists: Lists) -> None:
        """`fill`, for ranked lists that are still empty.

        Each row first meets a few others one way, on exact values, where the kernel can pick its
        best outright.
        """
        start = self.recoded(lambda codes: as_floats(codes.rows)) if self.rescore else self
        start = replace(start, rescore=False, label=None)
        most = member_capacity(start.members.width)
        visitors, members = meetings.visitors, meetings.members
        if most < 2 * lists.floor_slot or not (meetings.triangular or self.rescore):
            rest = meetings
        elif meetings.triangular:
            pieces, earlier = members.pieces(most)
            start.run(Meetings(pieces, pieces), lists, None)
            rest = Meetings(earlier, pieces)
        else:
            cuts = np.minimum(members.starts + most, members.stops)
            start.run(Meetings(visitors, members._replace(stops=cuts)), lists, None)
            rest = Meetings(visitors, members._replace(starts=cuts))
        self.fill(rest, lists)

    def find(
        self, meetings: Meetings, floors: Lists, threshold: float, counter: found.PairCounter
    ) -> list[Found]:
        """The pairs whose tile value reaches a floor and whose score reaches the threshold."""
        return self.run(meetings, floors, floors if self.same_rows else None, threshold, counter)

    def run(
        self,
        meetings: Meetings,
        lists: Lists,
        member_lists: Lists | None,
        threshold: float = 0,
        counter: found.PairCounter | None = None,
    ) -> list[Found]:
        kind, width = self.members.kind, self.members.width
        member_slots = (member_lists or lists).slots
        visitors = kernel.Party(
            self.visitors.side(), lists.slots, meetings.visitors.ids, self.first_ids[0]
        )
        members = kernel.Party(
            self.members.side(), member_slots, meetings.members.ids, self.first_ids[1]
        )
        plan = kernel.Plan(
            kind=kind,
            sink=lists.sink,
            floor_slot=lists.floor_slot,
            threshold=float(np.float32(threshold)),
            sieve=self.rescore and kind == BYTES and self.members.full is not None,
            rescore=self.rescore,
            mutual=member_lists is not None,
            same_rows=self.same_rows,
            ascending=meetings.ascending,
        )
        sizes = kernel.QUEUE_SIZE, _OUTPUT_PAIRS if counter else 0
        buffers = per_thread(lambda: (new_stage(kind, width), *map(kernel.new_buffer, sizes)))

        def run_task(groups: Ints) -> list[Found]:
            stage, queue, output = buffers()
            parts = []
            while len(groups):
                done, emitted = kernel.scan(visitors, members, plan, groups, stage, queue, output)
                groups = groups[done:]
                if emitted and counter:
                    counter.add(emitted)
                    left, right, scores = (column[:emitted].copy() for column in output)
                    parts.append((left, right, scores))
            return parts

        tasks = meetings.tasks(member_capacity(width), self._task_pairs(meetings))
        return [part for parts in self.workers.map(run_task, tasks, self.label) for part in parts]

    def _task_pairs(self, meetings: Meetings) -> int:
        each = pair_ns(self.members.kind, self.members.width)
        shares = 6 * self.workers.threads if self.workers.threads > 1 else 1
        even_share = each * meetings.pair_count / shares
        duration = min(max(even_share, _SHORTEST_TASK_NS), _LONGEST_TASK_NS)
        return int(min(duration / each, _MOST_TASK_VALUES / (200 + self.members.rows.dim)))


def merge_ascending(parts: list[Found], rows: int, workers: Workers) -> Found:
    """Sort the pairs of a scan over everything, which meets each row's partners in id order."""
    counts = np.zeros(rows, np.int64)
    for left, _, _ in parts:
        count_labels(left, counts)
    cursors, total = ragged.starts(counts), counts.sum()
    columns = np.empty(total, np.int64), np.empty(total, np.int64), np.empty(total, np.float32)
    # Each thread takes the rows that hold one share of the pairs, and some of the parts at a time.
    shares = workers.threads if total > 100_000 else 1
    cuts = [0, *np.searchsorted(cursors, np.arange(1, shares) * total // shares).tolist(), rows]
    for batch in spans(len(parts), 64):

        def place(share: int, some: list[Found] = parts[batch]) -> None:
            for part in some:
                place_pairs(*part, cuts[share], cuts[share + 1], cursors, *columns)

        workers.map(place, range(shares))
    return found.Ordered(columns)
