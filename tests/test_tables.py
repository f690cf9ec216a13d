import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nearstat
from nearstat import TableClassifier, TableRegressor, plot


def table(rng, n):
    size, day, town = rng.lognormal(size=n), rng.integers(0, 365, n), rng.integers(0, 20, n)
    frame = pd.DataFrame(
        {
            "size, $": np.where(rng.random(n) < 0.03, np.nan, 1e9 * size),
            "day": np.datetime64("2020-01-01") + day.astype("m8[D]"),
            "town": [f"town {i}" for i in town],
            "noise": rng.normal(size=n),
            "flag": rng.random(n) < 0.5,
            "id": [f"row {i}" for i in rng.permutation(n)],
            "empty": np.nan,
        }
    )
    return frame, np.log(size) + np.sin(day / 50) + town % 3


def test_a_raw_table(rng):
    (X, mean), (Q, truth) = table(rng, 1500), table(rng, 1000)
    model = TableRegressor().fit(X, mean + rng.normal(size=1500) / 3)
    assert np.mean((model.predict(Q) - truth) ** 2) < 0.08
    shares = model.feature_importances_
    assert shares[:3].min() > shares[3:5].max()
    assert not shares[5:].any()
    new = truth + rng.normal(size=1000) / 3
    for target, values in (("mean", truth), ("response", new)):
        lower, upper = model.predict_interval(Q, target=target)
        assert np.mean((lower < values) & (values < upper)) > 0.9
    assert model.kneighbors(X.iloc[7:8], 3)[1].shape == (1, 3)
    assert_allclose(model.predict(pl.from_pandas(Q)), model.predict(Q))
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(Q), model.predict(Q))
    strange = Q.assign(town="nowhere", noise=1e300, flag=None, empty="text")
    assert np.corrcoef(model.predict(strange), truth)[0, 1] > 0.3
    with pytest.raises(ValueError, match=r"'noise'.*labels"):
        model.predict(Q.assign(noise="loud"))
    ax = plot.importances(model, Figure().subplots())
    assert r"size, \$" in [label.get_text() for label in ax.get_yticklabels()[:3]]


@pytest.mark.parametrize("times", [1, 3])
def test_a_response_does_not_leak_into_its_code(rng, times):
    X = pd.DataFrame({"a": rng.integers(0, 300, 900).astype(str), "b": rng.normal(size=900)})
    y = np.repeat(rng.normal(size=900), times)
    model = TableRegressor().fit(X.loc[X.index.repeat(times)], y)
    assert np.mean((model.predict(None) - y) ** 2) > 0.93 * y.var()


def test_ten_rows_and_a_class_of_one(rng):
    X, labels = table(rng, 10)[0], [*"aaaaabbbbc"]
    model = TableClassifier().fit(X, labels)
    shares = model.predict_proba(X)
    assert shares.min() > 0
    assert_allclose(shares.sum(axis=1), 1)
    assert_allclose(TableRegressor().fit(X[["id", "empty"]], np.ones(10)).predict(None), 1)


def test_progress(rng):
    with nearstat.progress(file=(stream := io.StringIO()), delay=0):
        TableRegressor().fit(*table(rng, 50))
    assert "nearstat" in stream.getvalue()


def test_figures_of_pipelines_mark_where_there_are_no_data(rng):
    labels = rng.integers(0, 2, 400)
    X = pd.DataFrame(rng.normal(size=(400, 2)) + 100 + 30 * labels[:, None], columns=["a", "b"])
    model = make_pipeline(StandardScaler(), nearstat.LocalLinearClassifier(9)).fit(X, labels)
    for draw in (plot.plane, plot.probabilities):
        ax = draw(model, Figure().subplots())
        assert ax.get_xlabel() == "a"
        assert 90 < ax.get_xlim()[0] < 100
        assert "no data" in [artist.get_gid() for artist in ax.collections]
    curves = plot.probabilities(model.fit(X[["a"]], labels), Figure().subplots()).lines
    assert curves[0].get_ydata()[0] > 0.9 > curves[1].get_ydata()[0]


def test_one_row_must_be_a_table():
    frame = pd.DataFrame({"a": np.arange(20.0), "b": list("xy") * 10})
    model = TableRegressor().fit(frame, frame.a)
    for row in (frame.iloc[0], frame.iloc[0].to_dict()):
        with pytest.raises(ValueError, match="frame of one row"):
            model.predict(row)
    assert model.predict(frame.iloc[[0]]).shape == (1,)
