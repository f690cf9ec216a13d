"""Figures of fitted models. Each takes a pipeline too, and hatches the places that have no data."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from nearstat._tables.estimators import TableRegressor
from nearstat._types import Floats
from nearstat.plot._axes import as_text, axes_or_new, class_colours, class_legend
from nearstat.plot._models import Fit
from nearstat.plot._tables import effect

_HATCH = "//"


def _start_line(fit: Fit, ax: Axes | None) -> tuple[Axes, Floats]:
    ax, x = axes_or_new(ax), fit.grid(0, 500)
    ax.set(xlim=(x[0], x[-1]), xlabel=fit.columns[0], ylabel=fit.output)
    if not fit.is_density and (empty := fit.is_empty(x[:, None])).any():
        style: Any = {"facecolor": "none", "edgecolor": "0.8", "hatch": _HATCH, "lw": 0}
        ax.fill_between(x, 0, 1, empty, transform=ax.get_xaxis_transform(), **style)
    return ax, x


def line(model: Any, ax: Axes | None = None, *, confidence: float = 0.95) -> Axes:
    """Draw a regression or a density fitted on one column, with its data and any interval."""
    if isinstance(model, TableRegressor) and getattr(model, "n_features_in_", 0) == 1:
        return effect(model, 0, ax, confidence=confidence)
    fit = Fit(model, 1, ("predict", "density"))
    if fit.classes is not None:
        raise ValueError(
            "Pass one of the regressors or KNNDensity. A classifier has probabilities."
        )
    ax, x = _start_line(fit, ax)
    sample = fit.points[fit.shown, 0]
    if fit.is_density:
        floor = ax.get_xaxis_transform()
        ax.plot(sample, np.full(len(sample), 0.015), "|", color="0.5", alpha=0.2, transform=floor)
    else:
        ax.scatter(sample, fit.targets(), s=6, color="0.75", lw=0, label="data")
    (curve,) = ax.plot(x, fit.at(x[:, None]), label="estimate")
    if hasattr(fit.model, method := "density_interval" if fit.is_density else "predict_interval"):
        lower, upper = map(np.ravel, fit.call(method, x[:, None], confidence))
        label = f"{100 * confidence:g}% interval"
        ax.fill_between(x, lower, upper, color=curve.get_color(), alpha=0.3, lw=0, label=label)
    ax.legend()
    return ax


class _Plane:
    def __init__(self, fit: Fit, ax: Axes | None) -> None:
        self.fit, self.ax = fit, axes_or_new(ax)
        self.xs, self.ys = fit.grid(0, 240), fit.grid(1, 240)
        self.grid = np.stack(np.meshgrid(self.xs, self.ys), axis=-1).reshape(-1, 2)

    def paint(self, values: Any, **style: Any) -> Any:
        table = values.reshape(len(self.ys), len(self.xs))
        return self.ax.pcolormesh(self.xs, self.ys, table, rasterized=True, **style)

    def shade(self, values: Any, label: str, **style: Any) -> None:
        mesh = self.paint(values, **style)
        xs, ys = self.fit.points[self.fit.shown].T
        self.ax.scatter(xs, ys, s=2, color="white", alpha=0.4, lw=0)
        self.ax.figure.colorbar(mesh, ax=self.ax, label=label)

    def finish(self) -> Axes:
        fit, xs, ys = self.fit, self.xs, self.ys
        if not fit.is_density and (empty := fit.is_empty(self.grid)).any():
            table = 1.0 * empty.reshape(len(ys), len(xs))
            veil = self.ax.contourf(
                xs, ys, table, [0.5, 1.5], colors="white", hatches=[_HATCH], alpha=0.5
            )
            veil.set(edgecolor="0.6", linewidth=0, gid="no data")
        self.ax.set(xlim=(xs[0], xs[-1]), ylim=(ys[0], ys[-1]))
        self.ax.set(xlabel=fit.columns[0], ylabel=fit.columns[1])
        return self.ax


def plane(model: Any, ax: Axes | None = None) -> Axes:
    """Draw a density, a regression surface or decision regions, fitted on two columns."""
    fit = Fit(model, 2, ("predict", "density"))
    figure = _Plane(fit, ax)
    values, classes = fit.at(figure.grid), fit.classes
    if classes is None:
        figure.shade(values, fit.output)
        return figure.finish()
    colours = class_colours(len(classes))
    pale = ListedColormap(0.7 + 0.3 * colours)
    figure.paint(np.searchsorted(classes, values), cmap=pale, vmin=-0.5, vmax=len(classes) - 0.5)
    (xs, ys), codes = fit.points[fit.shown].T, fit.targets()
    marks = [
        figure.ax.scatter(xs[codes == code], ys[codes == code], s=9, color=colours[code], lw=0)
        for code in range(len(classes))
    ]
    class_legend(figure.ax, marks, classes, title=fit.output, markerscale=2)
    return figure.finish()


def probabilities(model: Any, ax: Axes | None = None, *, label: Any = None) -> Axes:
    """Draw each class's probability along one column, or one class's over two.

    ``label`` is that class; by default the last.
    """
    fit = Fit(model, min(getattr(model, "n_features_in_", 1), 2), ("predict_proba",))
    classes = np.asarray(fit.classes).tolist()
    if len(fit.columns) == 1:
        ax, x = _start_line(fit, ax)
        curves = ax.plot(x, fit.call("predict_proba", x[:, None]))
        for curve, colour in zip(curves, class_colours(len(classes)), strict=True):
            curve.set_color(colour)
        class_legend(ax, curves, classes, title=fit.output)
        ax.set(ylim=(-0.02, 1.02), ylabel="probability")
        return ax
    label = classes[-1] if label is None else label
    if label not in classes:
        raise ValueError(f"label must be one of the classes, such as {classes[:5]}, not {label!r}.")
    figure = _Plane(fit, ax)
    shares = fit.call("predict_proba", figure.grid)[:, classes.index(label)]
    figure.shade(shares, f"probability of {as_text(label)}", vmin=0, vmax=1)
    return figure.finish()
