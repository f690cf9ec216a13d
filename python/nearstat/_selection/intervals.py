"""Intervals for the mean response and a new one. What they need of the sample is found once."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from nearstat import _core
from nearstat._inference.conformal import covering_multiple
from nearstat._inference.minimiser import first_least
from nearstat._inference.variance import shared_noise
from nearstat._inputs.targets import unit_of
from nearstat._maps.bases import folds_of, held_out_means
from nearstat._rows.sizes import SOME_ROWS
from nearstat._search.index import Index, Queries
from nearstat._search.subsets import fixed_rows, taken
from nearstat._selection.noise import noise_terms
from nearstat._selection.risk import Regression, uniform_rule
from nearstat._selection.rows import (
    held_apart,
    with_copies_as_weight,
)
from nearstat._types import Floats
from nearstat.weights._rules import Weighting

Bounds = tuple[Floats, Floats]

# Debiasing fewer neighbours than this gives an interval too wide to be of use.
_LEAST_K = 8
# The local size of the residuals is a mean over one of these numbers of them.
_SCALE_KS = (30, 60, 120, 250, 500, 1000)
# And is at least this share of their overall size.
_LEAST_SCALE = 0.02
# Debiasing is kept while its variance is at most this many times the estimate's squared error.
_MOST_INFLATION = 2.5
# A least or greatest response that this share of the rows have is a bound, as for counts.
_AT_BOUND = 0.02


class Intervals:
    """Around the estimate that `rule` gives.

    `y` has a row for each row of the tree, and so has `targets`, by which the rows are judged: the
    responses, or the class numbers.
    """

    def __init__(
        self,
        index: Index,
        y: Floats,
        rule: _core.WeightRule,
        k: int,
        ties: str,
        targets: Any,
        copies: str,
        window: Any,
    ) -> None:
        self.index, self.rule, self.k, self.ties = index, rule, k, ties
        self.unit = unit_of(y)
        self.y = y / self.unit
        self.responses = _core.Responses(index.tree, self.y, index.row_weights, index.host)
        self.scored, self.copies, _ = held_apart(index, targets, copies, window)
        if self.scored.most_k < 1:
            raise ValueError(
                "An interval takes rows that can be left out of their neighbours. Fit on more rows."
            )
        self.rows = fixed_rows(2 * SOME_ROWS, index.n)
        self.weights: Floats | None = taken(index.weights, self.rows)
        # With all the rows as neighbours, or nearly, one fewer stands in.
        left_out = rule if k <= self.scored.most_k else uniform_rule(self.scored.most_k, ties)
        self.means, self.errors, self.squares = (
            _core.regress_with_error(self.scored.own_rows(self.rows), self.responses, left_out)
            if self.scored.most_k > 1
            else (
                _core.regress(self.scored.own_rows(self.rows), self.responses, left_out),
                0 * self.y,
                np.ones(len(y)),
            )
        )
        self.residuals = taken(self.y, self.rows) - self.means

    def _average(self, values: Floats) -> Any:
        return np.average(values, 0, self.weights)

    # For a new response.

    @cached_property
    def _scales(self) -> tuple[Index, _core.Responses, _core.WeightRule, Floats]:
        """The calibration rows, their residuals' sizes, the rule for those, and the ratios."""
        index, sizes = self.scored, np.abs(self.residuals)
        if self.rows is not None:
            weights = np.zeros(index.rows_given)
            weights[taken(np.arange(index.rows_given), index.present)[self.rows]] = (
                1 if self.weights is None else self.weights
            )
            index = index.weighted(weights)
        compiled = _core.Responses(index.tree, sizes, index.row_weights, index.host)
        rules = [
            uniform_rule(k, self.ties)
            for k in sorted({max(min(k, index.most_k), 1) for k in _SCALE_KS})
        ]
        queries = index.own_rows(None)
        risks = _core.squared_risks(queries, compiled, rules, sizes, index.weights)[0]
        rule = rules[first_least(np.array(risks))]
        return index, compiled, rule, sizes / self._floored(_core.regress(queries, compiled, rule))

    def _floored(self, scales: Floats) -> Floats:
        return np.asarray(scales + _LEAST_SCALE * self._average(np.abs(self.residuals)) + 1e-300)

    def _for_response(self, X: Floats | None, queries: Queries, tail: float) -> Bounds:
        index, sizes, rule, ratios = self._scales
        scales = index.answer(
            index.queries(X, queries.host), lambda part: _core.regress(part, sizes, rule)
        )
        reach = covering_multiple(ratios, self.weights, 1 - 2 * tail) * self._floored(scales)
        centre = self.index.answer(
            queries, lambda part: _core.regress(part, self.responses, self.rule)
        )
        return centre - reach, centre + reach

    # For the mean.

    @cached_property
    def _sharing(self) -> Floats:
        """How many times the variance of a mean of neighbours is that of as many unrelated rows."""
        return np.asarray(shared_noise(self.scored, max(self.k, _LEAST_K), self.y))

    @cached_property
    def _biases(self) -> tuple[Floats, Floats, Floats]:
        """The biases that a global fit shows, the mean square of the rest, and its error.

        The estimate's mean squared error is its risk less the noise. The noise is at most the risk
        of a global fit, and is about what the differences between neighbours extrapolate to.
        """
        y, variance = taken(self.y, self.rows), self._average(self.errors**2) * self._sharing
        fitted = held_out_means(
            taken(self.index.table(), self.rows),
            y,
            taken(
                taken(folds_of(self.scored.left_out, self.index.rows_given), self.index.present),
                self.rows,
            ),
        )
        excess = self.residuals**2 - (y - fitted) ** 2
        apart = with_copies_as_weight(self.index, self.copies)
        kept = None if self.copies is None else self.copies.first
        unexplained, errors = np.zeros((2, y.shape[1]))
        for j, column in enumerate(taken(self.y, kept).T):
            problem = Regression(column[:, None])
            terms, error, _ = noise_terms(
                problem.on(apart), min(_LEAST_K, apart.most_k), self.ties == "average"
            )
            noise, errors[j] = problem.in_own_units(
                np.array([np.average(terms, weights=apart.weights), np.sqrt(error)])
            )
            # The two share the noise of the rows themselves, which does not blur their difference.
            errors[j] = np.sqrt(
                max(errors[j] ** 2 - np.var((y - fitted)[:, j] ** 2) / apart.n, errors[j] ** 2 / 4)
            )
            unexplained[j] = max(self._average((y - fitted)[:, j] ** 2) - noise - errors[j] / 4, 0)
        total = np.maximum(self._average(excess) + unexplained - variance, variance / 2)
        shown = self.means - fitted
        sizes = self._average(shown**2) + 1e-300
        share = np.clip((self._average(excess) - variance) / sizes, 0, 1) * (
            unexplained < total / 2
        )
        return (
            shown * np.sqrt(share),
            np.maximum(total - share * sizes, 0),
            np.hypot(np.std(excess, axis=0) / np.sqrt(len(y)), errors),
        )

    def _bias_allowance(self, z: float, tail: float) -> Floats:
        """What to add to each variance, so that z times the root covers bias and noise together."""
        shown, rest, error = self._biases
        variances = self.errors**2 * self._sharing
        spreads = np.sqrt(variances + rest + error / 2 + 1e-300)
        low, high = np.zeros(len(rest)), 4 * (np.max(shown**2, axis=0) + rest + error)
        for _ in range(20):
            middle = (low + high) / 2
            reach = z * np.sqrt(variances + middle)
            enough = (
                self._average(ndtr((shown - reach) / spreads) + ndtr((-shown - reach) / spreads))
                <= 2 * tail
            )
            low, high = np.where(enough, low, middle), np.where(enough, middle, high)
        return np.asarray(high)

    def _for_mean(self, queries: Queries, tail: float) -> Bounds:
        index = self.index
        k = max(self.k, min(_LEAST_K, index.available(queries)), 2)
        rule = Weighting("debiased", None, self.ties, index.dimension).rule(k)
        vector = np.asarray(Weighting("debiased", None, "index", index.dimension).fixed_at(k))
        inflation = k * float(vector @ vector)
        bias: Any = 0
        if inflation > 2 * _MOST_INFLATION:  # Debiasing is costly, unless the bias is large too.
            allowance = self._bias_allowance(-ndtri(tail), tail)
            variance = self._average(self.errors**2) * self._sharing
            debiased = variance * inflation / k / self._average(self.squares)
            if np.mean(debiased / (variance + allowance + 1e-300)) > _MOST_INFLATION:
                rule, bias = self.rule, allowance
        centre, errors, squares = index.answer(
            queries, lambda part: _core.regress_with_error(part, self.responses, rule)
        )
        z = -(ndtri(tail) if np.any(bias) else stdtrit(np.maximum(k / self._sharing - 1, 1), tail))
        return self._score_bounds(
            centre, errors**2 * self._sharing + bias, squares[:, None] * self._sharing, z
        )

    @cached_property
    def _bounds(self) -> tuple[Floats, Floats, Floats]:
        """Each output's least and greatest possible value, and the size of a step from them."""
        y = self.y
        low, high = y.min(axis=0), y.max(axis=0)
        inner = np.where((y > low) & (y < high), y, np.nan)
        two_valued = np.isnan(inner).all(axis=0) & (low < high)
        whole = (y * self.unit % 1 == 0).all(axis=0) & (self.unit < 2**53)
        floored = two_valued | (np.mean(y == low, axis=0) >= max(_AT_BOUND, 2 / len(y)))
        capped = two_valued | (floored & (np.mean(y == high, axis=0) >= max(_AT_BOUND, 2 / len(y))))
        typical = (y - low).sum(axis=0) / np.maximum((y > low).sum(axis=0), 1)
        steps = np.where(two_valued, high - low, np.where(whole, 1 / self.unit, typical))
        return (
            np.where(floored, low, np.where(low >= 0, 0, -np.inf)),
            np.where(capped, high, np.inf),
            steps * floored,
        )

    def _score_bounds(self, centre: Floats, variance: Floats, squares: Floats, z: Any) -> Bounds:
        """Near a bound all neighbours can be equal, so z² steps join them, as in Wilson's."""
        low, high, steps = self._bounds
        centre = np.clip(centre, low, high)
        with np.errstate(invalid="ignore", divide="ignore"):
            position = np.nan_to_num((centre - low) / (high - low)) * np.isfinite(high)
            shrinkage = 1 + np.nan_to_num(z**2 * squares * steps / (high - low))
        pull = z**2 * squares * steps / 2
        middle = centre + pull * (1 - 2 * position) / shrinkage
        reach = np.sqrt(z**2 * variance + pull**2) / shrinkage
        reach += squares * steps / 2  # For continuity.
        return np.minimum(middle - reach, centre), np.maximum(middle + reach, centre)

    def bounds(self, X: Floats | None, queries: Queries, tail: float, target: str) -> Bounds:
        """The mean's interval is never the wider of the two."""
        low, high, steps = self._bounds
        mean, response = (
            np.clip(pair, low, high)
            for pair in (self._for_mean(queries, tail), self._for_response(X, queries, tail))
        )
        # Where responses come in steps, an interval of next to no width can hold most of them.
        response = np.where(
            steps > 0,
            [np.minimum(response[0], mean[0]), np.maximum(response[1], mean[1])],
            response,
        )
        wider = mean[1] - mean[0] > response[1] - response[0]
        lower, upper = (
            response if target == "response" else np.where(wider, response, mean)
        ) * self.unit
        return lower, upper
