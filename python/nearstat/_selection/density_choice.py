"""Which correction the default density estimate takes: for edges, or a normal start."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy.special import digamma

from nearstat._inference.reference import MOST_SPLIT_COLUMNS
from nearstat._inputs.arrays import moderating_units
from nearstat._maps.components import unmixing
from nearstat._maps.margins import Margins
from nearstat._maps.scores import NORMAL_ENTROPY
from nearstat._maps.whitening import NoDensityError, Whitening
from nearstat._rows.sizes import FEW_ROWS, ROWS_PER_PARAMETER, SOME_ROWS
from nearstat._search.index import Index, Queries
from nearstat._search.runtime import Host
from nearstat._search.space import Space
from nearstat._search.subsets import fixed_rows, taken
from nearstat._search.volumes import log_unit_ball_volume
from nearstat._selection.density_k import (
    HIDDEN,
    MANY_COLUMNS,
    corrected_densities,
    edges_of,
    fit_normal_start,
    least_error_k,
    points_of,
)
from nearstat._types import Floats

# A normal start for scores has this key: the matrix that gives their columns, or None.
OF_SCORES = "of_scores"


class Scored(NamedTuple):
    """The normal scores of the rows' columns, or of their independent components.

    A normal start for them leaves each column or component its own law.
    """

    matrix: Floats | None
    margins: Margins
    rows: Index
    log_units: float  # The part of the Jacobian that is the same everywhere.

    @classmethod
    def of(cls, index: Index, matrix: Floats | None) -> "Scored | None":
        images = index.space.map(index.given_points(), "X", index.host)
        if (moderating_units(images) != 1).any():
            return None
        images = images if matrix is None else images @ matrix.T
        margins = Margins.of(taken(images, index.present), index.weights, index.host)
        if margins is None:
            return None
        own = Index(
            margins.scores(images), Space(), index.host, None, index.given_weights, index.left_out
        )
        units = log_unit_ball_volume(index.d, index.space.p) - log_unit_ball_volume(index.d, 2)
        stretch = 0 if matrix is None else np.linalg.slogdet(matrix)[1]
        return cls(matrix, margins, own, float(units + stretch))

    @property
    def noise(self) -> float:
        """What fitting the map adds to the squared error, and to the likelihood of its own rows."""
        turns = 0 if self.matrix is None else self.rows.d * (self.rows.d - 1)
        return (self.margins.bins + turns) / self.margins.size

    def densities(self, index: Index, queries: Queries, k: int, start: dict[str, Any]) -> Floats:
        """What `corrected_densities` gives, for queries of the rows' own index."""
        points = points_of(index, queries)
        if self.matrix is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                points = np.nan_to_num(points @ self.matrix.T, nan=np.inf)
        scores = self.margins.scores(points)
        moved = self.rows.like_queries(queries, scores)
        found = corrected_densities(self.rows, moved, k, None, start)
        logs, variances = self.margins.log_jacobian(points, scores)
        found[:, 0] += logs + self.log_units - self.noise * (queries.points is None)
        found[:, 1] += variances + self.noise - self.margins.bins / self.margins.size
        return found


class Correction(NamedTuple):
    k: int
    error: float  # The mean squared error that shows.
    boxed: bool = False
    curved: bool = False
    start: dict[str, Any] | None = None


def _gain(points: Floats, weights: Floats | None, turns: int, host: Host) -> float:
    """How much likelier new rows are under each column's own law than under a normal one."""
    if (margins := Margins.of(points, weights, host)) is None:
        return -math.inf
    deviations = points - np.average(points, 0, weights)
    normal = np.sum(np.log(np.average(deviations**2, 0, weights)) / 2 + NORMAL_ENTROPY)
    own = np.average(margins.log_density(points), 0, weights)
    return float(own + normal - (margins.bins + turns) / margins.size)


def _best_scores(index: Index, least_gain: float) -> Scored | None:
    """Of the columns or of their independent components, whichever are less like normal laws."""
    rows, d, host = fixed_rows(SOME_ROWS, index.n), index.d, index.host
    sample, weights = taken(index.tree.points(host), rows), taken(index.weights, rows)
    if (moderating_units(sample) != 1).any():
        return None
    gain, matrix = _gain(sample, weights, 0, host), None
    if d <= MOST_SPLIT_COLUMNS and ROWS_PER_PARAMETER * d**2 <= 2 * index.n:
        with suppress(NoDensityError):
            whitening = Whitening.of(sample)
            turn = unmixing(whitening(sample, host), host) @ whitening.matrix
            if (turned := _gain(sample @ turn.T, weights, d * (d - 1), host)) > gain:
                gain, matrix = turned, turn
    return Scored.of(index, matrix) if gain > least_gain else None


def _hidden_errors(
    options: list[Correction], found: list[Floats], weights: Floats | None
) -> Floats:
    """A wide ball hides an error that is the same at every k. It shows beside the likeliest option.

    No estimate is likelier than the truth, so one that falls short is biased by at least so much.
    """
    ks, shown = np.array([(option.k, option.error) for option in options]).T
    logs = np.array([own[:, 0] for own in found]) + (digamma(ks) - np.log(ks))[:, None]
    usable = np.flatnonzero(np.isfinite(logs).all(axis=0))
    if len(usable) == 0 or not np.isfinite(shown).all():
        return np.zeros(len(options))
    logs, weights = logs[:, usable], taken(weights, usable)
    means = np.average(logs, 1, weights)
    best = means.argmax()
    # Without a start the tails are too high, so that option may be likeliest and yet be rough.
    squares = np.average((logs - logs[best]) ** 2, 1, weights) * bool(options[best].start)
    return np.asarray(np.maximum((means[best] - means) ** 2, squares - shown - shown[best]))


def choose_correction(index: Index) -> Correction:
    """For edges, or in many columns a normal start for the rows or for their scores."""
    is_round = index.space.is_flat and index.space.p == 2
    boxed, curved = index.d <= MOST_SPLIT_COLUMNS, is_round and index.d < MANY_COLUMNS
    edges = edges_of(index, False) if boxed else None
    options = [Correction(*least_error_k(index, edges), boxed, curved)]
    if not index.space.is_flat or index.d < MANY_COLUMNS or math.isinf(options[0].error):
        return options[0]
    rows = fixed_rows(FEW_ROWS, index.n)
    queries = index.own_rows(rows)
    found = [corrected_densities(index, queries, options[0].k, edges, None)]
    if is_round and (start := fit_normal_start(index)):
        options.append(Correction(*least_error_k(index, None, start), start=start))
        found.append(corrected_densities(index, queries, options[-1].k, None, start))
    scored = _best_scores(index, 0 if is_round else -math.inf)
    if scored and (start := fit_normal_start(scored.rows)):
        k, error = least_error_k(scored.rows, None, start)
        options.append(
            Correction(k, error + scored.noise, start={**start, OF_SCORES: scored.matrix})
        )
        found.append(scored.densities(index, queries, k, start))
    hidden = _hidden_errors(options, found, taken(index.weights, rows))
    best = int(np.argmin(hidden + np.array([option.error for option in options])))
    chosen = options[best]
    return chosen._replace(start=chosen.start and {**chosen.start, HIDDEN: float(hidden[best])})
