import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

from nearstat import weights


def test_small_cases():
    assert_allclose(weights.uniform(4), [0.25] * 4)
    assert_allclose(weights.triangular(3), np.array([3, 2, 1]) / 6)
    assert_allclose(weights.quadratic(3), np.array([9, 8, 5]) / 22)
    assert_allclose(weights.optimal(2, 2), [0.75, 0.25])
    assert_allclose(weights.debiased(2, 2), [2, -1])
    assert_array_equal(weights.optimal(1, 5), [1])


@pytest.mark.parametrize("d", [1, 2, 5])
def test_optimal_weights_minimise_the_asymptotic_error(d):
    k = 60
    i = np.arange(1, k + 1)
    rise = (i ** (1 + 2 / d) - (i - 1) ** (1 + 2 / d)) / k ** (2 / d)
    assert_allclose(weights.optimal(k, d), (1 + d / 2 - d * rise / 2) / k, atol=1e-13)

    def log_error(roots):
        v = roots**2 / (roots @ roots)
        return 4 * np.log(v @ v) + 2 * d * np.log(v @ rise)

    least = minimize(log_error, np.sqrt(weights.triangular(k))).fun
    assert log_error(np.sqrt(weights.optimal(k, d))) < least + 0.01


@pytest.mark.parametrize(("d", "order"), [(1, 1), (2, 3), (7, 2)])
def test_debiased_weights_are_the_shortest_that_cancel(d, order):
    system = np.arange(1, 31) ** (2 * np.arange(order + 1)[:, None] / d)
    assert_allclose(weights.debiased(30, d, order), np.linalg.pinv(system)[:, 0], atol=1e-9)


def test_from_kernel():
    assert_allclose(weights.from_kernel("epanechnikov", 9), weights.optimal(9, 1))
    assert_allclose(weights.from_kernel(lambda u: math.exp(-u), 2)[0], 1 / (1 + math.exp(-0.5)))
    assert_allclose(weights.from_kernel(lambda u: u < 0.3, 4), [5 / 6, 1 / 6, 0, 0], atol=1e-8)


def test_discretize_is_nearest():
    v = np.random.default_rng(0).dirichlet(np.ones(3))
    grid = np.array([(a, b, 7 - a - b) for a in range(8) for b in range(8 - a)]) / 7
    assert_allclose(weights.discretize(v, 7), grid[np.linalg.norm(grid - v, axis=1).argmin()])
    assert_allclose(weights.discretize(weights.uniform(3), 4), [0.5, 0.25, 0.25])


def test_describe():
    summary = weights.describe([0.75, 0.5, -0.25, 0], n=4, d=2)
    assert (summary.k, summary.nonnegative, summary.monotone) == (3, False, False)
    assert (summary.largest, summary.sum_abs, summary.sum_squares) == (0.75, 1.5, 0.875)
    assert (summary.tail_from, summary.tail_mass) == (2, 0.25)
    assert summary.bias_moment == pytest.approx(1 / 3)
    assert weights.describe(weights.optimal(50, 3), 1000, 3).monotone


@pytest.mark.parametrize(
    "call",
    [
        lambda: weights.uniform(0),
        lambda: weights.optimal(3, 1.5),
        lambda: weights.debiased(2, 1, order=2),
        lambda: weights.debiased(50, 100, order=12),
        lambda: weights.from_kernel(lambda u: 0, 3),
        lambda: weights.discretize([1, 1], 4),
        lambda: weights.describe([0.5, 0.5], 1, 1),
    ],
)
def test_bad_arguments(call):
    with pytest.raises(ValueError, match=r"must|takes|too large"):
        call()
