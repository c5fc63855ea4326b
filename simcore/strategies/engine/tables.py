"""The visits that rows pay to the buckets of hash tables."""

from collections.abc import Iterator

import numpy as np

from simcore.core.rows import Ints
from simcore.strategies import found, ragged
from simcore.strategies.base import Search
from simcore.strategies.engine.encoding import as_bits
from simcore.strategies.engine.hamming import Hashed
from simcore.strategies.engine.lists import Lists
from simcore.strategies.engine.meetings import Grouping, Meetings, group_by
from simcore.strategies.engine.scanning import Scan
from simcore.strategies.hashing import distinct_codes
from simcore.strategies.planes import Codes

_MOST_VISITS = 1 << 22


def bucket_visits(hashed: Hashed, radius: int) -> Iterator[Meetings]:
    search = hashed.search
    for table, corpus_codes in enumerate(hashed.corpus.tables):
        buckets, labels = distinct_codes(corpus_codes)
        members = group_by(labels, len(buckets))
        homes, residents = buckets, members
        if search.symmetric:
            yield Meetings.within(members)
            if radius == 0:
                continue
        else:
            homes, labels = distinct_codes(hashed.queries.tables[table])
            residents = group_by(labels, len(homes))
        unsure = hashed.queries.unsure[table] if len(hashed.queries.unsure) else None
        home, bucket = _within_radius(search, homes, buckets, radius)
        if search.symmetric and unsure is not None:
            # Each row picks its own buckets, so a visit is not always returned.
            home, bucket = np.r_[home, bucket], np.r_[bucket, home]
        order = np.argsort(bucket, kind="stable")
        batch_of = ragged.starts(residents.sizes[home[order]]) // _MOST_VISITS
        for batch in np.split(order, np.flatnonzero(np.diff(batch_of)) + 1):
            sizes = residents.sizes[home[batch]]
            rows = residents.ids[ragged.ranges(residents.starts[home[batch]], sizes)]
            targets = np.repeat(bucket[batch], sizes)
            if unsure is not None:
                flipped = np.repeat(homes[home[batch]] ^ buckets[bucket[batch]], sizes, axis=0)
                allowed = ~(flipped.view(np.uint32) & ~unsure.view(np.uint32)[rows]).any(axis=1)
                rows, targets = rows[allowed], targets[allowed]
            bounds = np.searchsorted(targets, np.arange(len(buckets) + 1))
            yield Meetings(Grouping(rows, bounds[:-1], bounds[1:]), members)


def _within_radius(search: Search, homes: Codes, buckets: Codes, radius: int) -> tuple[Ints, Ints]:
    """Pairs of codes at most `radius` apart, by a Hamming scan, at any width and radius."""
    # Only the codes are read; the rows just give each side its length.
    members = as_bits(search.corpus_rows.select(slice(len(buckets))), buckets)
    visitors = members
    if not search.symmetric:
        visitors = as_bits(search.query_rows.select(slice(len(homes))), homes)
    scan = Scan(visitors, members, search.workers, rescore=False, label=None)
    floors = Lists.fixed(np.full(len(homes), -radius, np.float32))
    parts = scan.find(scan.everything(), floors, -radius, found.PairCounter(search.memory))
    return found.join(parts)[:2]
