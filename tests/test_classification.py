import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearstat import KNNClassifier, weights
from reference import sample, shares, winners


@pytest.mark.parametrize("classes", [1, 2, 5, 40])
@pytest.mark.parametrize(("kind", "d"), [("decimal", 1), ("normal", 2), ("repeated", 3)])
def test_uniform_votes(isa, strategy, kind, d, classes):
    X, labels = sample(kind, 900, d), np.random.default_rng(0).integers(0, classes, 900)
    Q = np.vstack([sample(kind, 150, d, 1), X[:5] + 1e3])
    for k, queries in ((4, Q), (400, Q), (300, None)):
        model = KNNClassifier(k).fit(X, labels)
        expected = shares(X, labels, queries, np.ones(k))
        assert_allclose(model.predict_proba(queries), expected, atol=1e-13)
        assert_array_equal(model.predict(queries), expected.round(11).argmax(axis=1))


@pytest.mark.parametrize("ties", ["index", "average"])
@pytest.mark.parametrize("name", ["uniform", "triangular", "quadratic", "optimal", "debiased"])
@pytest.mark.parametrize("k", [3, 8, 100])
def test_weighted_votes(name, k, ties):
    X, Q = sample("decimal", 600, 2), sample("decimal", 400, 2, 1)
    labels = np.random.default_rng(0).choice(["b", "c", "a"], 600)
    vector = getattr(weights, name)(*((k, 2) if name in ("optimal", "debiased") else (k,)))
    model = KNNClassifier(k, weights=name, ties=ties).fit(X, labels)
    expected = np.maximum(shares(X, labels, Q, vector, ties), 0)
    found = model.predict_proba(Q)
    assert_allclose(found, expected / expected.sum(axis=1, keepdims=True), atol=1e-13)
    assert_array_equal(model.predict(Q), winners(X, labels, Q, vector, ties))
    assert_array_equal(model.predict(Q), model.classes_[found.argmax(axis=1)])


@pytest.mark.parametrize(
    ("options", "positions", "side"),
    [
        ({"weights": [0.1, 0.2, 0.3, 0.4]}, [1, 2, 3, 4], [0, 1, 1, 0]),
        ({"weights": [0.1, 0.2, 0.2, 0.5]}, [1, 2, 3, 4], [0, 0, 0, 1]),
        ({"weights": "distance"}, [2, 3, 6], [0, 1, 1]),
        ({"weights": "triangular"}, range(4000), [0, 1, 1, 0] * 1000),
        ({"weights": "optimal"}, range(4000), [0, 1, 1, 0, 1, 0, 0, 1] * 500),
    ],
)
def test_an_exactly_tied_vote_goes_to_the_first_class(options, positions, side):
    X = np.array(positions)[:, None]
    for names in (["a", "b"], ["b", "a"]):
        model = KNNClassifier(len(X), **options).fit(X, np.array(names)[side])
        assert model.predict([[0]]) == "a"
        assert_array_equal(model.predict_proba([[0]]), [[0.5, 0.5]])


def test_a_narrow_vote_is_not_a_tie():
    model = KNNClassifier(weights=[0.5 + 1e-13, 0.5 - 1e-13]).fit([[0], [1]], ["b", "a"])
    assert model.predict([[0]]) == "b"


@pytest.mark.parametrize(
    "labels",
    [
        [True, False, False],
        [-7, 2**62, 2**62],
        [1.0, 2.0, 2.0],
        pd.Series(["x", "é", "é"]),
        pd.Categorical(["x", "y", "y"]),
        np.array(["2020", "2021", "2021"], "datetime64[Y]"),
    ],
)
def test_any_labels(labels):
    X = [[0], [1], [2]]
    assert_array_equal(KNNClassifier(1).fit(X, labels).predict(X), np.asarray(labels))


def test_several_outputs():
    X, Q = sample("lattice", 200, 3), sample("lattice", 30, 3, 1)
    labels = np.random.default_rng(0).integers(0, [2, 4], (200, 2))
    model = KNNClassifier(6).fit(X, labels)
    for j, column in enumerate(labels.T):
        assert_array_equal(model.predict(Q)[:, j], winners(X, column, Q, np.ones(6)))
        assert_allclose(model.predict_proba(Q)[j], shares(X, column, Q, np.ones(6)))


def test_a_k_that_calibration_lowers_is_reported_with_its_own_risk():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 600)
    found = KNNClassifier().fit(rng.normal(size=(600, 25)) * (1 + 0.3 * y[:, None]), y).selection_
    assert (found.rule, found.k < found.candidates.max()) == ("calibration", True)
    assert (np.diff(found.candidates) > 0).all()
    assert found.best_risk == found.risk[found.candidates == found.k].item()
