"""Each named step of a default lowers the error, on a law of the kind that it is there for."""

import numpy as np
import pytest
from scipy import stats

from nearstat import (
    entropy,
    intrinsic_dimension,
    kl_divergence,
    mutual_information,
    renyi_entropy,
    residual_variance,
)
from nearstat._inference import reference
from nearstat._search.runtime import Host
from reference import covers

NORMAL = np.log(2 * np.pi * np.e) / 2


def normal_pairs(n, d, noise):
    def estimate(rng):
        X, other = rng.normal(size=(2, n, d))
        return mutual_information(X, X + noise * other), d / 2 * np.log1p(noise**-2)

    return estimate


def sawtooth(n, teeth, width):
    def estimate(rng):
        x, u = rng.random((2, n))
        return mutual_information(x, (teeth * x + width * u) % 1), -np.log(width)

    return estimate


def sparse_labels(rng):
    return mutual_information(
        *np.array(list("abcdefghijklmnopqrst"))[rng.integers(0, 20, (2, 200))]
    ), 0


def condition_in_clusters(rng):
    z, x, noise = rng.normal(size=(3, 400))
    centres = 8 * rng.normal(size=(5, 3))[rng.integers(0, 5, 400)].T
    found = mutual_information(x + centres[0], x + noise + centres[1], given=z + 10 * centres[2])
    return found, np.log(2) / 2


def normal_rows(n, d):
    return lambda rng: (entropy(rng.normal(size=(n, d))), d * NORMAL)


def winding_tube(rng):
    t, u, v = rng.random((3, 400))
    return entropy(np.c_[t, (3 * t + u / 10) % 1, (2 * t + v / 10) % 1]), 2 * np.log(0.1)


def shifted_normals(rng):
    return kl_divergence(rng.normal(size=(300, 5)), rng.normal(1, size=(300, 5))), 2.5


@pytest.mark.parametrize(
    ("step", "estimate"),
    [
        ("their error on the reference", normal_pairs(100, 4, 1)),
        ("overfitting", normal_pairs(60, 4, 3)),
        ("shrinkage to the reference", normal_pairs(200, 1, 10)),
        ("extrapolation", sawtooth(200, 3, 0.1)),
        ("sparse cells", sparse_labels),
        ("the unmapped columns", condition_in_clusters),
        ("their error on the reference", normal_rows(200, 8)),
        ("overfitting", normal_rows(40, 5)),
        ("shrinkage to the reference", normal_rows(200, 2)),
        ("extrapolation", winding_tube),
        ("their error on the reference", shifted_normals),
    ],
)
def test_a_step_lowers_the_error(step, estimate, rng):
    trials = [estimate(rng) for _ in range(40)]
    errors = np.array([found.value - truth for found, truth in trials])
    without = errors - [found.steps.get(step, 0) for found, _ in trials]
    assert np.abs(errors).mean() < 0.99 * np.abs(without).mean()


def test_an_estimate_near_its_ceiling_has_a_wide_interval(rng):
    trials = [sawtooth(25, 1, 0.05)(rng) for _ in range(40)]
    assert np.mean([covers(found, truth, 1.5) for found, truth in trials]) >= 0.9


def test_the_edges_of_a_line_cancel(rng):
    assert abs(np.mean([entropy(rng.random(400)).value for _ in range(50)])) < 0.008


def test_a_common_cause_in_many_columns_is_taken_out(rng):
    z = rng.normal(size=(1000, 6))
    x, y = (z**2).sum(axis=1) + 0.3 * rng.normal(size=(2, 1000))
    assert abs(mutual_information(x, y, given=z).value) < 0.2


def test_the_entropy_of_many_rows_gains_from_all_of_them(rng):
    """The mixture is fitted to a part of them, whose chance must not show in the value."""
    for _ in range(3):
        X = rng.normal(size=(150_000, 2)) @ [[1, 0.6], [0, 0.8]]
        best = stats.multivariate_normal(cov=np.cov(X.T)).entropy()
        assert entropy(X).value == pytest.approx(best, abs=0.003)


@pytest.mark.parametrize("n", [30, 30_000, 100_000])
def test_a_normal_reference_has_its_exact_moments(n, rng):
    root = np.array([[2.0, 0], [1, 0.1]])
    rows = reference.normal_rows(n, np.array([3.0, -1]), root, rng, Host(None))
    assert rows.mean(axis=0) == pytest.approx([3, -1])
    assert np.cov(rows.T, bias=True) == pytest.approx(root @ root.T)


@pytest.mark.parametrize(("shift", "m"), [(1, 60_000), (0, 180_000)])
def test_the_divergence_of_one_column_converges(shift, m, rng):
    found = kl_divergence(rng.normal(size=60_000), shift + rng.normal(size=m))
    assert abs(found.value - shift**2 / 2) < 3 * found.stderr


@pytest.mark.parametrize(
    ("estimate", "truth"),
    [(intrinsic_dimension, 6), (lambda X: entropy(X, 4), 0), (lambda X: renyi_entropy(X, 0.5), 0)],
)
def test_an_interval_covers_where_the_bias_dwarfs_the_noise(estimate, truth, rng):
    for X in rng.random((4, 10_000, 6)):
        lower, upper = estimate(X).interval()
        assert lower < truth < upper


@pytest.mark.parametrize("method", ["gamma", "difference", "product"])
@pytest.mark.parametrize(("d", "widest"), [(1, 0.03), (8, 2)])
def test_the_residual_variance_allows_for_far_neighbours(method, d, widest, rng):
    X = rng.normal(size=(20_000, d))
    y = np.sin(2 * X.sum(axis=1) / d**0.5) + rng.normal(size=len(X)) / 2
    lower, upper = residual_variance(X, y, method=method).interval()
    assert lower < 0.25 < upper < lower + widest
