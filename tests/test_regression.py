from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from nearstat import KernelRegressor, KNNRegressor, weights
from reference import distances_between, ranked, regress, sample

CLOSE = {"rtol": 0, "atol": 1e-12}


def problem(kind, n=300, d=2):
    return sample(kind, n, d), sample("normal", n, 3, 5), sample(kind, 90, d, 1)


@pytest.mark.parametrize("kind", ["normal", "decimal", "repeated"])
@pytest.mark.parametrize("d", [1, 2, 7])
def test_uniform_means_and_one_huge_response(isa, strategy, kind, d):
    X, y, Q = problem(kind, 1200, d)
    y[11, 0] = 1e300
    for queries in (np.vstack([Q, Q + 1e3]), None):
        rows = ranked(X, queries)[1]
        for k in (1, 9, 250, 1199):
            values = y[rows[:, :k]]
            error = KNNRegressor(k).fit(X, y).predict(queries) - values.mean(axis=1)
            assert (np.abs(error) <= 1e-12 * np.abs(values).mean(axis=1)).all()


@pytest.mark.parametrize("options", [{}, {"weights": "triangular"}, {"ties": "average"}])
def test_sums_neither_overflow_nor_drift(options):
    X = sample("decimal", 300_000, 2)
    for value in (0.1, 1.7e308, 1e-300):
        model = KNNRegressor(250_000, **options).fit(X, np.full(len(X), value))
        assert_allclose(model.predict(X[:3]), value, rtol=1e-13)


@pytest.mark.parametrize("options", [{}, {"weights": "optimal"}])
def test_sums_are_identical_for_every_thread_count(options):
    X, y = sample("normal", 60_000, 2), sample("normal", 60_000, 1, 1)
    found = [KNNRegressor(400, n_jobs=n, **options).fit(X, y).predict(X[:9000]) for n in (1, 2, 5)]
    assert_array_equal(found[1:], [found[0]] * 2)


@pytest.mark.parametrize("ties", ["index", "average"])
@pytest.mark.parametrize("kind", ["normal", "lattice", "repeated"])
@pytest.mark.parametrize(
    ("given", "vector"),
    [
        ("uniform", np.ones(12)),
        ("triangular", np.arange(12, 0, -1)),
        ("optimal", weights.optimal(12, 2)),
        ("debiased", weights.debiased(12, 2)),
        (lambda k, d: np.arange(k) / 66, np.arange(12)),
        ([1.5, 0, -0.5], [1.5, 0, -0.5]),
        (weights.quadratic(299), weights.quadratic(299)),
    ],
)
def test_rank_weights(given, vector, kind, ties):
    X, y, Q = problem(kind)
    model = KNNRegressor(12, weights=given, ties=ties).fit(X, y)
    assert model.n_neighbors_ == len(vector)
    for queries in (Q, None):
        assert_allclose(model.predict(queries), regress(X, y, queries, vector, ties), **CLOSE)


@pytest.mark.parametrize("ties", ["index", "average"])
@pytest.mark.parametrize("kind", ["normal", "decimal", "lattice"])
@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ({"kernel": "epanechnikov"}, lambda u: 1 - u**2),
        ({"kernel": "tricube"}, lambda u: (1 - u**3) ** 3),
        ({"kernel": lambda u: np.exp(-u)}, lambda u: np.exp(-u)),
        ({"kernel": lambda u: 1.0 if u < 0.5 else 0.0}, lambda u: 1.0 * (u < 0.5)),
        ({"weights": "distance"}, None),
    ],
)
def test_weights_by_distance(options, shape, kind, ties):
    X, y, Q = problem(kind)
    r = ranked(X, Q)[0][:, :25]
    with np.errstate(all="ignore"):
        table = (
            shape(np.nan_to_num(r / r[:, -1:], nan=1))
            if shape
            else np.where(r[:, :1], 1 / r, r == 0)
        )
    table[table.sum(axis=1) == 0] = 1
    found = KNNRegressor(25, ties=ties, **options).fit(X, y).predict(Q)
    assert_allclose(found, regress(X, y, Q, table, ties), **CLOSE)


def test_inverse_distance_at_distance_zero():
    assert KNNRegressor(3, weights="distance").fit([[0], [1], [3]], [5, 6, 7]).predict([[0]]) == 5


@pytest.mark.parametrize("vector", [[1.0], [0.5, 0.5], [0.6, 0.3, 0.1], [0.4, 0.3, 0.2, 0.1]])
def test_averaged_ties_are_the_mean_over_all_row_orders(vector):
    X, y = np.array([[0.0], [2], [2], [0], [1], [4]]), np.array([1.0, 2, 4, 8, 16, 32])
    Q = np.array([[0.0], [1], [1.5], [3]])
    mean = np.mean([regress(X[[*o]], y[[*o]], Q, vector) for o in permutations(range(6))], axis=0)
    assert_allclose(KNNRegressor(weights=vector, ties="average").fit(X, y).predict(Q), mean)


@pytest.mark.parametrize("scale", [1, 1e200, 1e-200])
def test_standard_error_and_interval(scale):
    X, y, Q = problem("decimal")
    y = y + 1e4
    model = KNNRegressor(20, weights="optimal").fit(X, y * scale)
    spread = y[ranked(X, Q)[1][:, :20]].std(axis=1, ddof=1)
    estimate, error = model.predict(Q, return_std=True)
    assert_array_equal(estimate, model.predict(Q))
    assert_allclose(error / scale, spread * np.linalg.norm(weights.optimal(20, 2)), rtol=1e-9)

    debiased = weights.debiased(20, 2)
    reach = stats.t(19).ppf(0.95) * spread * np.linalg.norm(debiased)
    centre = regress(X, y, Q, debiased)
    assert_allclose(
        np.divide(model.predict_interval(Q, 0.9), scale), [centre - reach, centre + reach]
    )


def smooth(X):
    return np.sin(X.sum(axis=1) * 1.5 / X.shape[1] ** 0.5) + 0.2 * X[:, 0] ** 2


@pytest.mark.parametrize("d", [1, 2, 3, 4])
def test_default_is_near_the_best_k_and_intervals_cover(d):
    rng = np.random.default_rng(d)
    ratios, covered, gains = [], [], []
    for _ in range(12):
        X, Q = rng.normal(size=(3000, d)), rng.normal(size=(1000, d))
        y, truth = smooth(X) + 0.7 * rng.normal(size=len(X)), smooth(Q)
        model = KNNRegressor().fit(X, y)
        nearest = y[model.kneighbors(Q, 400, return_distance=False)]
        uniform, optimal = (
            min(np.mean((nearest[:, :k] @ shape(k) - truth) ** 2) for k in range(2, 400, 3))
            for shape in (weights.uniform, lambda k: weights.optimal(k, d))
        )
        ratios.append(np.mean((model.predict(Q) - truth) ** 2) / uniform)
        gains.append(optimal / uniform)
        lower, upper = model.predict_interval(Q)
        covered.append(np.mean((lower <= truth) & (truth <= upper)))
    assert np.mean(ratios) < 1.25
    assert 0.92 < np.mean(covered) < 0.98
    assert np.mean(gains) < 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [0.5, 0.4]}, "sum to one, not to 0.9"),
        ({"weights": [0.5, np.nan]}, "NaN"),
        ({"weights": np.full(400, 1 / 400)}, "too large"),
        ({"weights": "gaussian"}, "'optimal'"),
        ({"weights": lambda k, d: [1.0]}, "must return 5"),
        ({"weights": "optimal", "kernel": "tricube"}, "either"),
        ({"kernel": lambda u: u - 0.5}, "0 or more"),
        ({"ties": "random"}, "'average'"),
    ],
)
def test_bad_weights(options, message):
    X, y, Q = problem("normal")
    with pytest.raises(ValueError, match=message):
        KNNRegressor(5, **options).fit(X, y).predict(Q)


WINDOWS = {
    "naive": lambda u: 1.0 * (u <= 1),
    "epanechnikov": lambda u: np.maximum(1 - u**2, 0),
    "gaussian": lambda u: np.exp(-(u**2) / 2),
}


@pytest.mark.parametrize("kernel", WINDOWS)
@pytest.mark.parametrize(("kind", "d"), [("normal", 1), ("normal", 3), ("lattice", 5)])
def test_kernel_regression(isa, kernel, kind, d):
    X, y, Q = problem(kind, d=d)
    model = KernelRegressor(1.0, kernel=kernel).fit(X, y)
    for queries in (Q * 2, None):
        allowed = 1 - np.eye(len(X)) if queries is None else np.ones((len(Q), len(X)))
        distances = np.where(
            allowed, distances_between(X if queries is None else queries, X), np.inf
        )
        table = WINDOWS[kernel](distances)
        nearest = distances == distances.min(axis=1, keepdims=True)
        table = np.where(table.any(axis=1, keepdims=True), table, nearest)
        assert_allclose(model.predict(queries), table @ y / table.sum(axis=1)[:, None], **CLOSE)


@pytest.mark.parametrize("kind", ["normal", "lattice", "repeated"])
def test_a_function_as_the_kernel(kind):
    X, y, Q = problem(kind)
    distances = distances_between(Q, X)
    table = np.where(distances <= 2, 1.5 - distances / 2, 0)
    model = KernelRegressor(2, kernel=lambda u: 1.5 - u).fit(X, y)
    near = table.any(axis=1)
    assert_allclose(model.predict(Q)[near], table[near] @ y / table[near].sum(1)[:, None], **CLOSE)
    assert_allclose(model.predict([[1e3, 0]]), KernelRegressor(2).fit(X, y).predict([[1e3, 0]]))
    chosen = [
        KernelRegressor(kernel=kernel).fit(X, y).bandwidth_
        for kernel in ("epanechnikov", lambda u: 1 - u * u)
    ]
    assert chosen[0] == chosen[1]
    with pytest.raises(ValueError, match="finite weights of 0 or more"):
        KernelRegressor(2, kernel=lambda u: u - 1).fit(X, y).predict(Q)


def test_gaussian_far_from_the_data_takes_the_nearest():
    assert KernelRegressor(0.01, kernel="gaussian").fit([[0], [1]], [3, 4]).predict([[50]]) == 4


@pytest.mark.parametrize("kernel", WINDOWS)
@pytest.mark.parametrize("decimals", [0, 9])
def test_chosen_bandwidth_is_near_the_best(kernel, decimals):
    X = sample("normal", 1500, 2).round(decimals)
    y = smooth(X) + sample("normal", 1500, 1, 1)[:, 0] / 2
    risks = [
        np.mean((KernelRegressor(h, kernel=kernel).fit(X, y).predict() - y) ** 2)
        for h in ("auto", *np.geomspace(0.05, 3, 15))
    ]
    assert risks[0] < 1.02 * min(risks)
