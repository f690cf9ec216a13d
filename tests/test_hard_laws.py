"""Laws on which the textbook estimates fail. Each refinement of the defaults is needed for one."""

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter
from sklearn.datasets import load_digits

import nearstat
from nearstat import entropy, kl_divergence, mutual_information
from reference import covers

NORMAL = np.log(2 * np.pi * np.e) / 2


def is_right(estimate, truth, tolerance, reach=None):
    return abs(estimate.value - truth) < tolerance and covers(
        estimate, truth, reach or 3 * tolerance
    )


def mean_error(estimate, truth, samples=30):
    return np.mean([estimate().value - truth for _ in range(samples)])


def two_clusters(rng, share):
    return rng.normal(size=1000) + 100 * (rng.random(1000) < share)


def mostly_zero(rng, share):
    return rng.exponential(size=2000) * (rng.random(2000) < share)


@pytest.mark.parametrize(
    ("draw", "first", "second", "truth", "tolerance"),
    [
        (two_clusters, 0.5, 0.1, 0.511, 0.15),
        (lambda r, mean: r.lognormal(mean, 1, 1000), 2, 0, 2, 0.4),
        (lambda r, mean: r.exponential(mean, 1000), 3, 1, 0.901, 0.25),
        (lambda r, shape: r.pareto(shape, 1000), 1, 2, 0.307, 0.15),
        (lambda r, mean: r.normal(mean, 1, (1000, 8)), 0, 0.5, 1, 0.2),
        (lambda r, rate: r.poisson(rate, 2000), 0.1, 0.1, 0, 0.01),
        (lambda r, rate: r.poisson(rate, 2000), 0.1, 0.5, 0.239, 0.05),
        (mostly_zero, 0.3, 0.1, 0.154, 0.06),
    ],
)
def test_divergence_between_laws_that_are_far_from_normal(
    draw, first, second, truth, tolerance, rng
):
    found = kl_divergence(draw(rng, first), draw(rng, second))
    assert is_right(found, truth, tolerance, 0.1 + truth)


def test_a_divergence_in_a_flat_is_refused_in_one_line(rng):
    X = rng.normal(size=(1000, 384))
    X -= X.mean(axis=1, keepdims=True)
    with pytest.raises(ValueError, match=r"^.{,300}$"):
        kl_divergence(X[:500], X[500:])


def test_columns_with_the_same_ranks_have_a_density(rng):
    x = rng.normal(size=15)
    assert covers(entropy(np.c_[x, x + 0.02 * rng.normal(size=15)]), 2 * NORMAL + np.log(0.02), 2)


def test_one_huge_value_changes_little(rng):
    x, y = rng.normal(size=(2, 500))
    X = np.c_[x, x + y]
    tables = []
    for X[0, 0] in (1e17, 1e20):
        tables.append(nearstat.pairwise_information(X)[0, 1])
        assert mutual_information(X[:, 0], X[:, 0]).value == np.inf
    assert tables[0] == pytest.approx(tables[1], abs=0.01)


@pytest.mark.parametrize(("d", "n"), [(2, 30), (5, 100)])
def test_small_normal_samples_are_no_worse_than_the_textbook(d, n, rng):
    samples = rng.normal(size=(100, n, d))
    default, plain = (
        np.array([entropy(X, **options).value - d * NORMAL for X in samples])
        for options in ({}, {"method": "plain", "p": np.inf})
    )
    assert np.abs(default).mean() < np.abs(plain).mean()
    assert abs(default.mean()) < 0.05


def test_mixed_skewed_columns_are_unmixed(rng):
    mixing = rng.normal(size=(5, 5))
    found = entropy(rng.exponential(size=(4000, 5)) @ mixing)
    assert is_right(found, 5 + np.linalg.slogdet(mixing)[1], 0.12)


def test_curves_are_straightened(rng):
    X = rng.normal(size=(3000, 4))
    X[:, 2:] = X[:, 2:] / 50 + X[:, :2] ** 2
    assert is_right(entropy(X), 4 * NORMAL - 2 * np.log(50), 0.15)


def test_a_varying_spread_is_evened_out(rng):
    X = rng.normal(size=(5000, 10))
    ball = (X / np.linalg.norm(X, axis=1, keepdims=True))[:, :8]
    assert is_right(entropy(ball), np.log(np.pi**4 / 24), 0.15)


def test_far_clusters_have_a_reference_of_their_own(rng):
    X = rng.normal(size=(3000, 6)) + 20 * rng.normal(size=(4, 6))[rng.integers(0, 4, 3000)]
    assert is_right(entropy(X), 6 * NORMAL + np.log(4), 0.1)


def test_what_no_mixture_fits_is_left_to_the_neighbours(rng):
    X = rng.normal(size=(3000, 3))
    X *= (1 + 0.05 * rng.normal(size=(3000, 1))) / np.linalg.norm(X, axis=1, keepdims=True)
    truth = np.log(4 * np.pi * 0.05) + NORMAL
    assert abs(entropy(X).value - truth) < 0.1


def test_a_mesh_has_the_entropy_of_its_square():
    side = (np.arange(60) + 0.5) / 60
    assert abs(entropy(np.dstack(np.meshgrid(side, side)).reshape(-1, 2)).value) < 0.07


def test_a_frequent_value_in_a_rounded_column_keeps_its_cell(rng):
    humidity = np.minimum(rng.normal(70, 13.5, 5000), 100).round()
    counted = stats.entropy(np.unique(humidity, return_counts=True)[1])
    assert entropy(humidity).value == pytest.approx(counted, abs=0.03)
    x = 3 * rng.normal(size=(3, 2000))
    mixed = np.r_[x[0].round(), (2 * x[1]).round() / 2, x[2].round(2)]
    assert entropy(rng.permutation(mixed)).value == pytest.approx(NORMAL + np.log(3), abs=0.06)


@pytest.mark.parametrize("n", [20, 51, 80])
def test_independent_pairs_have_no_information_on_average(n, rng):
    assert abs(mean_error(lambda: mutual_information(*rng.normal(size=(2, n))), 0, 150)) < 0.025


def test_normal_columns_are_right_however_many(rng):
    def estimate():
        X = rng.normal(size=(300, 5))
        return mutual_information(X, X + 1.5 * rng.normal(size=X.shape))

    assert abs(mean_error(estimate, 2.5 * np.log(1 + 1 / 2.25), 10)) < 0.05


def test_only_a_formula_has_infinite_information(rng):
    x = rng.random(20)
    assert mutual_information(x, x**3).value == np.inf
    assert all(
        mutual_information(x := rng.random(20), x**2 + 0.003 * rng.normal(size=20)).value < 8
        for _ in range(20)
    )


def test_the_error_has_no_jump_as_the_noise_falls(rng):
    x, u = rng.random((2, 1500))
    widths = np.geomspace(0.002, 0.5, 25)
    errors = [mutual_information(x, x + s * u).value - (s / 2 - np.log(s)) for s in widths]
    assert np.abs(errors).max() < 0.15
    assert np.abs(np.diff(errors)).max() < 0.07


def test_the_error_has_no_jump_as_values_repeat(rng):
    (x, noise), found = rng.normal(size=(2, 1000)), []
    for repeated in (0, 1, 100, 101):
        x[:repeated] = x[::-1][:repeated]
        found.append(mutual_information(x, x + 1e-4 * noise).value)
    assert found == pytest.approx([np.log(1e4)] * 4, abs=0.5)
    assert np.abs(np.diff(found)[::2]).max() < 0.05


def test_the_error_has_no_jump_as_rounding_coarsens(rng):
    x, noise = rng.normal(size=(2, 1500))
    steps = np.geomspace(1e-4, 0.5, 20)
    found = [mutual_information((x / s).round() * s, x + noise).value for s in steps]
    assert np.abs(np.array(found) - np.log(2) / 2).max() < 0.07
    assert np.abs(np.diff(found)).max() < 0.05


def test_the_error_has_no_jump_as_memory_grows(rng):
    noise, found = rng.normal(size=(2, 3000)), []
    for memory in np.linspace(0, 0.9, 19):
        x, other = lfilter([1], [1, -memory], noise)
        found.append(mutual_information(x, x + other).value)
    assert np.abs(np.array(found) - np.log(2) / 2).max() < 0.08
    assert np.abs(np.diff(found)).max() < 0.05


def test_far_clusters_and_codes_are_counted(rng):
    centres = 100 * rng.integers(0, 20, 2000)
    assert is_right(mutual_information(*(centres + rng.normal(size=(2, 2000)))), 3, 0.12, 0.6)
    codes = rng.integers(0, 400, 2000)
    assert is_right(mutual_information(codes, rng.permutation(400)[codes]), np.log(400), 0.1, 0.6)


def test_small_strata_of_the_given_add_nothing(rng):
    sites = rng.integers(0, 500, 2000)
    x, y = 2 * rng.normal(size=(2, 500))[:, sites] + rng.normal(size=(2, 2000))
    assert is_right(mutual_information(x, y, given=sites), 0, 0.04, 0.2)


def test_a_strong_common_cause_is_taken_out(rng):
    z = rng.normal(size=(1000, 3))
    x, y = np.exp(z[:, 0]) + 0.3 * rng.normal(size=(2, 1000))
    assert is_right(mutual_information(x, y, given=z), 0, 0.05)


def test_a_condition_within_clusters(rng):
    def estimate():
        z, x, noise = rng.normal(size=(3, 600))
        centres = np.array([[0, 0, 0], [12, -9, 2], [-8, -14, 4]])[rng.integers(0, 3, 600)].T
        return mutual_information(x + centres[0], x + noise + centres[1], given=z + 4 * centres[2])

    assert abs(mean_error(estimate, np.log(2) / 2, 12)) < 0.04


def test_a_long_history_of_labels(rng):
    x = rng.integers(0, 2, 1500)
    y = np.roll(x, 1) ^ (rng.random(1500) < 0.1)
    assert is_right(nearstat.transfer_entropy(x, y, history=8), 0.368, 0.07, 0.3)
    assert abs(nearstat.transfer_entropy(x, rng.permutation(y), history=8).value) < 0.03


def test_labels_against_many_columns(rng):
    labels = rng.integers(0, 2, 2000)
    X = rng.normal(size=(2000, 100)) + 0.4 * labels[:, None]
    assert mutual_information(X, labels).value == pytest.approx(0.63, abs=0.05)
    assert abs(mutual_information(X, rng.permutation(labels)).value) < 0.03
    lower, upper = mutual_information(*load_digits(return_X_y=True)).interval()
    assert 0 <= lower < 2.2 < upper <= np.log(10)


def test_dimension_ignores_indicators_and_near_copies(rng):
    plane = np.c_[rng.normal(size=(2000, 2)), np.eye(5)[rng.integers(0, 5, 2000)]]
    assert nearstat.intrinsic_dimension(plane).value == pytest.approx(2, abs=0.15)
    X = rng.normal(size=(1500, 5)).astype(np.float32)
    doubled = np.r_[X, np.nextafter(X[:300], np.float32(9))]
    assert nearstat.intrinsic_dimension(doubled).value == pytest.approx(5, abs=0.3)


def test_density_at_a_curved_edge(rng):
    X, angles = rng.uniform(-1, 1, (25_000, 2)), np.linspace(0, 2 * np.pi, 40)
    model = nearstat.KNNDensity().fit(X[(X**2).sum(axis=1) < 1])
    rim = model.density(0.99 * np.c_[np.cos(angles), np.sin(angles)])
    assert np.median(rim) == pytest.approx(1 / np.pi, rel=0.2)


def test_density_in_many_columns(rng):
    model = nearstat.KNNDensity().fit(rng.normal(size=(2000, 100)))
    assert model.score_samples(rng.normal(size=(200, 100))).mean() == pytest.approx(-142, abs=3)


def test_a_far_point_mass_does_not_inflate_a_density_interval(rng):
    x = rng.normal(size=5000) * (rng.random(5000) > 0.2)
    assert nearstat.KNNDensity().fit(x[:, None]).density_interval([[-10]])[1] < 0.1


def test_classes_that_differ_in_spread(rng):
    labels = rng.integers(0, 2, 4000)
    X = rng.normal(size=(4000, 30)) * (1 + labels[:, None])
    model = nearstat.KNNClassifier().fit(X[:3000], labels[:3000])
    assert model.score(X[3000:], labels[3000:]) > 0.93
    by_threshold = np.mean(((X**2).sum(axis=1) > 55) != labels)
    assert nearstat.bayes_error(X, labels).lower <= by_threshold


def test_constant_columns_leave_the_risk_of_guessing(rng):
    found = nearstat.select_k(np.zeros(94), rng.integers(0, 20, 94), loss="zero_one")
    assert 0.8 < found.best_risk < 1
