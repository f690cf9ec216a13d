"""Labels match by value, times within their kind, and settings by the names of the columns."""

import datetime
from decimal import Decimal

import dask
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearstat as ns
from nearstat.distributed import ShardedTree
from reference import sample

LEVELS = np.arange(200) % 4
Y = np.array([0.0, 5, 2, 9])[LEVELS] + sample("normal", 200, 1)[:, 0] / 10
DAYS = np.datetime64("2021-03-01") + np.arange(4)


def category(values):
    return pd.DataFrame({"c": pd.Series(np.asarray(values)[LEVELS]).astype("category")})


def plain(values, dtype=None):
    return pd.DataFrame({"c": pd.Series([values[level] for level in LEVELS], dtype=dtype)})


THIRDS = np.arange(1, 5) / 3.1
SAME_LABELS = {
    "units of time": (category(DAYS.astype("M8[ns]")), category(DAYS.astype("M8[us]"))),
    "dates and times": (category(DAYS.astype("M8[s]")), plain(DAYS.tolist())),
    "durations": (
        category(np.arange(4).astype("m8[s]")),
        plain(np.arange(4).astype("m8[s]"), "m8[ns]"),
    ),
    "float32": (category(THIRDS), plain(THIRDS, "float32")),
    "float64": (category(THIRDS.astype("float32")), plain(THIRDS)),
    "widened float32": (category(THIRDS), plain(THIRDS.astype("float32").tolist())),
    "booleans": (category([True, False, False, True]), plain([1, 0, 0, 1])),
    "booleans as text": (
        plain(["True", "False", "False", "True"]),
        plain([True, False, False, True]),
    ),
    "Decimal": (category([1, 2, 3, 40]), plain([Decimal(t) for t in ("1.0", "2", "3.00", "4E1")])),
    "codes as numbers": (plain(["01100", "02100", "7", "n/a"]), plain([1100, 2100, 7, "n/a"])),
    "numbers as codes": (category([1100, 2100, 7, 8]), plain(["01100", "02100", "07", "8"])),
    "string_view": (
        plain("abcd"),
        pa.table({"c": pa.array(plain("abcd").c.tolist(), pa.string_view())}).to_pandas(
            types_mapper=pd.ArrowDtype
        ),
    ),
}


@pytest.mark.parametrize("case", SAME_LABELS)
def test_a_category_is_the_same_in_another_dtype(case):
    trained, asked = SAME_LABELS[case]
    model = ns.TableRegressor().fit(trained, Y)
    assert model.predict(trained).std() > 0.3
    assert_array_equal(model.predict(asked), model.predict(trained))


@pytest.mark.parametrize(
    ("trained", "asked", "message"),
    [
        (plain(["07", "7", "a", "b"]), plain([7] * 4), "could be '07' or '7'"),
        (category(2**60 + np.arange(4)), plain([2.0**60] * 4), "could be"),
        (plain("abcd"), plain([0, 1, 2, 3]), "holds numbers, such as 0, but held labels"),
    ],
)
def test_a_label_that_is_in_doubt_is_refused(trained, asked, message):
    with pytest.raises(ValueError, match=rf"\('c'\).*{message}"):
        ns.TableRegressor().fit(trained, Y).predict(asked)


@pytest.mark.parametrize(
    "table",
    [
        pl.DataFrame,
        pa.table,
        lambda c: pd.DataFrame(c, dtype="Int64"),
        lambda c: pd.DataFrame(c, dtype="Int64").astype("category"),
    ],
)
def test_a_gap_does_not_change_large_labels_beside_it(table):
    labels = (2**60 + np.arange(4)).tolist()
    model = ns.TableRegressor().fit(category(labels), Y)
    assert_allclose(model.predict(table({"c": [*labels, None]}))[:4], [0, 5, 2, 9], atol=0.2)


def test_classes_match_by_value_in_weights_scores_and_validation():
    X, dates = Y[:, None], DAYS[LEVELS]
    weights = {DAYS[0].tolist(): 1e-9, **dict.fromkeys(DAYS[1:].tolist(), 1)}
    model = ns.KNNClassifier(200, class_weight=weights).fit(X, dates.astype("M8[ns]"))
    assert model.predict_proba(X[:1])[0, 0] < 1e-6
    assert ns.KNNClassifier(1).fit(X, dates.astype("M8[ns]")).score(X, dates) == 1
    found = ns.select_k(X, dates.astype("M8[ns]"), loss="zero_one", validation=(X, dates))
    assert found.best_risk == 0


TIMES = pd.date_range("2021-01-01", periods=200, freq="7min")
KINDS = {
    "zoned": pd.DataFrame({"t": TIMES.tz_localize("Asia/Tokyo")}),
    "local": pd.DataFrame({"t": TIMES}),
    "durations": pd.DataFrame({"t": TIMES - TIMES[0]}),
    "of day": pd.DataFrame({"t": TIMES.time}),
}


@pytest.mark.parametrize("trained", KINDS)
@pytest.mark.parametrize("table", [pd.DataFrame, pl.from_pandas, pa.record_batch])
def test_kinds_of_time_do_not_mix(trained, table):
    model = ns.TableRegressor().fit(KINDS[trained], np.arange(200.0))
    for kind, asked in KINDS.items():
        if kind == trained:
            assert_allclose(model.predict(table(asked)), model.predict(asked))
        else:
            with pytest.raises(ValueError, match=r"\('t'\) holds .* but held"):
                model.predict(table(asked))


def test_another_zone_is_the_same_time_but_two_kinds_in_a_column_are_refused():
    model = ns.TableRegressor().fit(KINDS["zoned"], np.arange(200.0))
    moved = KINDS["zoned"].assign(t=lambda frame: frame.t.dt.tz_convert("UTC"))
    assert_array_equal(model.predict(moved), model.predict(KINDS["zoned"]))
    with pytest.raises(ValueError, match="mixes dates or times with no zone and durations"):
        ns.mutual_information([datetime.date.min, datetime.timedelta(1)], [0, 1])


def test_numbers_and_dates_as_text_are_not_labels():
    x, noise = sample("normal", 200, 2).T
    y = x + noise / 30
    expected = ns.mutual_information(x, y).value
    assert ns.mutual_information(x.astype(str), pl.Series(y.astype(str))).value == expected
    dates = np.datetime64("2000-01-01") + (1e4 * x).astype("m8[h]")
    assert ns.mutual_information(dates.astype("M8[s]").astype(str), y) == pytest.approx(
        expected, abs=0.02
    )
    with pytest.raises(ValueError, match="fractions written as text"):
        ns.select_k(x, y.astype(str))
    with pytest.raises(ValueError, match="continuous"):
        ns.KNNClassifier().fit(x[:, None], [Decimal(value) for value in y])


FRAME = pd.DataFrame(sample("normal", 120, 3) % 2, columns=["a", "b", "c"])


@pytest.mark.parametrize(
    ("named", "listed"),
    [
        ({"period": {"c": 2}}, {"period": [np.inf, np.inf, 2]}),
        ({"period": pd.Series({"b": 3, "a": 2})}, {"period": [2, 3, np.inf]}),
        ({"metric": pd.Series({"c": 9, "a": 1, "b": 3})}, {"metric": [1, 3, 9]}),
        ({"metric": pl.DataFrame({"c": [9], "a": [1], "b": [3]})}, {"metric": [1, 3, 9]}),
        ({"metric": pd.Series([9, 1, 3])}, {"metric": [9, 1, 3]}),
        ({"metric": pd.DataFrame(np.diag([9, 1, 3]), columns=list("cab"))}, {"metric": [1, 3, 9]}),
    ],
)
def test_settings_go_by_name(named, listed):
    for call in (
        lambda **space: ns.KDTree(FRAME, **space).query(None, 3),
        lambda **space: ShardedTree(FRAME, **space).query(None, 3)[1].compute(),
        lambda **space: ns.KNNRegressor(3, **space).fit(FRAME, FRAME.a).predict(FRAME),
        lambda **space: ns.KNNDensity(3, **space).fit(FRAME).density(FRAME),
        lambda **space: ns.select_k(FRAME, FRAME.a, **space).risk,
        lambda **space: ns.entropy(FRAME, 3, **space).value,
        lambda **space: ns.intrinsic_dimension(FRAME, **space).value,
    ):
        assert_allclose(call(**named), call(**listed))


def test_periods_and_steps_of_the_information_go_by_name():
    X, y = FRAME[["a", "b"]], FRAME.c
    expected = ns.mutual_information(X, y, period=([np.inf, 2], 2))
    assert ns.mutual_information(X, y, period={"c": 2, "b": 2}) == expected
    assert ns.mutual_information(X, y, period=({"b": 2}, 2)) == expected
    assert_array_equal(ns.entropy(FRAME, resolution={"c": 0.1}).resolution, [0, 0, 0.1])


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"period": {"d": 2}}, "period names the column 'd'"),
        ({"metric": {"a": 2}}, r"no entry for column 1 \('b'\) and column 2"),
    ],
)
def test_a_setting_must_name_real_columns(setting, message):
    with pytest.raises(ValueError, match=message):
        ns.KDTree(FRAME, **setting)


@pytest.mark.parametrize(
    ("name", "method", "change"),
    [
        ("KNNRegressor", "predict", {"n_neighbors": 50}),
        ("KNNRegressor", "predict", {"weights": "distance"}),
        ("KNNClassifier", "predict_proba", {"n_neighbors": "auto"}),
        ("LocalLinearRegressor", "predict", {"n_neighbors": 50, "ridge": 1}),
        ("KernelRegressor", "predict", {"bandwidth": 0.4}),
        ("KNNDensity", "density", {"n_neighbors": 50}),
        ("NearestNeighbors", "kneighbors", {"n_neighbors": 9}),
    ],
)
def test_parameters_that_change_after_the_fit_are_used(name, method, change):
    y = (FRAME.a > 1).astype(int)
    model = getattr(ns, name)(3).fit(FRAME, y).set_params(**change)
    fresh = getattr(ns, name)(3).set_params(**change).fit(FRAME, y)
    assert_array_equal(getattr(model, method)(FRAME), getattr(fresh, method)(FRAME))
    with pytest.raises(ValueError, match="p was changed after fit"):
        getattr(model.set_params(p=1), method)(FRAME)
    assert_array_equal(getattr(model.set_params(p=2), method)(FRAME), getattr(fresh, method)(FRAME))


@pytest.mark.filterwarnings("error")
def test_a_radius_past_half_the_period_warns():
    tree, model = ns.KDTree(FRAME, period=2), ns.NearestNeighbors(period=2).fit(FRAME)
    for call in (
        lambda r: tree.count_within(None, r),
        lambda r: tree.query_radius(None, r),
        tree.query_pairs,
        tree.count_pairs,
        lambda r: model.radius_neighbors(None, r),
    ):
        call(1)
        with pytest.warns(UserWarning, match="more than half the period"):
            call(1.01)


@pytest.mark.parametrize("reach", [{"lag": 2**63}, {"history": 10**9}, {"lag": 10**30}])
def test_a_lag_past_the_series_is_refused_at_once(reach):
    with pytest.raises(ValueError, match="only 0 of the 120 times"):
        ns.transfer_entropy(FRAME.a, FRAME.b, **reach)


def test_an_error_about_many_columns_is_one_line():
    X = sample("normal", 500, 384)
    X -= X.mean(axis=1, keepdims=True)
    for call in (
        lambda: ns.entropy(X),
        lambda: ns.KDTree(pd.DataFrame(X)).query(pd.DataFrame(X).iloc[:, ::-1]),
        lambda: ns.KDTree(X, period=-np.ones(384)),
    ):
        with pytest.raises(ValueError, match="column") as refusal:
            call()
        assert len(str(refusal.value)) < 250


def test_shards_own_their_data():
    X = sample("normal", 50, 2)
    expected = ns.KDTree(X).query(None, 2)[1]
    with dask.config.set(scheduler="synchronous"):
        tree = ShardedTree(X)
        X[:] = 0
        assert_array_equal(tree.query(None, 2)[1].compute(), expected)
    with dask.config.set({"array.query-planning": True}), pytest.raises(ValueError, match="off"):
        ShardedTree(X)
