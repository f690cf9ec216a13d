"""Mutual information, its tests and transfer entropy, on data as they come."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import stats
from sklearn.feature_selection import SelectKBest

import nearstat
from nearstat import independence_test, mutual_information, transfer_entropy, transfer_entropy_test
from reference import covers, series


def gaussian(rho):
    return -np.log(1 - rho**2) / 2


def test_labels_that_determine_each_other(rng):
    a, cities = rng.integers(0, 20, 5000), rng.integers(0, 500, 5000)
    assert mutual_information(a, 7 * a % 20).value == pytest.approx(np.log(20), abs=0.01)
    assert mutual_information(cities.astype(str), (cities % 50).astype(str)).value == pytest.approx(
        np.log(50), abs=0.02
    )
    assert mutual_information(cities, rng.permutation(500)[cities]).value == pytest.approx(
        np.log(500), abs=0.02
    )


@pytest.mark.parametrize(
    ("n", "classes", "most"), [(200, 2, 0.008), (200, 3, 0.012), (2000, 100, 0.03)]
)
def test_independent_labels(rng, n, classes, most):
    errors = [
        mutual_information(*rng.integers(0, classes, (2, n)).astype(str)).value for _ in range(30)
    ]
    assert np.sqrt(np.mean(np.square(errors))) < most


@pytest.mark.parametrize("sites", [30, 300])
def test_whole_numbers_as_the_given(rng, sites):
    site = rng.integers(0, sites, 3000)
    x, y = 3 * rng.normal(size=(2, sites))[:, site] + rng.normal(size=(2, 3000))
    found = mutual_information(x, y, given=site)
    assert covers(found, 0)
    assert found.value == mutual_information(x, y, given=site.astype(str)).value


def test_renaming_changes_nothing(rng):
    group = np.arange(3000) // 3
    y = rng.normal(size=1000)[group] + rng.normal(size=3000)
    first, second = (
        mutual_information(np.strings.add("site ", names.astype(str))[group], y)
        for names in (np.arange(1000), rng.permutation(1000))
    )
    assert first.value == second.value
    assert covers(first, np.log(2) / 2)


@pytest.mark.parametrize("rho", [0, 0.7])
def test_series(rng, rho):
    pairs = [
        (x := series(rng, 2000, 0.99), rho * x + np.sqrt(1 - rho**2) * series(rng, 2000, 0.99))
        for _ in range(20)
    ]
    found = [mutual_information(x, y) for x, y in pairs]
    assert np.mean([covers(estimate, gaussian(rho)) for estimate in found]) >= 0.85
    assert np.mean(found) == pytest.approx(gaussian(rho), abs=0.08)


def test_many_pairs_and_strong_dependence(rng):
    X, noise = rng.normal(size=(2, 3000, 10))
    found = mutual_information(X, 0.6 * X + 0.8 * noise)
    assert covers(found, 10 * gaussian(0.6))
    assert found.value == pytest.approx(10 * gaussian(0.6), abs=0.1)
    x, e, z = X[:1000, 0], noise[:1000, 0], noise[:1000, 1]
    assert mutual_information(x, x + 1e-4 * e).value == pytest.approx(9.21, abs=0.1)
    assert mutual_information(x + z, x - z + 1e-9 * e, given=z).value == pytest.approx(
        20.72, abs=0.15
    )
    u = rng.random((2, 1000))
    assert mutual_information(u[0], u[0] + 1e-4 * u[1]).value == pytest.approx(9.21, abs=0.1)
    assert (
        mutual_information(x, x)
        == mutual_information(x, 3 * x + 100)
        == mutual_information(x, np.exp(x))
        == np.inf
    )


def test_a_common_cause_of_five_columns(rng):
    Z = rng.normal(size=(2000, 5))
    x, y = Z.sum(axis=1) / np.sqrt(5) + 0.3 * rng.normal(size=(2, 2000))
    assert covers(mutual_information(x, y, given=Z), 0)
    assert mutual_information(x, y, given=Z[:, :0]).value == mutual_information(x, y).value


def test_grids_with_offsets_and_extreme_sizes(rng):
    tables = (3 * rng.normal(size=(2, 500, 12))).round()
    x, y = (tables - tables.mean(axis=1, keepdims=True)).reshape(2, -1)
    assert mutual_information(x, y).value == pytest.approx(0, abs=0.03)
    x, e = rng.uniform(-1, 1, (2, 2000))
    expected = mutual_information(x, x + e).value
    assert mutual_information(x * 1.7e308, (x + e) * 1e-315).value == pytest.approx(
        expected, abs=1e-3
    )


CHANGES = {
    "sorted": lambda X, r: X[np.argsort(X[:, 0])],
    "sorted by a hidden key": lambda X, r: X[np.argsort(X.sum(axis=1))],
    "sorted by a hidden label": lambda X, r: X[np.argsort(X.sum(axis=1) > 1, kind="stable")],
    "doubled": lambda X, r: np.tile(X, (2, 1)),
    "bootstrapped": lambda X, r: r.choice(X, len(X)),
    "rescaled": lambda X, r: X * [1e-5, 3] + 100,
    "strays": lambda X, r: np.vstack([X[3:], X[:3] + r.random((3, 1)) / 10]),
    "offset": lambda X, r: (X + (b := 1e6 * r.random(X.shape))) - b,
    "float32": lambda X, r: np.where(r.random(X.shape) < 0.5, X.astype(np.float32), X),
}


@pytest.mark.parametrize("name", CHANGES)
@settings(max_examples=8)
@given(seed=st.integers(0, 999), decimals=st.sampled_from([0, 1, 2, 12]))
def test_invariances(name, seed, decimals):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(2000, 2)) @ [[1, 1], [0, 1]]).round(decimals)
    before, after = mutual_information(*X.T), mutual_information(*CHANGES[name](X, rng).T)
    assert abs(after - before) < (4.5 if name == "bootstrapped" else 2.5) * before.stderr
    assert not after.serial


def test_weights_and_periods(rng):
    x, y = 1.5 * rng.normal(size=(2, 8000))
    weights = stats.multivariate_normal(cov=[[1, 0.7], [0.7, 1]]).pdf(np.c_[x, y]) / np.prod(
        stats.norm(0, 1.5).pdf([x, y]), axis=0
    )
    assert mutual_information(x, y, sample_weight=weights).value == pytest.approx(
        gaussian(0.7), abs=0.05
    )
    a = rng.uniform(0, 360, 4000)
    b = a + rng.uniform(0, 90, 4000)
    values = [mutual_information(a + cut, b, period=(360, 360)).value for cut in (0, 100)]
    assert values == pytest.approx([np.log(4)] * 2, abs=0.04)


def common_cause(rng):
    Z = rng.normal(size=(300, 3))
    return *(np.sin(Z[:, 0]) + Z[:, 1] + rng.normal(size=(2, 300)) / 2), Z


NULLS = {
    "rows": lambda r: (*r.normal(size=(2, 200)), None),
    "labels": lambda r: (*r.choice(list("abc"), (2, 200)), r.integers(0, 2, 200)),
    "series": lambda r: (series(r, 500, 0.95), series(r, 500, 0.95), None),
    "common cause": common_cause,
}


@pytest.mark.parametrize("name", NULLS)
def test_the_level_of_the_test(rng, name):
    pvalues = [
        independence_test(x, y, given=z, n_resamples=19, random_state=i).pvalue
        for i, (x, y, z) in enumerate(NULLS[name](rng) for _ in range(150))
    ]
    assert 0.12 < np.mean(np.less_equal(pvalues, 0.2)) < 0.3


def test_the_test_has_power_and_ignores_the_thread_count(rng):
    x, y, Z = common_cause(rng)
    one, two = (independence_test(x, y + x / 2, given=Z, n_resamples=199, n_jobs=n) for n in (1, 2))
    assert one.pvalue == 1 / 200
    assert_array_equal(one.null_distribution, two.null_distribution)
    screen = io.StringIO()
    with nearstat.progress(file=screen):
        independence_test(x, y, n_resamples=5000)
    assert "100%" in screen.getvalue()


def test_transfer_entropy_of_a_linear_system(rng):
    source, noise = rng.normal(size=(2, 10_000))
    target = np.zeros(10_000)
    for t in range(2, 10_000):
        target[t] = 0.8 * target[t - 1] + 0.7 * source[t - 2] + noise[t]
    truth = np.log(1.49) / 2
    assert transfer_entropy(source, target, lag=2).value == pytest.approx(truth, abs=0.02)
    assert transfer_entropy(target, source).value == pytest.approx(0, abs=0.02)
    assert transfer_entropy(
        source + noise / 100, target, lag=2, history=2, given=source
    ).value == pytest.approx(0, abs=0.03)
    target[[50, 700]] = np.nan
    found = transfer_entropy(source, target, lag=2)
    assert np.flatnonzero(np.isnan(found.pointwise)).tolist() == [0, 1, 50, 51, 700, 701]
    assert transfer_entropy_test(source[:600], target[:600], lag=2, n_resamples=99).pvalue == 0.01


def test_scores_and_the_pairwise_table(rng):
    X = rng.normal(size=(1000, 4))
    for y in (X[:, 2] ** 2 + X[:, 0], np.where(X[:, 2] ** 2 + X[:, 0] > 1, "high", "low")):
        assert SelectKBest(nearstat.mutual_information_scores, k=2).fit(X, y).get_support(
            True
        ).tolist() == [0, 2]
    columns = {"a": X[:, 0], "b": X[:, 0] + X[:, 1], "side": np.where(X[:, 0] > 0, "r", "l")}
    table = nearstat.pairwise_information(pd.DataFrame(columns))
    assert (
        table.loc["a", "b"]
        == table.loc["b", "a"]
        == mutual_information(columns["a"], columns["b"]).value
    )
    assert np.diag(table) == pytest.approx([np.inf, np.inf, np.log(2)], abs=0.01)
    assert nearstat.pairwise_information(pl.DataFrame(columns)).columns == list(columns)
