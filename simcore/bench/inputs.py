"""The vectors of a sweep: loaded, shuffled, checked and put where workers can map them."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from simcore import corpus
from simcore.bench.mapped import Mapped, stage
from simcore.bench.sweep import Sweep
from simcore.core.rows import MAX_ROWS, as_rows
from simcore.corpus.loading import embedded, read_records, select
from simcore.corpus.records import Optionally, ReadOptions

BUILT_IN = ("docstrings", "synthetic")
_BUILT_IN_SIZES = [1000, 4000, 16_000]
_DEFAULT_MATRIX_ROWS = 20_000
_SMALLEST_DEFAULT = 1000
# What ann-benchmarks and VIBE call data that is ranked by cosine.
_COSINE_METRICS = ("angular", "cosine", "normalized")
_BLOCK = 8192


@dataclass(frozen=True)
class Inputs:
    """Rows in random order, so that the first n are a fair sample for each of `sizes`."""

    name: str
    vectors: Mapped
    queries: Mapped | None
    sizes: list[int]
    note: str
    model: str  # Empty unless texts were embedded.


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
    base, model = _load(data, max(sizes, default=whole), sweep, progress)
    rows = len(base.vectors)
    if rows < 2:
        raise ValueError(f"a benchmark needs at least 2 rows, and {base.name} has {rows}")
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
    if queries is not None or base.queries is not None:
        # The queries' file may be of another kind, and has the corpus's column only perhaps.
        column = sweep.reading.column and Optionally(sweep.reading.column)
        reading = ReadOptions(column=column, encoding=sweep.reading.encoding)
        given = base.queries if queries is None else queries
        settings = msgspec.structs.replace(sweep, reading=reading)
        others, query_model = _load(given, None, settings, progress)
        model = model or query_model
        if not len(others.vectors) or others.vectors.shape[1] != vectors.dim:
            raise ValueError(
                f"the queries must be rows of {vectors.dim} values, as in {base.name}, "
                f"but have shape {others.vectors.shape}"
            )
        asked = files.enter_context(stage(_finite_blocks(others, "the queries")))
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return Inputs(base.name, vectors, asked, sizes, "; ".join(notes), model)


def _load(data: Any, limit: int | None, sweep: Sweep, progress: bool) -> tuple[corpus.Corpus, str]:
    """A shuffled sample of `limit` rows, and the model that embedded it, if one did."""
    if isinstance(data, str | Path):
        records = read_records(str(data), sweep.reading, limit)
        # Synthetic rows are made to size, and are in random order already.
        chosen = select(str(data), records, None if data == "synthetic" else limit)
        if chosen.vectors is not None:
            return replace(chosen, vectors=np.asarray(chosen.vectors)), ""
        model = sweep.model or corpus.DEFAULT_MODEL
        return embedded(chosen, model=model, progress=progress), model
    vectors = np.asarray(as_rows(data))
    if limit is None:
        return corpus.Corpus("vectors", vectors), ""
    numbers = np.random.default_rng(0).permutation(len(vectors))[:limit]
    return corpus.Corpus("vectors", vectors[numbers], numbers=numbers), ""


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
