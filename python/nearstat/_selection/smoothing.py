"""How many rows' worth of the priors join a vote."""

import numpy as np

from nearstat import _core
from nearstat._search.index import taken
from nearstat._selection.risk import Scorer
from nearstat._types import Floats, Integers

# Never none: that no row's class was missing from its vote does not show that none will be.
_CANDIDATES = 2.0 ** np.arange(-3, 5)
_ROWS = 20_000


def class_priors(codes: Integers, classes: int, weights: Floats | None) -> Floats:
    masses = np.bincount(codes, weights, classes).astype(np.float64)
    return np.asarray(masses / masses.sum())


def choose_smoothing(
    scorer: Scorer, rule: _core.WeightRule, k: int, priors: list[Floats], order_free: bool
) -> float:
    """By the leave-one-out log-loss, which unlike the Brier score minds a probability of zero."""
    rows = scorer.subset(_ROWS, order_free)
    queries, targets = scorer.select(rows)
    losses = np.zeros(len(_CANDIDATES))
    for labels, truth, shares in zip(scorer.compiled, targets.T, priors, strict=True):
        own = _core.own_shares(queries, labels, rule, np.ascontiguousarray(truth))[:, None]
        smoothed = (k * own + _CANDIDATES * shares[truth, None]) / (k + _CANDIDATES)
        losses -= np.average(np.log(smoothed), 0, taken(scorer.weights, rows))
    return float(_CANDIDATES[losses.argmin()])
