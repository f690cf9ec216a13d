"""Normal scores for points that were not in the sample, with the Jacobian of that map."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from nearstat._maps.scores import log_normal_density, normal_scores
from nearstat._rows.rows import effective_size
from nearstat._rows.sizes import FEW_ROWS
from nearstat._search.runtime import Host
from nearstat._search.subsets import some_rows
from nearstat._types import Floats

# The rows in each outermost bin. Their number sets the noise of the tails.
_OUTERMOST_ROWS = 4
# A frequency polygon's best number of bins grows like n^(1/5) (Scott, 1985). This factor is his for
# a normal law, over the six standard deviations that hold a few thousand rows.
_BINS = 6 / 2.15


class _Margin(NamedTuple):
    """One column's law. Its bins are evenly spaced in the scores, and so follow any tail."""

    values: Floats
    scores: Floats
    edges: Floats
    masses: Floats

    @classmethod
    def of(cls, column: Floats, weights: Floats | None, host: Host) -> "_Margin":
        size = effective_size(weights, len(column))
        values, scores = np.sort(column), np.sort(normal_scores(column, weights, host))
        last = -ndtri(_OUTERMOST_ROWS / size)
        levels = np.linspace(-last, last, round(_BINS * size**0.2) + 1)
        edges = np.r_[values[0], np.interp(levels, scores, values), values[-1]]
        ends = np.r_[: FEW_ROWS // 4, -FEW_ROWS // 4 : 0] % len(values)
        kept = np.union1d(some_rows(FEW_ROWS, len(values)), ends)
        return cls(values[kept], scores[kept], edges, np.diff(ndtr(levels), prepend=0, append=1))

    def log_density(self, x: Floats) -> Floats:
        """Past the rows, it falls by e over the width of the last bin."""
        widths = np.diff(self.edges)
        inside = np.interp(x, self.edges[:-1] + widths / 2, np.log(self.masses) - np.log(widths))
        past = np.maximum((self.edges[0] - x) / widths[0], (x - self.edges[-1]) / widths[-1])
        return np.asarray(inside - np.maximum(past, 0))

    def mass_around(self, x: Floats) -> Floats:
        return self.masses[np.searchsorted(self.edges[1:-1], x)]


class Margins(NamedTuple):
    columns: list[_Margin]
    size: float

    @classmethod
    def of(cls, points: Floats, weights: Floats | None, host: Host) -> "Margins | None":
        """None if a column has a point mass, or the rows are too few for its outermost bins."""
        if (size := effective_size(weights, len(points))) <= 4 * _OUTERMOST_ROWS:
            return None
        columns = [_Margin.of(column, weights, host) for column in points.T]
        if not all((np.diff(column.edges) > 0).all() for column in columns):
            return None
        return cls(columns, size)

    @property
    def bins(self) -> int:
        return sum(len(column.masses) for column in self.columns)

    def scores(self, points: Floats) -> Floats:
        pairs = zip(self.columns, points.T, strict=True)
        return np.column_stack([np.interp(x, own.values, own.scores) for own, x in pairs])

    def log_density(self, points: Floats) -> Floats:
        """If the columns were independent."""
        pairs = zip(self.columns, points.T, strict=True)
        with np.errstate(over="ignore"):
            return np.asarray(sum(own.log_density(x) for own, x in pairs))

    def log_jacobian(self, points: Floats, scores: Floats) -> tuple[Floats, Floats]:
        """With its variance."""
        pairs = zip(self.columns, points.T, strict=True)
        logs = self.log_density(points) - log_normal_density(scores)
        return logs, np.asarray(sum(1 / own.mass_around(x) for own, x in pairs) / self.size)
