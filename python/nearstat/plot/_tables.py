"""Figures of the table estimators."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter

from nearstat._inputs.arguments import tail_probability
from nearstat._tables.effects import effect_of, position_of
from nearstat._tables.estimators import TableEstimator
from nearstat.plot._axes import as_text, axes_or_new, class_colours, class_legend

_POINTS_SHOWN = 2000


def _require_table(model: Any) -> None:
    if not isinstance(model, TableEstimator):
        raise ValueError("Pass a fitted TableRegressor or TableClassifier.")


def _output(model: Any) -> str:
    return as_text((model._outputs or ["class" if hasattr(model, "classes_") else "y"])[0])


def effect(
    model: Any, column: Any, ax: Axes | None = None, *, confidence: float = 0.95, label: Any = None
) -> Axes:
    """Draw how a table estimator's mean prediction changes with one column, by name or position.

    The band is the mean of the predictions' intervals. Of labels, the 20 most frequent are shown.
    For a classifier it is the probability of ``label``, by default the last class.
    """
    _require_table(model)
    j, output, title = position_of(model, column), 0, _output(model)
    if hasattr(model, "classes_"):
        classes = model.classes_.tolist()
        if label is not None and label not in classes:
            raise ValueError(f"label must be one of the classes, such as {classes[:5]}.")
        output = len(classes) - 1 if label is None else classes.index(label)
        title = f"probability of {as_text(classes[output])}"
    found = effect_of(model, j, tail_probability(confidence))
    means, lower, upper = (part[:, output] for part in found[1:4])
    ax, name = axes_or_new(ax), as_text(model._columns[j] if model._columns else f"x{j}")
    if found.seen is None:
        order = np.argsort(means)
        ax.hlines(range(len(order)), lower[order], upper[order], alpha=0.3, lw=7)
        ax.plot(means[order], range(len(order)), "o")
        ax.set_yticks(range(len(order)), list(map(as_text, found.values[order])))
        ax.set(xlabel=title, ylabel=name)
        return ax
    shown = slice(None, None, len(found.seen) // _POINTS_SHOWN + 1)
    seen = found.seen[shown]
    if model.n_features_in_ == 1:
        ax.scatter(seen, found.responses[shown, output], s=6, color="0.75", lw=0, label="data")
    else:
        floor = ax.get_xaxis_transform()
        ax.plot(seen, np.full(len(seen), 0.015), "|", color="0.5", alpha=0.2, transform=floor)
    (curve,) = ax.plot(found.values, means, label="estimate")
    band = f"{100 * confidence:g}% interval"
    ax.fill_between(
        found.values, lower, upper, color=curve.get_color(), alpha=0.3, lw=0, label=band
    )
    if found.values.dtype.kind == "M":
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    if len(found.values) > 1:
        ax.set_xlim(found.values[0], found.values[-1])
    ax.set(xlabel=name, ylabel=title)
    ax.legend()
    return ax


def explanation(model: Any, row: Any, ax: Axes | None = None, *, n_rows: int = 10) -> Axes:
    """Draw the training rows that weigh most in one row's prediction, with their responses."""
    _require_table(model)
    found = model.explain(row, n_rows)
    if len(found.rows) != 1:
        raise ValueError(
            f"Pass one row, such as a dict or frame.iloc[[0]], not {len(found.rows):,}."
        )
    rows, weights, places = found.rows[0], found.weights[0], np.arange(n_rows)
    present = model._model.index.present
    y = model._model.y[rows if present is None else present.searchsorted(rows)] * model._unit
    ax, labels = axes_or_new(ax), [f"row {number}" for number in rows]
    if hasattr(model, "classes_"):
        codes, colours = y.argmax(axis=1), class_colours(len(model.classes_))
        bars = ax.barh(places, weights, color=colours[codes])
        shown, first = np.unique(codes, return_index=True)
        class_legend(ax, [bars[i] for i in first], model.classes_[shown], title=_output(model))
        ax.set(xlabel="weight", title=f"predicted: {as_text(model.predict(row)[0])}")
    else:
        lower, upper = model.predict_interval(row, target="response")
        ax.axvspan(lower[0], upper[0], color="C1", alpha=0.15, lw=0, label="95% interval")
        ax.axvline(model.predict(row)[0], color="C1", label="prediction")
        ax.scatter(y[:, 0], places, s=10 + 200 * weights.clip(0) / weights.max(), zorder=3)
        labels = [f"{text} ({weight:.1%})" for text, weight in zip(labels, weights, strict=True)]
        ax.set(xlabel=_output(model), ylabel="training row (weight)")
        ax.legend()
    ax.set_yticks(places, labels)
    ax.set(ylim=(n_rows - 0.5, -0.5))
    return ax
