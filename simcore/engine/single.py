"""Searches of a kept block for one query at a time, each a single call to a kernel."""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from simcore import kernels
from simcore.core.keys import Ranked
from simcore.core.rows import Floats
from simcore.engine.encoding import Block, reusable_query
from simcore.engine.lists import Lists
from simcore.kernels.layout import aligned

if TYPE_CHECKING:
    from simcore.engine.planes import Planes

Search = Callable[[], object]
QuerySearch = Callable[[Block, np.ndarray, int, Any], Search]
"""Makes one thread's search, from the one-row block that holds each query in turn, the ranked list
of shape (1, slots) that is offered its neighbors, k and a `Naming`."""


def exact_search(
    mean: Floats, axes: Floats | None, corpus: Block, query: Block, best: np.ndarray, *rest: Any
) -> Search:
    codes, encode = reusable_query(query.rows, mean, axes)
    screen = kernels.compiler.bound(
        kernels.single.screen_all, codes.side, corpus.side, np.empty(256, "i4"), best[0], *rest
    )
    return lambda: (encode(), screen())


def hamming_search(
    planes: "Planes",
    corpus: Block,
    candidates: Callable[[int, int], int],
    query: Block,
    best: np.ndarray,
    k: int,
    naming: Any,
) -> Search:
    count, panels = candidates(k, len(corpus)), corpus.built("panels", partial(_packed, corpus))
    # More columns take longer to tally, and fewer leave more rows to rank in each that is chosen.
    columns = 32 * (math.isqrt(count * len(corpus)) // 64 + count // 8 + 1)
    beyond = 32 * corpus.width + 1
    scratch = kernels.single.HammingScratch(
        centered=np.empty(query.width, np.float32),
        code=np.empty(4 * corpus.width, np.uint8),
        distances=np.full((-(-panels[:, 0].size // columns), columns), beyond, np.uint16),
        least=np.empty(columns, np.uint16),
        tally=np.empty(beyond + 1, np.int32),
        nearest=Lists.ranked(1, count).slots[0],
    )
    fixed = query.side, planes.block.side, planes.center, corpus.side, panels, scratch
    return kernels.compiler.bound(kernels.single.hash_and_scan, *fixed, count, best[0], k, naming)


def foreign_search(
    ask: Callable[[Floats, int, int], Ranked],
    corpus: Block,
    query: Block,
    best: np.ndarray,
    k: int,
    naming: Any,
) -> Search:
    """`ask(unit queries, count, threads)` is another library's search."""
    count, rows = min(k, len(corpus)), query.rows
    ids, scores = np.empty((1, count), np.int64), np.empty((1, count), np.float32)
    offer = kernels.compiler.bound(
        kernels.single.offer_foreign, query.side, corpus.side, ids, scores, best[0], k, naming
    )

    def search() -> None:
        found, values = ask(rows.source * rows.inverse_norms, count, 1)
        ids[:], scores[:] = found[:, :count], values[:, :count]
        offer()

    return search


def _packed(corpus: Block) -> np.ndarray:
    """The codes as the tile's panels: [panel, word, column]."""
    columns = kernels.panels.COLUMNS
    words = np.pad(corpus.side.words, ((0, -len(corpus) % columns), (0, 0)))
    panels = aligned((len(words) // columns, corpus.width, columns), np.uint32)
    panels[:] = words.reshape(-1, columns, corpus.width).swapaxes(1, 2)
    return panels
