"""Seeded searches for an input on which a strategy, or the screen's bound, is wrong."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simcore.core.rows import read_rows
from simcore.core.source import Source
from simcore.core.threads import Workers
from simcore.engine import found
from simcore.engine.encoding import as_bytes, as_head
from simcore.engine.pca import mean_of, principal_axes
from simcore.engine.quantizer import Quantizer
from simcore.engine.reducers import Threshold
from simcore.engine.scan import Scan
from simcore.kernels.layout import OFFSET, SCALE, TAIL
from simcore.strategies import parse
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


def every_value(block, rescore=False):
    reducer = Threshold(True, -np.inf, found.PairCounter(np.inf))
    Scan(block, block, Workers(), rescore, self_join=True).reduce(reducer)
    return found.in_order(reducer.parts)[2]


def encoded(rows, mean=None):
    source = Source.of(read_rows(np.float32(rows), Workers()))
    mean = mean_of(source, Workers()) if mean is None else np.float32(mean)
    return as_bytes(source, mean, Workers()), mean


@given(rows=hostile_rows(), head=st.integers(1, 40))
def test_the_screen_never_scores_a_pair_too_low(rows, head):
    full, mean = encoded(rows)
    axes = principal_axes(full.rows, mean, min(head, rows.shape[1]))[0]
    cosines = every_value(full.floats())
    for block in full, as_head(full, mean, axes, Workers()):
        assert (every_value(block) >= cosines).all()
        assert np.array_equal(every_value(block, rescore=True), cosines)


@given(rows=hostile_rows(), dims=st.integers(1, 40))
def test_on_all_the_axes_an_estimate_is_near_the_cosine(rows, dims):
    source = Source.of(read_rows(np.float32(rows[:, :dims]), Workers()))
    quantizer = Quantizer.principal(source, mean_of(source, Workers()), dims)
    block = quantizer.encode(source, Workers())
    assert np.abs(every_value(block) - every_value(block.floats())).max(initial=0) < 0.08


# Each term of the bound, on rows that leave it no slack.


def test_the_bound_holds_for_parallel_tails():
    rows = np.c_[np.zeros((40, 8)), 1 + 0.01 * np.random.default_rng(0).normal(size=(40, 56))]
    full, mean = encoded(rows, np.zeros(64))
    slack = every_value(as_head(full, mean, np.eye(64, 8, dtype="f4"), Workers())) - every_value(
        full.floats()
    )
    assert 0 <= slack.min() < 1e-3


@pytest.mark.parametrize("dim", [48, 384])
def test_a_tail_too_short_for_float32_is_still_covered(dim):
    rng = np.random.default_rng(0)
    basis = np.linalg.qr(rng.normal(size=(dim, dim)))[0]
    rows = np.c_[rng.normal(size=(500, 16)), 1e-4 * rng.normal(size=(500, dim - 16))] @ basis.T
    full, mean = encoded(rows, np.zeros(dim))
    head = as_head(full, mean, np.float32(basis[:, :16]), Workers())
    assert (
        head.terms[:, TAIL]
        >= np.linalg.norm(full.rows.precise(slice(None)) @ basis[:, 16:], axis=1)
    ).all()


@pytest.mark.parametrize("dim", [3, 384, 16_384])
def test_the_bound_covers_float32_rounding_where_codes_have_no_error(dim):
    rng = np.random.default_rng(0)
    for _ in range(30):
        full, _ = encoded(np.full(dim, rng.random()) * (1 + rng.random((6, 1))))
        assert (every_value(full) >= every_value(full.floats())).all()


@pytest.mark.parametrize("dim", [64, 384])
def test_margins_cover_the_worst_direction_of_each_rounding_error(dim):
    full, _ = encoded(np.random.default_rng(0).normal(size=(2000, dim)), np.zeros(dim))
    rows = full.rows.precise(slice(None))
    errors = np.linalg.norm(rows - full.words[:, :dim] * full.terms[:, SCALE, None], axis=1)
    # Against a row like itself, whose error points along it.
    assert (2 * (full.terms[:, OFFSET] - full.shared) >= 2 * errors + errors**2 - 1e-7).all()
