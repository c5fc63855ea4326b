"""The line that ends a search, counted as its answer goes by."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from simcore.corpus.loading import Corpus


def counted(count: int, noun: str) -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


class Tally:
    """How many matches an answer has, and the best score of each row that has one."""

    def __init__(self, corpus: Corpus, queries: Corpus | None) -> None:
        self._noun = "row" if queries is None else "query"
        self._matches, self._best = 0, np.full((queries or corpus).rows, np.nan, np.float32)

    def add_neighbors(self, batch: Mapping[str, NDArray]) -> Mapping[str, NDArray]:
        self._matches += len(batch["row"])
        nearest = batch["rank"] == 1
        self._best[batch["row"][nearest]] = batch["score"][nearest]
        return batch

    def add_pairs(self, batch: Mapping[str, NDArray]) -> Mapping[str, NDArray]:
        self._matches += len(batch["left"])
        # Only whether a row has a pair is reported.
        for side in ("left", "right") if self._noun == "row" else ("left",):
            self._best[batch[side]] = 1
        return batch

    def describe_neighbors(self, threshold: float | None) -> str:
        best = self._best[~np.isnan(self._best)]
        rows = counted(len(self._best), self._noun)
        which = rows if threshold is None else f"{len(best):,} of {rows} at {threshold:g} or more"
        typical = f"; the nearest has a median score of {np.median(best):.3f}" if len(best) else ""
        return f"{counted(self._matches, 'neighbor')} for {which}{typical}"

    def describe_pairs(self, threshold: float) -> str:
        matched = np.count_nonzero(~np.isnan(self._best))
        return (
            f"{counted(self._matches, 'pair')} at {threshold:g} or more, "
            f"among {matched:,} of {counted(len(self._best), self._noun)}"
        )


def describe_groups(groups: Mapping[str, NDArray], rows: int) -> str:
    if not len(groups["row"]):
        return f"no groups among {counted(rows, 'row')}"
    return (
        f"{counted(groups['group'][-1] + 1, 'group')} of {len(groups['row']):,} of {rows:,} rows; "
        f"the largest has {groups['size'][0]:,}, and the lowest score within a group is "
        f"{groups['lowest_score'].min():.3f}"
    )
