"""Points that float32 holds exactly take half the room, and give the same distances."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearstat import KDTree, KNNDensity, KNNRegressor, LocalLinearRegressor
from reference import distances_between


@pytest.mark.parametrize("d", [1, 3, 20])
def test_distances_are_those_of_float64(strategy, rng, d):
    X = (1000 + rng.normal(size=(900, d))).astype(np.float32)
    for Q in (X[:200] + np.float32(0.01), 1000 + rng.normal(size=(200, d))):
        distances, rows = KDTree(X).query(Q, 6)
        assert_array_equal(rows, np.argsort(distances_between(Q, X), kind="stable")[:, :6])
        assert_array_equal(distances, np.sort(distances_between(Q, X))[:, :6])


@pytest.mark.parametrize("d", [1, 3, 20])
def test_the_tree_and_its_pickle_are_smaller(rng, d):
    wide = rng.normal(size=(5000, d))
    narrow = wide.astype(np.float32)
    for points in (narrow, narrow.astype(float)):
        tree = KDTree(points)
        assert KDTree(wide).nbytes - tree.nbytes > 0.9 * narrow.nbytes
        assert len(pickle.dumps(tree)) < 1.1 * narrow.nbytes
        assert_array_equal(pickle.loads(pickle.dumps(tree)).query(wide, 2), tree.query(wide, 2))


@pytest.mark.parametrize("value", [1 + 2.0**-24, 2.0**-150, 2.0**128])
def test_one_value_that_float32_cannot_hold_is_kept(value):
    X = np.zeros((400_000, 2))
    X[-1, -1] = value
    assert KDTree(X).query([[0, value]])[1] == 399_999
    assert KDTree(X).query([[0, value]])[0] == 0


def test_no_float64_copy_is_made(rng):
    X = rng.normal(size=(4000, 50)).astype(np.float32)
    KNNRegressor(3).fit(X, X[:, 0]).predict(X[:9])
    tracemalloc.start()
    KDTree(X).query(X)
    KNNRegressor(3).fit(X, X[:, 0]).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes


@pytest.mark.parametrize(
    "space",
    [{}, {"period": 3}, {"metric": "cosine"}, {"metric": [1, 0.3]}, {"metric": [[1, 0.3], [0, 1]]}],
)
def test_estimates_do_not_depend_on_the_type(rng, space):
    X, y = rng.normal(size=(300, 2)).astype(np.float32), rng.normal(size=300)
    results = [
        [
            *KNNRegressor(**space).fit(points, y, np.arange(300) % 3).predict_interval(points),
            *KNNRegressor(**space).fit(points, y).predict_interval(points),
            LocalLinearRegressor(**space).fit(points, y).predict(points),
            KNNDensity(**space).fit(points).score_samples(points),
        ]
        for points in (X, X.astype(float), np.asfortranarray(X), X.astype(">f4"))
    ]
    for other in results[1:]:
        assert_array_equal(other, results[0])


@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_a_bad_value_is_named(bad):
    X = np.zeros((5, 2), np.float32)
    tree = KDTree(X)
    X[3, 1] = bad
    for call in (KDTree, tree.query):
        with pytest.raises(ValueError, match="row 3, column 1"):
            call(X)
