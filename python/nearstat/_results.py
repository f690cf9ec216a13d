"""The records that estimates and selections return."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from statistics import NormalDist
from typing import Any

import numpy as np

from nearstat._inputs.arguments import tail_probability
from nearstat._storage.record import StoredRecord
from nearstat._types import Floats, Integers


@dataclass(frozen=True, eq=False)
class _Record(StoredRecord):
    """Its arrays are read-only."""

    def __post_init__(self) -> None:
        for entry in fields(self):
            if isinstance(value := getattr(self, entry.name), np.ndarray):
                value.flags.writeable = False

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        self.__post_init__()


def _on_value(operation: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(self: "Estimate", *others: Any) -> Any:
        values = [self.value, *(o.value if isinstance(o, Estimate) else o for o in others)]
        return operation(*(values[::-1] if reflected else values))

    return method


@dataclass(frozen=True, eq=False)
class Estimate(_Record):
    """A number with its error. It formats, compares and does arithmetic as its value does.

    Attributes
    ----------
    value : float
    stderr : float
        The sampling error. It does not include the bias.
    k : int
        The largest rank used.
    pointwise : ndarray of shape (n,)
        Each row's term; NaN for a row that was not used.
    resolution : ndarray of shape (d,) or None
        For entropy and information: the rounding step of each column, or 0 if it was left as it
        is. For an uneven grid, it is a typical step.
    bias : float
        The size of the bias that may be left, on the scale of a standard error.
    serial : bool
        Whether the rows were treated as a series.
    """

    value: float
    stderr: float
    k: int
    pointwise: Floats = field(repr=False)
    resolution: Floats | None = field(default=None, repr=False)
    bias: float = 0.0
    serial: bool = False

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """The confidence interval, as (lower, upper). It allows for `stderr` and for `bias`."""
        reach = -NormalDist().inv_cdf(tail_probability(confidence)) * math.hypot(
            self.stderr, self.bias
        )
        return (-reach, reach) if math.isinf(reach) else (self.value - reach, self.value + reach)

    def __float__(self) -> float:
        return self.value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.value, dtype)

    __format__, __round__, __hash__ = _on_value(format), _on_value(round), _on_value(hash)
    __neg__, __pos__, __abs__ = _on_value(operator.neg), _on_value(operator.pos), _on_value(abs)
    __add__, __radd__ = _on_value(operator.add), _on_value(operator.add, True)
    __sub__, __rsub__ = _on_value(operator.sub), _on_value(operator.sub, True)
    __mul__, __rmul__ = _on_value(operator.mul), _on_value(operator.mul, True)
    __truediv__, __rtruediv__ = _on_value(operator.truediv), _on_value(operator.truediv, True)
    __floordiv__, __rfloordiv__ = _on_value(operator.floordiv), _on_value(operator.floordiv, True)
    __mod__, __rmod__ = _on_value(operator.mod), _on_value(operator.mod, True)
    __pow__, __rpow__ = _on_value(operator.pow), _on_value(operator.pow, True)
    __lt__, __gt__ = _on_value(operator.lt), _on_value(operator.gt)
    __le__, __ge__ = _on_value(operator.le), _on_value(operator.ge)
    __eq__, __ne__ = _on_value(operator.eq), _on_value(operator.ne)


@dataclass(frozen=True, eq=False)
class IndependenceTest(_Record):
    """The result of `independence_test` or `transfer_entropy_test`.

    Attributes
    ----------
    statistic : float
        The information, in nats, as the resamples measure it: with no correction for bias.
    pvalue : float
    null_distribution : ndarray of shape (n_resamples,)
    k : int
    serial : bool
        Whether the resamples were shifts in time, and not permutations.
    """

    statistic: float
    pvalue: float
    null_distribution: Floats = field(repr=False)
    k: int
    serial: bool


@dataclass(frozen=True, eq=False)
class KSelection(_Record):
    """The result of `select_k`.

    Attributes
    ----------
    k : int
    candidates : ndarray of int64
        Ascending.
    risk, stderr : ndarray
        Each candidate's mean loss, and the standard error of that mean. Risks are computed on the
        same rows, so their differences are far more precise than ``stderr``.
    loss : str
    rows : ndarray of int64 or None
        The rows that were scored, if not all.
    rule : {"least risk", "screen"}
        What chose k: it is the smallest candidate of least risk, or a screen with less noise
        proposed it and no candidate's risk was clearly lower.
    ties : {"index", "average"} or None
    copies_left_out : bool
        Whether copies of a row were found, and left out with it.
    """

    k: int
    candidates: Integers
    risk: Floats
    stderr: Floats
    loss: str
    rows: Integers | None = None
    rule: str = "least risk"
    ties: str | None = None
    copies_left_out: bool = False

    @property
    def best_risk(self) -> float:
        """The risk at k."""
        return float(self.risk[np.searchsorted(self.candidates, self.k)])

    def __repr__(self) -> str:
        return (
            f"KSelection(k={self.k}, {self.loss} risk={self.best_risk:.5g}, among "
            f"{len(self.candidates)} candidates from {self.candidates[0]} to {self.candidates[-1]})"
        )


@dataclass(frozen=True, eq=False)
class WeightSelection(_Record):
    """The result of `select_weights`.

    Attributes
    ----------
    weights : ndarray
        Ready to pass to an estimator.
    risk : float
        Their mean loss.
    candidate_risks : ndarray
        That of each candidate given, or else of the uniform weights for 1, ..., k.
    """

    weights: Floats
    risk: float
    candidate_risks: Floats

    def __repr__(self) -> str:
        shown = np.array2string(self.weights, precision=4, threshold=8)
        return f"WeightSelection(risk={self.risk:.5g}, k={len(self.weights)}, weights={shown})"


@dataclass(frozen=True, eq=False)
class FeatureSelection(_Record):
    """The result of `select_features`.

    Attributes
    ----------
    features : list of int
        Column numbers, ascending.
    names : list
        Their names in the frame, or "x0", "x1", ... for an array.
    k : int
    risk : float
    loss : str
    search : str
        The search that ran: "exhaustive" or "forward".
    subsets : list of tuple of int
        Every subset tried, best first.
    subset_risks, subset_ks : ndarray
        The least risk of each, and the k that gives it.
    columns : list
        The names of all the columns.
    """

    features: list[int]
    names: list[Any]
    k: int
    risk: float
    loss: str
    search: str
    subsets: list[tuple[int, ...]] = field(repr=False)
    subset_risks: Floats = field(repr=False)
    subset_ks: Integers = field(repr=False)
    columns: list[Any] = field(repr=False)


@dataclass(frozen=True, eq=False)
class BayesError(_Record):
    """The result of `bayes_error`.

    Attributes
    ----------
    lower, upper : float
        Estimates of bounds on the least error that any classifier can reach.
    nn_error : float
        The leave-one-out error of the nearest neighbour rule.
    k : int
        The k whose leave-one-out error is ``upper``.
    """

    lower: float
    upper: float
    nn_error: float
    k: int
