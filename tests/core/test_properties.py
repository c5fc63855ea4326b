"""Seeded searches for an input on which a strategy, or the screen's bound, is wrong."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simcore.core.rows import read_rows
from simcore.core.threads import Workers
from simcore.strategies import Search, found, parse
from simcore.strategies.engine.encoding import as_head
from simcore.strategies.engine.lists import Lists
from simcore.strategies.engine.scanning import Scan
from simcore.strategies.moments import principal_axes
from simcore.testing.subject import Subject


def spiked(rng, rows):
    rows[:, 0] = 10 ** rng.uniform(0, 5)
    return rows


SHAPES = {
    "plain": lambda rng, rows: rows,
    "one huge coordinate": spiked,
    "near ties": lambda rng, rows: rows[0] + 10 ** rng.uniform(-7, -1) * rows,
    "copies": lambda rng, rows: rows[rng.integers(1 + len(rows) // 4, size=len(rows))],
    "small integers": lambda rng, rows: np.round(rows),
    "sparse": lambda rng, rows: rows * (rng.random(rows.shape) < 0.05),
    "signs": lambda rng, rows: np.sign(rows) * rng.random(),
    "halfway between codes": lambda rng, rows: np.c_[
        127 + 0 * rows[:, 0], np.sign(rows[:, 1:]) / 2
    ],
    "few directions": lambda rng, rows: rows * 0.8 ** np.arange(rows.shape[1]),
}


@st.composite
def hostile_rows(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = (
        draw(st.integers(2, 130)),
        draw(st.sampled_from([1, 2, 3, 17, 64, 100, 384, 1031, 8192])),
    )
    reshape = SHAPES[draw(st.sampled_from(sorted(SHAPES)))]
    return reshape(rng, rng.standard_normal(shape)).astype(np.float32)


@pytest.mark.parametrize(
    "spec",
    ["chunked:size=50", "simd", "cells:cells=3,probes=2", "lsh:nbits=40", "buckets:tables=2"],
)
@given(rows=hostile_rows(), k=st.integers(1, 140), threshold=st.floats(-1, 1), split=st.booleans())
def test_answers_agree_with_float64(spec, rows, k, threshold, split):
    Subject(parse(spec)).verify(rows, rows[::3] if split else None, k, threshold)


def every_value(scan):
    floors = Lists.fixed(np.full(scan.shape[0], -np.inf, np.float32))
    parts = scan.find(scan.everything(), floors, -np.inf, found.PairCounter(None))
    return found.in_order(found.join(parts))[2]


@given(rows=hostile_rows(), head=st.integers(1, 40))
def test_the_screen_never_scores_a_pair_too_low(rows, head):
    rows = read_rows(rows, Workers())
    search = Search(rows, rows)
    full = Scan.of_bytes(search)
    axes = principal_axes(rows, search.frame.mean, min(head, rows.dim))
    pruned = full.recoded(lambda codes: as_head(codes, axes, Workers()))
    cosines = every_value(Scan.of_floats(search))
    for scan in full, pruned:
        assert (every_value(replace(scan, rescore=False)) >= cosines).all()
        assert np.array_equal(every_value(scan), cosines)
