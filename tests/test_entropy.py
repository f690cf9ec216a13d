import dataclasses

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import digamma, gamma

from nearstat import entropy, kl_divergence, renyi_entropy
from reference import ranked, sample

NORMAL = np.log(2 * np.pi * np.e) / 2


def test_textbook_formulas(strategy):
    X = sample("normal", 400, 3)
    masses = 400 * 4 / 3 * np.pi * ranked(X)[0] ** 3
    j = np.arange(1, 21)
    terms = np.log(masses[:, :20]) - digamma(j)
    found = entropy(X, k=1, whiten=False)
    assert_allclose(found.pointwise, np.log(masses[:, 0]) + np.euler_gamma, atol=1e-12)
    assert found.stderr == pytest.approx(stats.sem(found.pointwise))
    assert entropy(X, 7, whiten=False).value == pytest.approx(terms[:, 6].mean())
    assert entropy(X, 5, weights="uniform", whiten=False).value == pytest.approx(
        terms[:, :5].mean()
    )
    w = np.linalg.pinv([np.ones(20), gamma(j + 2 / 3) / gamma(j)])[:, 0]
    assert entropy(X, whiten=False).value == pytest.approx(terms.mean(axis=0) @ w)

    for q, k in ((0.5, 1), (3, 6)):
        integral = np.mean(masses[:, k - 1] ** (1 - q)) * gamma(k) / gamma(k + 1 - q)
        assert renyi_entropy(X, q, k, whiten=False).value == pytest.approx(
            np.log(integral) / (1 - q)
        )
    assert renyi_entropy(X, 1).value == entropy(X).value

    Y = sample("normal", 300, 3, 1) + 1
    expected = 3 * np.log(ranked(Y, X)[0][:, 2] / ranked(X)[0][:, 2]).mean() + np.log(300 / 399)
    assert kl_divergence(X, Y, 3, whiten=False).value == pytest.approx(expected)


def test_the_estimate_record():
    found = entropy(sample("normal", 100, 1))
    assert float(found) == found.value == pytest.approx(found.pointwise.mean())
    assert_allclose(
        found.interval(0.9),
        stats.norm(found.value, np.hypot(found.stderr, found.bias)).interval(0.9),
    )
    with pytest.raises(dataclasses.FrozenInstanceError):
        found.value = 0
    with pytest.raises(ValueError, match="read-only"):
        found.pointwise[0] = 0


def test_accuracy_on_mixed_columns():
    rng = np.random.default_rng(0)
    errors = []
    for law in (stats.norm(), stats.logistic(), stats.gamma(3), stats.beta(2, 3), stats.t(5)):
        for d in range(2, 7):
            A = rng.normal(size=(d, d)) * np.logspace(-4, 4, d)
            truth = d * law.entropy() + np.linalg.slogdet(A)[1]
            errors.append(entropy(law.rvs((5000, d), random_state=rng) @ A).value - truth)
    assert np.abs(errors).mean() < 0.06


@pytest.mark.parametrize("d", [1, 2])
def test_interval_covers(d):
    intervals = np.array([entropy(sample("normal", 5000, d, s)).interval() for s in range(150)])
    assert np.mean((intervals[:, 0] < d * NORMAL) & (intervals[:, 1] > d * NORMAL)) >= 0.9


ROUNDINGS = {
    "to 0.1": (lambda x: x.round(1), 0),
    "to 0.001": (lambda x: x.round(3), 0),
    "rescaled": (lambda x: x.round(1) * 2.54 + 1e3, np.log(2.54)),
    "float32": (lambda x: (x.round(1) + 70).astype(np.float32), 0),
    "float32 alone": (lambda x: x.astype(np.float32), 0),
    "float16": (lambda x: x.astype(np.float16), 0),
    "integers": (lambda x: (8 * x).round().astype(int), np.log(8)),
    "logarithm": (lambda x: np.log(np.exp(x / 2 + 4).round()), -np.log(2)),
    "differences": (lambda x: (x + 30 * x[::-1]).round(1) - (30 * x[::-1]).round(1), 0),
    "tiny": (lambda x: x * 1e-12, np.log(1e-12)),
    "huge": (lambda x: x.round(1) * 1e200, np.log(1e200)),
}


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("name", ROUNDINGS)
def test_rounded_normals(name, d):
    record, shift = ROUNDINGS[name]
    found = entropy(record(sample("normal", 20_000, d)))
    assert found.value == pytest.approx(d * (NORMAL + shift), abs=0.03)


def test_resolution():
    X = np.column_stack([sample("normal", 5000, 1).round(1), sample("normal", 5000, 1, 1)])
    assert_allclose(entropy(X).resolution, [0.1, 0])
    assert_array_equal(entropy(X).pointwise, entropy(X).pointwise)
    assert entropy(X, random_state=1).value != entropy(X).value
    assert entropy(X, resolution=[0.1, 0]).value == pytest.approx(entropy(X).value, abs=0.005)
    with pytest.raises(ValueError, match="distance zero"):
        entropy(X[:, 0], resolution=0)


@pytest.mark.parametrize("d", [1, 2, 4])
def test_rows_recorded_twice(d):
    X = sample("normal", 5000, d)
    resampled = X[np.random.default_rng(1).integers(0, 5000, 5000)]
    for repeated in (np.vstack([X, X]), resampled):
        found = entropy(repeated)
        assert found.value == pytest.approx(d * NORMAL, abs=0.08)
        assert len(found.pointwise) == len(repeated)


@pytest.mark.parametrize("outlier", [[1e12, -1e12], [3, -3]])
def test_one_outlier_does_not_spoil_the_whitening(outlier):
    A = np.array([[1, 1], [0, 1e-6]])
    X = np.vstack([sample("normal", 5000, 2) @ A, outlier])
    assert entropy(X).value == pytest.approx(2 * NORMAL + np.log(1e-6), abs=0.06)


def test_high_dimension_is_finite():
    X = sample("normal", 1000, 400)
    assert np.isfinite([entropy(X).value, renyi_entropy(X, 2).value]).all()


@pytest.mark.parametrize(
    ("third", "message"),
    [
        (lambda a, b: 0 * a + 7, r"\('c'\) is constant"),
        (lambda a, b: 2 * a - b, r"\('a'\) and .*\('b'\) and .*\('c'\) determine each other"),
        (lambda a, b: (a / 3).astype(np.float32), r"\('a'\) and .*\('c'\) determine each other"),
        (lambda a, b: np.maximum(a * b, 0), r"\('c'\), the value 0 occurs"),
    ],
)
def test_data_without_a_density(third, message):
    a, b = sample("normal", 3000, 2).T.astype(np.float32).astype(float)
    frame = pd.DataFrame({"a": a, "b": b, "c": third(a, b)})
    for estimate in (entropy, lambda X: renyi_entropy(X, 2)):
        with pytest.raises(ValueError, match=message):
            estimate(frame)


@pytest.mark.parametrize("q", [0.7, 2, 5])
def test_renyi_entropy_of_normals(q):
    found = [renyi_entropy(sample("normal", 4000, 2, s) * [1, 100], q) for s in range(60)]
    values = [estimate.value for estimate in found]
    assert np.mean(values) == pytest.approx(np.log(200 * np.pi) + np.log(q) / (q - 1), abs=0.04)
    assert 0.6 < np.mean([estimate.stderr for estimate in found]) / np.std(values) < 1.6


def test_renyi_order_out_of_range():
    with pytest.raises(ValueError, match="needs k >= 4"):
        renyi_entropy(sample("normal", 100, 1), 4, k=3)


@pytest.mark.parametrize("record", [np.copy, lambda x: x.round(1) * [1, 1e6]])
def test_divergence_of_normals(record):
    found = [
        kl_divergence(
            record(sample("normal", 4000, 2, s)),
            record(1.5 * sample("normal", 3000, 2, 99 + s) + 0.5),
        )
        for s in range(40)
    ]
    values = [estimate.value for estimate in found]
    assert np.mean(values) == pytest.approx(2 * np.log(1.5) + 1.25 / 2.25 - 1, abs=0.025)
    assert 0.6 < np.mean([estimate.stderr for estimate in found]) / np.std(values) < 1.6


def test_divergence_needs_the_same_columns():
    X = sample("normal", 100, 2)
    with pytest.raises(ValueError, match="columns"):
        kl_divergence(X, X[:, 0])


@pytest.mark.parametrize("gap", [1e-200, 1e-300])
def test_a_few_rows_of_which_most_nearly_coincide(gap):
    terms = entropy([0, gap, 1e50], 2, resolution=0).pointwise
    assert_allclose(terms, np.log(3 * 2e50) - digamma(2))
