"""The metric keywords, and the volume of a metric's unit ball."""

import math
from numbers import Real
from typing import NamedTuple

import numpy as np

from nearstat._inputs.arguments import as_choice
from nearstat._inputs.arrays import as_floats, require_finite
from nearstat._types import Floats, MetricLike

_EXPONENTS = {"euclidean": 2.0, "manhattan": 1.0, "chebyshev": math.inf, "minkowski": None}


def log_unit_ball_volume(d: int, p: float) -> float:
    return d * (math.log(2) + math.lgamma(1 + 1 / p)) - math.lgamma(1 + d / p)


class Metric(NamedTuple):
    """The p-norm of matrix @ (x - y), or of x - y if there is no matrix."""

    p: float = 2.0
    matrix: Floats | None = None

    @classmethod
    def parse(cls, metric: MetricLike, p: float | None, d: int) -> "Metric":
        if p is not None and (isinstance(p, bool) or not isinstance(p, Real) or not p >= 1):
            raise ValueError(f"p must be a number of at least 1, not {p!r}.")
        exponent = 2.0 if p is None else float(p)
        if callable(metric):
            raise ValueError("metric must be a name or a square matrix, not a function.")
        if not isinstance(metric, str):
            return cls(exponent, _as_matrix(metric, d))
        fixed = _EXPONENTS[as_choice(metric, "metric", _EXPONENTS)]
        if fixed is not None and p is not None and p != fixed:
            raise ValueError(f"p={p} contradicts metric={metric!r}. Use metric='minkowski'.")
        return cls(fixed or exponent)

    def log_ball_volume(self, d: int) -> float:
        stretch = 0.0 if self.matrix is None else float(np.linalg.slogdet(self.matrix)[1])
        return log_unit_ball_volume(d, self.p) - stretch


def _as_matrix(metric: MetricLike, d: int) -> Floats:
    matrix = as_floats(metric, "metric").copy()
    if matrix.shape != (d, d):
        raise ValueError(
            f"metric has shape {matrix.shape}, but X has {d} columns. Pass a {d} x {d} matrix."
        )
    # Rows and columns are brought to one size first, so that units do not look like singularity.
    balanced = require_finite(matrix, "metric")
    for axis in (0, 1):
        sizes = np.abs(balanced).max(axis=axis, keepdims=True)
        balanced = balanced / np.where(sizes > 0, sizes, 1)
    if np.linalg.matrix_rank(balanced) < d:
        raise ValueError("metric is a singular matrix. Pass one of full rank, or drop columns.")
    return matrix
