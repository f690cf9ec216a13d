"""Regression, classification and their choices, on data as they come."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.ensemble import AdaBoostRegressor, BaggingRegressor
from sklearn.metrics import log_loss, roc_auc_score

import nearstat
from nearstat import KernelRegressor, KNNClassifier, KNNRegressor, bayes_error, residual_variance
from reference import ranked, sample


def three_cells(rng):
    X = rng.integers(0, 3, (3000, 1))
    return X, X[:, 0] + rng.normal(size=3000)


@pytest.mark.parametrize(
    "key",
    [lambda y: y, lambda y: -y, lambda y: np.abs(y - 1), lambda y: y + 9 * (np.arange(3000) % 5)],
)
def test_a_sorted_file(rng, key):
    X, y = three_cells(rng)
    X, y = X[np.argsort(key(y))], y[np.argsort(key(y))]
    model = KNNRegressor().fit(X, y)
    assert model.ties_ == KNNClassifier(5).fit(X, y > 1).ties_ == "average"
    assert_allclose(model.predict_interval([[1]]), 1, atol=0.25)
    for method in ("gamma", "product"):
        assert residual_variance(X, y, method=method).value == pytest.approx(1, abs=0.1)
    assert nearstat.select_weights(X, y, 5).risk == pytest.approx(1, abs=0.1)


def test_a_fair_order_keeps_the_index_rule(rng):
    for seed in range(60):
        X = sample(("lattice", "decimal", "repeated")[seed % 3], 800, 1 + seed % 2, seed)
        y = X[:, 0] + rng.standard_t(2, 800)
        assert KNNRegressor(5).fit(X, y).ties_ == KNNClassifier(5).fit(X, y > 3).ties_ == "index"
    X = rng.normal(size=(800, 2))
    assert KNNRegressor(5).fit(X, np.arange(800)).ties_ == "index"


def test_averaged_noise_is_the_mean_over_all_row_orders():
    X, y = np.array([0.0, 0, 0, 1, 2, 2]), np.array([1.0, 2, 4, 8, 16, 32])
    for method in ("difference", "product"):
        values = [
            residual_variance(X[[*o]], y[[*o]], method=method, ties="index").value
            for o in permutations(range(6))
        ]
        assert residual_variance(X, y, method=method, ties="average").value == pytest.approx(
            np.mean(values)
        )


def test_the_bracket_of_a_sorted_file(rng):
    X, y = three_cells(rng)
    order = np.argsort(y)
    assert bayes_error(X[order], y[order] > 1).nn_error == pytest.approx(
        bayes_error(X, y > 1, ties="average").nn_error
    )


def problem(rng, n, decimals=12):
    X = rng.normal(size=(n, 2)).round(decimals)
    return X, np.sin(X[:, 0]) + rng.normal(size=n) / 2


CHANGES = {
    "sorted": lambda y, r: np.argsort(y),
    "shuffled": lambda y, r: r.permutation(len(y)),
    "doubled": lambda y, r: np.tile(np.arange(len(y)), 2),
    "bootstrapped": lambda y, r: r.integers(0, len(y), len(y)),
}


@pytest.mark.parametrize("name", CHANGES)
@settings(max_examples=6)
@given(seed=st.integers(0, 999), decimals=st.sampled_from([1, 2, 12]))
def test_invariances(name, seed, decimals):
    rng = np.random.default_rng(seed)
    (X, y), (Q, truth) = problem(rng, 1500, decimals), problem(rng, 3000, decimals)
    rows = CHANGES[name](y, rng)
    before, after = (KNNRegressor().fit(X[r], 5 * y[r] - 1e6) for r in (slice(None), rows))
    errors = [np.mean(((model.predict(Q) + 1e6) / 5 - truth) ** 2) for model in (before, after)]
    assert errors[1] < 1.08 * errors[0]
    lower, upper = (np.array(after.predict_interval(Q)) + 1e6) / 5
    assert np.mean((lower < np.sin(Q[:, 0])) & (np.sin(Q[:, 0]) < upper)) > 0.85
    assert residual_variance(X[rows], y[rows]).value == pytest.approx(0.25, rel=0.2)
    if decimals > 1:
        assert bayes_error(X[rows], y[rows] > 0).upper == pytest.approx(
            bayes_error(X, y > 0).upper, abs=0.04
        )


@pytest.mark.parametrize("ensemble", [BaggingRegressor, AdaBoostRegressor])
def test_inside_an_ensemble(rng, ensemble):
    fitted = ensemble(KNNRegressor(), n_estimators=4, random_state=0).fit(*problem(rng, 1500))
    assert min(model.n_neighbors_ for model in fitted.estimators_) > 8


def test_copies_can_be_kept(rng):
    X, y = (np.repeat(values, 2, axis=0) for values in problem(rng, 500))
    assert KNNRegressor().fit(X, y).selection_.copies_left_out
    assert KNNRegressor(copies="keep").fit(X, y).n_neighbors_ == 1
    assert KernelRegressor().fit(X, y).bandwidth_ > 0.2


def test_repeats_that_are_real(rng):
    bits = rng.integers(0, 2, (5000, 10))
    one_hot = np.hstack([np.eye(30)[column] for column in rng.integers(0, 30, (2, 4000))])
    sites = rng.normal(size=(40, 3))[cell := rng.integers(0, 40, 4000)]
    for X, labels, least in (
        (bits, bits.sum(axis=1) % 2, 0.97),
        (
            one_hot,
            rng.integers(0, 2, (30, 30))[one_hot[:, :30].argmax(1), one_hot[:, 30:].argmax(1)],
            0.97,
        ),
        (sites, cell % 2, 0.99),
        (sites, np.where(rng.random(4000) < 0.2, rng.integers(0, 3, 4000), cell % 3), 0.84),
    ):
        model = KNNClassifier().fit(X, labels)
        assert not model.selection_.copies_left_out
        assert model.score(X, labels) > least
    assert bayes_error(bits, bits.sum(axis=1) % 2).upper < 0.02


def test_a_rare_class(rng):
    X, Q = rng.normal(size=(5000, 2)), rng.normal(size=(40_000, 2))
    y, truth = (rng.random(len(P)) < expit(P[:, 0] - 4.5) for P in (X, Q))
    model = KNNClassifier().fit(X, y)
    chances = model.predict_proba(Q)
    assert roc_auc_score(truth, chances[:, 1]) > 0.7
    assert log_loss(truth, chances) < log_loss(truth, np.full(len(Q), y.mean()))
    assert_array_equal(model.predict(Q), chances.argmax(axis=1))
    lower, upper = (table[:, 1] for table in model.predict_proba_interval(Q[:3000]))
    assert np.mean((lower <= expit(Q[:3000, 0] - 4.5)) & (expit(Q[:3000, 0] - 4.5) <= upper)) > 0.9


def test_smoothing_and_the_brier_score():
    X, labels = np.arange(10.0)[:, None], np.array(["a"] * 8 + ["b"] * 2)
    model = KNNClassifier(2, smoothing=6).fit(X, labels)
    assert_allclose(model.predict_proba([[9]]), [[0.6, 0.4]])
    assert (model.predict([[9]]), KNNClassifier(2).fit(X, labels).smoothing_) == ("a", 0)
    found = nearstat.select_k(X, labels, candidates=[2])
    assert (found.loss, found.risk[0]) == ("brier", pytest.approx(3 * 0.5 / 10))


@pytest.mark.parametrize(
    "draw", [lambda r, m: 1.0 * (r.random(len(m)) < m), lambda r, m: r.poisson(m)]
)
def test_intervals_for_bounded_responses(rng, draw):
    X, Q = rng.normal(size=(2, 3000, 2))
    mean, truth = expit(2 * X[:, 0] - 3), expit(2 * Q[:, 0] - 3)
    lower, upper = KNNRegressor().fit(X, draw(rng, mean)).predict_interval(Q)
    assert (lower >= 0).all()
    assert (upper > lower).all()
    assert 0.9 < np.mean((lower <= truth) & (truth <= upper)) < 0.995


def test_intervals_with_many_columns(rng):
    X, Q = rng.random((2, 2000, 16))
    model = KNNRegressor().fit(X, 2 * X[:, 0] + rng.normal(size=2000) / 2)
    lower, upper = model.predict_interval(Q)
    assert np.mean(upper - lower) / 2 < 0.7
    assert 0.9 < np.mean((lower < 2 * Q[:, 0]) & (2 * Q[:, 0] < upper)) < 0.995
    assert (upper - lower <= np.diff(model.predict_interval(Q, target="response"), axis=0)).all()


@pytest.mark.parametrize("n", [3000, 30_000])
def test_intervals_for_a_response_follow_the_noise(rng, n):
    X, Q = rng.random((n, 2)), rng.random((9000, 2))
    y, new = (np.sin(5 * P[:, 1]) + (0.1 + P[:, 0]) * rng.normal(size=len(P)) for P in (X, Q))
    lower, upper = KNNRegressor().fit(X, y).predict_interval(Q, 0.9, target="response")
    for third in range(3):
        assert np.mean(((lower < new) & (new < upper))[Q[:, 0] * 3 // 1 == third]) == pytest.approx(
            0.9, abs=0.03
        )


def test_intervals_allow_for_what_a_group_shares(rng):
    centres = rng.random((400, 1))
    X, groups = (
        np.repeat(centres, 8, axis=0) + rng.normal(size=(3200, 1)) / 1e4,
        np.arange(3200) // 8,
    )
    covered = []
    for _ in range(10):
        y = X[:, 0] + rng.normal(size=400)[groups] + rng.normal(size=3200) / 5
        lower, upper = KNNRegressor(200).fit(X, y, groups=groups).predict_interval(centres)
        covered.append((lower < centres[:, 0]) & (centres[:, 0] < upper))
    assert 0.9 < np.mean(covered) < 0.99


def test_quantiles(rng):
    X, Q, y, w = (
        sample("decimal", 500, 2),
        sample("decimal", 60, 2, 1),
        rng.normal(size=500),
        rng.integers(1, 4, 500),
    )
    levels, rows = [0, 0.25, 0.5, 1], ranked(X, Q)[1][:, :20]
    expected = [np.quantile(np.repeat(y[r], w[r]), levels, method="inverted_cdf") for r in rows]
    assert_array_equal(KNNRegressor(20).fit(X, y, w).predict_quantiles(Q, levels), expected)
    assert_array_equal(
        KNNRegressor(1, ties="average")
        .fit([[0]] * 4, [4, 3, 2, 1])
        .predict_quantiles([[0]] * 2, 0.5),
        [[2], [2]],
    )


def test_the_bracket_in_high_dimension(rng):
    y = rng.integers(0, 2, 5000)
    found = bayes_error(rng.normal(size=(5000, 20)) * (1 + y[:, None]), y)
    assert found.lower < 0.016 < found.upper


def test_an_empty_window_takes_the_nearest_rows(rng):
    x = np.r_[rng.uniform(0, 3, 2000), rng.uniform(7, 10, 2000)]
    model = KernelRegressor().fit(x[:, None], x + rng.normal(size=4000) / 10)
    assert_allclose(model.predict([[10.3], [4], [-50]]), [10, 3, 0], atol=0.4)
