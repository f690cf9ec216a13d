"""Figures of fitted models."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from sklearn.utils.validation import check_is_fitted

from nearstat._estimators.base import call_without_names
from nearstat._estimators.classifier import KNNClassifier
from nearstat._estimators.density import KNNDensity
from nearstat._estimators.kernel_regressor import KernelRegressor
from nearstat._estimators.regressor import KNNRegressor
from nearstat._search.index import fixed_rows
from nearstat._types import Floats
from nearstat.plot._axes import as_text, axes_or_new, legend

_POINTS_SHOWN = 2000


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
            map(as_text, self.model._columns or (["x"] if d == 1 else ["x0", "x1"]))
        )
        default = "class" if isinstance(model, KNNClassifier) else "y"
        self.output = (
            "density" if self.is_density else as_text((self.model._outputs or [default])[0])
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
    ax, x = axes_or_new(ax), fit.grid(0, 500)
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
    ax, xs, ys = axes_or_new(ax), fit.grid(0, 240), fit.grid(1, 240)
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
        legend(ax, marks, classes, title=fit.output, markerscale=2)
    else:
        mesh = ax.pcolormesh(xs, ys, values, rasterized=True)
        ax.scatter(xs_shown, ys_shown, s=2, color="white", alpha=0.4, lw=0)
        ax.figure.colorbar(mesh, ax=ax, label=fit.output)
    ax.set(xlim=(xs[0], xs[-1]), ylim=(ys[0], ys[-1]), xlabel=fit.columns[0], ylabel=fit.columns[1])
    return ax
