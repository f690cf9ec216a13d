"""The four queries against brute force, under every instruction set and strategy."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearstat import KDTree
from reference import KINDS, METRICS, ranked, sample


def assert_nearest(tree, Q, expected, ks):
    distances, rows = expected
    for k in ks:
        found = tree.query(Q, k)
        assert np.array_equal(found[1], rows[:, :k]), k
        assert np.array_equal(found[0], distances[:, :k]), k
        assert np.array_equal(tree.kth_distance(Q, k), distances[:, k - 1]), k


@cache
def case(kind, n, d, metric):
    X = sample(kind, n, d)
    near = sample(kind, 100, d, 1)
    Q = np.vstack([near, near[:20] + 0.5, X[:4], X[:4] * 30 + 1e4])
    return X, Q, ranked(X, Q, metric)


@pytest.mark.parametrize("d", [1, 2, 3, 6, 33])
def test_every_strategy(isa, strategy, d):
    for kind in KINDS:
        for metric in METRICS:
            X, Q, expected = case(kind, 1500, d, metric)
            assert_nearest(KDTree(X, metric=metric), Q, expected, [1, 2, 7, 33, 300, 1500])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("d", [1, 2, 9])
def test_many_tiles_and_dense_queries(isa, strategy, kind, d):
    X, Q, expected = case(kind, 20_000, d, "euclidean")
    dense = np.tile(Q, (8, 1))
    assert_nearest(KDTree(X), dense, [np.tile(t[:, :900], (8, 1)) for t in expected], [3, 900])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", ["lattice", "decimal", "repeated"])
def test_every_dimension_and_every_k(kind, metric):
    for d in range(1, 101):
        X, Q = sample(kind, 210, d), sample(kind, 12, d, 1)
        ks = range(1, 211) if d % 20 == 2 else [1, d, 2 * d + 9, 210]
        assert_nearest(KDTree(X, metric=metric), Q, ranked(X, Q, metric), ks)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("d", [1, 2, 12])
def test_rows_left_out(isa, strategy, kind, d):
    X = sample(kind, 500, d)
    assert_nearest(KDTree(X), None, ranked(X), [1, 10, 150, 499])


@pytest.mark.parametrize("d", [1, 2, 5])
def test_ladder_in_any_order(strategy, d):
    X, Q, (distances, _) = case("decimal", 20_000, d, "euclidean")
    ks = [4000, 1, 17, 17, 600, 2, 20_000]
    assert_array_equal(KDTree(X).kth_distance(Q, ks), distances[:, np.array(ks) - 1])


@pytest.mark.parametrize("closed", [True, False])
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("d", [1, 2, 7])
def test_radius_queries(isa, d, metric, closed):
    for kind in KINDS:
        X = sample(kind, 400, d)
        tree = KDTree(X, metric=metric)
        for Q in (sample(kind, 60, d, 1), None):
            distances, rows = ranked(X, Q, metric)
            edges = distances[np.arange(len(rows)), np.arange(len(rows)) * 7 % 399]
            for r in (edges, 0, 0.3, 1, np.inf):
                reach = np.reshape(r, (-1, 1))
                inside = distances <= reach if closed else distances < reach
                assert_array_equal(tree.count_within(Q, r, closed=closed), inside.sum(axis=1))
                found = tree.query_radius(Q, r, closed=closed)
                assert_array_equal(found[0], distances[inside])
                assert_array_equal(found[1], rows[inside])
                assert_array_equal(found[2], np.append(0, inside.sum(axis=1).cumsum()))


@pytest.mark.parametrize("p", [1, 1.5, 2, 3, np.inf])
def test_minkowski(isa, strategy, p):
    for kind in ("normal", "lattice"):
        X, Q = sample(kind, 700, 3), sample(kind, 70, 3, 1)
        distances, rows = ranked(X, Q, "minkowski", p=p)
        tree = KDTree(X, metric="minkowski", p=p)
        assert_array_equal(tree.query(Q, 200)[1], rows[:, :200])
        assert_allclose(tree.kth_distance(Q, 200), distances[:, 199], rtol=1e-14)


def test_matrix_metric_far_from_the_origin():
    A = np.array([[2.0, 1, 0], [0, 1, -3], [1, 0, 1]])
    X, Q = sample("lattice", 300, 3), sample("lattice", 40, 3, 1) + 0.5
    assert_nearest(KDTree(X + 2.0**50, metric=A), Q + 2.0**50, ranked(X @ A.T, Q @ A.T), [1, 50])


@pytest.mark.parametrize("power", [-900, -530, 520, 900])
@pytest.mark.parametrize("d", [1, 3, 20])
def test_scaling_by_a_power_of_two_changes_no_rank(isa, strategy, power, d):
    X, Q = sample("decimal", 600, d), sample("decimal", 64, d, 1)
    distances, rows = ranked(X, Q)
    scale = 2.0**power
    assert_nearest(KDTree(X * scale), Q * scale, (distances * scale, rows), [1, 200])


def test_tiny_gaps_beside_huge_values(strategy):
    X = np.array([[1e250, 0], [0, 3e-250], [0, 1e-250], [4e-250, 0], [1, 1]])
    distances, rows = KDTree(X).query([[0, 0]], 5)
    assert_array_equal(rows, [[2, 1, 3, 4, 0]])
    assert_allclose(distances, [[1e-250, 3e-250, 4e-250, 2**0.5, 1e250]], rtol=1e-15)


@pytest.mark.parametrize("metric", METRICS)
def test_distances_past_the_largest_float_tie_at_infinity(strategy, metric):
    X = np.random.default_rng(0).choice([-1.7e308, 1.7e308], (300, 2))
    distances, rows = KDTree(X, metric=metric).query(X[:70], 250)
    far = (X[:70, None] != X).any(axis=2)
    assert_array_equal(rows, np.argsort(far, axis=1, kind="stable")[:, :250])
    assert np.isinf(distances[:, -1]).all()


@pytest.mark.parametrize("layout", ["offset", "clusters", "outliers", "thin", "one-hot", "sphere"])
def test_filter_keeps_every_neighbour(isa, strategy, layout):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5100, 41))
    if layout == "offset":
        X += 1e12
    elif layout == "clusters":
        X = X * 1e-4 + 1e7 * rng.normal(size=(30, 41))[rng.integers(0, 30, len(X))]
    elif layout == "outliers":
        X[::50] *= 10.0 ** rng.integers(-100, 100, (102, 1))
    elif layout == "thin":
        X[:, 0] = 1e9 * rng.integers(0, 3, len(X))
    elif layout == "one-hot":
        X = np.eye(41)[rng.integers(0, 41, len(X))]
    else:
        X[:100] *= 1e-9
        X[100:] /= np.linalg.norm(X[100:], axis=1, keepdims=True)
    X, Q = X[100:], X[:100]
    assert_nearest(KDTree(X), Q, ranked(X, Q), [1, 12, 400])


def test_thread_count_and_batch_change_nothing():
    X, Q = sample("decimal", 150_000, 3), sample("decimal", 20_000, 3, 1)
    expected = ranked(X, Q[:30])[1][:, :9]
    results = [KDTree(X, n_jobs=n_jobs).query(Q, 9)[1] for n_jobs in (1, 2, 7, -1)]
    for rows in results:
        assert_array_equal(rows, results[0])
    assert_array_equal(results[0][:30], expected)
    assert_array_equal(KDTree(X).query(Q[5:6], 9)[1], expected[5:6])


def test_no_queries():
    tree = KDTree(sample("normal", 9, 2))
    Q = np.empty((0, 2))
    assert tree.query(Q, 3)[1].shape == (0, 3)
    assert tree.kth_distance(Q, [1, 2]).shape == (0, 2)
    assert_array_equal(tree.query_radius(Q, 1)[2], [0])


@pytest.mark.parametrize("d", [1, 3, 40])
def test_index_size(d):
    tree = KDTree(sample("normal", 30_000, d))
    tree.query(sample("normal", 300, d, 1))
    assert tree.nbytes <= 30_000 * (16 * d + 24)


def test_a_ladder_over_one_value_computed_in_two_ways(strategy):
    tree = KDTree([5, 4.5] + [0.3] * 7 + [0.1 + 0.2] * 7)
    assert_array_equal(tree.kth_distance([5], [1, 2, 13]), [[0, 0.5, 4.7]])


@pytest.mark.parametrize("d", [2, 3, 20])
@pytest.mark.parametrize("extreme", [5e-324, 1e-200, 1e-140, 1e160, 1.7e308])
def test_a_few_extreme_values_among_ordinary_ones(isa, strategy, d, extreme):
    X = sample("lattice", 600, d)
    X[300:] = X[:300]
    X[::7, 0] = np.where(X[::7, 0] == 0, extreme * np.linspace(0.3, 1, 86), X[::7, 0])
    tree = KDTree(X)
    for Q in (X[250:400], None):
        distances, rows = ranked(X, Q)
        assert_nearest(tree, Q, (distances, rows), [1, 3, 200, 599])
        for r in (0, extreme / 2, 1, np.inf):
            assert_array_equal(tree.count_within(Q, r), (distances <= r).sum(axis=1))
