"""Weight vectors over the ranks 1, ..., k.

Each function returns a float64 vector that sums to one. Section numbers refer to Biau and Devroye,
*Lectures on the Nearest Neighbor Method* (2015).
"""

from nearstat.weights._shapes import (
    debiased,
    discretize,
    from_kernel,
    optimal,
    quadratic,
    triangular,
    uniform,
)
from nearstat.weights._summary import WeightSummary, describe

__all__ = [
    "WeightSummary",
    "debiased",
    "describe",
    "discretize",
    "from_kernel",
    "optimal",
    "quadratic",
    "triangular",
    "uniform",
]
