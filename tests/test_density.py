import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.linalg import toeplitz
from scipy.special import gamma

from nearstat import KDTree, KNNDensity, weights
from reference import ranked, sample


def estimates(X, Q, metric="euclidean", volume=None, **options):
    """f_j for every query and rank."""
    radii = ranked(X, Q, metric, **options)[0]
    n, d = radii.shape[1], X.shape[1]
    volume = volume or np.pi ** (d / 2) / gamma(d / 2 + 1)
    return np.arange(1, n + 1) / (n * volume * radii**d)


@pytest.mark.parametrize(
    ("metric", "options", "volume"),
    [
        ("euclidean", {}, np.pi),
        ("manhattan", {}, 2),
        ("chebyshev", {}, 4),
        ("minkowski", {"p": 4}, 3.708149354602744),
    ],
)
def test_plain_estimate(strategy, metric, options, volume):
    X = sample("normal", 400, 2)
    for Q in (sample("normal", 80, 2, 1), None):
        found = KNNDensity(200, metric=metric, **options).fit(X).density(Q)
        assert_allclose(found, estimates(X, Q, metric, volume, **options)[:, 199], rtol=1e-12)


def test_matrix_metric():
    X, Q, A = sample("normal", 200, 2), sample("normal", 9, 2, 1), np.array([[3, 1], [0, 2]])
    found = KNNDensity(7, metric=A).fit(X).density(Q)
    assert_allclose(found, 6 * estimates(X @ A.T, Q @ A.T)[:, 6])


@pytest.mark.parametrize("power", [-1, 0, 1, 2.5])
def test_power_means(power):
    X, Q = sample("lattice", 300, 3), sample("normal", 30, 3, 1)
    found = KNNDensity(40, weights="triangular", power=power, resolution=0).fit(X).density(Q)
    expected = stats.pmean(estimates(X, Q)[:, :40], power, weights=weights.triangular(40), axis=1)
    assert_allclose(found, expected)


@pytest.mark.parametrize("power", [1, -1])
@pytest.mark.parametrize(("d", "order"), [(1, 1), (3, 1), (2, 3)])
def test_bias_elimination(strategy, d, order, power):
    X, Q = sample("normal", 500, d), 2 * sample("normal", 200, d, 1)
    j = np.arange(1, order + 2)
    f = estimates(X, Q)[:, 4 * j - 1]
    v = np.linalg.solve(j ** (2 * (j[:, None] - 1) / d), j == 1)
    mixed = (f**power @ v) ** power
    found = KNNDensity(4, bias_order=order, power=power).fit(X).density(Q)
    assert_allclose(found, np.where(mixed > 0, mixed, f[:, 0]), rtol=1e-8)

    radii = ranked(X, Q)[0][:, 4 * j - 1]
    e = np.linalg.solve(radii[:, :, None] ** (d + 2 * (j - 1)), (4 * j / 500)[None, :, None])[
        :, :, 0
    ]
    leading = e[:, 0] * gamma(d / 2 + 1) / np.pi ** (d / 2)
    found = KNNDensity(4, bias_order=order, bias_method="nonlinear").fit(X).density(Q)
    assert_allclose(found, np.where(leading > 0, leading, f[:, 0]), rtol=1e-5)


@pytest.mark.parametrize("metric", ["euclidean", [[3.0]]])
def test_derivatives_of_the_normal_density(metric):
    X = stats.norm.ppf((np.arange(400_000) + 0.5) / 400_000)[:, None]
    model = KNNDensity(20_000, bias_order=2, bias_method="nonlinear", metric=metric).fit(X)
    assert_allclose(
        model.derivatives([[0]])[0, :2], stats.norm.pdf(0) * np.array([1, -1]), rtol=0.02
    )
    with pytest.raises(ValueError, match="nonlinear"):
        KNNDensity(5).fit(X).derivatives([[0]])


def test_interval_is_the_beta_law():
    X, Q = sample("normal", 300, 2), sample("normal", 10, 2, 1)
    expected = np.outer(stats.beta(9, 292).interval(0.8), estimates(X, Q)[:, 8]) * 300 / 9
    assert_allclose(KNNDensity(9).fit(X).density_interval(Q, 0.8), expected)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": [0] * 30 + [1 / 70] * 70},
        {"bias_order": 1},
        {"bias_order": 1, "bias_method": "nonlinear"},
    ],
)
def test_intervals_cover_a_flat_density(options):
    rng = np.random.default_rng(0)
    model = KNNDensity(100, **options).fit(rng.random((200_000, 2)))
    lower, upper = model.density_interval(rng.uniform(0.1, 0.9, (3000, 2)))
    assert 0.92 < np.mean((lower < 1) & (upper > 1)) < 0.98


@pytest.mark.parametrize("d", [1, 2, 3, 4])
def test_default_is_near_the_best_k(d):
    rng = np.random.default_rng(d)
    ratios = []
    for shift in (0, 3) * 3:
        X, Q = (rng.normal(size=(n, d)) + shift * rng.integers(0, 2, (n, 1)) for n in (4000, 3000))
        truth = np.log(sum(stats.norm.pdf(Q - c).prod(axis=1) for c in (0, shift)) / 2)
        model = KNNDensity().fit(X)
        ks = np.arange(1, 400)
        logs = np.log(
            ks / 4000 * gamma(d / 2 + 1) / np.pi ** (d / 2) / KDTree(X).query(Q, 399)[0] ** d
        )
        best = np.mean((logs - truth[:, None]) ** 2, axis=0).min()
        ratios.append(np.mean((model.score_samples(Q) - truth) ** 2) / best)
    assert np.mean(ratios) < 1.5


@pytest.mark.parametrize("method", ["linear", "nonlinear"])
@pytest.mark.parametrize("k", [10_000, "auto"])
def test_bias_elimination_helps_at_a_mode(method, k):
    errors = np.zeros(2)
    for seed in range(6):
        X = sample("normal", 60_000, 2, seed)
        for order in (0, 1):
            found = KNNDensity(k, bias_order=order, bias_method=method).fit(X).density([[0, 0]])
            errors[order] += (found[0] - 1 / (2 * np.pi)) ** 2
    assert errors[1] < errors[0] / 2


def test_log_density_is_finite_in_high_dimension():
    X = sample("normal", 300, 1000)
    for options in ({}, {"weights": "uniform"}, {"bias_order": 1, "bias_method": "nonlinear"}):
        assert np.isfinite(KNNDensity(**options).fit(X).score_samples()).all()


def test_rounded_data():
    X = sample("normal", 50_000, 1).round(1)
    model = KNNDensity().fit(X)
    assert_allclose(model.resolution_, [0.1])
    assert_allclose(model.density([[0], [0.55], [1]]), stats.norm.pdf([0, 0.55, 1]), rtol=0.15)
    assert_array_equal(model.density([[0]]), KNNDensity().fit(X).density([[0]]))
    assert KNNDensity(5, resolution=0).fit(X).density([[0]]) == np.inf


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_neighbors": 30, "bias_order": 1}, "too large"),
        ({"weights": [2, -1]}, "negative"),
        ({"weights": "uniform", "bias_order": 1}, "either"),
        ({"resolution": [1, 2, 3]}, "2 columns"),
        ({"power": np.inf}, "finite"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        KNNDensity(**options).fit(sample("normal", 50, 2))


def directions(rng, d):
    return rng.normal(size=(20_000, d)) * rng.uniform(1, 9, (20_000, 1))


def places(rng):
    return np.column_stack(
        [np.arcsin(rng.uniform(-1, 1, 20_000)), rng.uniform(-1, 1, 20_000) * np.pi]
    )


@pytest.mark.parametrize("k", [60, "auto"])
@pytest.mark.parametrize(
    ("space", "draw", "size"),
    [
        ({"metric": "cosine"}, lambda rng: directions(rng, 2), 2 * np.pi),
        ({"metric": "cosine"}, lambda rng: directions(rng, 3), 4 * np.pi),
        ({"metric": "cosine"}, lambda rng: directions(rng, 6), np.pi**3),
        ({"metric": "correlation"}, lambda rng: directions(rng, 4), 4 * np.pi),
        ({"metric": "haversine"}, places, 4 * np.pi),
        ({"period": [2, 5]}, lambda rng: rng.random((20_000, 2)) * [2, 5], 10),
        ({"period": [1, np.inf]}, lambda rng: rng.random((20_000, 2)) * [1, 30], 30),
        ({"period": 3, "metric": [1, 4], "p": 1}, lambda rng: 3 * rng.random((20_000, 2)), 9),
    ],
)
def test_an_even_law_has_one_over_the_size_of_its_space(rng, space, draw, size, k):
    model = KNNDensity(k, **space).fit(draw(rng))
    assert_allclose(model.density(draw(rng)[:400]).mean() * size, 1, atol=0.05)


@pytest.mark.parametrize("p", [1, 2, 3.5, np.inf])
@pytest.mark.parametrize("periods", [[1, 1], [0.3, np.inf, 2], [1] * 6, [1, 2] * 15])
def test_a_ball_ends_at_half_a_period(rng, periods, p):
    """With one row, the density is one over the volume of the ball that reaches it."""
    sides = np.where(np.isinf(periods), 8, periods)
    places = (rng.random((100_000, len(sides))) - 0.5) * sides
    distances = np.linalg.norm(places, p, axis=1)
    queries = places[np.argsort(distances)[[10_000, 40_000, 70_000]]]
    model = KNNDensity(1, period=periods, p=p).fit(np.zeros((1, len(sides))))
    assert_allclose(1 / model.density(queries) / sides.prod(), [0.1, 0.4, 0.7], rtol=0.04)


def test_a_ball_that_dwarfs_a_period_is_a_strip():
    model = KNNDensity(1, period=[1e-30, np.inf]).fit([[0, 0]])
    radii = np.array([1e-25, 1, 1e30])
    assert_allclose(model.density(np.c_[[0, 0, 0], radii]) * 2e-30 * radii, 1, rtol=0.01)


def test_the_ends_of_a_thin_strip_are_allowed_for(rng):
    X, queries = rng.random((2, 300, 2)) * [24, 5000]
    density = KNNDensity(period=[24, np.inf]).fit(X).density(queries)
    assert_allclose(density.mean() * 24 * 5000, 1, atol=0.05)


@pytest.mark.parametrize(("law", "widest"), [(stats.norm(), 2), (stats.t(6), 6)])
def test_a_normal_start_that_fits_badly_widens_the_interval(rng, law, widest):
    X, queries = (law.rvs((n, 8), random_state=rng) for n in (3000, 500))
    model = KNNDensity().fit(X)
    assert "fitted normal law" in " ".join(model.report().split())
    (lower, upper), truth = model.density_interval(queries), law.pdf(queries).prod(axis=1)
    assert np.mean((lower < truth) & (truth < upper)) > 0.85
    assert np.median(np.log(upper / lower)) < widest


@pytest.mark.parametrize("p", [2, 1])
@pytest.mark.parametrize("law", [stats.uniform(), stats.gamma(2), stats.t(4)])
def test_many_columns_that_are_not_normal(rng, law, p):
    """A fitted normal law alone is several times too low on these, and shows no sign of it."""
    scores = (
        rng.normal(size=(2400, 14)) @ np.linalg.cholesky(chain := toeplitz(0.4 ** np.arange(14))).T
    )
    X = law.ppf(stats.norm.cdf(scores))
    truth = stats.multivariate_normal(cov=chain).logpdf(scores)
    truth = (truth + (law.logpdf(X) - stats.norm.logpdf(scores)).sum(axis=1))[2000:]
    model = KNNDensity(p=p).fit(X[:2000])
    assert "normal scores" in " ".join(model.report().split())
    assert np.sqrt(np.mean((model.score_samples(X[2000:]) - truth) ** 2)) < 0.9
    lower, upper = np.log(model.density_interval(X[2000:]))
    assert np.mean((lower < truth) & (truth < upper)) > 0.92
    assert_array_equal(pickle.loads(pickle.dumps(model)).density(X[:9]), model.density(X[:9]))


def test_a_turned_cube_is_scored_along_its_own_edges(rng):
    X = rng.random((3300, 12)) @ stats.ortho_group.rvs(12, random_state=rng) * 2
    model = KNNDensity().fit(X[300:])
    lower, upper = model.density_interval(X[:300])
    assert np.mean((lower < 2.0**-12) & (upper > 2.0**-12)) > 0.9
    assert abs(np.median(model.score_samples(X[:300])) + 12 * np.log(2)) < 1
    assert_array_equal(pickle.loads(pickle.dumps(model)).density(X[:9]), model.density(X[:9]))


def test_scores_keep_weights_groups_and_units(rng):
    X, weights = rng.random((1500, 10)), np.arange(1500) % 3
    scales = np.geomspace(0.5, 4, 10)
    model = KNNDensity(metric=scales).fit(X, sample_weight=weights, groups=np.arange(1500) // 5)
    assert "normal scores" in " ".join(model.report().split())
    assert abs(np.median(model.score_samples()[weights > 0])) < 0.5
    assert abs(np.median(model.score_samples()[weights == 0])) < 0.5
    assert model.density(np.full((1, 10), 1e100)) == 0


def test_an_interval_allows_for_fitting_the_normal_start(rng):
    law = stats.multivariate_normal(cov=toeplitz(0.6 ** np.arange(16)), seed=rng)
    model, queries = KNNDensity().fit(law.rvs(300)), law.rvs(500)
    assert "normal scores" not in " ".join(model.report().split())
    lower, upper = model.density_interval(queries)
    assert np.mean((lower < law.pdf(queries)) & (law.pdf(queries) < upper)) > 0.9


def test_a_query_far_from_a_normal_start_has_no_density(rng):
    model, far = KNNDensity().fit(rng.normal(size=(2000, 8))), np.full((1, 8), 1e100)
    assert model.density(far) == model.density_interval(far)[0] == 0
