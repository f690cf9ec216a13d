import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.optimize import minimize

import nearstat
from nearstat import KNNClassifier, KNNRegressor, select_features, select_k, select_weights
from reference import ranked, regress, sample, winners


def noisy(kind, n, d=2, seed=0):
    X = sample(kind, n, d, seed)
    return X, np.sin(2 * X[:, 0]) + sample("normal", n, 1, seed + 50)[:, 0] / 2


@pytest.mark.parametrize("held_out", [False, True])
@pytest.mark.parametrize("kind", ["normal", "lattice"])
@pytest.mark.parametrize(
    ("name", "ties"), [("uniform", "index"), ("uniform", "average"), ("triangular", "index")]
)
def test_risks(strategy, name, ties, kind, held_out):
    X, y = noisy(kind, 400)
    Q, truth = noisy(kind, 100, seed=1) if held_out else (None, y)
    ks = [1, 2, 7, 150, 399]
    vectors = [getattr(nearstat.weights, name)(k) for k in ks]
    squared = [(regress(X, y, Q, v, ties) - truth) ** 2 for v in vectors]
    wrong = [winners(X, y.round(), Q, v, ties) != truth.round() for v in vectors]
    for loss, losses, read in (("squared", squared, np.copy), ("zero_one", wrong, np.round)):
        validation = (Q, read(truth)) if held_out else None
        options = {"weights": name, "ties": ties, "validation": validation}
        found = select_k(X, read(y), loss=loss, candidates=ks[::-1], **options)
        assert_array_equal(found.candidates, ks)
        assert_allclose(found.risk, np.mean(losses, axis=1), rtol=1e-12)
        assert_allclose(found.stderr, stats.sem(np.array(losses, float), axis=1), rtol=1e-9)
        assert found.k == ks[np.argmin(np.mean(losses, axis=1))]


@pytest.mark.parametrize("options", [{"weights": "distance"}, {"kernel": "tricube"}])
def test_the_estimators_choose_by_their_own_left_out_risk(options):
    X, y = noisy("decimal", 300)
    y = np.column_stack([y, y**2])
    model = KNNRegressor(**options).fit(X, y)
    assert model.n_neighbors_ == model.selection_.k == select_k(X, y, **options).k
    assert model.selection_.best_risk == pytest.approx(np.mean((model.predict() - y) ** 2))
    model = KNNClassifier(smoothing=0, **options).fit(X, y > 0.5)
    assert model.selection_.best_risk == pytest.approx(
        2 * np.mean((np.array(model.predict_proba())[:, :, 1].T - (y > 0.5)) ** 2)
    )


def test_equal_risks_go_to_the_smallest_k():
    X = sample("normal", 200, 2)
    assert select_k(X, np.full(200, 0.1), candidates=range(3, 99)).k == 3
    assert select_k(X, ["a"] * 200, loss="zero_one").k == 1


@pytest.mark.parametrize("change", [lambda y: y * 1e200, lambda y: y * 1e-200, lambda y: y + 1e9])
def test_the_unit_of_y_does_not_matter(change):
    X, y = noisy("normal", 500)
    assert select_k(X, change(y)).k == select_k(X, y).k > 5


@pytest.mark.parametrize("n", [1, 2, 3])
def test_tiny_samples(n):
    X = np.arange(n)[:, None]
    assert 1 <= KNNRegressor().fit(X, X[:, 0]).n_neighbors_ <= max(n - 1, 1)
    assert KNNClassifier().fit(X, X[:, 0]).predict([[0]]) == 0


def test_a_large_sample_is_scored_exactly_on_a_subset_and_k_reaches_far():
    rng = np.random.default_rng(0)
    X = rng.random((400_000, 2))
    y = 0.2 * X[:, 0] + rng.normal(size=len(X))
    one, two = (select_k(X, y, n_jobs=n) for n in (1, 2))
    assert_array_equal(one.risk, two.risk)
    assert one.candidates[-1] > 10_000
    assert one.k > 4000
    losses = (KNNRegressor(one.k).fit(X, y).predict() - y) ** 2
    assert one.best_risk == pytest.approx(losses[one.rows].mean(), rel=1e-12)


@pytest.mark.parametrize("options", [{}, {"weights": "optimal"}, {"ties": "average"}])
def test_a_large_best_k_is_found_under_heavy_noise(options):
    rng = np.random.default_rng(0)
    X, Q = rng.random((200_000, 2)), rng.random((3000, 2))
    chance, truth = (0.5 + 0.4 * np.sin(5 * P[:, 0]) * np.cos(5 * P[:, 1]) for P in (X, Q))
    y = 1 * (rng.random(len(X)) < chance)
    ks = ("auto", 350, 700, 1400, 2800)
    errors = [np.mean((KNNRegressor(k, **options).fit(X, y).predict(Q) - truth) ** 2) for k in ks]
    assert errors[0] < 1.15 * min(errors)
    wrong = [KNNClassifier(k, **options).fit(X, y).predict(Q) != (truth > 0.5) for k in ks]
    excess = np.mean(wrong * np.abs(2 * truth - 1), axis=1)
    assert excess[0] < excess.min() + 5e-4


def test_with_averaged_ties_the_choice_ignores_row_order():
    X, y = noisy("decimal", 60_000)
    order = np.argsort(y)
    first, second = select_k(X, y, ties="average"), select_k(X[order], y[order], ties="average")
    assert first.rows is not None
    assert_allclose(first.risk, second.risk, rtol=1e-10)


@pytest.mark.parametrize("held_out", [False, True])
def test_best_monotone_weights(held_out):
    X, y = noisy("decimal", 300)
    Q, truth = noisy("decimal", 100, seed=1) if held_out else (None, y)
    table = y[ranked(X, Q)[1][:, :12]]
    found = select_weights(X, y, 12, validation=(Q, truth) if held_out else None)

    def risk(v):
        return np.mean((table @ v - truth) ** 2)

    constraints = [
        {"type": "eq", "fun": lambda v: v.sum() - 1},
        {"type": "ineq", "fun": lambda v: -np.diff(v, append=0)},
    ]
    best = minimize(risk, np.full(12, 1 / 12), constraints=constraints, tol=1e-13)
    assert_allclose(found.weights, best.x, atol=1e-5)
    assert found.risk == pytest.approx(risk(found.weights))

    candidates = [[1.0], "uniform", [0.5, 0.5]]
    picked = select_weights(
        X, y, 12, candidates=candidates, validation=(Q, truth) if held_out else None
    )
    assert_allclose(picked.weights, np.full(12, 1 / 12))
    assert picked.risk == pytest.approx(risk(picked.weights))


def test_forward_search_misses_the_best_pair():
    covariance = [[1, -0.7, 0], [-0.7, 1, -0.7], [0, -0.7, 1]]
    X = np.random.default_rng(0).multivariate_normal(np.zeros(3), covariance, 4000)
    frame, y = pd.DataFrame(X, columns=["a", "b", "c"]), X @ [2, 2.5, 1]
    found = select_features(frame, y, 2)
    assert (found.features, found.names, found.search) == ([0, 1], ["a", "b"], "exhaustive")
    assert found.subsets == [(0, 1), (0, 2), (1, 2)]
    assert_allclose(found.subset_risks, [2 / 51, 1 / 8, 8 / 51], atol=0.015)
    assert found.risk == pytest.approx(select_k(X[:, :2], y, candidates=[found.k]).risk[0])
    assert select_features(frame, y, 2, search="forward").features == [0, 2]


@pytest.mark.parametrize("search", ["exhaustive", "forward"])
@pytest.mark.parametrize("loss", ["squared", "zero_one"])
def test_the_size_is_chosen_too(search, loss):
    X, Q = sample("normal", 700, 5), sample("normal", 700, 5, 1)
    y, truth = (1 * (P[:, 1] + P[:, 3] > 0) for P in (X, Q))
    for validation in (None, (Q, truth)):
        assert select_features(X, y, search=search, loss=loss, validation=validation).features == [
            1,
            3,
        ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: select_k(X, y, validation=(X[:, :2], y)), "40 columns"),
        (lambda X, y: select_k(X, y, validation=(X, y[:3])), "3 rows"),
        (lambda X, y: select_k(X, y, validation=X), "pair"),
        (
            lambda X, y: select_k(X, y > 0, loss="zero_one", validation=(X, ["a"] * 50)),
            "occurs|holds",
        ),
        (lambda X, y: select_k(X, y, candidates=[50]), "left out"),
        (lambda X, y: select_k(X, y, candidates=[]), "at least one"),
        (lambda X, y: select_k(X, y, loss="absolute"), "'zero_one'"),
        (lambda X, y: select_k(X, y, weights=[1.0]), "fixes k"),
        (lambda X, y: select_weights(X, y, 2, candidates=[[1, 1]]), "sum to one"),
        (lambda X, y: select_features(X, y, 20, search="exhaustive"), "137,846,528,820.*forward"),
        (lambda X, y: select_features(X, y, 41), "only 40"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(*noisy("normal", 50, 40))


@pytest.mark.parametrize("kind", ["normal", "decimal"])
def test_residual_variance_formulas(kind):
    X, y = noisy(kind, 500)
    distances, rows = ranked(X)
    errors = y[:, None] - y[rows[:, :10]]
    line = np.polyfit((distances[:, :10] ** 2).mean(axis=0), (errors**2).mean(axis=0) / 2, 1)
    expected = {
        "difference": np.mean(errors[:, 0] ** 2) / 2,
        "product": np.mean(errors[:, 0] * errors[:, 1]),
        "gamma": line[1],
    }
    for method, value in expected.items():
        found = nearstat.residual_variance(X, y, method=method)
        assert float(found) == pytest.approx(value) == found.pointwise.mean()


@pytest.mark.parametrize("d", range(1, 7))
def test_residual_variance_is_within_five_percent(d):
    rng = np.random.default_rng(d)
    X = rng.random((20_000, d))
    y = np.sin(3 * X).sum(axis=1) + 0.3 * rng.normal(size=len(X))
    assert nearstat.residual_variance(X, y).value == pytest.approx(0.09, rel=0.05)


@pytest.mark.parametrize("method", ["gamma", "difference", "product"])
def test_residual_variance_standard_error(method):
    found = [
        nearstat.residual_variance(*noisy("normal", 1000, 2, s), method=method)
        for s in range(100, 250)
    ]
    ratio = np.mean([e.stderr for e in found]) / np.std([e.value for e in found])
    assert 0.8 < ratio < 1.3


def test_bayes_error_is_bracketed():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 20_000)
    X = rng.normal(size=(20_000, 2)) + np.outer(labels, [2, 0])
    found = nearstat.bayes_error(X, labels)
    assert found.lower < stats.norm.cdf(-1) < found.upper + 0.005 < 0.175
    assert found.nn_error - 0.02 < 2 * found.lower * (1 - found.lower) < found.nn_error
    assert found.nn_error == np.mean(KNNClassifier(1).fit(X, labels).predict() != labels)
    assert nearstat.bayes_error(X, rng.integers(0, 4, 20_000)).lower == pytest.approx(
        0.75, abs=0.09
    )


def test_default_fits_on_one_column_of_summed_decimals():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000).round(1) + rng.normal(size=1000).round(1)
    y = x + rng.normal(size=1000)
    for model in (KNNRegressor(), nearstat.KernelRegressor()):
        assert model.fit(x[:, None], y).predict([[1]]) == pytest.approx(1, abs=0.3)
    assert select_features(np.column_stack([x, rng.normal(size=1000)]), y).features == [0]


@pytest.mark.parametrize("offset", [1e13, -3e14])
def test_the_origin_of_y_does_not_matter(offset):
    X, y = noisy("normal", 2000)
    y = (y + offset) - offset
    found, expected = select_k(X, y + offset), select_k(X, y)
    assert found.k == expected.k
    assert_allclose(found.risk, expected.risk)


def test_many_small_clusters_get_a_fine_ladder(rng):
    labels = np.arange(30_000) // 10
    X = rng.random((3000, 3))[labels] + rng.normal(size=(30_000, 3)) / 300
    selection = select_k(X, labels, loss="brier")
    assert selection.candidates[-1] < 100
    assert selection.k == select_k(X, labels, loss="brier", candidates=range(1, 17)).k
    assert select_k(X, rng.integers(0, 40, 30_000), loss="brier").k > 200
