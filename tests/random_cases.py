"""Seeded data, spaces and rows left out, of the kinds that have hidden faults."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

import nearstat
from reference import (
    Neighbours,
    distance_table,
    left_out_table,
)

# Kinds of data. Each takes a generator and a shape.


def two_ways(rng, shape):
    return rng.normal(size=shape).round(1) + rng.normal(size=shape).round(1)


def few_in_two_ways(rng, shape):
    return rng.choice([0.3, 0.1 + 0.2, 0.7, 0.1 * 7, 4.5, 5], shape, p=rng.dirichlet(np.ones(6)))


def round_trips(rng, shape):
    values = rng.normal(size=shape).round(1)
    return np.where(rng.random(shape) < 0.5, values.astype(np.float32), values)


def mixed_scales(rng, shape):
    return rng.normal(size=shape).round(2) * 10.0 ** rng.integers(-9, 9, shape[1]) + 1e6


def heavy_repeats(rng, shape):
    return rng.normal(size=(9, shape[1]))[rng.geometric(0.4, shape[0]) % 9]


def lattice(rng, shape):
    return rng.integers(0, rng.choice([2, 4, 30]), shape).astype(float)


def clusters(rng, shape):
    return 100 * heavy_repeats(rng, shape) + rng.standard_t(2, shape) / 100


def normal(rng, shape):
    return rng.normal(size=shape)


def some_tiny(rng, shape):
    return lattice(rng, shape) + (rng.random(shape) < 0.02) * 1e-200 * rng.random(shape)


def float32(rng, shape):
    return pick(rng, two_ways, clusters, normal)(rng, shape).astype(np.float32).astype(float)


def few_directions(rng, shape):
    return rng.normal(size=(shape[0], 2)).round(1) @ rng.normal(size=(2, shape[1]))


KINDS = (
    float32,
    few_directions,
    two_ways,
    few_in_two_ways,
    round_trips,
    mixed_scales,
    heavy_repeats,
    lattice,
    clusters,
    normal,
    some_tiny,
)


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def draw_space(rng, data):
    """The keywords, and the data made fit for them."""
    d, kind = data.shape[1], pick(rng, *["plain"] * 4, "periodic", "periodic", "scaled", "sphere")
    if kind == "sphere" and d == 2:
        angles = np.column_stack(
            [np.clip(data[:, 0] % 3.3 - 1.6, -np.pi / 2, np.pi / 2), data[:, 1] % 7 - 3]
        )
        return {"metric": "haversine"}, angles
    if kind == "sphere" and d > 2:
        return {"metric": "cosine"}, data * (rng.random((len(data), 1)) > pick(rng, 0, 0, 0.1))
    space = {"p": pick(rng, 2, 2, 1, np.inf)}
    if kind == "scaled":
        space["metric"] = rng.choice([0.1, 1, 3], d)
    if kind == "periodic" or (kind == "scaled" and rng.random() < 0.5):
        space["period"] = pick(rng, 1, 4, 0.7, rng.choice([2, 30, np.inf], d))
    return space, data


def draw_source(rng, data):
    """The keywords, the data, and the form in which they are passed, for rows in no k-d tree."""
    data = np.tile(data, pick(rng, 1, 17 // data.shape[1] + 1))
    data = data * (rng.random(data.shape) < pick(rng, 0.02, 0.1, 0.5))
    metric = pick(rng, "euclidean", "manhattan", "cosine", "jaccard", "hamming")
    if metric in ("jaccard", "hamming") and rng.random() < 0.6:
        return {"metric": metric}, 1.0 * (data != 0), lambda rows: rows != 0
    return {"metric": metric}, data * pick(rng, 1, 1, 1e-200, 1e170), csr_array


def draw_left_out(rng, n):
    half = np.arange(n) < n // 2
    groups = pick(
        rng,
        np.arange(n) // 5,
        rng.integers(0, 3, n),
        np.where(half, n, np.arange(n)),
        np.arange(n) % 40,
    )
    window = int(pick(rng, 1, 3, n // 8))
    return (
        pick(
            rng, {}, {}, {}, {"groups": groups}, {"window": window}, {"groups": groups, "window": 1}
        )
        if n > 50
        else {}
    )


@dataclass
class Case:
    rng: np.random.Generator
    X: np.ndarray
    Q: np.ndarray | None
    space: dict
    left_out: dict
    weights: np.ndarray | None
    form: object = None

    @classmethod
    def of(cls, rng, any_form=False):
        n, d = pick(rng, 3, 16, 70, 150, 150, 400, 700), pick(rng, 1, 1, 1, 2, 2, 3, 4, 6, 17, 70)
        data = pick(rng, *KINDS)(rng, (n + pick(rng, 1, 20, 130), d))
        data[n:][rng.random(len(data) - n) < pick(rng, 0, 0.3, 1)] += pick(rng, 5, 1e3, 1e17)
        if rng.random() < 0.3:  # Groups and windows are then close together in space.
            data[:n] = data[np.argsort(data[:n, 0])]
        space, data, form = draw_source(rng, data) if any_form else (*draw_space(rng, data), None)
        weights = pick(rng, None, None, rng.exponential(size=n), rng.integers(n < 50, 4, n))
        Q = pick(rng, data[n:], None)
        space["n_jobs"] = pick(rng, 1, 3)
        return cls(rng, data[:n], Q, space, draw_left_out(rng, n), weights, form)

    def passed(self, rows):
        return rows if rows is None or self.form is None else self.form(rows)

    @property
    def asked(self):
        return self.passed(self.Q)

    @property
    def dimension(self):
        return max(self.X.shape[1] - (str(self.space.get("metric")) == "cosine"), 1)

    @property
    def row_weights(self):
        return np.ones(len(self.X)) if self.weights is None else self.weights

    @property
    def keywords(self):
        """Of the functions."""
        return {"sample_weight": self.weights, **self.left_out, **self.space}

    def fit(self, kind, y, *arguments, **options):
        model = kind(*arguments, **options, window=self.left_out.get("window", 0), **self.space)
        return model.fit(self.passed(self.X), y, self.weights, self.left_out.get("groups"))

    def neighbours(self, Q):
        table = distance_table(self.X, self.X if Q is None else Q, self.space)
        hidden = np.broadcast_to(self.row_weights == 0, table.shape)
        return Neighbours.of(
            table, hidden | left_out_table(len(self.X), **self.left_out) if Q is None else hidden
        )

    def weighted(self, found, rank_weights):
        products = rank_weights * self.row_weights[found.rows]
        return products / products.sum(axis=1, keepdims=True)

    def weights_of(self, found, k, **options):
        return self.weighted(found, found.weights(k, self.dimension, **options))

    def tree(self):
        """With its neighbours, and the keywords of its queries."""
        self.weights = None
        return (
            self.neighbours(self.Q),
            nearstat.KDTree(self.passed(self.X), **self.space),
            self.left_out if self.Q is None else {},
        )

    def k(self, most):
        return int(min(most, pick(self.rng, 1, 2, most, *self.rng.integers(1, [9, 40, most + 1]))))

    def responses(self):
        signal = np.argsort(np.argsort(self.X[:, 0])) / len(self.X)
        return 3 * signal + self.rng.normal(size=len(self.X)) * pick(self.rng, 0.1, 1, 30)

    def labels(self):
        classes = pick(self.rng, 2, 3, 20)
        return np.unique((self.responses() * 3).astype(int) % classes, return_inverse=True)[1]

    def weighting(self):
        ties = {"ties": pick(self.rng, "index", "average")}
        if self.rng.random() < 0.2:
            return {"kernel": pick(self.rng, "epanechnikov", "tricube"), **ties}
        names = ("uniform", "uniform", "uniform", "triangular", "quadratic", "optimal", "distance")
        return {"weights": pick(self.rng, *names), **ties}
