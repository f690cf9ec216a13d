"""Small families of functions of some columns, fitted by least squares."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearstat._inputs.arrays import moderating_units
from nearstat._search.index import fixed_rows, taken
from nearstat._types import Floats, Integers

ROWS_PER_PARAMETER = 10
# Past this, the time that fitting takes outgrows the search's.
_MOST_TERMS = 150
_KNOTS = 12
_FOLDS = 8
_FITTED_ROWS = 20_000
ROWS_AT_ONCE = 2**16

# From some columns to a table of terms.
Basis = Callable[[Floats], Floats]


def bases_for(others: Floats, rows: float) -> list[Basis]:
    """As the rows allow: linear; with squares; with all products; with a spline in each column."""
    low, middle, high = np.quantile(others, [0.15, 0.5, 0.85], axis=0)
    widths = np.where(
        high > low, high - low, np.ptp(others, axis=0) + (np.ptp(others, axis=0) == 0)
    )
    d = others.shape[1]
    knots = np.quantile(others, np.linspace(0.01, 0.99, _KNOTS), axis=0).T

    def linear(x: Floats) -> Floats:
        return np.column_stack([np.ones(len(x)), (x - middle) / widths])

    def squares(x: Floats) -> Floats:
        terms = linear(x)
        return np.hstack([terms, terms[:, 1:] ** 2])

    def products(x: Floats) -> Floats:
        terms, (first, second) = linear(x), np.triu_indices(d)
        return np.hstack([terms, terms[:, 1 + first] * terms[:, 1 + second]])

    def splines(x: Floats) -> Floats:
        gaps = np.abs(np.clip(x, knots[:, 0], knots[:, -1])[:, :, None] - knots) / widths[:, None]
        return np.hstack([linear(x), (gaps * gaps * gaps).reshape(len(x), -1)])

    sizes = {linear: d, squares: 2 * d, products: d * (d + 3) / 2, splines: d * (_KNOTS + 1)}
    return [
        basis for basis, size in sizes.items() if size < min(rows / ROWS_PER_PARAMETER, _MOST_TERMS)
    ]


def least_squares(terms: Floats, values: Floats, weights: Floats | None) -> Floats:
    heavy = terms if weights is None else terms * weights[:, None]
    gram = heavy.T @ terms
    coefficients: Any = np.linalg.solve(
        gram + np.diag(1e-11 * gram.diagonal() + 1e-300), heavy.T @ values
    )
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
    rows = fixed_rows(_FITTED_ROWS, len(table))
    sample, values = taken(given, rows), taken(table, rows)
    means, least = np.zeros_like(table), np.full(table.shape[1], np.inf)
    for basis in bases_for(sample, len(sample)):
        terms = basis(sample)
        fit = least_squares(terms, values, None)
        criteria = np.sum((values - terms @ fit) ** 2, axis=0) * np.exp(2 * len(fit) / len(sample))
        better, least = criteria < least, np.minimum(criteria, least)
        for start in range(0, len(table) * better.any(), ROWS_AT_ONCE):
            part = slice(start, start + ROWS_AT_ONCE)
            means[part, better] = basis(given[part]) @ fit[:, better]
    return np.asarray(means, np.float64)


def held_out_means(given: Floats, table: Floats, groups: Integers | None) -> Floats:
    """Of `table`, each row's as fitted without its fold, in the basis that predicts best."""
    n = len(table)
    folds = (
        (np.random.default_rng(0).permutation(n) % _FOLDS if groups is None else groups % _FOLDS)
        if n >= _FOLDS
        else np.arange(n)
    )
    given = given[:, np.ptp(given, axis=0) > 0]
    given = given / moderating_units(given)
    means = np.zeros_like(table) + table.mean(axis=0)
    least = np.sum((table - means) ** 2, axis=0)
    for basis in bases_for(given, n) if given.shape[1] and np.ptp(folds) else ():
        terms, fitted = basis(given), np.empty_like(table)
        for fold in np.unique(folds):
            own = folds == fold
            fitted[own] = terms[own] @ least_squares(terms[~own], table[~own], None)
        fitted = np.clip(fitted, table.min(axis=0), table.max(axis=0))
        better = (losses := np.sum((table - fitted) ** 2, axis=0)) < least
        means[:, better], least = fitted[:, better], np.minimum(losses, least)
    return np.asarray(means, np.float64)
