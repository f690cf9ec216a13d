import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors

from nearstat import KNNOutlierDetector, LocalOutlierFactor, plot, two_sample_test
from reference import ranked, sample


@pytest.mark.parametrize("contamination", ["auto", 0.1])
def test_the_factor_is_scikit_learns(rng, contamination):
    X, Q = rng.standard_t(3, (2, 300, 3))
    kinds = LocalOutlierFactor, neighbors.LocalOutlierFactor
    ours, theirs = (kind(contamination=contamination, novelty=True).fit(X) for kind in kinds)
    assert_allclose(ours.negative_outlier_factor_, theirs.negative_outlier_factor_)
    assert_allclose(ours.decision_function(Q), theirs.decision_function(Q), atol=1e-8)
    assert_array_equal(*(kind(contamination=contamination).fit_predict(X) for kind in kinds))


def test_the_factor_on_tied_rows():
    X = sample("lattice", 200, 3)
    _, first, kinds, counts = np.unique(X, True, True, True, axis=0)
    order = np.argsort(first)
    distances, rows = (part[:, :4] for part in ranked(X[first[order]]))
    weights = np.column_stack([counts[order] - 1, counts[order][rows]])
    rows = np.column_stack([np.arange(len(rows)), rows])
    reaches = np.average(
        np.maximum(np.pad(distances, [(0, 0), (1, 0)]), distances[rows, -1]), 1, weights
    )
    expected = np.average(reaches[:, None] / reaches[rows], 1, weights)[np.argsort(order)[kinds]]
    assert_allclose(-LocalOutlierFactor(4).fit(X).negative_outlier_factor_, expected)


def test_copies_inflate_no_score_and_ties_still_flag(rng):
    X = rng.normal(size=(300, 2))
    plain = LocalOutlierFactor().fit(X).negative_outlier_factor_
    stacked = LocalOutlierFactor().fit(np.vstack([X, np.zeros((500, 2))])).negative_outlier_factor_
    assert stacked.min() > 1.1 * plain.min()
    X = np.repeat([[0], [1], [2], [3], [40]], [30, 30, 30, 30, 8], axis=0)
    flags = KNNOutlierDetector(20, contamination=0.02, copies="keep").fit_predict(X)
    assert_array_equal(np.flatnonzero(flags < 0), np.arange(120, 128))
    with pytest.raises(ValueError, match="n_neighbors=20 is too large: n_samples=9"):
        LocalOutlierFactor().fit(X[:9])


def test_the_distance_to_the_measure():
    X, Q = sample("lattice", 200, 3), sample("decimal", 20, 3)
    model = KNNOutlierDetector(9, copies="keep").fit(X)
    for asked in (Q, None):
        assert_allclose(
            model.score_samples(asked) ** 2, np.mean(ranked(X, asked)[0][:, :9] ** 2, axis=1)
        )
    assert (
        plot.outlier_scores(model, Figure().subplots()).texts[0].get_text()
        == f"row {model.score_samples().argmin()}"
    )


def mixed(rng, n):
    town = rng.choice(list("abcdefghi"), n)
    size = np.where(rng.random(n) < 0.05, np.nan, 1e6 * rng.lognormal(size=n))
    return pd.DataFrame({"town": town, "size": size, "rooms": rng.poisson(2 + (town == "a"))})


TABLES = {
    "normal": lambda rng, n: rng.normal(size=(n, 3)),
    "tied": lambda rng, n: rng.poisson(1.5, (n, 2)),
    "sorted": lambda rng, n: np.sort(rng.normal(size=(n, 1)).round(1), axis=0),
    "doubled": lambda rng, n: np.repeat(rng.normal(size=(n // 2, 3)), 2, axis=0),
    "mixed": mixed,
}


@pytest.mark.parametrize("kind", TABLES)
def test_pvalues_hold_their_level(rng, kind):
    draw = TABLES[kind]
    pvalues = np.concatenate(
        [KNNOutlierDetector().fit(draw(rng, 600)).pvalues(draw(rng, 600)) for _ in range(10)]
    )
    assert 0.025 < np.mean(pvalues <= 0.05) < 0.065
    tests = [
        two_sample_test(draw(rng, 60), draw(rng, 140), n_resamples=99, random_state=i)
        for i in range(150)
    ]
    assert 0.03 < np.mean([test.pvalue <= 0.1 for test in tests]) < 0.17
    assert np.mean([bool(test.columns) for test in tests]) < 0.1


def test_a_raw_row_is_an_outlier(rng):
    model = KNNOutlierDetector().fit(mixed(rng, 500))
    assert model.predict({"town": ["a", "a"], "size": [1e6, 1e6], "rooms": [3, 30]}).tolist() == [
        1,
        -1,
    ]


def test_two_samples_by_brute_force(rng):
    X, Y = rng.normal(size=(70, 2)), rng.normal([0, 1.5], size=(50, 2))
    test, second = (
        two_sample_test(X, Y, k=6, metric="euclidean", n_resamples=3000),
        np.arange(120) >= 70,
    )
    rows = ranked(np.vstack([X, Y])).rows[:, :6]
    assert test.statistic == pytest.approx(np.mean(second[rows] == second[:, None]))
    assert_allclose(test.pointwise, second[rows].mean(axis=1) - (50 - second) / 119)
    null = [
        np.mean(own[rows] == own[:, None])
        for own in rng.permuted(np.tile(second, (3000, 1)), axis=1)
    ]
    assert_allclose(
        np.quantile(test.null_distribution, [0.1, 0.5, 0.9]),
        np.quantile(null, [0.1, 0.5, 0.9]),
        atol=0.004,
    )
    assert (test.pvalue < 0.01, test.columns) == (True, [1])
    assert plot.differences(test, X, Y, Figure().subplots()).get_xlabel() == "1"


def test_a_change_of_dependence_is_found(rng):
    X, Y = mixed(rng, 800), mixed(rng, 800)
    Y["rooms"] = np.sort(Y.rooms)[Y["size"].rank(method="first", na_option="top").astype(int) - 1]
    test = two_sample_test(X, Y[["rooms", "size", "town"]])
    assert (test.pvalue, test.columns) == (0.001, [])
