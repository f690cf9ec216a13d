"""Kernel regression and classification."""

from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from nearstat import _core
from nearstat._estimators.smoothers import Smoother, SmoothingClassifier, SmoothingRegressor
from nearstat._inference.minimiser import best_of, walk
from nearstat._inputs.arguments import as_choice, as_positive, is_auto
from nearstat._inputs.labels import positions_in
from nearstat._rows.cells import TOLERANCE
from nearstat._rows.sizes import SOME_ROWS
from nearstat._search.index import Index, Queries
from nearstat._search.subsets import taken
from nearstat._selection.ladder import choose_k
from nearstat._selection.risk import Regression, uniform_rule
from nearstat._selection.rows import held_apart
from nearstat._selection.ties import settled_ties
from nearstat._storage import Fields
from nearstat._types import Floats, MetricLike, PeriodLike
from nearstat.weights._rules import Weighting, kernel_rule

Kernel = str | Callable[[Any], Any]

# A bandwidth is scored on as many rows as make this many pairs for each row of X, or on at least
# this many rows, so the work grows like n.
_PAIRS_PER_ROW = 500


class _KernelRule(Smoother):
    _fields: ClassVar[Fields] = {"kernel": "_kernel", "bandwidth": "bandwidth_"}
    _adjustable: ClassVar[tuple[str, ...]] = ("bandwidth", "kernel", "copies")
    _takes_any_rows = True

    def __init__(
        self,
        bandwidth: float | str = "auto",
        *,
        kernel: Kernel = "epanechnikov",
        copies: str = "auto",
        window: int | None = None,
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        period: PeriodLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.copies = copies
        self.window = window
        self.metric = metric
        self.p = p
        self.period = period
        self.n_jobs = n_jobs

    def _tune(self, index: Index) -> None:
        self._kernel = self.kernel
        if not callable(self.kernel):
            as_choice(self.kernel, "kernel", _core.Window.__members__)
        if is_auto(self.bandwidth):
            scored, _, self._notes = held_apart(index, self._targets(), self.copies, self.window)
            self.bandwidth_ = _choose_bandwidth(scored, self._judged(), self._kernel)
        else:
            self.bandwidth_ = as_positive(self.bandwidth, "bandwidth")

    def _choices(self) -> list[str]:
        chosen = ", which has the least leave-one-out risk" * is_auto(self.bandwidth)
        name = "given" if callable(self._kernel) else self._kernel
        return [
            f"Rows are weighted by the {name} kernel (Biau and Devroye, §10.2), at the "
            f"bandwidth {self.bandwidth_:.4g}{chosen} (bandwidth= overrides this)."
        ]

    def _estimates_at(self, queries: Queries) -> Floats:
        self._index.check_k(1, queries.points is None)
        settings = self._responses, self._kernel, self.bandwidth_, self._for_empty_windows()
        return self._index.answer(queries, lambda part: _smooth(part, *settings))

    def _for_empty_windows(self) -> Floats | None:
        """None lets the nearest rows stand in."""
        return None


class KernelRegressor(SmoothingRegressor, _KernelRule):
    """The Nadaraya–Watson estimate, with weights K(distance / bandwidth).

    See Biau and Devroye, §10.2. Where no point has weight, the nearest rows stand in.

    Parameters
    ----------
    bandwidth : float or "auto"
        ``"auto"`` minimises the leave-one-out squared error, on at most 5,000 fixed rows.
    kernel : {"epanechnikov", "naive", "inverse", "gaussian"} or callable
        K(u) is 1 − u² up to u = 1; or 1, or 1/u, up to and including u = 1; or exp(−u²/2). A
        function gives K(u) up to and including u = 1. It is called once a query, and so is slower.
    copies, window, metric, p, period, n_jobs
        As for `KNNRegressor`.

    Attributes
    ----------
    bandwidth_ : float

    See Also
    --------
    KNNRegressor : A fixed number of neighbours in place of a fixed radius.

    References
    ----------
    Nadaraya (1964). On estimating regression. Theory of Probability and Its Applications 9.

    Watson (1964). Smooth regression analysis. Sankhyā A 26.

    Examples
    --------
    >>> from nearstat import KernelRegressor
    >>> KernelRegressor(1, kernel="naive").fit([[0], [1], [3]], [4, 6, 8]).predict([[0], [9]])
    array([5., 8.])
    """


class KernelClassifier(SmoothingClassifier, _KernelRule):
    """The plug-in rule on `KernelRegressor` (Biau and Devroye, §17.4), with its parameters.

    Parameters
    ----------
    outlier_label : label or "most_frequent", optional
        What to predict where no row has weight. That class then has the probability one, or if it
        is no class, all have zero. By default the nearest rows stand in.

    Attributes
    ----------
    classes_ : ndarray
    bandwidth_ : float

    See Also
    --------
    KNNClassifier : A fixed number of neighbours in place of a fixed radius.

    References
    ----------
    Biau and Devroye (2015). Lectures on the Nearest Neighbor Method. Springer, §17.4.

    Examples
    --------
    >>> from nearstat import KernelClassifier
    >>> model = KernelClassifier(2, kernel="naive").fit([[0], [1], [2], [9]], list("aabb"))
    >>> model.predict_proba([[1]]).round(2)
    array([[0.67, 0.33]])
    """

    _adjustable = (*_KernelRule._adjustable, "outlier_label")

    def __init__(
        self,
        bandwidth: float | str = "auto",
        *,
        kernel: Kernel = "epanechnikov",
        outlier_label: Any = None,
        copies: str = "auto",
        window: int | None = None,
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        period: PeriodLike = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            bandwidth,
            kernel=kernel,
            copies=copies,
            window=window,
            metric=metric,
            p=p,
            period=period,
            n_jobs=n_jobs,
        )
        self.outlier_label = outlier_label

    def _for_empty_windows(self) -> Floats | None:
        if (label := self.outlier_label) is None:
            return None
        if np.ndim(label) != 0:
            raise ValueError(f"outlier_label must be one label, not {label!r}.")
        if label == "most_frequent":
            position = np.average(self._y, 0, self._index.weights).argmax()
        else:
            position = positions_in(self.classes_, np.array([label], object))[0]
        return np.asarray(1.0 * (np.arange(len(self.classes_)) == position))

    def predict(self, X: ArrayLike | None = None) -> Any:
        """Take the most probable class, or the first of those that tie."""
        shares = self.predict_proba(X)
        labels, is_outlier = self.classes_[shares.argmax(axis=1)], ~shares.any(axis=1)
        if not is_outlier.any():
            return labels
        alike = isinstance(self.outlier_label, str) == (labels.dtype.kind == "U")
        return np.where(is_outlier, np.array(self.outlier_label, None if alike else object), labels)


def _smooth(
    queries: Queries,
    y: _core.Responses,
    kernel: Kernel,
    bandwidth: float,
    if_empty: Floats | None = None,
) -> Floats:
    shape = kernel_rule(kernel, 1, False) if callable(kernel) else _core.Window.__members__[kernel]
    estimates = _core.kernel_regress(queries, y, shape, bandwidth)
    if not (empty := np.isnan(estimates)).any():
        return estimates
    if if_empty is None:
        if_empty = _core.regress(queries, y, uniform_rule(1, "average"))
    return np.where(empty, if_empty, estimates)


def _choose_bandwidth(index: Index, y: Floats, kernel: Kernel) -> float:
    """Start from the radius of the best k, and walk each way for as long as the risk falls."""
    if index.n < 2:
        return 1.0
    index.check_k(1, True)
    scorer = Regression(y).on(index)
    k = choose_k(
        scorer, Weighting("uniform", None, settled_ties("auto", index, y.T), index.dimension)
    ).k
    queries = scorer.select(scorer.subset(SOME_ROWS))[0]
    # Among repeated rows the k-th distance is zero, and says nothing about the scale.
    while not (radii := _core.kth_distances(queries, [k])).any() and k < index.most_k:
        k = min(4 * k, index.most_k)
    if not radii.any():
        return 1.0
    # The bandwidth at which the kernel spreads its weight as widely as that ball does.
    second_moments = {
        "naive": 1 / (index.dimension + 2),
        "epanechnikov": 1 / (index.dimension + 4),
        "inverse": 1 / (index.dimension + 2),
        "gaussian": 1,
    }
    moment = second_moments["epanechnikov" if callable(kernel) else kernel]
    start = np.median(radii[radii > 0]) * np.sqrt(second_moments["naive"] / moment)

    window = np.array([start * (9 if kernel == "gaussian" else 1)])
    pairs_per_row = _core.count_within(queries, window, True).mean() + 1
    rows = scorer.subset(
        int(
            np.clip(
                min(_PAIRS_PER_ROW * index.n, SOME_ROWS**2) / pairs_per_row,
                _PAIRS_PER_ROW,
                SOME_ROWS,
            )
        )
    )
    queries, targets = scorer.select(rows)
    weights = taken(scorer.weights, rows)
    width = np.median(_core.kth_distances(scorer.select(scorer.subset(20))[0], [index.most_k]))

    def bandwidth(step: int) -> float:
        # The small offset keeps the edge of the window off the points of a lattice.
        return float(start * 1.2**step * (1 + TOLERANCE))

    @cache
    def losses(step: int) -> Floats:
        estimates = _smooth(queries, scorer.compiled, kernel, bandwidth(step))
        squares: Floats = np.mean((estimates - targets) ** 2, axis=1)
        return squares if weights is None else squares * weights / weights.mean()

    def risk(step: int) -> float:
        # On a subset the start is the better guess, unless a step beats it by more than noise.
        noise = 0 if rows is None else np.std(losses(step) - losses(0)) / np.sqrt(len(rows))
        return float(losses(step).mean() + 2 * noise)

    # Past the width of the data, the estimate only creeps towards the mean of y.
    wider = [step for step in range(41) if step == 0 or bandwidth(step - 1) <= width]
    return bandwidth(best_of(walk(wider, risk, 3) | walk(range(0, -41, -1), risk, 3)))
