"""The brute-force reference, and the data that the tests share. It uses nothing from nearstat."""

import numpy as np
from scipy.spatial.distance import cdist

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


def ranked(X, Q=None, metric="euclidean", **options):
    """All distances and rows in rank order. Q=None leaves each row out."""
    distances = cdist(
        X if Q is None else Q, X, {"manhattan": "cityblock"}.get(metric, metric), **options
    )
    return in_rank_order(distances, Q is None)


def ranked_at_any_scale(X, Q=None):
    """Euclidean, with each pair's gaps brought near one by a power of two."""
    with np.errstate(over="ignore"):
        gaps = np.abs((X if Q is None else Q)[:, None] - X)
        exponents = np.frexp(gaps.max(axis=2))[1]
        squares = np.cumsum(np.ldexp(gaps, -exponents[:, :, None]) ** 2, axis=2)[:, :, -1]
        return in_rank_order(np.ldexp(np.sqrt(squares), exponents), Q is None)


def in_rank_order(distances, leave_out):
    rows = np.argsort(distances, axis=1, kind="stable")
    if leave_out:
        rows = rows[rows != np.arange(len(rows))[:, None]].reshape(len(rows), -1)
    return np.take_along_axis(distances, rows, axis=1), rows


def weight_table(distances, weights, ties="index"):
    """The weight of every rank. `weights` is a vector, or has a row for each query."""
    table = np.zeros(distances.shape)
    table[:, : np.shape(weights)[-1]] = weights
    if ties == "average":
        for row, row_distances in zip(table, distances, strict=True):
            group = np.unique(row_distances, return_inverse=True)[1]
            row[:] = (np.bincount(group, row) / np.bincount(group))[group]
    return table / table.sum(axis=1, keepdims=True)


def regress(X, y, Q, weights, ties="index", metric="euclidean"):
    distances, rows = ranked(X, Q, metric)
    return np.einsum("qi,qi...->q...", weight_table(distances, weights, ties), y[rows])


def shares(X, labels, Q, weights, ties="index"):
    return regress(X, 1.0 * (labels[:, None] == np.unique(labels)), Q, weights, ties)


def winners(X, labels, Q, weights, ties="index"):
    return np.unique(labels)[shares(X, labels, Q, weights, ties).round(11).argmax(axis=1)]
