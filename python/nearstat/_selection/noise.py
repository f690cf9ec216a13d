"""The residual variance: how well any regression could do."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nearstat import _core
from nearstat._inference.variance import error_of_sum
from nearstat._inputs.arguments import as_choice, as_count
from nearstat._inputs.calls import public_call
from nearstat._inputs.targets import as_responses
from nearstat._results import Estimate
from nearstat._rows.sizes import MANY_ROWS
from nearstat._search.index import Index
from nearstat._search.subsets import fixed_rows, taken
from nearstat._selection.risk import Regression, Scorer
from nearstat._selection.rows import held_apart, with_copies_as_weight
from nearstat._selection.ties import settled_ties
from nearstat._types import Floats, MetricLike, PeriodLike
from nearstat.weights._moments import least_norm_weights

# Ranks whose mean squared distances differ by less than this share give no slope.
_LEAST_SPREAD = 0.01


@public_call
def residual_variance(
    X: ArrayLike,
    y: ArrayLike,
    *,
    method: str = "gamma",
    k: int = 10,
    ties: str = "auto",
    copies: str = "auto",
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    window: int | None = None,
    metric: MetricLike = "minkowski",
    p: float | None = 2,
    period: PeriodLike = None,
    n_jobs: int | None = None,
) -> Estimate:
    """Estimate E|Y − r(X)|², the least mean squared error of any predictor.

    See Biau and Devroye, §9.1. It is not clipped, so with no noise it can fall just below zero.

    Parameters
    ----------
    X, y, ties, copies, sample_weight, groups, window, metric, p, period, n_jobs
        As for `select_k`.
    method : {"gamma", "difference", "product"}
        ``"difference"`` is half the mean squared difference from the nearest neighbour's response.
        ``"product"`` is the mean of (Y − Y_(1))(Y − Y_(2)). ``"gamma"``, the least biased, takes
        the first at each of the ranks 1, ..., k and extrapolates it, linearly in the mean squared
        distance, to distance zero.
    k : int
        For ``"gamma"``, and for every method's ``bias``, which comes from the same line. It is
        reduced on a sample with fewer neighbours.

    See Also
    --------
    bayes_error : The same question for labels.

    References
    ----------
    Biau and Devroye (2015). Lectures on the Nearest Neighbor Method. Springer, §9.1.

    Examples
    --------
    >>> import numpy as np
    >>> from nearstat import residual_variance
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 5000))
    >>> round(residual_variance(x, np.sin(3 * x) + noise / 2), 2)  # truly 0.25
    0.24
    """
    index = Index.of(X, metric, p, period, n_jobs, sample_weight, groups, window)
    responses = as_responses(y, index.rows_given)
    apart, repeats, notes = held_apart(index, taken(responses, index.present), copies, window)
    given, index = index, with_copies_as_weight(index, repeats) if repeats else apart
    problem = Regression(taken(responses, index.present))
    average = settled_ties(ties, index, problem.targets.T) == "average"
    most = max(min(as_count(k, "k"), index.most_k), 1)
    ranks = {"gamma": most, "difference": 1, "product": 2}
    k = index.check_k(ranks[as_choice(method, "method", ranks)], True)
    scorer = problem.on(index)
    terms, variance, fall = noise_terms(scorer, k, average, method == "product")
    # Gamma has taken that fall, and its interval then reaches back to the first rank.
    allowed = fall / 2 if method == "gamma" else _Line.of(scorer, most, average).fall
    value, stderr, bias = problem.in_own_units(
        np.array([np.average(terms, weights=index.weights), np.sqrt(variance), allowed])
    )
    return Estimate(
        float(value),
        float(stderr),
        k,
        given.by_row_given(taken(problem.in_own_units(terms), repeats and repeats.kinds)),
        bias=float(bias),
        steps={"neighbours": float(value)},
        bounds=(0.0, np.inf),
        notes=(
            *notes,
            f"The {method} estimate was taken over {k} neighbour(s) (Biau and Devroye, §9.1).",
        ),
    )


class _Line(NamedTuple):
    """Through each rank's mean term, against its mean squared distance."""

    mixture: Floats  # The intercept of a least squares line is a weighted sum of its ordinates.
    centres: Floats
    fall: float  # From the first rank to distance zero.

    @classmethod
    def of(cls, scorer: Scorer, k: int, average_ties: bool) -> "_Line":
        index, y = scorer.index, scorer.problem.targets
        pilot = fixed_rows(MANY_ROWS, index.n)
        queries, weights = index.own_rows(pilot), taken(index.weights, pilot)
        terms = _core.halved_squares(queries, scorer.compiled, taken(y, pilot), average_ties, k)
        centres = np.average(terms, 0, weights)
        distances = _core.kth_distances(queries, range(1, k + 1))
        power = 2 // index.space.power_of_length
        with np.errstate(invalid="ignore"):
            squares = np.average((distances / (distances.max() or 1)) ** power, 0, weights)
        # With ties, or one far outlier, the ranks are equally distant.
        if not squares[-1] - squares[0] > _LEAST_SPREAD * squares[-1]:
            return cls(np.full(k, 1 / k), centres, 0.0)
        mixture = least_norm_weights(squares[None, :])
        slope = (centres.mean() - mixture @ centres) / squares.mean()
        return cls(mixture, centres, abs(slope) * squares[0])


def noise_terms(
    scorer: Scorer, k: int, average_ties: bool, products: bool = False
) -> tuple[Floats, float, float]:
    """In the problem's unit: each row's term, the variance of their mean, and the line's fall."""
    index, y = scorer.index, scorer.problem.targets
    weights = np.ones(index.n) if index.weights is None else index.weights
    by_neighbour: Any = 0
    counted_twice: Any = 0
    fall = 0.0
    if products:
        terms = _core.product_terms(index.own_rows(None), scorer.compiled, y, average_ties)
    else:
        mixture, centres, fall = _Line.of(scorer, k, average_ties)
        terms, counted_twice, by_neighbour = _core.difference_terms(
            index.own_rows(None),
            scorer.compiled,
            y,
            average_ties,
            index.weights,
            mixture.tolist(),
            centres.tolist(),
        )
    own = weights * (terms - np.average(terms, weights=weights))
    influence = own + by_neighbour
    error = error_of_sum(
        influence, taken(index.left_out.groups, index.present), index.left_out.window
    )
    variance = max(error**2 - np.sum(counted_twice), own @ own)
    return terms, float(variance / weights.sum() ** 2), fall
