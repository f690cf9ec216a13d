"""Figures of fits and selections. Needs the extra ``plot``.

Each function draws on ``ax``, or on a new figure, and returns the axes.
"""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

try:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
    from matplotlib.colors import ListedColormap
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise ImportError("nearstat.plot needs matplotlib: install nearstat[plot].") from error

from nearstat._estimators.base import call_without_names
from nearstat._estimators.classifier import KNNClassifier
from nearstat._estimators.density import KNNDensity
from nearstat._estimators.kernel_regressor import KernelRegressor
from nearstat._estimators.regressor import KNNRegressor
from nearstat._inputs.arguments import as_count
from nearstat._results import FeatureSelection, KSelection, WeightSelection
from nearstat._search.index import fixed_rows
from nearstat._types import Floats
from nearstat.weights._rules import rank_weights

__all__ = ["features", "line", "plane", "risk", "weights"]

_POINTS_SHOWN = 2000
_LOSSES = {"squared": "mean squared error", "zero_one": "error rate"}


def _as_text(label: Any) -> str:
    """Matplotlib would read what lies between two dollar signs as mathematics."""
    return str(label).replace("$", r"\$")


def _legend(ax: Axes, handles: Sequence[Any], labels: Sequence[Any], **options: Any) -> None:
    """Labels are set afterwards, since a legend leaves out those that start with an underscore."""
    legend = ax.legend(handles, ["-"] * len(labels), **options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(_as_text(label))


def _axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def risk(selection: KSelection | KNNRegressor | KNNClassifier, ax: Axes | None = None) -> Axes:
    """Draw the risk against k, with a band of one standard error, and mark the chosen k.

    ``selection`` comes from `nearstat.select_k`, or is an estimator that chose its own k.
    """
    chosen = getattr(selection, "selection_", selection)
    if not isinstance(chosen, KSelection):
        raise ValueError("Pass the result of select_k, or a model fitted with n_neighbors='auto'.")
    ax = _axes(ax)
    (curve,) = ax.plot(chosen.candidates, chosen.risk, ".-", label="risk")
    band = chosen.risk - chosen.stderr, chosen.risk + chosen.stderr
    ax.fill_between(
        chosen.candidates, *band, color=curve.get_color(), alpha=0.2, lw=0, label="± standard error"
    )
    ax.axvline(chosen.k, color="0.3", ls="--", label=f"chosen k = {chosen.k:,}")
    ax.set(xscale="log", xlabel="number of neighbours, k", ylabel=_LOSSES[chosen.loss])
    ax.legend()
    return ax


class _Fit:
    """What the figures need of a fitted model with d columns and one output."""

    def __init__(self, model: Any, d: int, kinds: tuple[type, ...]) -> None:
        self.model: Any = model
        if not any(isinstance(model, kind) for kind in kinds):
            raise ValueError(f"Pass one of {', '.join(kind.__name__ for kind in kinds)}.")
        check_is_fitted(model)
        index = self.model._index
        if index.d != d:
            raise ValueError(f"This figure takes a model of {d} column(s), not of {index.d}.")
        if (
            getattr(model, "_y", np.empty((0, 1))).shape[1] > 1
            or len(getattr(model, "_codes", "")) > 1
        ):
            raise ValueError("This figure takes a model with one output.")
        self.is_density = isinstance(model, KNNDensity)
        self.points = index.points()
        rows = fixed_rows(_POINTS_SHOWN, index.n)
        self.shown = slice(None) if rows is None else rows
        self.columns = list(
            map(_as_text, self.model._columns or (["x"] if d == 1 else ["x0", "x1"]))
        )
        default = "class" if isinstance(model, KNNClassifier) else "y"
        self.output = (
            "density" if self.is_density else _as_text((self.model._outputs or [default])[0])
        )

    def grid(self, axis: int, size: int) -> Floats:
        """Over all the data but its far outliers."""
        low, high = np.quantile(self.points[:, axis], [0.001, 0.999])
        margin = 0.02 * (high - low) or 0.5
        return np.linspace(low - margin, high + margin, size)

    def at(self, points: Floats) -> Any:
        return call_without_names(self.model, "density" if self.is_density else "predict", points)


def line(
    model: KNNRegressor | KernelRegressor | KNNDensity,
    ax: Axes | None = None,
    *,
    confidence: float = 0.95,
) -> Axes:
    """Draw a regression or a density fitted on one column, with its data and any interval."""
    fit = _Fit(model, 1, (KNNRegressor, KernelRegressor, KNNDensity))
    ax, x = _axes(ax), fit.grid(0, 500)
    sample = fit.points[fit.shown, 0]
    if fit.is_density:
        floor = ax.get_xaxis_transform()
        ax.plot(sample, np.full(len(sample), 0.015), "|", color="0.5", alpha=0.2, transform=floor)
    else:
        ax.scatter(sample, fit.model._y[fit.shown, 0], s=6, color="0.75", lw=0, label="data")
    (curve,) = ax.plot(x, fit.at(x[:, None]), label="estimate")
    if not isinstance(model, KernelRegressor):
        method = "density_interval" if fit.is_density else "predict_interval"
        lower, upper = map(np.ravel, call_without_names(model, method, x[:, None], confidence))
        label = f"{100 * confidence:g}% interval"
        ax.fill_between(x, lower, upper, color=curve.get_color(), alpha=0.3, lw=0, label=label)
    ax.set(xlim=(x[0], x[-1]), xlabel=fit.columns[0], ylabel=fit.output)
    ax.legend()
    return ax


def plane(
    model: KNNRegressor | KernelRegressor | KNNClassifier | KNNDensity, ax: Axes | None = None
) -> Axes:
    """Draw a density, a regression surface or decision regions, fitted on two columns."""
    fit = _Fit(model, 2, (KNNRegressor, KernelRegressor, KNNClassifier, KNNDensity))
    ax, xs, ys = _axes(ax), fit.grid(0, 240), fit.grid(1, 240)
    values = fit.at(np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)).reshape(len(ys), len(xs))
    xs_shown, ys_shown = fit.points[fit.shown].T
    if isinstance(model, KNNClassifier):
        classes, codes = fit.model.classes_, fit.model._codes[0][fit.shown]
        palette = plt.get_cmap("tab10" if len(classes) <= 10 else "turbo", max(len(classes), 10))
        colours = palette(np.arange(len(classes)))
        pale = ListedColormap(0.7 + 0.3 * colours)
        regions = np.searchsorted(classes, values)
        ax.pcolormesh(
            xs, ys, regions, cmap=pale, vmin=-0.5, vmax=len(classes) - 0.5, rasterized=True
        )
        marks = [
            ax.scatter(
                xs_shown[codes == code],
                ys_shown[codes == code],
                s=9,
                color=colours[code],
                lw=0,
            )
            for code in range(len(classes))
        ]
        _legend(ax, marks, classes, title=fit.output, markerscale=2)
    else:
        mesh = ax.pcolormesh(xs, ys, values, rasterized=True)
        ax.scatter(xs_shown, ys_shown, s=2, color="white", alpha=0.4, lw=0)
        ax.figure.colorbar(mesh, ax=ax, label=fit.output)
    ax.set(xlim=(xs[0], xs[-1]), ylim=(ys[0], ys[-1]), xlabel=fit.columns[0], ylabel=fit.columns[1])
    return ax


def weights(
    shapes: ArrayLike | Sequence[str] | Mapping[str, Any] | WeightSelection,
    ax: Axes | None = None,
    *,
    k: int = 50,
    d: int = 2,
) -> Axes:
    """Draw weights against rank.

    Parameters
    ----------
    shapes
        A vector, the result of `nearstat.select_weights`, one or several names from
        `nearstat.weights`, or a mapping from labels to any of these.
    k, d : int
        For shapes that are given by name.
    """
    given: Any = shapes
    if not isinstance(given, Mapping):
        names = [given] if isinstance(given, str) else given
        by_name = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
        given = {name: name for name in names} if by_name else {"weights": given}
    ax = _axes(ax)
    ax.axhline(0, color="0.8", lw=1)
    curves = []
    for shape in given.values():
        vector = rank_weights(getattr(shape, "weights", shape), k, d)
        curves += ax.plot(np.arange(1, len(vector) + 1), vector, ".-" if len(vector) <= 60 else "-")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="rank of the neighbour", ylabel="weight")
    _legend(ax, curves, list(given))
    return ax


def features(selection: FeatureSelection, ax: Axes | None = None, *, top: int = 15) -> Axes:
    """Draw the ``top`` subsets from `nearstat.select_features` by risk, and mark the chosen one."""
    chosen = selection.subsets.index(tuple(selection.features))
    shown = sorted({*range(min(as_count(top, "top"), len(selection.subsets))), chosen})
    names = (", ".join(str(selection.columns[j]) for j in selection.subsets[i]) for i in shown)
    labels = [_as_text(textwrap.fill(name, 30)) for name in names]
    ax = _axes(ax)
    ax.plot(selection.subset_risks[shown], range(len(shown)), "o", color="C0")
    label = f"chosen, with k = {selection.k:,}"
    ax.plot(selection.risk, shown.index(chosen), "o", color="C1", ms=9)
    ax.annotate(
        label,
        (selection.risk, shown.index(chosen)),
        (9, 0),
        textcoords="offset points",
        va="center",
    )
    ax.set_yticks(range(len(shown)), labels)
    ax.set(xlabel=_LOSSES[selection.loss], ylabel="columns", ylim=(len(shown) - 0.5, -0.5))
    ax.grid(axis="y", color="0.9")
    return ax
