import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

from nearstat import (
    FeatureSelector,
    KNNRegressor,
    LearnedScaler,
    LocalLinearClassifier,
    LocalLinearRegressor,
    _core,
)
from nearstat._search.runtime import Host
from reference import distances_between, left_out_table, sample


def least_squares(X, y, q, distances, k, ridge, ties, masses):
    order = np.argsort(distances, kind="stable")
    radius = distances[order[k - 1]]
    shares = np.isin(np.arange(len(X)), order[:k]).astype(float)
    if ties == "average":
        shares[distances == radius] = shares[distances == radius].mean()
    near = shares > 0
    w = (shares * masses)[near] * (1 - (distances[near] / (1.05 * radius or 1)) ** 3) ** 3
    w, Z, d = w / w.sum(), X[near] - q, X.shape[1]
    penalty = ridge * np.sum(w @ (Z - w @ Z) ** 2) / d
    if penalty < 1e-20:
        return np.r_[w @ y[near], np.zeros(d)]
    design = np.sqrt(w)[:, None] * np.column_stack([np.ones(len(Z)), Z])
    design = np.vstack([design, np.sqrt(penalty) * np.eye(d + 1)[1:]])
    fit = np.linalg.lstsq(design, np.r_[np.sqrt(w) * y[near], np.zeros(d)])[0]
    return np.r_[np.clip(fit[0], y[near].min(), y[near].max()), fit[1:]]


@pytest.mark.parametrize("kind", ["normal", "lattice"])
@pytest.mark.parametrize("ties", ["index", "average"])
@pytest.mark.parametrize(("d", "k", "ridge"), [(1, 5, 0.1), (3, 30, 1e-3), (6, 4, 1), (2, 1, 1)])
def test_fits_equal_weighted_least_squares(rng, kind, ties, d, k, ridge):
    X, Q = sample(kind, 150, d), sample(kind, 20, d, 1) + 0.5
    X = np.column_stack([X, 2 * X[:, 0], np.full(150, 7)])
    Q = np.column_stack([Q, 2 * Q[:, 0], np.full(20, 7)])
    y, masses, groups = X[:, 0] + rng.normal(size=150), rng.random(150) + 0.1, np.arange(150) % 30
    model = LocalLinearRegressor(k, ridge=ridge, ties=ties, window=2).fit(X, y, masses, groups)
    own = np.where(left_out_table(150, groups, 2), np.inf, distances_between(X, X))
    for queries, points, table in ((Q, Q, distances_between(Q, X)), (None, X, own)):
        fits = [
            least_squares(X, y, q, row, k, ridge, ties, masses)
            for q, row in zip(points, table, strict=True)
        ]
        found = np.column_stack([model.predict(queries), model.predict_gradient(queries)])
        assert_allclose(found, fits, atol=1e-8)


@pytest.mark.parametrize("space", [{}, {"metric": [2, 5]}, {"metric": [[2, 1], [0, 3]]}])
@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_a_plane_is_found_exactly(rng, space, unit):
    X, Q = rng.normal(size=(300, 2)), rng.normal(size=(9, 2)) / 3
    model = LocalLinearRegressor(20, ridge=0, **space).fit(X * unit, X @ [3, -1])
    assert_allclose(model.predict(Q * unit), Q @ [3, -1], atol=1e-7)
    assert_allclose(model.predict_gradient(Q * unit) * unit, [[3, -1]] * 9, rtol=1e-6)


def test_a_slope_across_the_edge_of_a_period(rng):
    x = rng.uniform(0, 2 * np.pi, (2000, 1))
    model = LocalLinearRegressor(30, ridge=0, period=2 * np.pi).fit(x, np.sin(x[:, 0]))
    assert model.predict_gradient([[0]]) == pytest.approx(1, abs=0.01)


def test_a_sorted_file_with_very_many_ties(rng):
    y = np.sort(rng.exponential(size=20_000))
    x = rng.integers(0, 2, (20_000, 1))
    assert LocalLinearRegressor(10).fit(x, y).predict([[0]]) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("d", [1, 3, 6])
def test_the_default_beats_the_mean_of_neighbours_and_its_intervals_cover(rng, d):
    X, Q = rng.uniform(-2, 2, (2, 3000, d))
    mean, truth = (np.sin(2 * P[:, 0]) + P.sum(axis=1) for P in (X, Q))
    y, new = mean + rng.normal(size=3000) / 2, truth + rng.normal(size=3000) / 2
    model, plain = LocalLinearRegressor().fit(X, y), KNNRegressor().fit(X, y)
    assert np.std(model.predict(Q) - truth) < np.std(plain.predict(Q) - truth)
    for target, values, most in (("mean", truth, 1), ("response", new, 0.98)):
        lower, upper = model.predict_interval(Q, target=target)
        assert 0.88 < np.mean((lower <= values) & (values <= upper)) <= most


def test_probabilities(rng):
    x = rng.random((4000, 1))
    model = LocalLinearClassifier().fit(x, np.where(rng.random(4000) < x[:, 0], "b", "a"))
    assert_allclose(model.predict_proba([[0.02], [0.7]]), [[0.98, 0.02], [0.3, 0.7]], atol=0.04)


@pytest.mark.parametrize("squares", [False, True])
def test_the_gradient_in_the_scales(rng, squares):
    X, y, masses = rng.normal(size=(60, 3)), rng.normal(size=(60, 2)), rng.random(60)
    rows, logs = rng.integers(0, 60, (60, 7)), rng.normal(size=4)

    def risk(logs):
        D = np.abs(X[rows] - X[:, None]) ** (1 + squares) @ np.exp(logs[:3])
        w = masses[rows] * np.exp(-np.exp(logs[3]) * D / D.mean(axis=1, keepdims=True))
        fits = np.einsum("ij,ijo->io", w / w.sum(axis=1, keepdims=True), y[rows])
        return np.average(np.sum((fits - y) ** 2, axis=1), weights=masses)

    slopes = [(risk(logs + step) - risk(logs - step)) / 2e-6 for step in 1e-6 * np.eye(4)]
    found = _core.soft_risk(X, y, masses, np.arange(60), rows, squares, list(logs), Host(1))
    assert_allclose(found, [*slopes, risk(logs)], atol=1e-7)


def test_scales_follow_the_signal_in_any_units_and_see_through_copies(rng):
    X = rng.normal(size=(800, 6))
    y, units = np.sin(2 * X[:, 0]) + rng.normal(size=800) / 4, 10.0 ** np.arange(-6, 12, 3)
    shares = LearnedScaler().fit(X, y).feature_importances_
    assert shares[0] > 0.5
    assert_allclose(LearnedScaler().fit(X * units, y).feature_importances_, shares, atol=1e-6)
    assert LearnedScaler().fit(np.tile(X, (3, 1)), np.tile(y, 3)).feature_importances_[0] > 0.5
    model = make_pipeline(LearnedScaler(), KNNRegressor()).fit(X * units, y)
    assert model[-1].selection_.risk.min() < 0.1


def test_scales_gain_little_from_noise_and_a_selector_selects(rng):
    X = rng.normal(size=(400, 8))
    shares = LearnedScaler().fit(X, rng.normal(size=400)).feature_importances_
    assert shares.max() < 0.3
    selector = FeatureSelector(2).fit(scale(X), X[:, 1] * X[:, 6])
    assert_array_equal(selector.transform(X), X[:, [1, 6]])
