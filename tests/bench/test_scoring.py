from types import SimpleNamespace

import numpy as np
import pytest

from simcore.bench import truth
from simcore.bench.scoring import score
from simcore.bench.statistics import is_tight, median_interval
from simcore.corpus.synthetic import synthetic


def cosines(vectors, queries=None):
    def unit(rows):
        return rows / np.linalg.norm(rows.astype(float), axis=1, keepdims=True)

    scores = unit(vectors if queries is None else queries) @ unit(vectors).T
    if queries is None:
        np.fill_diagonal(scores, -np.inf)
    return scores


def neighbors(scores, k):
    ids = np.argsort(-scores, axis=1)[:, :k]
    return SimpleNamespace(ids=ids, scores=np.take_along_axis(scores, ids, axis=1))


def pairs(left, right, scores):
    return SimpleNamespace(left=left, right=right, scores=scores[left, right])


@pytest.mark.parametrize("with_queries", [False, True])
def test_truth_across_tiles_matches_a_full_sort(with_queries):
    vectors = synthetic(2500, dim=8)
    queries = synthetic(70, dim=8, seed=1) if with_queries else None
    scores = cosines(vectors, queries)
    top = truth.exact("top-k", vectors, queries, k=7)
    np.testing.assert_allclose(top.target, np.sort(scores, axis=1)[:, -7], atol=1e-12)
    close = truth.exact("pairs", vectors, queries, threshold=0.8)
    np.testing.assert_array_equal(close.target, (scores > 0.8 + 1e-5).sum(axis=1))


def test_truth_ignores_magnitude_and_scores_a_zero_row_zero(vectors):
    scaled = vectors.astype(float) * np.logspace(-300, 300, len(vectors))[:, None]
    expected = truth.exact("top-k", vectors).target
    np.testing.assert_allclose(truth.exact("top-k", scaled).target, expected)
    scaled[0] = 0
    assert truth.exact("top-k", scaled).target[0] == 0


def test_truth_is_cached_by_content_and_survives_damage(vectors, tmp_path, monkeypatch):
    monkeypatch.setenv("SIMCORE_CACHE", str(tmp_path))
    first = truth.exact("top-k", vectors).target
    (stored,) = (tmp_path / "truth").iterdir()
    with monkeypatch.context() as patch:
        patch.setattr(truth, "cosine_tiles", None)
        np.testing.assert_array_equal(truth.exact("top-k", vectors.copy()).target, first)
    stored.write_bytes(stored.read_bytes()[:-40])
    np.testing.assert_array_equal(truth.exact("top-k", vectors).target, first)
    vectors[5] = vectors[6]
    assert truth.exact("top-k", vectors).target[5] != first[5]


def test_any_of_the_tied_rows_is_right():
    vectors = np.ones((6, 3))
    ids = (np.arange(6)[:, None] + [3, 4]) % 6
    answer = SimpleNamespace(ids=ids, scores=np.ones((6, 2)))
    assert score(answer, truth.exact("top-k", vectors, k=2), vectors).recall == 1


@pytest.mark.parametrize("wrong", [-1, 300, "itself", "the first again"])
def test_a_bad_id_earns_nothing(vectors, wrong):
    answer = neighbors(cosines(vectors), 4)
    answer.ids[:, 3] = {"itself": np.arange(300), "the first again": answer.ids[:, 0]}.get(
        wrong, wrong
    )
    assert score(answer, truth.exact("top-k", vectors, k=4), vectors).recall == 0.75


def test_more_than_k_guesses_are_refused(vectors):
    with pytest.raises(ValueError, match="shape"):
        score(neighbors(cosines(vectors), 20), truth.exact("top-k", vectors, k=4), vectors)


def test_the_sampling_error_covers_the_real_recall():
    vectors = synthetic(1000, dim=16)
    whole, sampled = (truth.exact("top-k", vectors, sample=rows) for rows in (1000, 150))
    scores, covered = cosines(vectors), 0
    for seed in range(20):
        answer = neighbors(scores + np.random.default_rng(seed).normal(0, 0.05, scores.shape), 10)
        real, estimate = score(answer, whole, vectors), score(answer, sampled, vectors)
        assert real.recall_error == 0 < estimate.recall_error < 0.04
        covered += abs(real.recall - estimate.recall) <= estimate.recall_error
    assert covered >= 17


def test_pairs_recall_and_precision(vectors):
    scores = cosines(vectors)
    exact = truth.exact("pairs", vectors, threshold=0.7)
    left, right = np.nonzero(np.triu(scores >= 0.7, 1))

    def marks(left, right):
        quality = score(pairs(left, right, scores), exact, vectors)
        return quality.recall, quality.precision

    assert marks(left, right) == (1, 1)
    assert marks(left[:10], right[:10]) == (10 / len(left), 1)
    assert marks(np.r_[left, right], np.r_[right, left]) == (1, 0.5)
    assert marks(*np.triu_indices(300, 1)) == (1, len(left) / (300 * 299 / 2))
    assert marks(np.arange(300), np.arange(300)) == (0, 0)


def test_pairs_at_the_threshold_count_neither_way():
    vectors = np.array([[1, 0], [0.6, 0.8], [-1, 0]])
    exact = truth.exact("pairs", vectors, threshold=0.6)
    for found in ([], [0]):
        left = np.array(found, int)
        quality = score(pairs(left, left + 1, cosines(vectors)), exact, vectors)
        assert (quality.recall, quality.precision) == (1, 1)


def test_a_matrix_is_marked_by_its_largest_error(vectors):
    answer = cosines(vectors, vectors)
    exact = truth.exact("matrix", vectors)
    answer[exact.rows[3], 7] += 0.25
    assert score(answer, exact, vectors).max_error == pytest.approx(0.25)
    answer[exact.rows[0], 0] = np.nan
    assert score(answer, exact, vectors).max_error == 2


def test_the_interval_of_a_median():
    assert median_interval([3, 1, 2]) == (1, 3)
    # The ranks in the standard table for 95%.
    assert median_interval(range(1, 10)) == (2, 8)
    assert median_interval(range(1, 16)) == (4, 12)
    assert is_tight([100, 101, 99, 102, 100])
    assert not is_tight([100, 100])
    assert not is_tight([100, 101, 99, 130, 100])
