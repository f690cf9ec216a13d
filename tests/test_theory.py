"""Each function against simulation, quadrature or numerical minimisation."""

from itertools import product

import numpy as np
import pytest
from scipy import integrate, stats

from nearstat import KDTree, KNNClassifier, KNNRegressor, select_k, theory, weights

approx = pytest.approx


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("d", "p"), [(1, 2), (2, 1), (3, 2), (4, 3), (3, np.inf)])
def test_unit_ball_volume(rng, d, p):
    inside = np.linalg.norm(rng.random((200_000, d)), p, axis=1) <= 1
    assert theory.unit_ball_volume(d, p) == approx(2**d * inside.mean(), rel=0.01)


def test_ball_mass_law(rng):
    squares = np.sort((rng.normal(size=(3000, 20, 2)) ** 2).sum(axis=2))[:, 3]
    assert stats.kstest(stats.chi2(2).cdf(squares), theory.ball_mass_law(4, 20).cdf).pvalue > 0.01


@pytest.mark.parametrize("d", [1, 2, 5])
def test_distance_bounds(rng, d):
    for X, k in product((rng.random((500, d)), rng.beta(0.1, 0.1, (500, d))), (1, 20)):
        assert 0 < np.mean(KDTree(X).kth_distance(None, k) ** 2) < theory.distance_bound(499, d, k)


def test_distance_limit(rng):
    n = 200_000
    integral = integrate.quad(lambda x: (2 * x) ** (1 / 3), 0, 1)[0]
    X = np.column_stack([np.sqrt(rng.random(n)), rng.random((n, 2))])
    measured = n ** (2 / 3) * np.mean(KDTree(X).kth_distance() ** 2)
    assert measured == approx(theory.distance_limit(3, integral), rel=0.04)


@pytest.mark.parametrize("d", [1, 2, 3])
def test_density_error_at_the_mode_of_a_normal(rng, d):
    n, f = 10**8, (2 * np.pi) ** (-d / 2)

    def errors(k):
        radii = stats.chi(d).ppf(stats.beta(k, n + 1 - k).ppf((np.arange(2000) + 0.5) / 2000))
        return k / (n * theory.unit_ball_volume(d) * radii**d) - f

    best = theory.best_density_k(n, d, f, -d * f)
    assert theory.density_bias(best, n, d, f, -d * f) == approx(errors(best).mean(), rel=0.03)
    assert theory.density_mse(best, n, d, f, -d * f) == approx(np.mean(errors(best) ** 2), rel=0.03)
    ks = np.geomspace(best / 3, best * 3, 61).astype(int)
    assert best == approx(min(ks, key=lambda k: np.mean(errors(k) ** 2)), rel=0.05)
    assert theory.best_density_k(50, d, f, 0) == 50


def test_regression_bias_and_variance(rng):
    n, x, v = 20_000, np.array([1.0, 0]), weights.optimal(1000, 2)
    means, noises = [], []
    for _ in range(300):
        X = rng.normal(size=(n, 2))
        nearest = X[np.argsort(((X - x) ** 2).sum(axis=1))[:1000]]
        means.append(v @ (nearest[:, 0] + 3 * nearest[:, 1] ** 2) - 1)
        noises.append(v @ rng.normal(0, 2, 1000))
    f = stats.norm.pdf(x).prod()
    assert theory.regression_bias(v, n, 2, f, laplacian=6, drift=-1) == approx(
        np.mean(means), rel=0.05
    )
    assert theory.regression_variance(v, 4) == approx(np.var(noises), rel=0.2)


@pytest.mark.parametrize("shape", ["uniform", "triangular"])
@pytest.mark.parametrize("d", [1, 4])
def test_best_regression_k(shape, d):
    def error(k):
        v = getattr(weights, shape)(k)
        return theory.regression_bias(v, 10**5, d, 0.3, 5, 1) ** 2 + theory.regression_variance(
            v, 2
        )

    best = min(np.geomspace(10, 50_000, 700).astype(int), key=error)
    assert theory.best_regression_k(10**5, d, 2, 0.3, 5, 1, weights=shape) == approx(best, rel=0.03)


def test_noiseless_error_and_best_k(rng):
    n, X, Q = 400_000, rng.random((400_000, 3)), rng.uniform(-0.3, 0.3, (4000, 3))
    rows = KDTree(X - 0.5).query(Q, 100)[1]
    offsets = X[rows] - 0.5 - Q[:, None]
    errors = (2 * offsets[:, :, 0] + 9 * offsets[:, :, 1] ** 2).mean(axis=1)
    assert theory.noiseless_mse(100, n, 3, 1, 2, 18) == approx(np.mean(errors**2), rel=0.06)
    for d in (1, 2, 3, 6):
        best = min(range(1, 3000), key=lambda k, d=d: theory.noiseless_mse(k, n, d, 1, 2, 18))
        assert theory.best_noiseless_k(n, d, 1, 2, 18) == approx(best, abs=1)


@pytest.mark.parametrize("d", [1, 2, 3, 6])
def test_rates_follow_from_the_best_k(d):
    def noisy(n):
        k = theory.best_regression_k(n, d, 1, 1, 50)
        return 1 / k + theory.regression_bias(weights.uniform(k), n, d, 1, 50) ** 2

    def noiseless(n):
        return theory.noiseless_mse(theory.best_noiseless_k(n, d, 1, 9, 1), n, d, 1, 9, 1)

    for error, rate in (
        (noisy, theory.regression_rate(d)),
        (noiseless, theory.regression_rate(d, False)),
    ):
        assert np.log10(error(10**8) / error(10**7)) / 2 == approx(rate, abs=0.01)


@pytest.mark.parametrize("d", [1, 3])
def test_l2_bound(rng, d):
    X, Q, v = rng.random((2000, d)), rng.random((2000, d)), weights.triangular(10)
    for slope in (0, 30):
        y = slope * X[:, 0] + rng.normal(size=2000)
        error = np.mean((KNNRegressor(weights=v).fit(X, y).predict(Q) - slope * Q[:, 0]) ** 2)
        bound = theory.l2_bound(v, 2000, d, slope, 1)
        assert error < bound if slope else error == approx(bound, rel=0.2)


def test_lipschitz_k_is_the_exact_floor():
    for n, d in product((1, 8, 999, 1000, 1024, 10**6, 10**15), (1, 2, 3, 4, 8)):
        k = theory.lipschitz_k(n, d)
        assert k ** (d + 2) <= n**2 < (k + 1) ** (d + 2)


def test_oracle_bounds(rng):
    def draw(n):
        x = rng.random((n, 1))
        return x, 2.0 * (rng.random(n) < x[:, 0]) - 1

    (X, y), Q, ks = draw(500), np.linspace(0, 1, 2000)[:, None], [1, 3, 10, 30, 100, 500]
    errors = {
        k: np.mean((KNNRegressor(k).fit(X, y).predict(Q) - (2 * Q[:, 0] - 1)) ** 2) for k in ks
    }
    best = min(errors.values())
    for m in (20, 5000):
        chosen = np.mean(
            [errors[select_k(X, y, candidates=ks, validation=draw(m)).k] for _ in range(30)]
        )
        assert chosen <= best + theory.oracle_bound(m, 6, 1)
        assert chosen <= theory.relative_oracle_bound(m, 6, 1, best)
    # With many rows they say something: they rule out the worst candidate.
    assert (
        max(best + theory.oracle_bound(m, 6, 1), theory.relative_oracle_bound(m, 6, 1, best))
        < errors[1]
    )


@pytest.mark.parametrize("k", [1, 3, 5])
def test_limit_error(rng, k):
    X = rng.random((100_000, 1))
    labels = rng.random(100_000) < X[:, 0] / 2
    measured = np.mean(KNNClassifier(k).fit(X, labels).predict() != labels)
    assert theory.limit_error(k, X / 2).mean() == approx(measured, abs=0.006)
    assert theory.limit_error(k + 1, 0.8) == approx(theory.limit_error(k, 0.2))


def test_limit_error_bounds():
    for k, p in product((1, 3, 101), np.linspace(0, 0.5, 51)):
        lower, upper = theory.limit_error_bounds(k, p)
        assert lower - 1e-12 <= theory.limit_error(k, p) <= upper + 1e-12


@pytest.mark.parametrize("d", [1, 2, 3])
def test_cones_bound_how_many_points_share_a_neighbour(rng, d):
    shared = np.bincount(KDTree(rng.random((50_000, d))).query()[1][:, 0]).max()
    assert 2 <= shared <= theory.cone_count_bound(d)


def test_exponential_bound(rng):
    n, Q = 20_000, np.linspace(0, 1, 1000)[:, None]
    excesses = []
    for _ in range(20):
        X = rng.random((n, 1))
        guess = KNNClassifier(201).fit(X, rng.random(n) < X[:, 0]).predict(Q)
        excesses.append(np.mean(np.abs(2 * Q[:, 0] - 1) * (guess != (Q[:, 0] > 0.5))))
    assert np.mean(np.array(excesses) >= 0.2) <= theory.exponential_bound(n, 1, 0.2) < 0.1


@pytest.mark.parametrize(
    "call",
    [
        lambda: theory.unit_ball_volume(2, 0.5),
        lambda: theory.ball_mass_law(5, 4),
        lambda: theory.distance_limit(2),
        lambda: theory.best_density_k(100, 2, 0, 1),
        lambda: theory.limit_error(3, 1.5),
        lambda: theory.lipschitz_k(0, 2),
    ],
)
def test_broken_assumptions_are_refused(call):
    with pytest.raises(ValueError, match=r"must|too large"):
        call()
