"""The records that estimates and selections return."""

import math
import operator
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from statistics import NormalDist
from typing import Any

import numpy as np

from nearstat._inputs.arguments import tail_probability
from nearstat._storage.record import StoredRecord
from nearstat._types import Floats, Integers


class Report(str):
    """Text that shows as it prints, in a terminal and in a notebook."""

    __slots__ = ()

    @classmethod
    def of(cls, paragraphs: Iterable[str]) -> "Report":
        return cls(
            "\n".join(
                textwrap.fill(
                    text, 88, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False
                )
                for text in paragraphs
            )
        )

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True, eq=False)
class _Record(StoredRecord):
    """Its arrays are read-only."""

    def _summary(self) -> list[str]:
        raise NotImplementedError

    def report(self) -> Report:
        """Say what was found about the rows, what was done, and what came of it."""
        return Report.of([*getattr(self, "notes", ()), *self._summary()])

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
    steps : dict
        The parts that add up to ``value``, by name: the neighbours' estimate, each change of
        coordinates and each correction.
    bounds : (float, float)
        The least and the greatest value that the quantity can have. Intervals stay within them.
    notes : tuple of str
        What was found and chosen, as `report` prints it.

    See Also
    --------
    entropy, mutual_information : Two of the functions that return one.

    Examples
    --------
    >>> import numpy as np
    >>> from nearstat import entropy
    >>> found = entropy(np.random.default_rng(0).normal(size=2000))  # truly 1.42
    >>> f"{found:.2f}", np.round(found.interval(), 2)
    ('1.40', array([1.37, 1.44]))
    """

    value: float
    stderr: float
    k: int
    pointwise: Floats = field(repr=False)
    resolution: Floats | None = field(default=None, repr=False)
    bias: float = 0.0
    serial: bool = False
    steps: dict[str, float] = field(default_factory=dict, repr=False)
    bounds: tuple[float, float] = field(default=(-math.inf, math.inf), repr=False)
    notes: tuple[str, ...] = field(default=(), repr=False)

    def _summary(self) -> list[str]:
        lower, upper = self.interval()
        steps = ", ".join(f"{name} {step:+.4g}" for name, step in self.steps.items())
        return [
            f"The estimate is {self.value:.4g}, with a 95% interval of {lower:.4g} to {upper:.4g}"
            f" (standard error {self.stderr:.2g}, allowance for bias {self.bias:.2g}).",
            *[f"It is the sum of: {steps}."] * (len(self.steps) > 1),
        ]

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """The confidence interval, as (lower, upper). It allows for `stderr` and for `bias`."""
        reach = -NormalDist().inv_cdf(tail_probability(confidence)) * math.hypot(
            self.stderr, self.bias
        )
        centre = 0.0 if math.isinf(reach) else np.clip(self.value, *self.bounds)
        ends = (centre - reach, centre + reach)
        lower, upper = np.clip(ends, *self.bounds).tolist()
        return lower, upper

    def __float__(self) -> float:
        return float(self.value)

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
        Whether the resamples kept the memory of a series, and so were not permutations.
    notes : tuple of str

    See Also
    --------
    independence_test : Makes it, and has an example.
    """

    statistic: float
    pvalue: float
    null_distribution: Floats = field(repr=False)
    k: int
    serial: bool
    notes: tuple[str, ...] = field(default=(), repr=False)

    def _summary(self) -> list[str]:
        return [
            f"The statistic is {self.statistic:.4g} nats, and p = {self.pvalue:.3g} from "
            f"{len(self.null_distribution):,} resamples."
        ]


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
    rule : {"least risk", "screen", "calibration"}
        What chose k: it is the smallest candidate of least risk, or a screen with less noise
        proposed it and no candidate's risk was clearly lower. ``"calibration"`` is the automatic
        classifier's choice of a larger k, by the log-loss of its calibrated votes.
    ties : {"index", "average"} or None
    copies_left_out : bool
        Whether copies of a row were found, and left out with it.

    See Also
    --------
    select_k : Makes it, and has an example.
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
    notes: tuple[str, ...] = field(default=(), repr=False)

    def _summary(self) -> list[str]:
        scored = "every row" if self.rows is None else f"{len(self.rows):,} rows"
        how = {
            "least risk": "has the least risk",
            "calibration": "has the least risk, once each is raised by the noise of its gain",
            "screen": "was proposed by a less noisy screen, and no other has a clearly lower risk",
        }[self.rule]
        return [
            f"The {self.loss} loss of {len(self.candidates)} values of k, from "
            f"{self.candidates[0]} to {self.candidates[-1]:,}, was measured on {scored} (Biau and "
            f"Devroye, §16.2 and §16.3). k = {self.k:,} {how}: {self.best_risk:.5g}."
        ]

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

    See Also
    --------
    select_weights : Makes it, and has an example.
    """

    weights: Floats
    risk: float
    candidate_risks: Floats
    notes: tuple[str, ...] = ()

    def _summary(self) -> list[str]:
        return [
            f"The weights of the {len(self.weights)} nearest rows were chosen by their risk, "
            f"which is {self.risk:.5g} (Biau and Devroye, §16.1)."
        ]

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

    See Also
    --------
    select_features : Makes it, and has an example.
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
    notes: tuple[str, ...] = field(default=(), repr=False)

    def _summary(self) -> list[str]:
        return [
            f"The {self.search} search tried {len(self.subsets):,} subsets of {len(self.columns)} "
            "columns (Biau and Devroye, §16.4; search= overrides this). "
            f"{', '.join(map(str, self.names))} with k = {self.k:,} has the least {self.loss} "
            f"risk: {self.risk:.5g}."
        ]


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

    See Also
    --------
    bayes_error : Makes it, and has an example.
    """

    lower: float
    upper: float
    nn_error: float
    k: int
    notes: tuple[str, ...] = field(default=(), repr=False)

    def _summary(self) -> list[str]:
        return [
            f"The least possible error lies between {self.lower:.3g} and {self.upper:.3g}. The "
            f"lower end follows from the nearest neighbour's error of {self.nn_error:.3g} (Cover "
            f"and Hart, 1967), and the upper end is the leave-one-out error at k = {self.k:,}."
        ]


@dataclass(frozen=True, eq=False)
class Explanation(_Record):
    """The result of a table estimator's ``explain``.

    Attributes
    ----------
    rows : ndarray of int64, of shape (m, n_rows)
        For each prediction, the training rows that weigh most in it, the heaviest first.
    weights : ndarray of shape (m, n_rows)
        Their weights. Those of all the training rows sum to one, and a few may be negative.

    See Also
    --------
    TableRegressor, TableClassifier : Their ``explain`` makes it.

    Examples
    --------
    >>> from nearstat import TableRegressor
    >>> model = TableRegressor().fit({"x": [1, 2, 4, 8, 16, 32]}, [1, 2, 3, 4, 5, 6])
    >>> model.explain({"x": 30}, 1).rows
    array([[5]])
    """

    rows: Integers
    weights: Floats

    def _summary(self) -> list[str]:
        return [
            f"For each of {len(self.rows):,} prediction(s), the {self.rows.shape[1]:,} heaviest "
            f"rows carry {self.weights.sum(axis=1).mean():.0%} of the weight on average."
        ]


@dataclass(frozen=True, eq=False)
class TwoSampleTest(_Record):
    """The result of `two_sample_test`.

    Attributes
    ----------
    statistic : float
        The share of the rows' neighbours that are from their own sample.
    pvalue : float
    null_distribution : ndarray of shape (n_resamples,)
    pointwise : ndarray
        For each row of X and then of Y, how much the share of Y among its neighbours exceeds that
        among all the rows.
    column_pvalues : dict
        For each column on its own, by Kolmogorov and Smirnov's test or the chi-square test,
        adjusted for the number of columns.
    columns : list
        Those with a p-value of at most 0.05, the clearest first. The samples can differ in how
        their columns depend on each other, and in none alone.
    k : int

    See Also
    --------
    two_sample_test : Makes it, and has an example.
    """

    statistic: float
    pvalue: float
    null_distribution: Floats = field(repr=False)
    pointwise: Floats = field(repr=False)
    column_pvalues: dict[Any, float] = field(repr=False)
    k: int
    notes: tuple[str, ...] = field(default=(), repr=False)

    @property
    def columns(self) -> list[Any]:
        """The columns that differ on their own."""
        differing = (name for name, pvalue in self.column_pvalues.items() if pvalue <= 0.05)
        return sorted(differing, key=self.column_pvalues.__getitem__)

    def _summary(self) -> list[str]:
        return [
            f"Of each row's {self.k} nearest, {self.statistic:.1%} are from its own sample, "
            f"against {self.null_distribution.mean():.1%} by chance (Schilling, 1986; Henze, "
            f"1988). p = {self.pvalue:.3g} from {len(self.null_distribution):,} permutations.",
            "The columns that differ on their own: "
            f"{', '.join(map(repr, self.columns)) or 'none'}.",
        ]
