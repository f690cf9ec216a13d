"""Frames, dates and large whole numbers give what the plain array gives, or a clear error."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from nearstat import KDTree, KNNClassifier, KNNRegressor, mutual_information, select_k
from reference import ranked, sample

X = sample("lattice", 100, 2)
y = np.arange(100.0)


def structured(columns):
    return pd.DataFrame(columns).to_records(index=False)


TABLES = pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table, structured])


@TABLES
def test_fit_and_query(table):
    frame = table({"a": X[:, 0].astype(int), "b": X[:, 1]})
    rows = ranked(X, X)[1][:, :3]
    assert_array_equal(KDTree(frame).query(frame, 3)[1], rows)
    assert_array_equal(KNNRegressor(3).fit(frame, table({"y": y})).kneighbors(frame)[1], rows)
    for call in (KDTree(frame).query, KNNRegressor(3).fit(frame, y).predict):
        with pytest.raises(ValueError, match=r"\['b', 'a'\].*\['a', 'b'\]"):
            call(table({"b": X[:, 1], "a": X[:, 0]}))


@TABLES
@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([1.0, None], r"NaN in row 1, column 1 \('b'\)"),
        ([1.0, np.inf], r"infinity in row 1, column 1 \('b'\)"),
        (["u", "v"], r"row 0, column 1 \('b'\) has 'u'"),
        (np.array([0, 1], "datetime64[ns]"), r"real numbers.*\('b'\)"),
        (np.array([0, 1], "timedelta64[us]"), r"real numbers.*\('b'\)"),
        ([[1.0], [2.0]], r"\('b'\).*a column of its own"),
    ],
)
def test_errors_name_the_column(table, column, message):
    frame = table({"a": [1, 2], "b": column})
    for call in (KDTree, lambda X: KNNRegressor(1).fit(X, [0, 1])):
        with pytest.raises(ValueError, match=message):
            call(frame)


def test_lazy_frames_are_refused():
    with pytest.raises(ValueError, match=r"X\.collect\(\)"):
        KDTree(pl.LazyFrame({"a": [1, 2]}))


def test_a_missing_category_is_not_read_as_another():
    labels = pa.table({"c": pa.array(["x", None, "z"]).dictionary_encode()})
    with pytest.raises(ValueError, match=r"missing .* row 1, column 0 \('c'\)"):
        KNNClassifier(1).fit(X[:3], labels)


def test_repeated_names_numeric_categories_and_a_series_of_arrays():
    expected = KDTree(X).query()[1]
    for held in (
        pd.DataFrame(X, columns=["a", "a"]),
        pd.DataFrame(X).astype("category"),
        pl.Series(X),
    ):
        assert_array_equal(KDTree(held).query()[1], expected)


DATES = {
    "zoned": lambda t: pd.Series(t).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
    "zoned index": lambda t: pd.DatetimeIndex(t, tz="UTC"),
    "objects": lambda t: t.tolist(),
    "periods": lambda t: pd.DataFrame({"t": pd.DatetimeIndex(t).to_period("D")}),
    "arrow": lambda t: pa.table({"t": t}),
    "pandas on arrow": lambda t: pd.Series(t.tolist(), dtype="date32[pyarrow]"),
    "polars": pl.Series,
    "structured": lambda t: np.rec.fromarrays([t], names="t"),
    "nanoseconds": lambda t: t.astype("datetime64[ns]"),
}


@pytest.mark.parametrize("form", DATES)
def test_dates_are_ordered(form):
    x, noise = sample("normal", 2000, 2).T
    days = (18_000 + 3000 * x).astype(int)
    expected = mutual_information(days, x + 0.75 * noise).value
    found = mutual_information(DATES[form](days.astype("datetime64[D]")), x + 0.75 * noise).value
    assert found == pytest.approx(expected, abs=0.01)
    assert found == pytest.approx(0.51, abs=0.06)


@pytest.mark.parametrize("offset", [2**60, -(2**62), 2**70])
def test_large_whole_labels_stay_apart(offset):
    g = np.arange(600) % 3
    x = g + sample("normal", 600, 1)[:, 0] / 5
    large = [int(label) + offset for label in g]
    assert mutual_information(large, x).value == pytest.approx(mutual_information(g, x).value)
    beside = pd.DataFrame({"g": large, "f": 1.0 * (x > 1)})
    for labels in (beside, [[label, 1.0] for label in large]):
        assert KNNClassifier(1).fit(x[:, None], labels).predict(x[:, None])[:, 0].tolist() == large


@pytest.mark.parametrize("loss", ["squared", "zero_one"])
def test_validation_outputs_in_another_order(loss):
    Y = pd.DataFrame({"p": y % 2, "q": y % 3})
    with pytest.raises(ValueError, match=r"validation y has the columns \['q', 'p'\]"):
        select_k(X, Y, loss=loss, validation=(X, Y[["q", "p"]]))
