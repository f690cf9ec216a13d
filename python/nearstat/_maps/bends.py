"""Bends: subtracting from one column a curve in another. Their Jacobian is one.

An entropy is the sum of the columns' own entropies less their dependence. The first part is easy in
any dimension, and so is the dependence of a normal copula. Neighbours are needed only for the rest,
and they are biased. So a map is good if it lowers `copula_entropy`.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from nearstat._maps.bases import Basis, bases_for
from nearstat._maps.scores import NORMAL_ENTROPY, normal_quantiles, score_table
from nearstat._rows.sizes import ROWS_AT_ONCE
from nearstat._search.runtime import Host
from nearstat._types import Floats


def spacing_entropies(columns: Floats) -> Floats:
    """Of each row of the array, from the gaps between its sorted values (Vasicek, 1976).

    It is quick, and good for comparing two maps of the same rows. On normal values it has no bias.
    """
    n = columns.shape[-1]
    positions, reach = np.arange(n), max(round(n**0.5 / 4), 2)
    low, high = np.maximum(positions - reach, 0), np.minimum(positions + reach, n - 1)
    ordered, normal = np.sort(columns), normal_quantiles(n)
    gaps = np.maximum(ordered.take(high, -1) - ordered.take(low, -1), np.finfo(float).tiny)
    noise = np.log(2 * reach) - digamma(2 * reach)  # What random gaps lose to even ones.
    return np.asarray(
        np.log(gaps / (normal[high] - normal[low])).mean(axis=-1) + noise + NORMAL_ENTROPY
    )


def copula_entropy(points: Floats, host: Host) -> float:
    """The entropy that the rows would have, if their normal scores were jointly normal."""
    scores = score_table(points, None, host)
    correlations = scores.T @ scores / (scores[:, 0] @ scores[:, 0])
    # Ranks cannot resolve a direction that is thinner than the gaps between them.
    correlations += np.eye(len(correlations)) / len(points) ** 2
    return float(spacing_entropies(points.T).sum() + np.linalg.slogdet(correlations)[1] / 2)


class Bend(NamedTuple):
    column: int
    source: int
    basis: Basis
    coefficients: Floats


def bent(points: Floats, bends: list[Bend]) -> Floats:
    images = points.copy()
    for start in range(0, len(points), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        for column, source, basis, coefficients in bends:
            images[part, column] -= basis(points[part, [source]]) @ coefficients
    return images


def fit_bends(points: Floats, price: float) -> list[Bend]:
    """Adds the bend that gains most, while one gains over `price` for each of its parameters.

    No column may come to depend on itself, which keeps the Jacobian triangular. Bühlmann, Peters
    and Ernest (2014) order the columns of an additive model in the same way.
    """
    n, d = points.shape
    curves = []
    for source in range(d):
        for basis in bases_for(points[:, [source]], n)[1::2]:  # A parabola, and a spline.
            terms = basis(points[:, [source]])
            solver = np.linalg.pinv(terms.T @ terms, hermitian=True) @ terms.T
            # A residual over this is that of a fit made without its row. Far rows count as half
            # fitted.
            unfitted = np.maximum(1 - np.einsum("ij,ji->i", terms, solver), 0.5)
            curves.append((source, basis, unfitted, terms, solver))
    if not curves:
        return []
    sources = np.array([source for source, *_ in curves])
    prices = price * np.array([terms.shape[1] - 1 for *_, terms, _ in curves])

    def gains_of(column: Floats) -> Floats:
        rests = [
            (column - terms @ (solver @ column)) / unfitted
            for *_, unfitted, terms, solver in curves
        ]
        entropies = spacing_entropies(np.array([column, *rests]))
        return np.asarray(entropies[0] - entropies[1:] - prices)

    residuals, bends = points.T.copy(), []
    gains, depends = np.array(list(map(gains_of, residuals))), np.eye(d, dtype=bool)
    for _ in range(2 * d):
        allowed = np.where(depends[sources].T, 0, gains)
        column, best = np.unravel_index(allowed.argmax(), allowed.shape)
        if allowed[column, best] <= 0:
            break
        source, basis, _, terms, solver = curves[best]
        bends.append(Bend(int(column), source, basis, solver @ residuals[column]))
        residuals[column] -= terms @ bends[-1].coefficients
        depends[depends[:, column]] |= depends[source]
        gains[column] = gains_of(residuals[column])
    return bends
