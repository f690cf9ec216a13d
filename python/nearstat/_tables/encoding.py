"""From a raw table's columns to numbers.

Its state is plain arrays, so that a pickle outlives any version of another library's encoders.
"""

from typing import Any, Literal, TypeAlias

import numpy as np

from nearstat._inputs.columns import Column
from nearstat._inputs.labels import distinct, positions_in, require_comparable, spelling
from nearstat._inputs.times import nanoseconds
from nearstat._maps.bases import FOLDS
from nearstat._maps.standard import centres_and_spreads, standardised
from nearstat._rows.ranks import mid_ranks
from nearstat._types import Floats, Integers

# How a member of the average sees numbers and categories.
View = Literal["values", "ranks", "indicators"]
# One column's fitted state.
Coder: TypeAlias = dict[str, Any]

# A category's target code is its mean response, with this many rows' worth of the overall mean.
_PRIOR_ROWS = 10
_MOST_CODED_OUTPUTS = 8
_MOST_INDICATORS = 12
_KNOTS = 256
# Past this many spreads a value is compressed to its logarithm, so that it cannot tilt a plane.
_LINEAR_REACH = 4


def _is_category(column: Column) -> bool:
    return column.kind == "label" or column.categorical


def _numbers(column: Column) -> Floats:
    values = column.floats()
    if (infinite := np.isinf(values)).any():
        raise ValueError(
            f"X contains infinity in row {infinite.argmax()}{column.place}. Replace it with NaN."
        )
    return values


def fit_coder(column: Column, rows: Integers) -> Coder:
    """From these rows of it. The kind is "none" if they tell nothing."""
    column = column._replace(values=column.values[rows], missing=column.missing[rows])
    if column.missing.all():
        return {"kind": "none"}
    if (read := column.parsed()).values.dtype.kind != "i":  # Whole numbers as text may be codes.
        column = read
    if _is_category(column):
        labels, codes = distinct(column.values[~column.missing])
        labels = list(map(nanoseconds, labels)) if column.times else labels
        levels, spelt = np.unique(
            np.array(list(map(spelling, labels)), object), return_inverse=True
        )
        counts = np.bincount(spelt[codes])
        # A label of one row predicts no other, so an identifier keeps none.
        levels = levels[np.argsort(-counts, kind="stable")][: np.count_nonzero(counts > 1)]
        coder = {"kind": "label", "levels": levels, "held": column.contents}
        return coder if len(levels) else {"kind": "none"}
    values = _numbers(column)[~column.missing]
    centre, spread = centres_and_spreads(values[:, None])
    ordered = np.sort(standardised(values[:, None], centre, spread)[:, 0])
    knots = np.unique(np.quantile(ordered, np.linspace(0, 1, _KNOTS), method="nearest"))
    ranks = mid_ranks(knots, ordered) / len(ordered)
    scores = np.interp(ordered, knots, ranks)
    return {
        "kind": column.kind,
        "held": column.contents,
        "centre": centre,
        "spread": spread,
        "knots": knots,
        "ranks": (ranks - scores.mean()) / (scores.std() or 1),
        "has_gaps": bool(column.missing.any()),
    }


def read_values(coder: Coder, column: Column) -> Floats:
    """Standardised numbers, or the numbers of levels.

    A gap is NaN, or one level more. An unknown label is -1.
    """
    if coder["kind"] == "none":
        return np.zeros(len(column.values))
    if coder["kind"] == "label":
        numbers = np.full(len(column.values), float(len(coder["levels"])))
        found = positions_in(coder["levels"], column.values[~column.missing], f"X{column.place},")
        require_comparable(column, coder["held"] or column.contents, found, "X")
        numbers[~column.missing] = found
        return numbers
    if column.missing.all():
        return np.full(len(column.values), np.nan)
    column = column.parsed()
    if column.kind != coder["kind"] or coder["held"] not in (column.contents, None):
        held = coder["held"] or f"{coder['kind']}s"
        raise ValueError(
            f"X{column.place} holds {column.contents}, but held {held} in training. Convert it."
        )
    return standardised(_numbers(column)[:, None], coder["centre"], coder["spread"])[:, 0]


def fit_target_codes(
    coder: Coder, values: Floats, y: Floats, weights: Floats, folds: Integers
) -> Floats:
    """Keeps the codes for new rows, and returns each row's from the other folds alone."""
    levels, count = values.astype(np.int64) + 1, len(coder["levels"]) + 2
    coded = np.argsort(-y.var(axis=0), kind="stable")[:_MOST_CODED_OUTPUTS]
    y = y[:, coded[: 1 if y.shape[1] == 2 else None]]
    y = standardised(y, np.average(y, 0, weights), centres_and_spreads(y)[1])
    weights, cells = weights / weights.mean(), levels * FOLDS + folds

    def by_fold(terms: Floats) -> Any:
        sums = np.bincount(cells, terms, count * FOLDS).reshape(count, FOLDS)
        sums[0] = 0  # Unknown labels have nothing in common.
        return sums

    masses = by_fold(weights)[..., None]
    sums = np.stack([by_fold(weights * column) for column in y.T], axis=-1)
    codes = sums.sum(axis=1) / (masses.sum(axis=1) + _PRIOR_ROWS)
    others = (sums.sum(axis=1, keepdims=True) - sums) / (
        masses.sum(axis=1, keepdims=True) - masses + _PRIOR_ROWS
    )
    crossed = others[levels, folds]
    spreads = centres_and_spreads(crossed)[1]
    coder["codes"] = codes / spreads
    return np.asarray(crossed / spreads)


def encode(coder: Coder, values: Floats, view: View, codes: Floats | None = None) -> list[Floats]:
    """The columns that stand for one. `codes` replaces the target codes, for the training rows."""
    if coder["kind"] == "none":
        return []
    if coder["kind"] == "label":
        count = len(coder["levels"])
        if count <= (_MOST_INDICATORS if view == "indicators" else 2):
            if count == 2:
                return [np.select([values == 0, values == 1], [-1.0, 1.0])]
            return [2.0 * (values == level) for level in range(count)]
        return list((coder["codes"][values.astype(np.int64) + 1] if codes is None else codes).T)
    gaps, filled = np.isnan(values), np.nan_to_num(values)
    if view == "ranks":
        main = np.interp(filled, coder["knots"], coder["ranks"])
    else:
        near = np.clip(filled, -_LINEAR_REACH, _LINEAR_REACH)
        main = near + np.arcsinh(filled - near)
    return [main, 2.0 * gaps] if coder["has_gaps"] else [main]
