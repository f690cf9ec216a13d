"""Sparse rows, bit rows, given distances and changing rows. differential.py checks their search."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import neighbors
from sklearn.model_selection import cross_val_score

import nearstat
from nearstat import KDTree, KNNClassifier, KNNRegressor
from nearstat._search import changing
from reference import Neighbours, distance_table, sample


def words(rng, n, d):
    columns = (rng.zipf(1.3, (n, 6)) % d).ravel()
    return sp.csr_array((rng.integers(1, 3, 6 * n), columns, np.arange(0, 6 * n + 1, 6)), (n, d))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "jaccard"])
def test_sparse_rows_stay_sparse_and_unchanged(rng, metric):
    X = words(rng, 9000, 2**30)
    y, before = (X.indices.reshape(-1, 6) == 2).any(axis=1), X.indices.copy()
    tracemalloc.start()
    model = pickle.loads(pickle.dumps(KNNClassifier(metric=metric).fit(X[:2000], y[:2000])))
    tree = KDTree(X, metric=metric)
    assert tracemalloc.get_traced_memory()[1] < 5e7
    tracemalloc.stop()
    assert model.score(X[8000:], y[8000:]) > 0.8
    assert_array_equal(X.indices, before)
    assert tree.nbytes < 3 * 12 * X.nnz
    assert_array_equal(tree.query(X[-5:])[0], 0)


@pytest.mark.parametrize("metric", ["cosine", "hamming", "jaccard"])
@pytest.mark.parametrize("form", [sp.csr_array, np.asarray])
def test_many_rows_are_searched_in_pieces(rng, isa, metric, form):
    X = rng.random((9000, 70)) < 0.05
    expected = Neighbours.of(distance_table(1.0 * X, 1.0 * X[:9], {"metric": metric}))
    distances, rows = KDTree(form(X), metric=metric).query(X[:9], 40)
    assert_array_equal(rows, expected.rows[:, :40])
    assert_array_equal(distances, expected.distances[:, :40])


def test_automatic_fits_equal_the_dense_ones(rng):
    X, y = words(rng, 400, 300), rng.normal(size=400)
    sparse, dense = (KNNRegressor(metric="cosine").fit(form, y) for form in (X, X.toarray()))
    assert (sparse.n_neighbors_, sparse.ties_) == (dense.n_neighbors_, dense.ties_)
    assert_allclose(sparse.predict_interval(X[:9]), dense.predict_interval(X[:9]))
    assert nearstat.select_k(X[:300], y[:300], validation=(X[300:], y[300:])).k > 3


@pytest.mark.parametrize("kind", [sp.csr_array, sp.csc_matrix, sp.coo_array])
@pytest.mark.parametrize("call", [KDTree, KDTree(np.eye(30)).query, nearstat.entropy])
@pytest.mark.parametrize("index", [-1, 10**9])
def test_invalid_indices_are_refused(kind, call, index):
    X = kind(np.eye(30))
    (X.col if X.format == "coo" else X.indices)[3] = index
    with pytest.raises(ValueError, match="invalid indices"):
        call(X)


@pytest.mark.parametrize("metric", ["correlation", "seuclidean", "mahalanobis", "hamming"])
def test_further_metrics_are_scipys(rng, metric):
    X, Q = (rng.normal(size=(n, 5)).round(1) @ np.tri(5) for n in (200, 20))
    fitted = {
        "seuclidean": {"V": X.var(axis=0, ddof=1)},
        "mahalanobis": {"VI": np.linalg.inv(np.cov(X.T))},
    }
    expected = np.sort(cdist(Q, X, metric, **fitted.get(metric, {})))[:, :7]
    tree = KDTree(X[:50], metric=metric)
    tree.insert(X[50:])
    for searched in (tree, pickle.loads(pickle.dumps(KDTree(X, metric=metric)))):
        assert_allclose(searched.query(Q, 7)[0], expected, atol=1e-12)


def test_given_distances(rng):
    X, Q, y = sample("lattice", 120, 3), sample("lattice", 30, 3, 1), rng.normal(size=120)
    weights, groups = rng.integers(0, 3, 120), np.arange(120) // 4
    direct = KNNRegressor(5, ties="average").fit(X, y, weights, groups)
    given = KNNRegressor(5, ties="average", metric="precomputed").fit(
        cdist(X, X), y, weights, groups
    )
    assert_allclose(given.predict(cdist(Q, X)), direct.predict(Q))
    assert_allclose(pickle.loads(pickle.dumps(given)).predict(None), direct.predict(None))
    graph = nearstat.KNNTransformer(6).fit(X)
    model = nearstat.NearestNeighbors(6, metric="precomputed").fit(graph.transform(X))
    assert_array_equal(model.kneighbors(graph.transform(Q)), KDTree(X).query(Q, 6))
    assert_array_equal(model.kneighbors(None), KDTree(X).query(None, 6))
    with pytest.raises(ValueError, match="too few distances"):
        model.kneighbors(graph.transform(Q), 9)
    assert cross_val_score(KNNRegressor(metric="precomputed"), cdist(X, X), X[:, 0]).min() > 0.8


def test_weights_of_distances_are_scikit_learns(rng):
    X, Q, y = rng.normal(size=(200, 3)), rng.normal(size=(30, 3)), rng.integers(0, 3, 200)

    def weigh(distances):
        return np.exp(-distances / distances.mean())

    theirs = neighbors.KNeighborsRegressor(7, weights=weigh).fit(X, y).predict(Q)
    assert_allclose(KNNRegressor(7, distance_weights=weigh).fit(X, y).predict(Q), theirs)
    theirs = neighbors.KNeighborsClassifier(7, weights=weigh).fit(X, y).predict_proba(Q)
    assert_allclose(KNNClassifier(7, distance_weights=weigh).fit(X, y).predict_proba(Q), theirs)
    assert_array_equal(KNNRegressor(7, distance_weights=np.reciprocal).fit(X, y).predict(X), y)


def test_partial_fit_equals_one_fit(rng):
    X, y = sample("lattice", 90, 2), rng.normal(size=90)
    labels = np.where(np.arange(90) < 60, rng.choice(["b", "c"], 90), "a")
    for kind, targets in ((KNNRegressor, y), (KNNClassifier, labels)):
        model = kind(4, ties="index")
        for part in np.split(np.arange(90), 3):
            model.partial_fit(X[part], targets[part])
        with pytest.raises(ValueError, match="rows"):
            model.partial_fit(X[:3], targets[:2])
        assert_array_equal(model.predict(None), kind(4, ties="index").fit(X, targets).predict(None))
    chosen = KNNRegressor().fit(X[:30], y[:30])
    assert chosen.n_neighbors_ == chosen.partial_fit(X, y).n_neighbors_


def test_a_change_that_fails_leaves_the_tree_as_it_was(monkeypatch):
    tree = KDTree(np.arange(10.0))
    tree.remove([3])
    for change, argument, message in [
        (tree.remove, [1, 3], "removed already"),
        (tree.remove, [1, 10], "never existed"),
        (tree.remove, [1, -1], "never existed"),
        (tree.remove, [1, 1], "twice"),
        (tree.remove, [1.0], "whole numbers"),
        (tree.insert, [[1, 2]], "2 columns"),
        (tree.insert, [1, np.nan], "NaN"),
        (lambda k: tree.query([0], k), 10, "too large"),
    ]:
        with pytest.raises(ValueError, match=message):
            change(argument)

    def run_out(*_):
        raise MemoryError

    monkeypatch.setattr(changing, "_merged", run_out)
    with pytest.raises(MemoryError):
        tree.insert(np.zeros(20))
    assert tree.query([0], 9)[1].tolist() == [[0, 1, 2, 4, 5, 6, 7, 8, 9]]
    assert tree.insert([5.5]).tolist() == [10]


def test_a_moving_window_takes_steady_memory(rng):
    tree, sizes = KDTree(rng.random((500, 2))), []
    for _ in range(300):
        tree.remove(tree.insert(rng.random((50, 2))) - 500)
        sizes.append(tree.nbytes)
    assert max(sizes) < 5 * KDTree(rng.random((500, 2))).nbytes


def test_other_threads_see_whole_changes():
    tree = KDTree(np.zeros((40, 2)))

    def change():
        for step in range(1, 150):
            tree.remove(tree.insert(np.full((40, 2), step)) - 40)

    with ThreadPoolExecutor(3) as pool:
        writer = pool.submit(change)
        found = list(pool.map(lambda _: tree.query(np.zeros((70, 2)), 40), range(300)))
    writer.result()
    for distances, rows in found:
        assert np.ptp(distances) == 0
        assert_array_equal(rows[0], rows[0, 0] // 40 * 40 + np.arange(40))


@pytest.mark.parametrize("label", [-1, 1, "most_frequent"])
@pytest.mark.filterwarnings("ignore:Outlier label")
def test_balls_are_scikit_learns_even_when_empty(rng, label):
    X, y = rng.normal(size=(200, 2)), rng.integers(0, 3, 200)
    Q = np.vstack([X[:3], 2 * rng.normal(size=(50, 2))])
    ours = nearstat.KernelClassifier(0.4, kernel="inverse", outlier_label=label).fit(X, y)
    theirs = neighbors.RadiusNeighborsClassifier(0.4, weights="distance", outlier_label=label).fit(
        X, y
    )
    assert_allclose(ours.predict_proba(Q), theirs.predict_proba(Q))
    assert_array_equal(ours.predict(Q), theirs.predict(Q))
