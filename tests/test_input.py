"""Inputs that break other libraries, and the errors for those that have no answer."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix

from nearstat import KDTree, KNNClassifier, KNNRegressor
from reference import ranked, sample

X = sample("lattice", 100, 3)
y = np.arange(100.0)


def test_ties_on_the_half_integers():
    points, Q = sample("lattice", 300, 3), sample("lattice", 100, 3, 1) + 0.5
    assert_array_equal(KDTree(points).query(Q, 5)[1], ranked(points, Q)[1][:, :5])


def test_a_row_is_left_out_but_its_copies_remain(strategy):
    rows = KDTree(np.zeros((5, 1))).query(None, 2)[1]
    assert_array_equal(rows, [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1]])


@pytest.mark.parametrize("d", [1, 3, 20])
def test_many_copies_give_the_lowest_rows(d):
    points = np.tile([np.zeros(d), np.ones(d)], (100_000, 1))
    rows = KDTree(points).query(None, 3)[1]
    assert_array_equal(rows[:3], [[2, 4, 6], [3, 5, 7], [0, 4, 6]])
    assert_array_equal(rows[6:], np.tile([[0, 2, 4], [1, 3, 5]], (99_997, 1)))
    assert (KDTree(points).count_within(None, 0) == 99_999).all()


@pytest.mark.parametrize("n_jobs", [1, 4])
def test_geometric_spacing(n_jobs):
    points = np.kron(np.eye(16), 2.0 ** -np.arange(501)[:, None])
    Q = points[::40] * 1.25
    assert_array_equal(KDTree(points, n_jobs=n_jobs).query(Q, 4)[1], ranked(points, Q)[1][:, :4])


def test_geometric_spacing_on_a_line_stays_sorted():
    points = np.random.default_rng(0).permutation(np.repeat(2.0 ** np.arange(-1070, 1000), 3))
    distances = np.abs(points[:200, None] * 1.25 - points)
    expected = np.argsort(distances, axis=1, kind="stable")[:, :40]
    assert_array_equal(KDTree(points).query(points[:200] * 1.25, 40)[1], expected)


def test_no_cancellation_far_from_the_origin(strategy):
    points = np.random.default_rng(0).random((200, 16)) + 1e8
    distances, rows = KDTree(points).query(points)
    assert_array_equal(rows[:, 0], np.arange(200))
    assert not distances.any()


@pytest.mark.parametrize("scale", [1e200, 1e-200])
@pytest.mark.parametrize("options", [{}, {"metric": "minkowski", "p": 3}])
@pytest.mark.parametrize("d", [1, 2])
def test_squares_out_of_range(scale, options, d):
    axis = np.eye(d)[0] * scale
    distances, rows = KDTree(np.outer([0, 1, 3], axis), **options).query([2.9 * axis])
    assert rows == 2
    assert_allclose(distances, 0.1 * scale, rtol=1e-13)


def mapped(array, folder):
    np.save(folder / "points.npy", array)
    return np.load(folder / "points.npy", mmap_mode="r")


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), offset=1).reshape(array.shape)


FORMS = {
    "sparse": lambda a, _: csr_matrix(a),
    "list": lambda a, _: a.tolist(),
    "int8": lambda a, _: a.astype(np.int8),
    "float16": lambda a, _: a.astype(np.float16),
    "long double": lambda a, _: a.astype(np.longdouble),
    "object": lambda a, _: a.astype(object),
    "big-endian": lambda a, _: a.astype(">f8"),
    "reversed view": lambda a, _: np.broadcast_to(a[::-1].T.copy().T[::-1], a.shape),
    "unaligned": lambda a, _: unaligned(a),
    "nothing masked": lambda a, _: np.ma.masked_invalid(a),
    "mapped": mapped,
    "pandas": lambda a, _: pd.DataFrame(a, columns=list("abc")),
    "nullable": lambda a, _: pd.DataFrame(a).astype({0: "Int64", 1: "Float32"}),
    "polars": lambda a, _: pl.DataFrame(a, schema=list("abc")),
}


@pytest.mark.parametrize("form", FORMS)
def test_data_as_users_hold_it(form, tmp_path):
    held = FORMS[form](X, tmp_path)
    rows = ranked(X, X)[1][:, :4]
    assert_array_equal(KDTree(held).query(held, 4)[1], rows)
    assert_allclose(KNNRegressor(4, ties="index").fit(held, y).predict(held), y[rows].mean(axis=1))


@pytest.mark.parametrize("metric", ["euclidean", np.eye(3)])
def test_objects_own_their_data(metric):
    points, responses, weights = X.copy(), y.copy(), np.array([0.75, 0.25])
    metric = metric if isinstance(metric, str) else metric.copy()
    tree = KDTree(points, metric=metric)
    model = KNNRegressor(weights=weights, metric=metric).fit(points, responses)
    before = tree.query(X, 3)[1], model.predict(X, return_std=True)
    for array in (points, responses, weights, *([] if isinstance(metric, str) else [metric])):
        array[:] = 0
    assert_array_equal(tree.query(X, 3)[1], before[0])
    assert_array_equal(model.predict(X, return_std=True), before[1])


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_bad_values_are_named_by_row(bad):
    points, responses = X.copy(), y.copy()
    points[[17, 40], 2] = responses[17] = bad
    with pytest.raises(ValueError, match=r"X contains .* in row 17, column 2"):
        KDTree(points)
    with pytest.raises(ValueError, match=r"Q contains .* in row 17"):
        KDTree(X).query(points)
    with pytest.raises(ValueError, match=r"Q contains .* in row 17"):
        KNNRegressor(1).fit(X, y).predict(points)
    for estimator in (KNNRegressor(1), KNNClassifier(1)):
        with pytest.raises(ValueError, match=r"X contains .* in row 17"):
            estimator.fit(points, y)
        with pytest.raises(ValueError, match=r"y contains .* in row 17"):
            estimator.fit(X, responses)


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (np.ma.masked_equal([[0, 1], [2, 3]], 3), "masked in row 1"),
        (pd.DataFrame({"a": [1, 2], "b": pd.array([1, None], "Int64")}), "NaN in row 1"),
        (pl.DataFrame({"a": [1, None]}), "NaN in row 1"),
        (pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}), r"column 1 \('b'\)"),
        (pd.DataFrame({"a": [1, 2], "b": pd.to_datetime(["2020", "2021"])}), r"\('b'\)"),
        (np.array([[1j], [2]]), "(?i)complex"),
        (np.zeros((2, 2, 2)), "shape|dim"),
        (np.zeros((2, 0)), "shape"),
    ],
)
def test_unusable_points(points, message):
    with pytest.raises(ValueError, match=message):
        KDTree(points)
    with pytest.raises(ValueError, match=message):
        KNNRegressor(1).fit(points, [0, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: KDTree([[1, 2], [3]]), "equal length"),
        (lambda: KDTree(["1", "2"]), "real numbers"),
        (lambda: KDTree(X, metric="canberra"), "'euclidean'"),
        (lambda: KDTree(X, metric="minkowski", p=0.5), "at least 1"),
        (lambda: KDTree(X, metric="euclidean", p=1), "minkowski"),
        (lambda: KDTree(X, metric=np.ones((3, 3))), "singular"),
        (lambda: KDTree(X, metric=np.eye(2)), "3 x 3"),
        (lambda: KDTree(X, n_jobs=0), "n_jobs"),
        (lambda: KDTree(X).query([1, 2, 3]), r"shape \(1, 3\)"),
        (lambda: KDTree(X).kth_distance(X, []), "empty"),
        (lambda: KDTree(X).count_within(X, -1), "0 or more"),
        (lambda: KDTree(X).count_within(X, np.nan), "0 or more"),
        (lambda: KDTree(X).query_radius(X, [1, 2]), "one for each of 100"),
        (lambda: KNNRegressor(1).fit(X, y[:5]), "5 rows, but X has 100"),
        (lambda: KNNClassifier(1).fit(X[:2], ["a", None]), "row 1"),
        (lambda: KNNClassifier(1).fit(X[:2], ["a", np.nan]), "row 1"),
        (lambda: KNNClassifier(1).fit(X[:2], pd.Series(["a", 1])), "mixes"),
        (lambda: KNNClassifier(1).fit(X[:2], [0.5, 1]), "continuous"),
    ],
)
def test_errors_say_what_to_do(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_k_at_and_past_n():
    tree = KDTree([0, 1, 3])
    assert_array_equal(tree.query([0], 3)[1], [[0, 1, 2]])
    assert_array_equal(tree.query(None, np.int8(2))[1], [[1, 2], [0, 2], [1, 0]])
    for Q, k in (([0], 4), ([0], 0), ([0], 2.5), ([0], True), (None, 3)):
        with pytest.raises(ValueError, match="k"):
            tree.query(Q, k)
    with pytest.raises(ValueError, match="n_neighbors=4"):
        KNNRegressor(4).fit(X[:3], y[:3])
    with pytest.raises(ValueError, match="left out"):
        KNNRegressor(3).fit(X[:3], y[:3]).predict(None)


@pytest.mark.parametrize("library", [pd, pl])
def test_swapped_columns_are_named(library):
    frame = library.DataFrame({"age": X[:, 0], "dose": X[:, 1]})
    for call in (KDTree(frame).query, KNNRegressor(1).fit(frame, y).predict):
        with pytest.raises(ValueError, match=r"\['dose', 'age'\].*\['age', 'dose'\]"):
            call(frame[["dose", "age"]])


def test_a_failed_fit_leaves_no_stale_model():
    model = KNNRegressor(5).fit(X, y)
    with pytest.raises(ValueError, match="too large"):
        model.fit(X[:3], y[:3])
    with pytest.raises(ValueError, match="not fitted"):
        model.predict(X)


@pytest.mark.parametrize("model", [KNNRegressor(1), KNNRegressor()])
def test_an_estimator_refuses_no_rows(model):
    with pytest.raises(ValueError, match="0 sample"):
        model.fit(np.empty((0, 2)), [])
