"""Each function against simulation, quadrature or numerical minimisation."""

from itertools import product

import numpy as np
import pytest
from scipy import integrate, special, stats

from nearstat import KDTree, KNNClassifier, KNNRegressor, theory, weights

approx = pytest.approx


@pytest.mark.parametrize(("d", "p"), [(1, 2), (2, 1), (3, 2), (4, 3), (3, np.inf)])
def test_unit_ball_volume(rng, d, p):
    inside = np.linalg.norm(rng.random((200_000, d)), p, axis=1) <= 1
    assert theory.unit_ball_volume(d, p) == approx(2**d * inside.mean(), rel=0.01)


def test_ball_mass_law(rng):
    squares = np.sort((rng.normal(size=(3000, 20, 2)) ** 2).sum(axis=2))[:, 3]
    assert stats.kstest(stats.chi2(2).cdf(squares), theory.ball_mass_law(4, 20).cdf).pvalue > 0.01


@pytest.mark.parametrize("d", [1, 2, 5])
def test_distance_bounds(rng, d):
    """The constants are the book's (Theorems 2.1 and 2.4), and the rate is that of uniform data."""
    measured = [
        np.mean(KDTree(rng.random((n + 1, d))).kth_distance(None, 4) ** 2) for n in (400, 40_000)
    ]
    bounds = [theory.distance_bound(n, d, 4) for n in (400, 40_000)]
    assert np.less(measured, bounds).all()
    if d == 1:
        assert bounds == approx([8 * 4 / 400, 8 * 4 / 40_000], rel=0.01)
    else:
        volume = np.pi ** (d / 2) / special.gamma(d / 2 + 1)
        constant = 2 ** (3 + 2 / d) * (1 + np.sqrt(d)) ** 2 / volume ** (2 / d)
        assert bounds[1] == approx(constant * (4 / 40_000) ** (2 / d), rel=0.01)
        assert measured[0] / measured[1] == approx(bounds[0] / bounds[1], rel=0.25)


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
    error = np.mean(KNNRegressor(weights=v).fit(X, rng.normal(size=2000)).predict(Q) ** 2)
    assert error == approx(theory.l2_bound(v, 2000, d, 0, 1), rel=0.2)
    # The bias is at most the slope times each rank's distance, which has a bound of its own.
    distances = theory.distance_bound(2000, d, 10) * (np.arange(1, 11) / 10) ** (2 / max(d, 2))
    assert theory.l2_bound(v, 2000, d, 30, 0) == approx(900 * v @ distances, rel=0.01)


def test_lipschitz_k_is_the_exact_floor():
    for n, d in product((1, 8, 999, 1000, 1024, 10**6, 10**15), (1, 2, 3, 4, 8)):
        k = theory.lipschitz_k(n, d)
        assert k ** (d + 2) <= n**2 < (k + 1) ** (d + 2)


def test_oracle_bounds_by_hand():
    root = np.sqrt(2 * np.log(6))
    assert theory.oracle_bound(400, 6, 3) == approx(36 / 20 * (root + 1 / root))
    assert theory.relative_oracle_bound(700, 6, 2, 0.5) == approx(1 + 0.4 * (1 + np.log(6)))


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


@pytest.mark.parametrize("angle", [np.pi / 6, 0.4, np.pi / 2])
def test_the_count_of_cones_in_the_plane_is_the_least_that_covers(angle):
    def covers(count):
        directions = np.exp(2j * np.pi * np.arange(10_000) / 10_000)
        axes = np.exp(2j * np.pi * np.arange(count) / count)
        return np.abs(np.angle(directions[:, None] / axes)).min(axis=1).max() <= angle + 1e-9

    count = theory.cone_count_bound(2, angle)
    assert covers(count)
    assert not covers(count - 1)


def test_exponential_bound_by_hand():
    # On a line there are two cones, so the exponent is 20,000 × 0.04 / 200.
    assert theory.exponential_bound(20_000, 1, 0.2) == approx(4 * np.exp(-4))
    assert theory.exponential_bound(20_000, 1, 0.4, alpha=2) == approx(4 * np.exp(-4))
    assert theory.exponential_bound(10, 1, 0.2) == 1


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
