"""The records that estimates and selections return."""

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


@dataclass(frozen=True, eq=False)
class Estimate(_Record):
    """A number with its standard error. ``float(estimate)`` is its value.

    Attributes
    ----------
    value : float
    stderr : float
        The sampling error. It does not include the bias.
    k : int
        The largest rank used.
    pointwise : ndarray of shape (n,)
        Each row's term.
    resolution : ndarray of shape (d,) or None
        For entropy and information: the rounding step of each column, or 0 if it was left as it
        is. For an uneven grid, it is the median step.
    """

    value: float
    stderr: float
    k: int
    pointwise: Floats = field(repr=False)
    resolution: Floats | None = field(default=None, repr=False)

    def __float__(self) -> float:
        return self.value

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """The normal confidence interval, as (lower, upper)."""
        reach = -NormalDist().inv_cdf(tail_probability(confidence)) * self.stderr
        return self.value - reach, self.value + reach


@dataclass(frozen=True, eq=False)
class KSelection(_Record):
    """The result of `select_k`.

    Attributes
    ----------
    k : int
        The smallest candidate of least risk.
    candidates : ndarray of int64
        Ascending.
    risk, stderr : ndarray
        Each candidate's mean loss, and the standard error of that mean. Risks are computed on the
        same rows, so their differences are far more precise than ``stderr``.
    loss : str
    rows : ndarray of int64 or None
        The rows that were scored, if not all.
    """

    k: int
    candidates: Integers
    risk: Floats
    stderr: Floats
    loss: str
    rows: Integers | None = None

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
