"""The brute-force reference, and the data that the tests share. It uses nothing from nearstat."""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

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


# The C library's own, since NumPy's vector versions can differ from them in the last bit.
SIN, COS, ARCSIN = (np.frompyfunc(function, 1, 1) for function in (math.sin, math.cos, math.asin))


def wrapped(points, periods):
    rest = np.where(periods < np.inf, points % np.where(periods < np.inf, periods, 1), points)
    return np.where(rest == periods, 0, rest)


def on_sphere(points, metric):
    """The coordinates of unit vectors, column by column."""
    if metric == "cosine":
        with np.errstate(invalid="ignore"):  # A row of zeros gives NaN.
            columns = points.T / np.abs(points).max(axis=1)
        columns = columns / np.sqrt(sum(column**2 for column in columns))
    else:
        latitude, longitude = points.T
        ring = np.where(np.abs(latitude) < np.pi / 2, COS(latitude), 0)
        columns = np.array([ring * COS(longitude), ring * SIN(longitude), SIN(latitude)], float)
    return np.where(np.abs(columns) < 2.0**-450, 0, columns)


def left_out_table(n, groups=None, window=0):
    near = np.abs(np.arange(n)[:, None] - np.arange(n)) <= window
    return near if groups is None else near | (groups[:, None] == groups)


def distance_table(X, Q, space):
    """Column by column, as the contract has it. Each pair's gaps are first brought near one by a
    power of two, which changes no bit of a result that is in range."""
    metric, period = space.get("metric", "minkowski"), space.get("period")
    periods = np.broadcast_to(np.inf if period is None else period, X.shape[1])
    X, Q = (wrapped(P, periods) for P in (X, Q))
    if not isinstance(metric, str):
        X, Q, periods, metric = (
            X * metric,
            Q * metric,
            periods * np.where(metric, metric, 1),
            "minkowski",
        )
    if metric == "hamming":
        return sum(1.0 * (q[:, None] != x) for q, x in zip(Q.T, X.T, strict=True)) / X.shape[1]
    if metric == "jaccard":
        both = 1.0 * (Q != 0) @ (X != 0).T
        either = (Q != 0).sum(axis=1)[:, None] + (X != 0).sum(axis=1) - both
        return (either - both) / np.maximum(either, 1)
    if metric in ("cosine", "haversine"):
        squares = sum(
            (q[:, None] - x) ** 2
            for q, x in zip(*(on_sphere(P, metric) for P in (Q, X)), strict=True)
        )
        squares = np.nan_to_num(np.minimum(squares, 4), nan=2)
        return squares / 2 if metric == "cosine" else 2 * ARCSIN(np.sqrt(squares) / 2).astype(float)
    if metric == "minkowski":
        metric = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}.get(
            space.get("p", 2), metric
        )
    with np.errstate(over="ignore"):

        def gaps():
            for q, x, length in zip(Q.T, X.T, periods, strict=True):
                gap = np.abs(q[:, None] - x)
                yield gap if length == np.inf else np.minimum(gap, length - gap)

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


def distances_between(Q, X, metric="euclidean"):
    """SciPy's cdist would do, but on Arm it fuses multiplications and additions."""
    metric = {"cityblock": "manhattan"}.get(metric, metric)
    return distance_table(np.asarray(X, float), np.asarray(Q, float), {"metric": metric})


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


def ranked(X, Q=None, metric="minkowski", **options):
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


def spanning_tree(table):
    """Its pairs in order. With each edge's rank for its weight, the tree is unique."""
    pairs = np.transpose(np.triu_indices(len(table), 1))
    pairs = pairs[np.argsort(table[tuple(pairs.T)], kind="stable")]
    ranks = coo_array((np.arange(1, len(pairs) + 1), pairs.T), table.shape)
    return pairs[np.sort(minimum_spanning_tree(ranks).data).astype(int) - 1]


def density_clusters(table, is_core, eps):
    labels = np.full(len(table), -1)
    if is_core.any():
        own = connected_components(table[is_core][:, is_core] <= eps, directed=False)[1]
        to_cores = table[:, is_core]
        labels = np.where(to_cores.min(axis=1) <= eps, own[to_cores.argmin(axis=1)], -1)
        labels[is_core] = own
    return labels


def series(rng, n, phi):
    """A stationary autoregression of unit variance."""
    return lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.normal(size=n), zi=[phi * rng.normal()])[0]


def covers(estimate, truth, reach=1):
    """An interval that reaches further than `reach` each way says nothing, and fails."""
    lower, upper = estimate.interval()
    assert max((upper - lower) / 2, estimate.bias) <= reach, estimate
    return lower <= truth <= upper
