"""The reference: a mixture of normal laws that resembles the data, and whose true values are known.

An estimator's error on rows drawn from it is about its error on the data. The mixture has as many
components as the data ask for, so clusters and heavy tails are part of the reference too.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import digamma

from nearstat import _core
from nearstat._maps.whitening import OUTLYING, THINNEST, Whitening
from nearstat._rows.rows import effective_size
from nearstat._rows.sizes import ROWS_AT_ONCE, SOME_ROWS
from nearstat._search.runtime import Host
from nearstat._search.subsets import taken
from nearstat._types import Floats

# Past these, fitting would take far longer than the search that it is to correct.
_MOST_COMPONENTS, MOST_SPLIT_COLUMNS = 32, 24
# A reference is drawn until it has `2 * SOME_ROWS` rows in all, or this many times.
MOST_DRAWS = 8


def price_of_parameter(rows: float) -> float:
    """The log-likelihood that a parameter must gain to be kept, by Schwarz's criterion (1978)."""
    return math.log(max(rows, math.e**2)) / 2


def _root(centred: Floats, shares: Floats) -> Floats:
    """The lower triangular root of the covariance, with a positive diagonal."""
    floor = THINNEST * np.eye(centred.shape[1])
    triangle: Any = np.linalg.qr(np.vstack([centred * np.sqrt(shares)[:, None], floor]), "r")
    return np.asarray(triangle.T * np.sign(triangle.diagonal()))


class Mixture(NamedTuple):
    shares: Floats
    means: Floats
    roots: Floats  # Of the covariances.
    sizes: Floats  # How many rows each component was fitted to.
    host: Host

    @classmethod
    def fit(cls, points: Floats, size: float, host: Host) -> "Mixture":
        """To unweighted rows of about unit size, which are worth `size` independent ones."""
        n, d = points.shape
        if d > MOST_SPLIT_COLUMNS:
            return cls.of(points, np.ones((n, 1)), host)
        price = price_of_parameter(min(size, n)) * max(n / size, 1)
        shares = _core.fit_mixture(np.ascontiguousarray(points), price, _MOST_COMPONENTS, host)
        return cls.of(points, shares.T, host)

    @classmethod
    def of(cls, points: Floats, masses: Floats, host: Host) -> "Mixture":
        """From each row's weight in each component."""
        masses = masses[:, masses.sum(axis=0) > 0]
        shares = (masses / masses.sum(axis=0)).T
        means = shares @ points
        roots = [
            _root(points[own > 0] - mean, own[own > 0])
            for mean, own in zip(means, shares, strict=True)
        ]
        sizes = masses.sum(axis=0) / masses.sum() * effective_size(masses.sum(axis=1), 0)
        return cls(sizes / sizes.sum(), means, np.array(roots), sizes, host)

    def refitted(self, points: Floats, weights: Floats | None) -> "Mixture":
        """By one step of EM, on those of these rows that are no outliers to it."""
        logs, masses = self._evaluate(points, True)
        near = logs > self.outlying_level(logs)
        points, masses, weights = points[near], masses[near], taken(weights, near)
        return Mixture.of(
            points, masses if weights is None else masses * weights[:, None], self.host
        )

    def outlying_level(self, logs: Floats) -> float:
        """The log-density below which a row is an outlier, from that of a sample of rows."""
        return float(np.median(logs) - (OUTLYING**2 + self.means.shape[1]))

    def _evaluate(self, points: Floats, with_shares: bool) -> tuple[Floats, Floats]:
        d = points.shape[1]
        whiteners = np.array(
            [
                solve_triangular(root, np.eye(d), lower=True, check_finite=False)
                for root in self.roots
            ]
        )
        peaks = (
            np.log(self.shares)
            + np.log(whiteners.diagonal(0, 1, 2)).sum(axis=1)
            - d / 2 * math.log(2 * math.pi)
        )
        return _core.mixture_log_densities(
            np.ascontiguousarray(points),
            np.ascontiguousarray(self.means),
            np.ascontiguousarray(whiteners),
            peaks,
            with_shares,
            self.host,
        )

    def log_density(self, points: Floats) -> Floats:
        return self._evaluate(points, False)[0]

    def log_marginals(self, points: Floats) -> Floats:
        """The sum over the columns of the log of each one's own density."""
        spreads = np.linalg.norm(self.roots, axis=2)
        columns = (
            self._replace(means=self.means[:, [j]], roots=spreads[:, j, None, None])
            for j in range(points.shape[1])
        )
        return np.asarray(
            sum(
                law.log_density(column[:, None])
                for law, column in zip(columns, points.T, strict=True)
            )
        )

    @property
    def parameters(self) -> int:
        count, d = self.means.shape
        return int(count * (d * (d + 3) // 2 + 1) - 1)

    def optimism(self, d: int) -> float:
        """By how much fitting understates the entropy of d of the columns, on average."""
        sizes = np.maximum(self.sizes, d + 1)[:, None]
        shortfalls = (
            np.sum(np.log(sizes / 2) - digamma((sizes - np.arange(1, d + 1)) / 2), axis=1) / 2
        )
        return float(self.shares @ shortfalls + (len(self.shares) - 1) / (2 * self.sizes.sum()))

    def whitening(self) -> Whitening:
        """The map under which the components are round, on average."""
        d = self.means.shape[1]
        stacked = self.roots.transpose(0, 2, 1).reshape(-1, d)
        root = _root(stacked, np.repeat(self.shares, d))
        return Whitening(
            self.shares @ self.means,
            np.asarray(np.linalg.inv(root), float),
            -float(np.log(root.diagonal()).sum()),
        )

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        """Each component gets its exact share, mean and covariance, as it has in the data."""
        counts = np.diff(np.round(np.cumsum(self.shares) * n).astype(int), prepend=0)
        parts = [
            normal_rows(count, mean, root, rng, self.host)
            for count, mean, root in zip(counts, self.means, self.roots, strict=True)
        ]
        return parts[0] if len(parts) == 1 else rng.permutation(np.vstack(parts))


def _matched_rows(n: int, mean: Floats, root: Floats, rng: np.random.Generator) -> Floats:
    d = len(mean)
    rows = rng.standard_normal((n, d))
    if n > d:
        centre = np.full(n, 1 / n) @ rows
        own = np.linalg.cholesky(rows.T @ rows / n - np.outer(centre, centre))
        root = root @ np.linalg.inv(own)
        mean = mean - root @ centre
    return np.asarray(rows @ root.T + mean)


def normal_rows(n: int, mean: Floats, root: Floats, rng: np.random.Generator, host: Host) -> Floats:
    """With the covariance root @ root.T. Unless they are very few, their own mean and covariance
    are exactly these.
    """
    if n <= ROWS_AT_ONCE:
        return _matched_rows(n, mean, root, rng)

    def fill(piece: tuple[Floats, int]) -> None:
        part, seed = piece
        part[:] = _matched_rows(len(part), mean, root, np.random.default_rng(seed))

    rows = np.empty((n, len(mean)))
    parts = np.array_split(rows, n // ROWS_AT_ONCE + 1)
    host.map(fill, zip(parts, rng.integers(2**63, size=len(parts)), strict=True), ROWS_AT_ONCE)
    return rows


def draws_for(n: int) -> int:
    """The number of samples of n rows over which a reference is averaged."""
    return int(np.clip(2 * SOME_ROWS // (n + 1), 1, MOST_DRAWS))
