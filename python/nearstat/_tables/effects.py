"""What the figures show of a table estimator, in the units of its table."""

import reprlib
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri
from sklearn.utils.validation import check_is_fitted

from nearstat._inputs.times import phases
from nearstat._search.runtime import Host
from nearstat._tables.costs import Sample
from nearstat._tables.encoding import Features
from nearstat._tables.estimators import TableEstimator, TableRegressor
from nearstat._types import Floats

# An effect is averaged over this many rows, at each of this many values or labels.
_ROWS, _VALUES, _LABELS = 200, 60, 20
# A lone column needs no averaging, and gets a finer grid.
_FINE_VALUES = 1000


class Effect(NamedTuple):
    """The mean prediction where a column is set to each of some values (Friedman, 2001)."""

    values: Any  # Numbers, dates or labels.
    means: Floats  # Of shape (values, outputs), as are the bounds.
    lower: Floats
    upper: Floats
    seen: Any  # The column's values in some training rows; None for labels.
    responses: Floats  # Of those rows.


def _sample_of(model: TableEstimator) -> Sample:
    check_is_fitted(model)
    if len(model._sample.rows) == 0:
        raise ValueError("This model was saved without the rows that a figure needs. Fit it again.")
    return model._sample


def position_of(model: TableEstimator, column: Any) -> int:
    check_is_fitted(model)
    names = model._columns or []
    if column in names:
        return names.index(column)
    if isinstance(column, Integral) and 0 <= int(column) < model.n_features_in_:
        return int(column)
    raise ValueError(f"column must be a position or one of {reprlib.repr(names)}, not {column!r}.")


def numbers_of(model: TableEstimator) -> tuple[Floats, Floats]:
    """Complete training rows of a table of numbers, and their responses."""
    (rows, features), coders = _sample_of(model), model._encoder.coders
    if any(coder["kind"] != "number" for coder in coders):
        raise ValueError("This figure takes columns of numbers. For any column, use plot.effect.")
    centres, spreads = (np.hstack([coder[key] for coder in coders]) for key in ("centre", "spread"))
    complete = ~np.isnan(features.values).any(axis=1)
    return centres + spreads * features.values[complete], model._model.y[
        rows[complete]
    ] * model._unit


def _bands(model: TableEstimator, features: Features, tail: float) -> Floats:
    """The estimates and their bounds, as the first axis."""
    host = Host(model.n_jobs)
    found = model._model.estimates(features, host)
    if isinstance(model, TableRegressor):
        bounds = model._possible(model._calibrated(host).for_mean(None, found, tail, host))
        return np.array([found.values * model._unit, bounds[:, :1], bounds[:, 1:]])
    shares = found.values / found.values.sum(axis=1, keepdims=True)
    reach = -ndtri(tail) * np.sqrt(shares * (1 - shares) * found.squared_shares[:, None])
    return np.array([shares, shares - reach, shares + reach]).clip(0, 1)


def effect_of(model: TableEstimator, j: int, tail: float) -> Effect:
    sample, encoder = _sample_of(model), model._encoder
    coder, is_alone = encoder.coders[j], len(encoder.coders) == 1
    if coder["kind"] == "none" or (j in encoder.texts and coder["rare"] > 1 / 2):
        raise ValueError(f"That column {encoder.describe(j)}, so it has no effect to draw.")
    own = np.flatnonzero(np.equal(encoder.owners, j))
    column, few = sample.features.values[:, own[0]], sample.few(1 if is_alone else _ROWS).features
    seen = None
    if coder["kind"] == "label":
        shown = [level for level in range(min(len(coder["levels"]), _LABELS)) if level in column]
        donors = sample.features.take([np.argmax(column == level) for level in shown])
        values, settings = coder["levels"][shown], donors.values[:, own]
    else:
        ends = np.nanquantile(column, [0, 1] if is_alone else [0.01, 0.99], method="nearest")
        grid, count = np.unique(column[~np.isnan(column)]), _FINE_VALUES if is_alone else _VALUES
        grid = grid if len(grid) <= count else np.linspace(ends[0], ends[1], count)
        values, seen = (coder["centre"] + coder["spread"] * one for one in (grid, column))
        # Beside other columns, a time's hour, weekday and season are averaged over as they are.
        circles = [phases(values.round(), name) for name in coder["circles"]] if is_alone else []
        settings = np.column_stack([grid, *circles])
        if coder["kind"] == "time" and coder["held"] not in ("durations", "times of day"):
            values, seen = ((1000 * one).round().astype("M8[ms]") for one in (values, seen))
    size = len(few.values)
    table = few.take(np.tile(np.arange(size), len(settings)))
    table.values[:, own[: settings.shape[1]]] = np.repeat(settings, size, axis=0)
    if j in encoder.texts:
        text = list(encoder.texts).index(j)
        table.texts[text] = donors.texts[text][np.repeat(np.arange(len(settings)), size)]
    means, lower, upper = (
        _bands(model, table, tail).reshape(3, len(settings), size, -1).mean(axis=2)
    )
    return Effect(values, means, lower, upper, seen, model._model.y[sample.rows] * model._unit)
