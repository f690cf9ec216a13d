"""Groups, windows and row weights."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import AdaBoostClassifier, BaggingRegressor

import nearstat
from nearstat import KDTree, KNNClassifier, KNNRegressor
from reference import Neighbours, distance_table, left_out_table, sample

N = 700
LEFT_OUT = {
    "window": {"window": 10},
    "wide window": {"window": 200},
    "small groups": {"groups": np.arange(N) // 10},
    "half together": {"groups": np.minimum(np.arange(N), N // 2)},
    "half scattered": {"groups": np.array(["u", "v"])[np.arange(N) % 2]},
    "both": {"groups": np.arange(N) % 9, "window": 4},
}


@pytest.mark.parametrize("name", LEFT_OUT)
@pytest.mark.parametrize(
    ("kind", "d"), [("decimal", 1), ("repeated", 2), ("decimal", 3), ("lattice", 9)]
)
def test_searches_against_brute_force(isa, strategy, name, kind, d):
    X, options = sample(kind, N, d), LEFT_OUT[name]
    X = X[np.argsort(X[:, 0], kind="stable")]
    found, tree = Neighbours.of(distance_table(X, X, {}), left_out_table(N, **options)), KDTree(X)
    for k in (1, 12, 150, found.available):
        assert_array_equal(tree.query(None, k, **options)[1], found.rows[:, :k])
        assert_array_equal(
            radii := tree.kth_distance(None, k, **options), found.distances[:, k - 1]
        )
    inside = found.distances <= radii[:, None] / 2
    assert_array_equal(tree.count_within(None, radii / 2, **options), inside.sum(axis=1))
    assert_array_equal(tree.query_radius(None, radii / 2, **options)[1], found.rows[inside])
    with pytest.raises(ValueError, match=f"Use k <= {found.available}, .* leave fewer out"):
        tree.query(None, found.available + 1, **options)


@pytest.mark.parametrize("classes", [2, 40])
@pytest.mark.parametrize("ties", ["index", "average"])
@pytest.mark.parametrize(("kind", "d"), [("decimal", 1), ("decimal", 2), ("repeated", 2)])
def test_weighted_sums_over_whole_subtrees(isa, strategy, kind, d, ties, classes):
    X, Q, rng = sample(kind, 4000, d), sample(kind, 40, d, 1), np.random.default_rng(0)
    y, labels, w = rng.normal(size=4000), rng.integers(0, classes, 4000), rng.exponential(size=4000)
    found = Neighbours.of(distance_table(X, Q, {}))
    for k in (1, 3000):
        weights = found.weights(k, d, ties=ties) * w[found.rows]
        weights /= weights.sum(axis=1, keepdims=True)
        assert_allclose(
            KNNRegressor(k, ties=ties).fit(X, y, w).predict(Q), found.means(weights, y), atol=1e-12
        )
        assert_allclose(
            KNNClassifier(k, ties=ties).fit(X, labels, w).predict_proba(Q),
            found.shares(weights, labels),
            atol=1e-12,
        )


def test_only_ratios_of_weights_matter_and_zero_is_absent():
    X, y, rng = (
        sample("normal", 600, 2),
        sample("normal", 600, 1, 1)[:, 0],
        np.random.default_rng(0),
    )
    y, w = y + X[:, 0], rng.integers(0, 3, 600)
    expected = KNNRegressor().fit(X[w > 0], y[w > 0], w[w > 0])
    for scale in (1e-300, 7e300):
        model = pickle.loads(pickle.dumps(KNNRegressor().fit(X, y, scale * w)))
        assert_allclose(model.predict_interval(X), expected.predict_interval(X))
        assert_array_equal(model.kneighbors(X)[1], np.flatnonzero(w)[expected.kneighbors(X)[1]])


def test_the_standard_error_of_a_weighted_risk():
    X, y, w = sample("normal", 300, 2), sample("normal", 300, 1, 1)[:, 0], np.arange(1.0, 301) ** 2
    losses = (KNNRegressor(5).fit(X, y, w).predict() - y) ** 2
    found, risk = (
        nearstat.select_k(X, y, candidates=[5], sample_weight=w),
        np.average(losses, weights=w),
    )
    assert found.stderr[0] ** 2 == pytest.approx(
        np.sum((w * (losses - risk)) ** 2) / (w.sum() ** 2 - w @ w)
    )


def test_class_weights():
    X, labels = np.arange(10.0)[:, None], np.array(["a"] * 8 + ["b"] * 2)
    for class_weight, share in ((None, 0.2), ("balanced", 0.5), ({"b": 12}, 0.75)):
        model = KNNClassifier(10, class_weight=class_weight).fit(X, labels)
        assert model.predict_proba([[0]])[0, 1] == pytest.approx(share)
    with pytest.raises(ValueError, match="classes of y"):
        KNNClassifier(1, class_weight={"c": 2}).fit(X, labels)


def test_ensembles_pass_their_weights_through():
    X = sample("normal", 400, 2)
    y = X[:, 0] + sample("normal", 400, 1, 1)[:, 0]
    bag = BaggingRegressor(KNNRegressor(9), 2, random_state=0).fit(X, y)
    counts = np.bincount(bag.estimators_samples_[0], minlength=400)
    assert_allclose(bag.estimators_[0].predict(X), KNNRegressor(9).fit(X, y, counts).predict(X))
    boosted = AdaBoostClassifier(KNNClassifier(15), n_estimators=4, random_state=0).fit(X, y > 0)
    first, second = boosted.estimators_[:2]
    assert (first.predict(X) != second.predict(X)).any()


def subjects(rng, count):
    centres = rng.normal(size=(count, 2))
    X = np.repeat(centres, 8, axis=0) + rng.normal(size=(8 * count, 2)) / 100
    return X, X[:, 0] + np.repeat(rng.normal(size=count), 8) + rng.normal(size=8 * count) / 10


@pytest.mark.parametrize("window", [0, 7])
def test_near_identical_rows_of_one_subject(window):
    rng = np.random.default_rng(0)
    (X, y), (Q, truth) = subjects(rng, 200), subjects(rng, 1000)
    groups = None if window else np.arange(1600) // 8
    errors = [
        np.mean((KNNRegressor(k, window=window).fit(X, y, groups=groups).predict(Q) - truth) ** 2)
        for k in ("auto", 50, 100, 200, 400)
    ]
    assert errors[0] < 1.05 * min(errors)
    noise = nearstat.residual_variance(X, y, groups=groups, window=window)
    assert noise.value > 0.6 > 10 * nearstat.residual_variance(X, y).value
    assert nearstat.bayes_error(X, y > 0, groups=groups, window=window).nn_error > 0.25


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: KNNRegressor(1).fit(X, y, y - 1), "-1 in row 0.*negative"),
        (lambda X, y: KNNRegressor(1).fit(X, y, 0 * y), "zero in every row"),
        (lambda X, y: KNNRegressor(2).fit(X, y, y == 3), "n_samples=1 with any weight"),
        (lambda X, y: KNNRegressor().fit(X, y, groups=0 * y), "with its group"),
        (lambda X, y: KNNRegressor(1).fit(X, y, groups=[1, 2]), "groups has 2 rows"),
        (lambda X, y: KNNRegressor(1, window=-1).fit(X, y), "window must be at least 0"),
        (lambda X, y: KDTree(X).query(X, window=1), "Q=None"),
        (lambda X, y: nearstat.select_k(X, y, window=1, validation=(X, y)), "or validation"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(sample("normal", 9, 2), np.arange(9.0))
