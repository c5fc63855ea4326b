"""Sparse graphs, and scikit-learn's reading of them."""

import numpy as np
import pytest

import simcore

pytest.importorskip("sklearn")

from sklearn.cluster import DBSCAN, SpectralClustering
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from simcore.sklearn import NeighborsTransformer

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.EfficiencyWarning")

X, LABELS = make_blobs(300, 16, centers=5, cluster_std=4, random_state=0)
WITH_COPIES = np.vstack([X, X[:20], X[:5]])


def stored(graph):
    cells = graph.tocoo()
    return dict(
        zip(zip(*map(np.ndarray.tolist, cells.coords), strict=True), cells.data, strict=True)
    )


@pytest.mark.parametrize("search", [simcore.top_k, simcore.pairs])
def test_each_option_stores_the_right_cells(search):
    found, scores = search(WITH_COPIES), simcore.matrix(WITH_COPIES)
    plain = found.to_sparse()
    assert plain.has_canonical_format
    assert plain.indices.dtype == plain.indptr.dtype == np.int32
    cells = set(stored(plain))
    mirrored, own = {(b, a) for a, b in cells}, {(a, a) for a in range(len(scores))}
    assert set(stored(found.to_sparse(include_self=True))) == cells | own

    graph = found.to_sparse(distances=True, symmetric=True)
    distances = stored(graph)
    assert graph.nnz == len(distances)
    assert set(distances) == cells | mirrored
    assert distances[0, 300] == distances[300, 0] == 0
    assert all(abs(1 - scores[cell] - distance) < 1e-5 for cell, distance in distances.items())
    assert all((np.diff(row) >= 0).all() for row in np.split(graph.data, graph.indptr))


def test_no_pairs_make_an_empty_graph():
    assert simcore.pairs(X, 1).to_sparse(distances=True, symmetric=True).nnz == 0


@pytest.mark.parametrize("option", ["symmetric", "include_self"])
def test_two_sets_have_no_symmetry(option):
    with pytest.raises(ValueError, match="queries"):
        simcore.top_k(X, queries=X[:9]).to_sparse(**{option: True})


def test_dbscan_finds_its_own_clusters():
    graph = simcore.pairs(WITH_COPIES, 0.85).to_sparse(
        distances=True, symmetric=True, include_self=True
    )
    found = DBSCAN(eps=0.15, min_samples=3, metric="precomputed").fit_predict(graph)
    expected = DBSCAN(eps=0.15, min_samples=3, metric="cosine").fit_predict(WITH_COPIES)
    assert expected.max() > 2
    np.testing.assert_array_equal(found, expected)


@pytest.mark.filterwarnings("ignore:Graph is not fully connected")
def test_spectral_clustering_takes_the_scores():
    graph = simcore.top_k(X).to_sparse(symmetric=True)
    found = SpectralClustering(5, affinity="precomputed", random_state=0).fit_predict(graph)
    assert adjusted_rand_score(found, LABELS) > 0.9


@parametrize_with_checks([NeighborsTransformer(), NeighborsTransformer(mode="connectivity")])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("n_neighbors", [1, 7])
def test_the_transformer_agrees_with_scikit_learns(mode, n_neighbors):
    ours = NeighborsTransformer(n_neighbors=n_neighbors, mode=mode)
    theirs = KNeighborsTransformer(n_neighbors=n_neighbors, mode=mode, metric="cosine")
    for step, rows in (("fit_transform", X[:200]), ("transform", X[200:])):
        found, expected = (getattr(each, step)(rows) for each in (ours, theirs))
        assert (type(found), found.shape) == (type(expected), expected.shape)
        np.testing.assert_array_equal(found.indices, expected.indices)
        np.testing.assert_allclose(found.data, expected.data, atol=1e-5)


def test_a_pipeline_predicts_as_a_plain_classifier():
    piped = make_pipeline(NeighborsTransformer(), KNeighborsClassifier(metric="precomputed"))
    found, expected = (
        classifier.fit(X[:200], LABELS[:200]).predict_proba(X[200:])
        for classifier in (piped, KNeighborsClassifier(metric="cosine"))
    )
    np.testing.assert_array_equal(found, expected)
