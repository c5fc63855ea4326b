"""Searches of a kept block for one query at a time, each a single call to a kernel."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from simcore import kernels
from simcore.core.keys import Ranked
from simcore.core.rows import Floats
from simcore.engine.encoding import Block, reusable_query
from simcore.engine.lists import Lists
from simcore.kernels.layout import BITS, aligned

if TYPE_CHECKING:
    from simcore.engine.planes import Planes

Search = Callable[[np.ndarray], object]
"""Offers the neighbors of the query, as it then stands, to a ranked list of shape (1, slots)."""
QuerySearch = Callable[[Block, int, Any], Search]
"""Makes one thread's `Search`, from the one-row block that holds each query, k and a `Naming`."""


def exact_search(
    mean: Floats, axes: Floats | None, corpus: Block, query: Block, k: int, naming: Any
) -> Search:
    codes, encode = reusable_query(query.rows, mean, axes)
    fixed, empty = (codes.side, corpus.side, np.empty(256, np.int32)), Lists.ranked(1, k).slots[0]
    screen = kernels.compiler.bound(kernels.single.screen_all, *fixed, empty, k, naming)

    def search(best: np.ndarray) -> None:
        encode()
        screen(*fixed, best[0], k, naming)

    return search


def hamming_search(
    planes: "Planes",
    corpus: Block,
    candidates: Callable[[int, int], int],
    query: Block,
    k: int,
    naming: Any,
) -> Search:
    count, stage = candidates(k, len(corpus)), kernels.panels.new_stage(BITS, corpus.width, 1)
    stage.corpus_terms[:] = np.inf
    panels = corpus.built("panels", partial(_packed, corpus))
    scratch = np.empty(query.width + corpus.width, np.float32)
    empty = Lists.ranked(1, count).slots[0]
    fixed = query.side, planes.block.side, planes.center, corpus.side, panels, stage, scratch
    scan = kernels.compiler.bound(
        kernels.single.hash_and_scan, *fixed, empty, count, empty, k, naming
    )
    return lambda best: scan(*fixed, empty.copy(), count, best[0], k, naming)


def foreign_search(
    ask: Callable[[Floats, int, int], Ranked], corpus: Block, query: Block, k: int, naming: Any
) -> Search:
    """`ask(unit queries, count, threads)` is another library's search."""
    sides, count, rows = (query.side, corpus.side), min(k, len(corpus)), query.rows
    kinds = np.empty((1, 1), np.int64), np.empty((1, 1), np.float32), np.empty(1, np.int64)
    offer = kernels.compiler.bound(kernels.single.offer_foreign, *sides, *kinds, k, naming)

    def search(best: np.ndarray) -> None:
        ids, scores = ask(rows.source * rows.inverse_norms, count, 1)
        offer(
            *sides,
            np.ascontiguousarray(ids, np.int64),
            np.ascontiguousarray(scores, np.float32),
            best[0],
            k,
            naming,
        )

    return search


def _packed(corpus: Block) -> np.ndarray:
    """The codes as the tile's panels: [panel, word, column]."""
    columns = kernels.panels.COLUMNS
    words = np.pad(corpus.side.words, ((0, -len(corpus) % columns), (0, 0)))
    panels = aligned((len(words) // columns, corpus.width, columns), np.uint32)
    panels[:] = words.reshape(-1, columns, corpus.width).swapaxes(1, 2)
    return panels
