"""What the k-NN regressor and classifier share: weights by rank, the choice of k, and intervals."""

from collections.abc import Callable
from typing import Any, ClassVar

from nearstat import _core
from nearstat._estimators.base import NeighbourEstimator
from nearstat._inputs.arguments import is_auto, tail_probability
from nearstat._results import KSelection
from nearstat._rows.copies import as_copies
from nearstat._rows.rows import describe_rows
from nearstat._search.forms import stacked
from nearstat._search.index import Index, Queries
from nearstat._selection.intervals import Bounds, Intervals
from nearstat._selection.ladder import choose_k
from nearstat._selection.risk import Problem, Scorer
from nearstat._selection.ties import settled_ties
from nearstat._storage import Fields
from nearstat._types import (
    DistanceWeightsLike,
    Floats,
    KernelLike,
    MetricLike,
    PeriodLike,
    WeightsLike,
)
from nearstat.weights._rules import Weighting, rule_of_distances


class RankEstimator(NeighbourEstimator):
    """The parameters of the regressor and the classifier, and their choice of k."""

    _fields: ClassVar[Fields] = {
        "k": "n_neighbors_",
        "selection": "selection_",
        "weighting": "_weighting",
        "outputs": "_outputs",
        "copies": "_copies",
    }
    _derived: ClassVar[tuple[str, ...]] = ("_rule", "_intervals")
    _adjustable: ClassVar[tuple[str, ...]] = (
        "n_neighbors",
        "weights",
        "kernel",
        "ties",
        "copies",
        "smoothing",
        "distance_weights",
    )
    _takes_any_rows = True
    selection_: KSelection | None

    def __init__(
        self,
        n_neighbors: int | str = "auto",
        *,
        weights: WeightsLike = "uniform",
        kernel: KernelLike = None,
        distance_weights: DistanceWeightsLike = None,
        ties: str = "auto",
        copies: str = "auto",
        window: int | None = None,
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        period: PeriodLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.kernel = kernel
        self.distance_weights = distance_weights
        self.ties = ties
        self.copies = copies
        self.window = window
        self.metric = metric
        self.p = p
        self.period = period
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @property
    def ties_(self) -> str:
        """How ties are treated: ``"index"`` or ``"average"``."""
        self._require_current()
        return self._weighting[2]

    def _settle_weights(
        self, index: Index, targets: Any, problem: Callable[[], Problem]
    ) -> Scorer | None:
        """`targets` has a column for each output. Returns what chose k, if anything did."""
        weighting = Weighting(
            self.weights, self.kernel, settled_ties(self.ties, index, targets), index.dimension
        )
        if self.distance_weights is not None and not (
            callable(self.distance_weights) and weighting.name == "uniform" and self.kernel is None
        ):
            raise ValueError(
                "distance_weights must be a function, with no weights or kernel beside it."
            )
        self._copies = as_copies(self.copies)
        self.selection_ = scorer = None
        if weighting.fixed_k is not None:
            k = index.check_k(weighting.fixed_k, False, "len(weights)")
        elif not is_auto(self.n_neighbors):
            k = index.check_k(self.n_neighbors, False, "n_neighbors")
        elif index.n <= weighting.least_k:
            k = index.check_k(weighting.least_k, False, "n_neighbors")
        else:
            posed = problem()
            scorer = posed.on(posed.apart(index, self._copies, self.window))
            self.selection_ = choose_k(scorer, weighting)
            k = self.selection_.k
        self._notes = (
            [describe_rows(index.n, index.weights, index.left_out)]
            if scorer is None
            else scorer.problem.notes
        )
        self._use(weighting, k)
        return scorer

    def _use(self, weighting: Weighting, k: int) -> None:
        self.n_neighbors_ = k
        self._weighting = (weighting.fixed_at(k), self.kernel, weighting.ties)

    def _choices(self) -> list[str]:
        return [] if self.selection_ is None else self.selection_._summary()

    def _describe_neighbours(self) -> str:
        ties = "share their weight" if self.ties_ == "average" else "go by row"
        return (
            f"the {self.n_neighbors_:,} nearest rows, among which ties {ties} "
            "(n_neighbors= and ties= override this)"
        )

    def _compile(self, index: Index) -> None:
        self._rule = Weighting(*self._weighting, index.dimension).rule(self.n_neighbors_)
        self._intervals: list[Intervals] = []  # Filled on first use.

    def _rule_for(self, queries: Queries) -> _core.WeightRule:
        if self.distance_weights is None:
            return self._rule
        distances = _core.k_nearest(queries, self.n_neighbors_, True)[0]
        return rule_of_distances(self.distance_weights, distances, self._weighting[2])

    def _grown_index(self, X: Any) -> Index:
        """For `partial_fit`: a new index, with these rows after the old ones."""
        self._require_current()
        index, rows = self._index, self._read(X, "X", reset=False, keep_rows=True)
        if index.space.kind == "precomputed":
            raise ValueError("partial_fit needs the rows themselves, not their distances.")
        if index.given_weights is not None or index.left_out.groups is not None:
            raise ValueError(
                "partial_fit cannot add to rows that have weights or groups. Call fit."
            )
        grown = index.like(stacked([index.stored_points(), rows]), refit=True)
        return grown.leaving_out(index.left_out)

    def _take_over(self, index: Index, **fields: Any) -> None:
        """Switch to a grown index and its targets at once, or if that fails not at all."""
        grown: Any = object.__new__(type(self))
        vars(grown).update(vars(self), **fields)
        grown._finish_fit(index)
        self.__dict__.update(vars(grown))

    def _targets(self) -> Any:
        raise NotImplementedError

    def _interval_responses(self) -> Floats:
        raise NotImplementedError

    def _bounds(self, X: Any, confidence: float, target: str) -> Bounds:
        tail = tail_probability(confidence)
        queries = self._rank_queries(X)
        if self._index.available(queries) < 2:
            raise ValueError("An interval takes at least two neighbours. Fit on more rows.")
        if not self._intervals:
            y = self._interval_responses()
            self._intervals.append(
                Intervals(
                    self._index,
                    y,
                    self._rule,
                    self.n_neighbors_,
                    self.ties_,
                    self._targets(),
                    self._copies,
                    self.window,
                )
            )
        return self._intervals[0].bounds(
            None if X is None else self._read(X, "X", reset=False, keep_rows=True),
            queries,
            tail,
            target,
        )
