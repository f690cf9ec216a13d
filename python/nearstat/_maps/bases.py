"""Small families of functions of some columns, fitted by least squares."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearstat._inputs.arrays import moderating_units
from nearstat._maps.whitening import THINNEST
from nearstat._rows.sizes import MANY_ROWS, ROWS_AT_ONCE, ROWS_PER_PARAMETER
from nearstat._search.left_out import LeftOut
from nearstat._search.subsets import fixed_rows, taken
from nearstat._types import Floats, Integers

FOLDS = 10
# Past this, the time that fitting takes outgrows the search's.
_MOST_TERMS = 150
_KNOTS = 8

# From some columns to a table of terms.
Basis = Callable[[Floats], Floats]


def bases_for(others: Floats, rows: float) -> list[Basis]:
    """As the rows allow: linear; with squares; with all products; with a spline in each column."""
    n, d = others.shape
    sizes = [d, 2 * d, d * (d + 3) / 2, d * (_KNOTS + 1)]
    if d >= min(rows / ROWS_PER_PARAMETER, _MOST_TERMS):
        return []
    # More knots lie in the tails than even quantiles would put there.
    shares = np.sin(np.pi / 2 * (np.arange(_KNOTS) + 0.5) / _KNOTS) ** 2
    knots = np.sort(others.T)[:, (shares * n).astype(int)]
    middle, widths = knots[:, _KNOTS // 2], knots[:, -2] - knots[:, 1]
    widths = np.where(widths > 0, widths, np.ptp(others, axis=0) + (np.ptp(others, axis=0) == 0))

    def linear(x: Floats) -> Floats:
        return np.column_stack([np.ones(len(x)), (x - middle) / widths])

    def squares(x: Floats) -> Floats:
        terms = linear(x)
        return np.hstack([terms, terms[:, 1:] ** 2])

    def products(x: Floats) -> Floats:
        terms, (first, second) = linear(x), np.triu_indices(d)
        return np.hstack([terms, terms[:, 1 + first] * terms[:, 1 + second]])

    def splines(x: Floats) -> Floats:
        inside = np.clip(x, knots[:, 0], knots[:, -1]) / widths
        gaps = np.abs(np.repeat(inside, _KNOTS, axis=1) - (knots / widths[:, None]).ravel())
        return np.hstack([linear(x), gaps * gaps * gaps])

    every = zip((linear, squares, products, splines), sizes, strict=True)
    return [basis for basis, size in every if size < min(rows / ROWS_PER_PARAMETER, _MOST_TERMS)]


def least_squares(terms: Floats, values: Floats, ridge: float = 0) -> Floats:
    gram = terms.T @ terms
    penalties = np.append(0, np.full(len(gram) - 1, ridge)) + THINNEST * (
        gram.diagonal() + THINNEST
    )
    coefficients: Any = np.linalg.solve(gram + np.diag(penalties), terms.T @ values)
    return np.asarray(coefficients)


def within_strata(table: Floats, strata: Integers | None) -> Floats:
    """Less each stratum's mean."""
    if strata is None or table.shape[1] == 0:
        return table
    sizes = np.bincount(strata)
    return np.column_stack(
        [column - (np.bincount(strata, column) / sizes)[strata] for column in table.T]
    )


def fitted_means(given: Floats, table: Floats) -> Floats:
    """Of each column of `table`, in the basis that Akaike's criterion prefers for it."""
    rows = fixed_rows(MANY_ROWS, len(table))
    sample, values = taken(given, rows), taken(table, rows)
    means, least = np.zeros_like(table), np.full(table.shape[1], np.inf)
    for basis in bases_for(sample, len(sample)):
        terms = basis(sample)
        fit = least_squares(terms, values)
        criteria = np.sum((values - terms @ fit) ** 2, axis=0) * np.exp(2 * len(fit) / len(sample))
        better, least = criteria < least, np.minimum(criteria, least)
        for start in range(0, len(table) * better.any(), ROWS_AT_ONCE):
            part = slice(start, start + ROWS_AT_ONCE)
            means[part, better] = basis(given[part]) @ fit[:, better]
    return np.asarray(means, np.float64)


def folds_of(left_out: LeftOut, n: int, count: int = FOLDS) -> Integers:
    """Rows that are left out together fall in one fold, as far as can be."""
    units = np.arange(n) if left_out.groups is None else left_out.groups
    if left_out.window:
        return np.arange(n) * count // n
    return np.asarray(np.random.default_rng(0).permutation(int(units.max()) + 1)[units] % count)


def cross_fitted(terms: Floats, table: Floats, folds: Integers, ridge: float = 0) -> Floats:
    """Each row of `table`, as least squares predicts it from the other folds."""
    fitted = np.empty_like(table)
    for fold in np.unique(folds):
        own = folds == fold
        fitted[own] = terms[own] @ least_squares(terms[~own], table[~own], ridge)
    return fitted


def held_out_means(given: Floats, table: Floats, folds: Integers) -> Floats:
    """`cross_fitted`, in the basis that predicts each column of `table` best."""
    given = given[:, np.ptp(given, axis=0) > 0]
    given = given / moderating_units(given)
    means = np.zeros_like(table) + table.mean(axis=0)
    least = np.sum((table - means) ** 2, axis=0)
    for basis in bases_for(given, len(table)) if given.shape[1] and np.ptp(folds) else ():
        fitted = np.clip(
            cross_fitted(basis(given), table, folds), table.min(axis=0), table.max(axis=0)
        )
        better = (losses := np.sum((table - fitted) ** 2, axis=0)) < least
        means[:, better], least = fitted[:, better], np.minimum(losses, least)
    return np.asarray(means, np.float64)
