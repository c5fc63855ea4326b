"""The vectors of a sweep: loaded, shuffled, checked and put where workers can map them."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from simcore import corpus
from simcore.bench.mapped import Mapped, stage
from simcore.bench.sweep import Sweep
from simcore.core.rows import MAX_ROWS, as_rows
from simcore.corpus.loading import embedded, read_corpus
from simcore.corpus.records import ReadOptions

BUILT_IN = ("docstrings", "synthetic")
_BUILT_IN_SIZES = [1000, 4000, 16_000]
_DEFAULT_MATRIX_ROWS = 20_000
_SMALLEST_DEFAULT = 1000
# What ann-benchmarks and VIBE call data that is ranked by cosine.
_COSINE_METRICS = ("angular", "cosine", "normalized")
_BLOCK = 8192
_HELD_OUT = 2000


@dataclass(frozen=True)
class Inputs:
    """Rows in random order, so that the first n are a fair sample for each of `sizes`."""

    name: str
    vectors: Mapped
    queries: Mapped | None
    sizes: list[int]
    note: str
    model: str  # What embedded them, where that is known.
    from_texts: bool


def is_built_in(data: Any) -> bool:
    return data is None or (isinstance(data, str) and data in BUILT_IN)


@contextmanager
def open_inputs(data: Any, queries: Any, sweep: Sweep, progress: bool) -> Iterator[Inputs]:
    with ExitStack() as files:
        # In a function of its own, so that the loaded arrays are freed before any case runs.
        yield _stage_inputs(data, queries, sweep, progress, files)


def _stage_inputs(
    data: Any, queries: Any, sweep: Sweep, progress: bool, files: ExitStack
) -> Inputs:
    notes = []
    if data is None and (data := corpus.default_dataset()) == "synthetic":
        notes.append('these are synthetic vectors; for real sentences, pip install ".[text]"')
    sizes = sweep.sizes or (_BUILT_IN_SIZES if is_built_in(data) else [])
    whole = _DEFAULT_MATRIX_ROWS if sweep.job == "matrix" else MAX_ROWS
    holds_out = sweep.job == "query" and queries is None
    wanted = max(sizes, default=whole) + ((sweep.hold_out or _HELD_OUT) if holds_out else 0)
    base = _read(data, min(wanted, MAX_ROWS), sweep.reading)
    if base.rows < 2:
        raise ValueError(f"a benchmark needs at least 2 rows, and {base.name} has {base.rows}")
    given = base.queries if queries is None else queries
    others = None if given is None else _read(given, None, sweep.reading.for_queries())
    from_texts = any(side.vectors is None for side in (base, others) if side)
    options = {name: getattr(sweep, name) for name in ("prompt", "query_prompt", "unreadable")}
    model = next(iter(sweep.model), None)
    base, others = embedded(base, others, model=model, progress=progress, **options)
    if holds_out and others is None:
        base, others = _hold_out(base, sweep.hold_out, spare=base.rows >= wanted)

    rows = base.rows
    if sweep.sizes and max(sizes) > rows:
        notes.append(f"{base.name} has only {rows:,} rows, so that is the largest size")
    if base.metric and base.metric not in _COSINE_METRICS:
        notes.append(
            f"{base.name} is meant for the {base.metric} metric; these results are for cosine, "
            "and do not compare with results published for this file"
        )
    sizes = sizes or [rows, *(n for n in (rows // 4, rows // 16) if n >= _SMALLEST_DEFAULT)]
    sizes = sorted({min(n, rows) for n in sizes})

    vectors, asked = files.enter_context(stage(_finite_blocks(base))), None
    if others is not None:
        if not len(others.vectors) or others.vectors.shape[1] != vectors.dim:
            raise ValueError(
                f"the queries must be rows of {vectors.dim} values, as in {base.name}, "
                f"but have shape {others.vectors.shape}"
            )
        asked = files.enter_context(
            stage(_finite_blocks(others, None if given is None else "the queries"))
        )
    for note in notes:
        warnings.warn(note, stacklevel=2)
    model = next((side.embedder.model for side in (base, others) if side and side.embedder), "")
    return Inputs(base.name, vectors, asked, sizes, "; ".join(notes), model, from_texts)


def _hold_out(
    whole: corpus.Corpus, count: int | None, spare: bool
) -> tuple[corpus.Corpus, corpus.Corpus]:
    """The corpus less its first rows, and those as queries: unless to `spare`, at most a tenth."""
    count = count or (_HELD_OUT if spare else max(1, min(_HELD_OUT, whole.rows // 10)))
    if count > whole.rows - 2:
        raise ValueError(f"{whole.name} has {whole.rows:,} rows, too few to hold out {count:,}")
    numbers = np.arange(whole.rows) if whole.numbers is None else whole.numbers
    kept, held = (
        replace(whole, vectors=whole.vectors[part], numbers=numbers[part])
        for part in (slice(count, None), slice(count))
    )
    return kept, held


def _read(data: Any, limit: int | None, reading: ReadOptions) -> corpus.Corpus:
    if isinstance(data, str | Path):
        return read_corpus(str(data), reading, limit)
    vectors = np.asarray(as_rows(data))
    if limit is None:
        return corpus.Corpus("vectors", vectors)
    numbers = np.random.default_rng(0).permutation(len(vectors))[:limit]
    return corpus.Corpus("vectors", vectors[numbers], numbers=numbers)


def _finite_blocks(source: corpus.Corpus, name: str | None = None) -> Iterator[np.ndarray]:
    vectors = as_rows(source.vectors, name or source.name)
    bad = []
    for start in range(0, len(vectors), _BLOCK):
        block = vectors[start : start + _BLOCK]
        bad.append(start + np.flatnonzero(~np.isfinite(block).all(axis=1)))
        yield block
    if len(rows := np.concatenate(bad)):
        first = (rows if source.numbers is None else source.numbers[rows]).min()
        raise ValueError(f"row {first} of {name or source.name} holds NaN or infinity")
