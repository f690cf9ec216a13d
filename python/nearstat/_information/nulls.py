"""Versions of X that are independent of Y, and keep what is known of the rows."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtri

from nearstat import _core
from nearstat._information.variables import Variables, series_of
from nearstat._inputs.arguments import is_unstated
from nearstat._maps.bases import least_squares
from nearstat._methods.kraskov import Kraskov, Side
from nearstat._rows.ranks import mid_ranks
from nearstat._rows.rows import Rows, Statements
from nearstat._rows.serial import (
    LIBERAL_LEVEL,
    MOST_SERIAL_COLUMNS,
    as_serial,
    memory,
    shows_memory,
)
from nearstat._rows.sizes import FEW_ROWS, MANY_ROWS, ROWS_PER_PARAMETER
from nearstat._search.index import Index
from nearstat._search.runtime import Host
from nearstat._search.space import Space
from nearstat._types import Floats, Integers

# A row takes its X from one of this many rows that are nearest in the given, as Runge (2018)
# advises.
_DONORS = 5


class Null(NamedTuple):
    sides: tuple[Side, Side, Side]  # The first is the one that is resampled.
    resampler: _core.Resampler
    serial: bool
    note: str

    def sample(self, method: Kraskov, rows: Rows, count: int) -> Floats:
        seed = int(rows.rng.integers(2**62))
        return _core.resampled_information(
            *method.arguments(self.sides, rows), self.resampler, seed, count, rows.host
        )


def _index_of(host: Host, *sides: Side) -> Index:
    tables, periods = zip(*(side.compiled() for side in sides), strict=True)
    return Index(np.hstack(tables), Space(math.inf, periods=np.hstack(periods)), host)


def _without_trend(column: Floats) -> Floats:
    """Less its best monotone fit in the rows' order, which a hidden sort key would leave."""
    rests = [column - isotonic_regression(column, increasing=rises).x for rises in (True, False)]
    return min(rests, key=np.var)


def share_memory(variables: Variables, but_for_trends: bool = False) -> bool:
    """Whether each of X and Y has memory that the other variables do not explain.

    That is what spoils a permutation. A stimulus or a cycle, with white noise about it, has none.
    """
    rows, (x, y, z) = variables.rows, variables.sides
    if rows.is_sorted or rows.n < 2 * ROWS_PER_PARAMETER:
        return False
    series = [series_of(side)[:MOST_SERIAL_COLUMNS] for side in (x, y)]
    signs = [[shows_memory(column) for column in columns] for columns in series]
    if not all(map(any, signs)):
        return False
    first = np.arange(min(rows.n, MANY_ROWS))
    for columns, own, other in zip(series, signs, (y, x), strict=True):
        index, table = _index_of(rows.host, other, z), np.column_stack(columns)
        rule = _core.WeightRule.named("uniform", math.isqrt(rows.n), True)
        means = _core.regress(
            index.own_rows(first), _core.Responses(index.tree, table, None, rows.host), rule
        )
        rests = (
            map(_without_trend, (table[first] - means).T)
            if but_for_trends
            else (table[first] - means).T
        )
        if not any(
            sign and shows_memory(rest) == sign for rest, sign in zip(rests, own, strict=True)
        ):
            return False
    return True


def _autoregressions(series: Floats) -> Floats:
    """For each column, an intercept and a coefficient for each lag, of the order that Akaike
    prefers.
    """
    series = series[:MANY_ROWS]
    n, most = (
        len(series),
        max(min(math.isqrt(len(series[:FEW_ROWS])), len(series) // ROWS_PER_PARAMETER), 1),
    )
    coefficients = np.zeros((series.shape[1], most + 1))
    for column, own in zip(series.T, coefficients, strict=True):
        lags = np.lib.stride_tricks.sliding_window_view(column, most + 1)[:, ::-1]
        terms = np.column_stack([np.ones(len(lags)), lags[:, 1:]])
        fits = [least_squares(terms[:, : order + 1], lags[:, 0]) for order in range(1, most + 1)]
        fit = min(
            fits,
            key=lambda fit: (
                np.var(lags[:, 0] - terms[:, : len(fit)] @ fit) * math.exp(2 * len(fit) / n)
            ),
        )
        # Least squares understates the memory, and a test that does so rejects too often. So the
        # sum of the lags' coefficients is raised to its upper confidence limit, or to that of a
        # random walk; and likewise a walk's drift. In a series that alternates, odd lags count with
        # the other sign.
        used, sign = terms[:, : len(fit)], np.sign(np.cov(lags[:, :2].T)[0, 1]) or 1
        signs, noise = np.append(0, sign ** np.arange(1, len(fit))), np.std(lags[:, 0] - used @ fit)
        margin = -ndtri(LIBERAL_LEVEL / 2) * noise
        limit = margin * np.sqrt(signs @ np.linalg.pinv(used.T @ used) @ signs)
        raised = min(limit, 1 - signs @ fit)
        fit[:2] += sign * raised * np.array([-column.mean(), 1])
        fit[0] += np.sign(fit[0]) * 2 * margin / math.sqrt(n) * (raised < limit and sign > 0)
        own[: len(fit)] = fit
    return coefficients


def serial_null(variables: Variables) -> Null:
    """The side with less memory is resampled if it can be, since its model is the surer."""
    x, y, z = variables.sides

    def can_be_simulated(side: Side) -> bool:
        return not side.periods and (
            side.strata is None
            or (side.continuous == 0 and (side.ordered or side.strata.max() == 1))
        )

    # Only numbers have had the given taken out.
    moved, fixed = sorted(
        (x, y),
        key=lambda side: (
            not can_be_simulated(side),
            side.strata is not None and not z.is_empty,
            memory(series_of(side), False),
        ),
    )
    if not can_be_simulated(moved):
        return Null(
            (moved, fixed, z), _core.Resampler.shifting(), True, "One series was shifted in time"
        )
    # A drift is a straight line in ranks, as it is not in normal scores.
    series = np.column_stack(list(map(mid_ranks, series_of(moved)))) / variables.rows.n
    note = "One series was drawn anew from an autoregression that was fitted to it"
    return Null(
        (moved, fixed, z), _core.Resampler.simulating(series, _autoregressions(series)), True, note
    )


def _donors(variables: Variables) -> Integers:
    index = _index_of(variables.rows.host, variables.z)
    distances, rows = index.nearest(index.queries(index.points()), min(_DONORS, index.n))
    return np.where(distances < _core.STRATUM_GAP / 2, rows, np.arange(index.n)[:, None])


def null_for(variables: Variables, stated: Statements) -> Null:
    rows, (x, y, z) = variables.rows, variables.sides
    if rows.left_out.groups is not None:
        sides = (y, x, z) if x.strata is not None and y.strata is None else (x, y, z)
        return Null(
            sides,
            _core.Resampler.permuting_groups(rows.left_out.groups),
            False,
            "Whole groups traded their rows of one variable",
        )
    serial = as_serial(stated.serial)
    if (
        serial
        or (serial is None and share_memory(variables))
        or (not is_unstated(stated.window) and stated.window > 0)
    ):
        return serial_null(variables)
    if z.continuous:
        note = f"Each row took X from one of the {_DONORS} rows nearest in the given (Runge, 2018)"
        return Null(
            variables.sides, _core.Resampler.permuting_locally(_donors(variables)), False, note
        )
    note = "X was permuted" + " within the strata of the given" * (z.strata is not None)
    return Null(variables.sides, _core.Resampler.permuting(variables.codes(z)), False, note)
