import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearstat
from nearstat import plot
from reference import sample

plt.switch_backend("agg")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")

frame = pd.DataFrame(sample("normal", 200, 2), columns=["age", "dose"])
y = (frame["age"] + sample("normal", 200, 1, 1)[:, 0]).rename("effect")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def labels(ax):
    return ax.get_xlabel(), ax.get_ylabel()


def test_risk():
    model = nearstat.KNNRegressor().fit(frame, y)
    given = plt.subplots()[1]
    assert plot.risk(model, ax=given) is given
    curve, mark = given.lines
    assert_array_equal(curve.get_data(), [model.selection_.candidates, model.selection_.risk])
    assert mark.get_xdata()[0] == model.n_neighbors_


@pytest.mark.parametrize(
    ("model", "method", "output"),
    [
        (nearstat.KNNRegressor(), "predict", "effect"),
        (nearstat.KernelRegressor(), "predict", "effect"),
        (nearstat.KNNDensity(), "density", "density"),
    ],
)
def test_line_and_plane(model, method, output):
    ax = plot.line(model.fit(frame[["age"]], y))
    x, drawn = ax.lines[-1].get_data()
    assert_allclose(drawn, getattr(model, method)(pd.DataFrame({"age": x})))
    assert labels(ax) == ("age", output)
    with pytest.raises(ValueError, match="2 column"):
        plot.plane(model)
    ax = plot.plane(model.fit(frame, y))
    assert (*labels(ax), ax.figure.axes[1].get_ylabel()) == ("age", "dose", output)


def test_decision_regions():
    ax = plot.plane(
        nearstat.KNNClassifier(5).fit(frame, np.where(frame["age"] > 0, "old", "young"))
    )
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["old", "young"]
    assert_array_equal(ax.collections[0].get_array()[120, [0, -1]], [1, 0])


def test_weights():
    ax = plot.weights(["uniform", "optimal"], k=9, d=3)
    assert_array_equal(ax.lines[-1].get_ydata(), nearstat.weights.optimal(9, 3))
    chosen = nearstat.select_weights(frame, y, 6)
    assert_array_equal(plot.weights(chosen).lines[-1].get_ydata(), chosen.weights)


def test_features():
    ax = plot.features(nearstat.select_features(frame, y))
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["age", "age, dose", "dose"]


def test_names_and_labels_are_drawn_as_text():
    named = frame.set_axis(["a_$", "$\\b_$"], axis=1)
    classes = pd.Series(np.where(y > 0, "_$x^$", "$1 to $5"), name="$_$")
    regions = plot.plane(nearstat.KNNClassifier(5).fit(named, classes))
    assert len(regions.get_legend().get_texts()) == 2
    for ax in (
        regions,
        plot.features(nearstat.select_features(named, y)),
        plot.line(nearstat.KNNRegressor(9).fit(named.iloc[:, 1:], y.rename("$^$"))),
        plot.plane(nearstat.KNNRegressor(9).fit(named, y.rename("$^$"))),
        plot.weights({"_$^$": "uniform"}),
    ):
        ax.figure.canvas.draw()
    assert ax.get_legend().get_texts()[0].get_text() == r"_\$^\$"


def test_information():
    table = nearstat.pairwise_information(frame.assign(**{"$_y$": y}))
    ax = plot.pairwise(table)
    ax.figure.canvas.draw()
    assert ax.images[0].get_array()[0, 2] == table.iloc[0, 2]
    estimates = {lag: nearstat.transfer_entropy(frame["age"], y, lag=lag) for lag in (2, 0, 1)}
    assert_array_equal(
        plot.lags(estimates, label="_age").lines[-1].get_ydata(),
        [estimates[i].value for i in range(3)],
    )
    test = nearstat.independence_test(frame["age"], y, n_resamples=50)
    ax = plot.null_distribution(test)
    assert (ax.lines[0].get_xdata()[0], sum(bar.get_height() for bar in ax.patches)) == (
        test.statistic,
        50,
    )
