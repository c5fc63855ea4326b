"""`dedupe` against a plain greedy loop in float64."""

import h5py
import numpy as np
import pytest

import simcore
from simcore import deduplication
from simcore.deduplication import dedupe_at


def unit(x):
    x = np.asarray(x, np.float64)
    return x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-300)


def greedy(x, threshold, against=None):
    """For each row: its partner, their score, and whether the partner is in `against`."""
    x, kept, answer = unit(x), [], []
    others = x[:0] if against is None else unit(against)
    for row, vector in enumerate(x):
        outer, inner = others @ vector, x[kept] @ vector
        if outer.max(initial=-2) >= threshold:
            answer.append((outer.argmax(), outer.max(), True))
        elif inner.max(initial=-2) >= threshold:
            answer.append((kept[inner.argmax()], inner.max(), False))
        else:
            answer.append((-1, -1, False))
            kept.append(row)
    return zip(*answer, strict=True)


def assert_greedy(found, x, against=None):
    partners, scores, in_against = greedy(x, found.threshold, against)
    np.testing.assert_array_equal(found.duplicate_of, partners)
    np.testing.assert_allclose(found.scores, scores, atol=1e-5)
    np.testing.assert_array_equal(found.in_against, in_against)


def crowded(rows, seed):
    """Few dimensions, so that chains are long; with identical rows and a zero row."""
    x = np.random.default_rng(seed).normal(size=(rows, 5)).astype(np.float32)
    x[rows // 2 :: 7], x[9] = x[3], 0
    return x


@pytest.fixture(params=["one search", "in halves"])
def route(request, monkeypatch):
    if request.param == "in halves":
        monkeypatch.setattr(deduplication, "FEW_PAIRS", 100)


@pytest.fixture
def searches(monkeypatch):
    """How many pairs each search listed."""
    counts = []

    def counted(*arguments, **options):
        counts.append(0)
        for batch in simcore.iter_pairs(*arguments, **options):
            counts[-1] += len(batch)
            yield batch

    monkeypatch.setattr(deduplication, "iter_pairs", counted)
    return counts


def test_a_removed_row_removes_no_other():
    angles = np.radians([0, 20, 40, 35])
    found = simcore.dedupe(np.stack([np.cos(angles), np.sin(angles)], axis=1), 0.9)
    assert (found.keep.tolist(), found.removed.tolist()) == ([0, 2], [1, 3])
    table = found.to_frame()
    assert (table.row.tolist(), table.duplicate_of.tolist()) == ([1, 3], [0, 2])
    np.testing.assert_allclose(table.score, np.cos(np.radians([20, 5])), atol=1e-6)


@pytest.mark.parametrize("against", [None, crowded(40, seed=2)], ids=["alone", "against"])
def test_it_agrees_with_a_greedy_loop(route, against):
    x, thresholds = crowded(600, seed=1), [0.9, 0.6, 0.97]
    answers = dedupe_at(x, thresholds, against=against)
    assert [answer.threshold for answer in answers] == thresholds
    for answer in answers:
        assert_greedy(answer, x, against)
        assert_greedy(simcore.dedupe(x, answer.threshold, against=against), x, against)


def test_a_source_on_disk_under_a_memory_cap(route, tmp_path):
    x, against = crowded(3000, seed=3), crowded(20, seed=4)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        found = simcore.dedupe(file.create_dataset("x", data=x), against=against, memory="20MB")
    assert_greedy(found, x, against)


def test_threshold_1_removes_the_identical_rows():
    found = simcore.dedupe(crowded(100, seed=0), 1)
    assert found.removed.tolist() == list(range(50, 100, 7))


def test_several_thresholds_take_one_search(searches):
    dedupe_at(crowded(600, seed=1), [0.85, 0.9, 0.95])
    assert len(searches) == 1


def test_near_identical_rows_do_not_need_their_pairs(searches):
    rng = np.random.default_rng(0)
    x = rng.normal(size=64) + rng.normal(size=(100_000, 64)) / 100
    x[:5000] = rng.normal(size=(5000, 64))
    found = simcore.dedupe(x)
    assert found.keep.tolist() == list(range(5001))
    assert (found.duplicate_of[5001:] == 5000).all()
    assert sum(searches) < 2_000_000


@pytest.mark.parametrize("rows", [0, 1])
def test_too_few_rows_to_repeat(rows):
    assert len(simcore.dedupe(np.ones((rows, 3))).keep) == rows
    assert len(simcore.dedupe(np.ones((rows, 3)), against=[]).keep) == rows
    assert len(simcore.dedupe(np.ones((rows, 3)), against=np.ones((2, 3))).keep) == 0


def test_mistakes_are_named(route):
    x = crowded(600, seed=1)
    with pytest.raises(ValueError, match="from -1 to 1"):
        simcore.dedupe(x, 90)
    with pytest.raises(ValueError, match="against has 4 dimensions"):
        simcore.dedupe(x, against=x[:, :4])
    with pytest.raises(TypeError, match="against="):
        simcore.dedupe(x, queries=x)
    x[555, 2] = np.nan
    with pytest.raises(ValueError, match="row 555 of vectors"):
        simcore.dedupe(x)
    with pytest.raises(ValueError, match="row 555 of against"):
        simcore.dedupe(x[:5], against=x)
