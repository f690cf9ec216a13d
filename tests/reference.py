"""The brute-force reference, and the data that the tests share. It uses nothing from nearstat."""

from functools import reduce
from typing import NamedTuple

import numpy as np

METRICS = ("euclidean", "manhattan", "chebyshev")
KINDS = ("normal", "lattice", "decimal", "repeated", "scaled")


def sample(kind, n, d, seed=0):
    rng = np.random.default_rng(seed)
    if kind == "lattice":
        return rng.integers(0, 4, (n, d)).astype(float)
    if kind == "decimal":
        return rng.integers(-12, 12, (n, d)) * 0.1
    if kind == "repeated":
        distinct = np.random.default_rng(99).normal(size=(12, d))
        return distinct[rng.geometric(0.3, n) % 12]
    if kind == "scaled":
        return 1e8 + rng.normal(size=(n, d)) * np.logspace(-6, 3, d)
    return rng.normal(size=(n, d))


def distance_table(X, Q, space):
    """Column by column, as the contract has it. Each pair's gaps are first brought near one by a
    power of two, which changes no bit of a result that is in range."""
    metric = space.get("metric", "euclidean")
    with np.errstate(over="ignore"):

        def gaps():
            return (np.abs(q[:, None] - x) for q, x in zip(Q.T, X.T, strict=True))

        if metric == "manhattan":
            return sum(gaps())
        if metric == "minkowski":
            return sum(gap ** space["p"] for gap in gaps()) ** (1 / space["p"])
        widest = reduce(np.maximum, gaps())
        if metric == "chebyshev":
            return widest
        if all(
            ((size == 0) | ((size > 1e-100) & (size < 1e100))).all() for size in map(np.abs, (X, Q))
        ):
            return np.sqrt(sum(gap**2 for gap in gaps()))
        exponents = np.frexp(widest)[1]
        return np.ldexp(np.sqrt(sum(np.ldexp(gap, -exponents) ** 2 for gap in gaps())), exponents)


class Neighbours(NamedTuple):
    """Each query's distances and rows in rank order. Rows left out come last, at NaN."""

    distances: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, table, left_out=None):
        fewest = 0 if left_out is None else left_out.sum(axis=1).min()
        table = table if left_out is None else np.where(left_out, np.nan, table)
        rows = np.argsort(table, axis=1, kind="stable")[:, : table.shape[1] - fewest]
        return cls(np.take_along_axis(table, rows, axis=1), rows)

    @property
    def available(self):
        return int((~np.isnan(self.distances)).sum(axis=1).min())

    def weights(self, k, d, weights="uniform", kernel=None, ties="index"):
        i, r = np.arange(1.0, k + 1), self.distances[:, :k]
        with np.errstate(all="ignore"):
            u = np.where(r == r[:, -1:], 1, r / r[:, -1:])
            table = {
                "uniform": lambda: np.ones(k),
                "triangular": lambda: k - i + 1,
                "quadratic": lambda: k**2 - (i - 1) ** 2,
                "optimal": lambda: (
                    1 + d / 2 - d / 2 * (i ** (1 + 2 / d) - (i - 1) ** (1 + 2 / d)) / k ** (2 / d)
                ),
                "distance": lambda: np.where(r == r[:, :1], 1, r[:, :1] / r),
                "epanechnikov": lambda: 1 - u * u,
                "tricube": lambda: (1 - u * u * u) ** 3,
            }[kernel or weights]()
        return weight_table(
            self.distances, np.where(table.any(axis=-1, keepdims=True), table, 1), ties
        )

    def means(self, weights, y):
        return (weights * y[self.rows]).sum(axis=1)

    def shares(self, weights, codes):
        classes = codes.max() + 1
        cells = np.arange(len(weights))[:, None] * classes + codes[self.rows]
        return np.bincount(cells.ravel(), weights.ravel(), len(weights) * classes).reshape(
            -1, classes
        )


def ranked(X, Q=None, metric="euclidean", **options):
    """All distances and rows in rank order. Q=None leaves each row out."""
    table = distance_table(X, X if Q is None else Q, {"metric": metric, **options})
    return Neighbours.of(table, np.eye(len(X), dtype=bool) if Q is None else None)


def weight_table(distances, weights, ties="index"):
    """The weight of every rank. `weights` is a vector, or has a row for each query."""
    table = np.zeros(distances.shape)
    table[:, : np.shape(weights)[-1]] = weights
    if ties == "average":
        starts = np.ones(distances.shape, bool)
        starts[:, 1:] = distances[:, 1:] != distances[:, :-1]
        group = np.cumsum(starts) - 1
        table = (np.bincount(group, table.ravel()) / np.bincount(group))[group].reshape(table.shape)
    return table / table.sum(axis=1, keepdims=True)


def regress(X, y, Q, weights, ties="index", metric="euclidean"):
    distances, rows = ranked(X, Q, metric)
    return np.einsum("qi,qi...->q...", weight_table(distances, weights, ties), y[rows])


def shares(X, labels, Q, weights, ties="index"):
    return regress(X, 1.0 * (labels[:, None] == np.unique(labels)), Q, weights, ties)


def winners(X, labels, Q, weights, ties="index"):
    return np.unique(labels)[shares(X, labels, Q, weights, ties).round(11).argmax(axis=1)]
