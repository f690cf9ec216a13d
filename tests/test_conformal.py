import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import nearstat
from nearstat import TableRegressor, distributed
from nearstat._inference.conformal import Scores


def coverage(model, X, y, confidence=0.9, target="response"):
    lower, upper = model.predict_interval(X, confidence, target=target)
    return (lower <= y) & (y <= upper), np.mean(upper - lower)


def test_scores_allow_for_one_more_row():
    assert_array_equal(
        Scores(np.arange(1.0, 20)).upper([0.5, 0.9, 0.95, 0.96]), [10, 18, 19, np.inf]
    )


def test_intervals_follow_skew_and_local_noise(rng):
    X = rng.normal(size=(8000, 3))
    y = np.exp(X[:, 0] + rng.normal(size=8000) / 2)
    model = TableRegressor().fit(X[:3000], y[:3000])
    covered, width = coverage(model, X[3000:], y[3000:])
    fifths = covered[np.argsort(model.predict(X[3000:]))].reshape(5, -1).mean(axis=1)
    assert np.abs(fifths - 0.9).max() < 0.05
    assert width < 1.25 * np.exp(0.5) * 2 * np.sinh(1.645 / 2)
    quantiles = model.predict_quantiles(X[3000:], [0, 0.05, 0.5, 0.95, 1])
    assert quantiles.min() >= 0
    assert (np.diff(quantiles) >= 0).all()
    assert np.mean(y[3000:] < quantiles[:, 2]) == pytest.approx(0.5, abs=0.03)
    assert np.mean(np.diff(quantiles)[:, 2] / np.diff(quantiles)[:, 1]) > 1.5


def test_the_interval_for_the_mean_covers_and_is_narrow(rng):
    X = rng.normal(size=(3000, 3))
    mean = np.sin(2 * X[:, 0]) + X[:, 1]
    model = TableRegressor().fit(X[:2000], mean[:2000] + rng.normal(size=2000) / 2)
    covered, width = coverage(model, X[2000:], mean[2000:], 0.95, "mean")
    assert covered.mean() > 0.92
    assert width < 0.6


def test_few_rows_are_not_falsely_sure(rng):
    X = rng.normal(size=(40, 108, 2))
    found = [
        coverage(TableRegressor().fit(x[:8], y[:8]), x[8:], y[8:], 0.95)
        for x, y in zip(X, X[..., 0] + rng.normal(size=(40, 108)), strict=True)
    ]
    assert np.mean([covered for covered, _ in found]) > 0.92
    assert np.mean([width for _, width in found]) < 9


def test_rows_unlike_the_training_rows_get_wider_intervals(rng):
    x, town = rng.uniform(0, 10, 600), rng.integers(0, 6, 600)
    X = pd.DataFrame({"x": x, "town": np.array(list("abcdef"))[town]})
    model = TableRegressor().fit(X, 2 * x + town + rng.normal(size=600) / 10)
    assert coverage(model, {"x": 5, "town": "a"}, 10)[1] < 0.6
    for target in ("mean", "response"):
        assert coverage(model, {"x": 13, "town": "a"}, 26, 0.95, target)[0]
    assert coverage(model, X.assign(x=np.nan), 2 * x + town)[0].mean() > 0.85
    with pytest.warns(UserWarning, match="'town'.*unknown"):
        covered, width = coverage(model, X.assign(town="z"), 2 * x + town)
    assert covered.mean() > 0.85
    assert width < 12


def test_the_future_of_a_random_walk_is_covered(rng):
    days, found = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=330)}), []
    for y in rng.normal(size=(15, 330)).cumsum(axis=1):
        found.append(coverage(TableRegressor().fit(days[:300], y[:300]), days[300:], y[300:]))
    assert np.mean([covered for covered, _ in found]) > 0.8
    assert np.mean([width for _, width in found]) < 30


@pytest.mark.parametrize(
    "model",
    [
        nearstat.KNNClassifier(),
        nearstat.KernelClassifier(),
        nearstat.LocalLinearClassifier(),
        nearstat.TableClassifier(),
        distributed.ShardedClassifier(100, weights="triangular"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_sets_hold_the_true_class(rng, model):
    labels = rng.integers(0, 4, 4000)
    X = rng.normal(size=(4000, 2)) + 1.5 * np.column_stack([labels % 2, labels // 2])
    model.fit(X[:2000], labels[:2000])
    sets = np.asarray(model.predict_set(X[2000:]))
    assert sets[np.arange(2000), labels[2000:]].mean() == pytest.approx(0.9, abs=0.025)
    assert sets.sum(axis=1).mean() < 2.4
    assert np.asarray(model.predict_set(X[:5], 1 - 1e-6)).all()
