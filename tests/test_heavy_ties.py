"""The shortcuts for heavily tied rows and for more columns than rows, against brute force."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearstat as ns
from reference import Neighbours, distances_between, left_out_table, sample

N = 900
MASKS = {
    "alone": {},
    "groups": {"groups": np.arange(N) % 5},
    "window": {"window": 3},
    "both": {"groups": np.arange(N) % 7, "window": 2},
}


def table(rng, d=2):
    X = rng.integers(0, 2, (N, d)) + 1.0 * (rng.random((N, d)) < 0.01)
    return X, X.sum(axis=1) + rng.normal(size=N).round(1)


def neighbours(X, mask):
    return Neighbours.of(distances_between(X, X), left_out_table(N, **mask))


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("mask", MASKS.values(), ids=MASKS)
def test_counts(rng, isa, mask, d):
    X, _ = table(rng, d)
    for radius in (0, 1, 9):
        expected = (neighbours(X, mask).distances <= radius).sum(axis=1)
        assert_array_equal(ns.KDTree(X).count_within(None, radius, **mask), expected)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("mask", MASKS.values(), ids=MASKS)
def test_means_and_quantiles_with_averaged_ties(rng, mask, weighted):
    (X, y), levels = table(rng), [0, 0.1, 0.5, 1]
    y[:3], masses = [-99, 99, -98], rng.uniform(1, 3, N) if weighted else np.ones(N)
    model = ns.KNNRegressor(9, ties="average", window=mask.get("window", 0))
    model.fit(X, y, masses, mask.get("groups"))
    near = neighbours(X, mask)
    weights = near.weights(9, 2, ties="average") * masses[near.rows]
    weights /= weights.sum(axis=1, keepdims=True)
    assert_allclose(model.predict(None), near.means(weights, y))
    found = model.predict_quantiles(None, levels)
    seen = np.where(weights > 0, y[near.rows], np.nan)
    assert_array_equal(found[:, [0, 3]].T, [np.nanmin(seen, axis=1), np.nanmax(seen, axis=1)])
    for level, column in zip(levels[1:3], found.T[1:3], strict=True):
        assert ((weights * (y[near.rows] <= column[:, None])).sum(axis=1) > level - 1e-9).all()
        assert ((weights * (y[near.rows] < column[:, None])).sum(axis=1) < level - 1e-14).all()


@pytest.mark.parametrize("d", [1, 3])
def test_risks_of_large_k_with_averaged_ties(rng, strategy, d):
    (X, y), ks = table(rng, d), [1, 5, 130, 300, 301, 800]
    near, options = neighbours(X, {}), {"candidates": ks, "ties": "average", "copies": "keep"}
    weights = [near.weights(k, d, ties="average") for k in ks]
    risks = [np.mean((near.means(w, y) - y) ** 2) for w in weights]
    assert_allclose(ns.select_k(X, y, **options).risk, risks)
    model = ns.KNNRegressor(300, ties="average").fit(X, y)
    assert_allclose(model.predict(None), near.means(weights[3], y))
    codes = np.digitize(y, [0, 1])
    briers = [np.sum((near.shares(w, codes) - np.eye(3)[codes]) ** 2) / N for w in weights]
    model = ns.KNNClassifier(300, ties="average").fit(X, codes)
    assert_allclose(model.predict_proba(None), near.shares(weights[3], codes))
    assert_allclose(ns.select_k(X, codes, loss="brier", **options).risk, briers)


@pytest.mark.parametrize("kind", ["normal", "repeated"])
@pytest.mark.parametrize("k", [1, 8, 25])
def test_a_plane_in_more_columns_than_neighbours(kind, k):
    X, Q, y = sample(kind, 30, 40), sample("normal", 5, 40, 1), sample("normal", 30, 1, 2)[:, 0]
    model = ns.LocalLinearRegressor(k, ridge=0.3, ties="index").fit(X, y)
    near = Neighbours.of(distances_between(Q, X))
    for q, distances, rows in zip(Q, *(part[:, :k] for part in near), strict=True):
        w = (1 - (distances / distances[-1] / 1.05) ** 3) ** 3
        w /= w.sum()
        centred = X[rows] - X[rows[0]] - w @ (X[rows] - X[rows[0]])
        moments = centred.T * w @ centred
        penalty = (0.3 * np.trace(moments) / 40 or 1) * np.eye(40)
        slopes = np.linalg.solve(moments + penalty, centred.T * w @ y[rows])
        value = np.clip(w @ y[rows] + (q - w @ X[rows]) @ slopes, y[rows].min(), y[rows].max())
        assert_allclose(model.predict([q]), value, atol=1e-9)
        assert_allclose(model.predict_gradient([q])[0], slopes, atol=1e-9)
