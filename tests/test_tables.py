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

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:.* drops column")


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
    assert shares[:3].min() > 10 * shares[3:5].max()
    assert not shares[5:].any()
    new = truth + rng.normal(size=1000) / 3
    for target, values in (("mean", truth), ("response", new)):
        lower, upper = model.predict_interval(Q, target=target)
        assert np.mean((lower < values) & (values < upper)) > 0.9
    assert model.kneighbors(X.iloc[7:8], 3)[1].shape == (1, 3)
    assert_allclose(model.predict(pl.from_pandas(Q)), model.predict(Q))
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(Q), model.predict(Q))
    strange = Q.assign(town="nowhere", noise=1e300, flag=None, empty="text")
    with pytest.warns(UserWarning, match="Most labels.*'town'"):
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


def test_tables_by_name_in_any_form(rng):
    frame = pd.DataFrame({"a": np.arange(40.0), "b": list("xy") * 20})
    model = TableRegressor().fit(frame, frame.a * (frame.b == "x"))
    expected, records = model.predict(frame), frame.to_dict("records")
    for form in (frame[["b", "a"]].assign(c=[[1]] * 40), frame.to_dict("list"), records):
        assert_array_equal(model.predict(form), expected)
    assert_array_equal(model.predict(records[3]), expected[3:4])
    with pytest.raises(ValueError, match="frame of one row"):
        model.predict(frame.iloc[0])
    with pytest.raises(ValueError, match=r"lacks the column.*'b'"):
        model.predict(frame[["a"]])


def shops(rng, n, levels=13):
    shop, x = rng.integers(0, levels, n), rng.normal(size=n)
    mean = np.linspace(-3, 3, levels)[shop] * x
    return (
        pd.DataFrame({"shop": [f"s{i}" for i in shop], "x": x}),
        mean,
        mean + rng.normal(size=n) / 3,
    )


def risk(estimates, truth):
    return np.mean((estimates - truth) ** 2)


@pytest.mark.parametrize("levels", [13, 150])
def test_labels_keep_their_identity_and_leave_one_out_is_honest(rng, levels):
    (X, _, y), (Q, _, new) = shops(rng, 3000, levels), shops(rng, 3000, levels)
    model = TableRegressor().fit(X, y)
    assert risk(model.predict(Q), new) < 0.135
    assert risk(model.predict(None), y) == pytest.approx(risk(model.predict(Q), new), rel=0.12)


def test_the_trend_finds_products_and_agrees_between_threads_and_processors(rng, isa):
    X = rng.normal(size=(1500, 12))
    mean = X[:, :6].sum(axis=1) + X[:, 0] * X[:, 1]
    y = (mean + rng.normal(size=1500) / 3)[:1000]
    found = [TableRegressor(n_jobs=jobs).fit(X[:1000], y).predict(X[1000:]) for jobs in (1, 2)]
    assert_array_equal(*found)
    assert risk(found[0], mean[1000:]) < 0.08


def test_cycles_go_on_past_the_last_date(rng):
    times = pd.date_range("2021-01-01", periods=2400, freq="h")
    mean = np.sin(times.hour.to_numpy() / 24 * 2 * np.pi) + (times.day_of_week > 4)
    X = pd.DataFrame({"t": times.astype(str)})
    model = TableRegressor().fit(X[:1600], (mean + rng.normal(size=2400) / 5)[:1600])
    assert risk(model.predict(X[1600:]), mean[1600:]) < 0.005
    assert "hour and weekday" in " ".join(model.report().split())


def test_words_are_read(rng):
    words = np.array([f"w{i}" for i in range(200)])[picks := rng.integers(0, 200, (2000, 8))]
    X, y = pd.DataFrame({"text": list(map(" ".join, words))}), (picks < 15).any(axis=1)
    model = TableClassifier().fit(X[:1500], y[:1500])
    assert model.score(X[1500:].assign(text=X.text.str.upper()), y[1500:]) > 0.95
    assert pickle.loads(pickle.dumps(model)).feature_importances_ == [1]


def test_importances_follow_the_cost_of_permuting(rng):
    user, x = rng.integers(0, 100, 2500), rng.normal(size=(3, 2500))
    X = pd.DataFrame({"a": x[0], "user": user, "b": x[1], "c": x[2]})
    y = x[0] + 2 * rng.normal(size=100)[user] + x[1] / 2 + rng.normal(size=2500) / 2
    assert_allclose(
        TableRegressor().fit(X, y).feature_importances_, [0.2, 0.75, 0.05, 0], atol=0.07
    )


def test_explain_gives_the_weights_of_the_responses(rng):
    X, _, y = shops(rng, 300, 3)
    weights = np.where(np.arange(300) % 7 == 0, 0, rng.uniform(1, 2, 300))
    model = TableRegressor().fit(X, y, weights)
    found = model.explain(X[:20], np.count_nonzero(weights))
    assert_allclose(found.weights.sum(axis=1), 1)
    assert (np.diff(found.weights) <= 0).all()
    assert weights[found.rows].all()
    assert risk((found.weights * y[found.rows]).sum(axis=1), model.predict(X[:20])) < 0.05
    left_out = model.explain(None, 3).rows
    assert (left_out != np.arange(300)[:, None]).all()
    assert np.mean(X.shop.to_numpy()[left_out[:, 0]] == X.shop) > 0.9
    assert risk(model.predict(None), y) < 0.2


def test_a_row_number_that_dominates_is_named(rng):
    x = rng.normal(size=500)
    y = x + rng.normal(size=500)
    TableRegressor().fit(pd.DataFrame({"id": range(500), "x": x}), y)
    with pytest.warns(UserWarning, match="'id'.*row number"):
        TableRegressor().fit(pd.DataFrame({"id": range(500), "x": x[y.argsort()]}), np.sort(y))


@pytest.mark.parametrize("name", ["Table", "KNN", "Kernel", "LocalLinear"])
def test_one_wild_response_spoils_only_its_neighbours(rng, name):
    x, grid = rng.uniform(0, 6, (600, 1)), np.linspace(0, 6, 200)
    y = np.sin(x[:, 0]) + rng.normal(size=600) / 5
    y[0] = 999
    errors = getattr(nearstat, f"{name}Regressor")().fit(x, y).predict(grid[:, None]) - np.sin(grid)
    assert np.median(np.abs(errors)) < 0.06
    assert errors.max() > 1


def test_figures_of_tables(rng):
    X, _, y = shops(rng, 600, 3)
    model = TableRegressor().fit(X, y + X.x + 5 * (X.shop == "s1"))
    x, curve = plot.effect(model, "x", Figure().subplots()).lines[-1].get_data()
    assert np.polyfit(x, curve, 1)[0] == pytest.approx(1, abs=0.4)
    assert plot.effect(model, "shop", Figure().subplots()).get_yticklabels()[-1].get_text() == "s1"
    ax = plot.explanation(model, X[:1], Figure().subplots(), n_rows=4)
    assert ax.get_yticklabels()[0].get_text().startswith(f"row {model.explain(X[:1]).rows[0, 0]} ")
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=600)})
    ax = plot.line(TableRegressor().fit(days, np.arange(600.0)), Figure().subplots())
    assert_allclose(ax.lines[0].get_ydata(), np.arange(600), atol=5)
    classifier = TableClassifier().fit(X[["x"]], np.argsort(np.argsort(X.x)) % 600 // 38)
    lines = plot.probabilities(classifier, Figure().subplots()).lines
    assert len({tuple(line.get_color()) for line in lines}) == 16
