"""Quantiles of a new response, and bounds for the mean, around a table model's prediction.

1. The size of the leave-one-out errors is regressed on what the model knows at each query.
2. The errors over that size are conformal scores. Those of rows with like predictions give the
   quantiles, which so follow any skew.
3. A row unlike the training rows gets a further error for each unknown label, each new gap and each
   value out of range, from what that feature is worth to the model.
4. Well beyond one end of a feature, as after the last date, the further error is also that of
   refits which predict across its ends.
"""

import math
from functools import lru_cache

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtri, stdtrit

from nearstat._inference.conformal import Scores
from nearstat._maps.standard import tamed
from nearstat._rows.sizes import FEW_ROWS, ROWS_PER_PARAMETER, SOME_ROWS
from nearstat._search.runtime import Host
from nearstat._search.subsets import some_rows, taken
from nearstat._tables.costs import Costs, Sample
from nearstat._tables.encoding import Encoder, Features
from nearstat._tables.model import Estimates, Model
from nearstat._types import Floats

# The errors' size and shape may change with the prediction, at up to this many knots.
_MOST_KNOTS, _ROWS_PER_KNOT = 9, 150
# No size is below this share of the mean size.
_LEAST_SIZE = 0.02
# The refits see these shares of the rows, counted from either end.
_ORIGINS = (0.5, 0.7, 0.85)
# A value is well beyond the data if it is further out than the outer 1% of the rows reach.
_OUTER = 0.01
# The choices that were made by the leave-one-out errors flatter those like so many parameters.
_CHOICES = 2
# The levels 0 and 1 stand for these, whose quantiles are finite.
_LAST_LEVEL = 1 - np.finfo(float).eps


def extents_of(encoder: Encoder, values: Floats) -> Floats:
    """For each feature: where "well beyond" starts below, its range, where it starts above, and
    the share of its values that are unknown, which are gaps or for a level rare labels.
    """
    extents = np.tile([-np.inf, -np.inf, np.inf, np.inf, 1.0], (values.shape[1], 1))
    for f, role in enumerate(encoder.roles):
        if role == "level":
            extents[f, 4] = np.mean(values[:, f] < 0)
        elif role in ("number", "time"):
            present = values[~np.isnan(values[:, f]), f]
            outer = _OUTER * (role == "number")
            low, lower, upper, high = np.quantile(present, [0, outer, 1 - outer, 1])
            gaps = 1 - len(present) / len(values)
            extents[f] = 2 * low - lower, low, high, 2 * high - upper, gaps
    return extents


class Intervals:
    def __init__(
        self,
        model: Model,
        encoder: Encoder,
        sample: Sample,
        costs: Costs,
        extents: Floats,
        host: Host,
    ) -> None:
        if model.index.most_k < 1:
            raise ValueError("An interval takes rows that can be left out. Fit on more rows.")
        self._model, self._encoder, self._sample, self._costs = model, encoder, sample, costs
        self._extents, self._is_level = extents, np.zeros(len(extents), bool)
        self._is_level[: len(encoder.roles)] = [role == "level" for role in encoder.roles]
        self._drifts: dict[int, list[float]] = {}
        rows = some_rows(SOME_ROWS, len(model.y))
        own, weights = model.estimates(None, host, rows), taken(model.index.weights, rows)
        errors = (model.y[rows] - own.values)[:, 0]
        count = int(np.clip(len(rows) // _ROWS_PER_KNOT, 1, _MOST_KNOTS))
        self._knots = np.unique(np.quantile(own.values, (np.arange(count) + 0.5) / count))
        self._fit_sizes(own, np.abs(tamed(errors[:, None])[:, 0]), weights)
        scores = errors / self._sizes(own) * math.sqrt(1 + 2 * _CHOICES / len(model.y))
        self._scores = Scores(scores, weights), Scores(-scores, weights)
        # A knot's rows are those out to the knots on either side.
        ends = [-np.inf, *self._knots, np.inf]
        near = [
            np.flatnonzero((own.values[:, 0] >= low) & (own.values[:, 0] <= high))
            for low, high in zip(ends, ends[2:], strict=False)
        ]
        self._local = [
            (Scores(scores[one], taken(weights, one)), Scores(-scores[one], taken(weights, one)))
            for one in near
        ]
        self._shape = lru_cache(maxsize=8)(self._quantiles_at_knots)
        # The variance of the trend, by the jackknife over its folds, as a share of the errors'.
        layers = model.state["layers"][rows, :-1, 0]
        variance = layers.shape[1] * np.mean(layers.var(axis=1)) if layers.size else 0
        self._trend_share = variance / (
            np.mean((self._scores[0].size * self._sizes(own)) ** 2) + np.finfo(float).tiny
        )

    def _signs(self, estimates: Estimates) -> Floats:
        places = np.interp(estimates.values[:, 0], self._knots, np.arange(len(self._knots)))
        hats = np.maximum(1 - np.abs(places[:, None] - np.arange(len(self._knots))), 0)
        return np.column_stack([hats, estimates.spread, estimates.disagreement, estimates.radius])

    def _fit_sizes(self, own: Estimates, sizes: Floats, weights: Floats | None) -> None:
        signs, mean = self._signs(own), np.average(sizes, weights=weights)
        self._floor = _LEAST_SIZE * mean + np.finfo(float).tiny
        self._factors = np.where(np.arange(signs.shape[1]) < len(self._knots), mean, 0)
        if mean == 0 or len(sizes) < 2 * ROWS_PER_PARAMETER * signs.shape[1]:
            return
        units = signs.mean(axis=0) + np.finfo(float).tiny
        for _ in range(3):  # A size varies in proportion to its mean, so it is reweighted.
            roots = np.sqrt(1 if weights is None else weights) * mean / self._sizes(own)
            self._factors = (
                nnls(signs / units * roots[:, None], sizes / mean * roots)[0] * mean / units
            )

    def _sizes(self, estimates: Estimates) -> Floats:
        return np.asarray(self._signs(estimates) @ self._factors + self._floor)

    def _quantiles_at_knots(self, levels: tuple[float, ...]) -> Floats:
        """Of shape (knots, levels + 1). The last column is the median."""
        shares = np.array([*levels, 0.5])
        tails, is_upper = np.maximum(shares, 1 - shares).clip(max=_LAST_LEVEL), shares >= 0.5
        overall = np.where(is_upper, *(side.upper_error(tails) for side in self._scores))
        local = np.array(
            [np.where(is_upper, up.upper(tails), down.upper(tails)) for up, down in self._local]
        )
        # Past its own rows, a knot has at least its own extreme and that of all the rows.
        extremes = np.array(
            [np.where(is_upper, up.largest, down.largest) for up, down in self._local]
        )
        return np.where(np.isfinite(local), local, np.maximum(overall, extremes)) * np.where(
            is_upper, 1, -1
        )

    def _strangeness(self, values: Floats, extents: Floats, host: Host) -> Floats:
        """The standard deviation of the further error. Permuting a feature costs twice the
        variance of its effect, and a standardised feature has that effect for each unit.
        """
        outside = np.fmax(np.fmax(extents[:, 1] - values, values - extents[:, 2]), 0)
        # As far as the training rows had unknown values, their errors allow for them.
        unknown = np.where(
            self._is_level,
            (values < 0) * (1 - extents[:, 4]),
            np.isnan(values) * (extents[:, 4] == 0),
        )
        amounts, variances = outside**2 + unknown, np.zeros(len(values))
        for f in np.flatnonzero(amounts.any(axis=0)).tolist():
            # An unknown label may take on the effect of another, which doubles the variance.
            variances += amounts[:, f] * self._costs.of((f,), host) / (2 - self._is_level[f])
        return np.sqrt(variances)

    def _drifts_across(self, f: int, side: int, host: Host) -> list[float]:
        """What each refit's squared errors exceed the usual ones by, further to this side of a
        feature. It is relative to a row's size and strangeness.
        """
        rows, features = self._sample
        column, excesses = side * features.values[:, f], []
        present = column[~np.isnan(column)]
        for origin in np.unique(np.quantile(present, _ORIGINS, method="lower")):
            before, after = np.flatnonzero(column < origin), np.flatnonzero(column >= origin)
            if len(before) < ROWS_PER_PARAMETER:
                continue
            seen, asked = (
                features.take(before),
                Sample(rows[after], features.take(after)).few(FEW_ROWS),
            )
            refit = self._model.refitted(self._encoder, seen, rows[before], host)
            found, extents = refit.estimates(asked.features, host), self._extents.copy()
            extents[f, 1:3] = seen.values[:, f].min(), seen.values[:, f].max()
            sizes = self._sizes(found)
            units = np.hypot(sizes, self._strangeness(asked.features.values, extents, host))
            errors = tamed(self._model.y[asked.rows] - found.values)[:, 0]
            usual = self._scores[0].size * sizes
            excesses.append(float(np.mean((errors / units) ** 2 - (usual / units) ** 2)))
        return excesses

    def _widened(
        self, reach: Floats, features: Features | None, sizes: Floats, levels: Floats, host: Host
    ) -> Floats:
        """For each row and level, the reach with any further error added to it."""
        if features is None:
            return reach
        values, tails = features.values, np.maximum(levels, 1 - levels).clip(max=_LAST_LEVEL)
        strange = self._strangeness(values, self._extents, host)
        further = np.outer(strange, ndtri(tails))
        beyond = (values < self._extents[:, 0]) | (values > self._extents[:, 3])
        for f in np.flatnonzero(beyond.any(axis=0)).tolist():
            if f not in self._drifts:
                self._drifts[f] = self._drifts_across(f, -1, host) + self._drifts_across(f, 1, host)
            # The rows of one refit share their error, so each refit is one observation.
            refits = max(len(self._drifts[f]), 1)
            drift = math.sqrt(max(sum(self._drifts[f]) / refits, 0))
            spreads = drift * np.hypot(sizes, strange) * beyond[:, f]
            further = np.maximum(further, np.outer(spreads, stdtrit(refits, tails)))
        return np.asarray(np.hypot(reach, further))

    def quantiles(
        self, features: Features | None, estimates: Estimates, levels: Floats, host: Host
    ) -> Floats:
        """Of shape (queries, levels)."""
        sizes, centres = self._sizes(estimates), estimates.values[:, 0]
        at_knots = self._shape(tuple(levels.tolist()))
        *shape, median = (np.interp(centres, self._knots, one) for one in at_knots.T)
        reach = np.abs(np.transpose(shape) - median[:, None]) * sizes[:, None]
        reach = self._widened(reach, features, sizes, levels, host)
        return np.asarray(
            (centres + median * sizes)[:, None] + np.where(levels < 0.5, -reach, reach)
        )

    def for_mean(
        self, features: Features | None, estimates: Estimates, tail: float, host: Host
    ) -> Floats:
        """Of shape (queries, 2). The error is taken as normal."""
        sizes, scores, levels = self._sizes(estimates), self._scores[0], np.array([tail])
        # The trend and the neighbours share their noise. Counting it twice allows for the bias.
        share = np.minimum(estimates.squared_shares + self._trend_share, 1)
        reach = np.outer(scores.size * sizes * np.sqrt(share), scores.student(1 - levels))
        return np.asarray(
            estimates.values + self._widened(reach, features, sizes, levels, host) * [-1, 1]
        )
