import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn import impute

from nearstat import KNNImputer, TableImputer
from nearstat._jobs.linear_fills import LinearFills
from reference import sample


def with_gaps(rng, X, share=0.2):
    X = np.where(rng.random(X.shape) < share, np.nan, X)
    return X[~np.isnan(X).all(axis=1)]


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_it_is_scikit_learns(rng, weights):
    X, Q = (with_gaps(rng, rng.normal(size=(n, 7))) for n in (400, 90))
    kinds = KNNImputer, impute.KNNImputer
    ours, theirs = (kind(weights=weights, add_indicator=True).fit(X) for kind in kinds)
    assert_allclose(ours.transform(Q), theirs.transform(Q))
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())


@pytest.mark.parametrize(("n", "d"), [(300, 20), (12_000, 3)])
@pytest.mark.parametrize("kind", ["lattice", "decimal", "scaled", "normal"])
def test_ties_go_by_row_in_the_scan_and_in_the_trees(rng, isa, kind, n, d):
    X = with_gaps(rng, sample(kind, n, d))
    filled = KNNImputer(3).fit_transform(X)
    for row, column in rng.permutation(np.argwhere(np.isnan(X)))[:40]:
        squares = (X - X[row]) ** 2
        with np.errstate(invalid="ignore"):
            keys = sum(np.nan_to_num(squares.T)) / np.sum(~np.isnan(squares), axis=1)
        donors = np.argsort(keys + 0 * X[:, column], kind="stable")[:3]
        assert filled[row, column] == pytest.approx(X[donors, column].mean(), rel=1e-14, abs=1e-14)


def test_what_cannot_be_filled_is_named():
    frame = pd.DataFrame({"a": [1.0, 3, None], "b": [None, None, 5.0]})
    with pytest.warns(UserWarning, match="3 row.*share no column"):
        assert_allclose(KNNImputer(1).fit_transform(frame), [[1, 5], [3, 5], [2, 5]])
    for model in (KNNImputer(1), TableImputer()):
        with pytest.raises(ValueError, match=r"no value at all.*'b'"):
            model.fit(frame.assign(b=np.nan))
    with pytest.raises(ValueError, match=r"'a'.*categories"):
        KNNImputer(1).fit(frame.astype("category"))
    with pytest.raises(ValueError, match="n_samples=3"):
        KNNImputer().fit(frame)


def people(rng, n=400):
    group = rng.integers(0, 3, n)
    return pd.DataFrame(
        {
            "town": np.array(["Ayr", "Ely", "Rye"])[group],
            "plan": pd.Categorical(np.array(["x", "y", "z"])[group]),
            "pay": (1e4 * (group + rng.normal(size=n) / 20)).astype("float32"),
            "rooms": pd.array(2 * group + 1, "Int64"),
            "owns": pd.array(group == 1, "boolean"),
            "since": pd.Timestamp("2020-01-01") + pd.to_timedelta(400 * group, "D"),
            "seen": pd.Timestamp("2020-01-01", tz="Asia/Tokyo") + pd.to_timedelta(group, "h"),
        },
        index=np.arange(n)[::-1],
    )


@pytest.mark.parametrize(
    "form",
    [pd.DataFrame, pl.from_pandas, lambda frame: pa.Table.from_pandas(frame, preserve_index=False)],
)
def test_a_frame_comes_back_with_its_dtypes(rng, form):
    truth = people(rng)
    table = form(truth.mask(rng.random(truth.shape) < 0.1))
    model = TableImputer().fit(table)
    filled = model.transform(table)
    assert type(filled) is type(table)
    assert str(getattr(filled, "schema", None)) == str(getattr(table, "schema", None))
    assert pickle.loads(pickle.dumps(model)).transform(table).equals(filled)
    if form is pd.DataFrame:
        pd.testing.assert_frame_equal(filled, truth, atol=2500)
        assert table.isna().any().all()
    else:
        for name in truth.columns.drop("pay"):
            assert (filled.to_pandas()[name].to_numpy() == truth[name].to_numpy()).all()


def test_markers_dicts_and_columns_that_had_no_gaps(rng):
    model = TableImputer().fit(people(rng)[["town", "rooms", "since"]])
    rows = model.transform([{"rooms": "?", "town": "ely", "since": None, "other": 1}])
    assert rows == [
        {"rooms": "3", "town": "ely", "since": datetime.datetime(2021, 2, 4), "other": 1}
    ]
    frame = pd.DataFrame({"since": [pd.NaT], "rooms": [5], "town": [np.nan]})
    assert model.transform(frame).town.tolist() == ["Rye"]


def test_a_gap_in_a_predictor_is_bridged_by_its_twin_and_no_wild_value_spreads(rng):
    truth = rng.normal(size=(600, 1)) + rng.normal(size=(600, 8)) / 10
    X = np.where(rng.random(truth.shape) < 0.4, np.nan, truth)
    X[0], truth[0] = [1e9] + [0] * 7, [1e9] + [0] * 7
    errors = (TableImputer().fit_transform(X) - truth)[:, 1:][np.isnan(X[:, 1:])]
    assert np.quantile(np.abs(errors), 0.9) < 0.23  # The noise alone gives 0.16.


def test_a_flag_that_is_one_or_blank_still_predicts(rng):
    flagged = rng.random(300) < 0.5
    price = np.where(np.arange(300) < 20, np.nan, 10 * flagged + rng.normal(size=300))
    filled = TableImputer().fit_transform(np.column_stack([np.where(flagged, 1, np.nan), price]))
    assert np.abs(filled[:20, 1] - 10 * flagged[:20]).max() < 1


def test_first_guesses_in_a_wide_table_use_the_columns_nearby_and_not_the_target(rng):
    X = rng.normal(size=(1500, 300))
    X[:, 290] = X[:, 280] + rng.normal(size=1500) / 10
    table = TableImputer().fit(X)._features
    fills, values = LinearFills(table, list(range(300))), table.values[:50].copy()
    values[:, 290] = np.nan
    for skipped, low, high in ((0, 0.95, 1), (280, -0.4, 0.4)):
        guesses = fills.completed(table._replace(values=values), skipped).values[:, 290]
        assert low < np.corrcoef(guesses, X[:50, 290])[0, 1] < high


def test_it_beats_the_plain_imputer(rng):
    hidden = rng.normal(size=(800, 2))
    truth = np.tanh(hidden @ rng.normal(size=(2, 6))) + rng.normal(size=(800, 6)) / 20
    X = np.where(rng.random(truth.shape) < 0.15, np.nan, truth)
    errors = [np.std(model.fit_transform(X) - truth) for model in (TableImputer(), KNNImputer())]
    assert errors[0] < 0.87 * errors[1]
