"""From votes to probabilities: smoothing towards the priors, and a calibration.

Where one class is more spread out than another, it is outvoted even where it is the likelier. So
the probabilities are taken to be proportional to share^power × factor, with a factor for each
class: a small multinomial regression on the leave-one-out shares.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from nearstat import _core
from nearstat._inference.extrapolation import beyond_noise
from nearstat._inference.minimiser import best_of, first_least, walk
from nearstat._results import KSelection
from nearstat._rows.sizes import SOME_ROWS
from nearstat._search.subsets import taken
from nearstat._selection.ladder import ladder
from nearstat._selection.risk import MANY_CLASSES, Scorer
from nearstat._selection.screen import FIRST_K
from nearstat._types import Floats, Integers
from nearstat.weights._rules import Weighting

# Never none: that no row's class was missing from its vote does not show that none will be.
_SMOOTHINGS = 2.0 ** np.arange(-3, 5)


def class_priors(codes: Integers, classes: int, weights: Floats | None) -> Floats:
    masses = np.bincount(codes, weights, classes).astype(np.float64)
    return np.asarray(masses / masses.sum())


def log_probabilities(shares: Floats, calibration: Floats) -> Floats:
    """`calibration` is the power, and then the log of each class's factor."""
    return np.asarray(
        log_softmax(
            calibration[0] * np.log(np.maximum(shares, np.finfo(float).tiny)) + calibration[1:],
            axis=1,
        )
    )


def _fit(shares: Floats, truth: Integers, weights: Floats) -> Floats:
    """The calibration, with a standard normal prior about the vote as it is."""
    logs, start = np.log(np.maximum(shares, np.finfo(float).tiny)), np.eye(shares.shape[1] + 1)[0]
    own = (np.arange(len(truth)), truth)

    def loss(calibration: Floats) -> tuple[float, Floats]:
        fitted = log_softmax(calibration[0] * logs + calibration[1:], axis=1)
        misses, gap = np.exp(fitted) * weights[:, None], calibration - start
        misses[own] -= weights
        slopes = np.append(np.vdot(misses, logs), misses.sum(axis=0))
        return (gap @ gap / 2 - fitted[own] @ weights) / len(truth), (slopes + gap) / len(truth)

    # A negative power would exploit that a row's own class is one short in its vote.
    bounds = [(0, None), *[(None, None)] * shares.shape[1]]
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds)
    # Votes that are calibrated already would only get the fit's noise.
    gain = np.sqrt(max(loss(start)[0] - found.fun, 0) * len(truth))
    return np.asarray(start + (found.x - start) * (beyond_noise(gain, len(start)) / (gain or 1)))


class Votes(NamedTuple):
    smoothing: float
    calibrations: list[Floats] | None  # For each output; None with very many classes.
    losses: Floats  # The log-loss of each scored row, times its weight.


def choose_votes(
    scorer: Scorer, weighting: Weighting, selection: KSelection, priors: list[Floats]
) -> tuple[KSelection, Votes]:
    """The selection has another k, if its calibrated log-loss is clearly lower."""
    rows = scorer.subset(SOME_ROWS // 2, weighting.ties == "average")
    queries, targets = scorer.select(rows)
    weights = np.ones(len(targets)) if scorer.weights is None else taken(scorer.weights, rows)
    weights, truths = weights / weights.mean(), list(map(np.ascontiguousarray, targets.T))
    few = max(map(len, priors)) <= MANY_CLASSES

    def votes_at(k: int) -> Votes:
        rule, outputs = weighting.rule(k), list(zip(scorer.compiled, truths, priors, strict=True))
        tables = [
            _core.classify(queries, labels, rule, _core.Smoothing([], 0), True)[1]
            for labels, *_ in outputs * few
        ]
        owns = [
            table[np.arange(len(truth)), truth]
            for table, truth in zip(tables, truths, strict=False)
        ] or [_core.own_shares(queries, labels, rule, truth) for labels, truth, _ in outputs]
        losses: Any = sum(
            -np.log((k * own[:, None] + _SMOOTHINGS * prior[truth, None]) / (k + _SMOOTHINGS))
            for own, (_, truth, prior) in zip(owns, outputs, strict=True)
        )
        best = first_least(weights @ losses)
        if not few:
            return Votes(_SMOOTHINGS[best], None, weights * losses[:, best])
        calibrations, total = [], np.zeros(len(weights))
        for table, (_, truth, prior) in zip(tables, outputs, strict=True):
            shares = (k * table + _SMOOTHINGS[best] * prior) / (k + _SMOOTHINGS[best])
            calibrations.append(_fit(shares, truth, weights))
            total -= log_probabilities(shares, calibrations[-1])[np.arange(len(truth)), truth]
        return Votes(float(_SMOOTHINGS[best]), calibrations, weights * total)

    votes = {selection.k: votes_at(selection.k)}

    def risk_at(k: int) -> float:
        if k not in votes:
            votes[k] = votes_at(k)
        # Another k must gain more than its own noise.
        gains = votes[k].losses - votes[selection.k].losses
        return float(votes[k].losses.mean() + gains.std() / np.sqrt(len(gains)))

    # Calibration repairs the bias of large neighbourhoods, so it is those that can gain. If plain
    # votes were no better than the priors, k is near n, and smaller ones get their turn.
    top = min(scorer.largest_k, FIRST_K * 2) if few else 0
    others = ladder(selection.k, max(top, selection.k), 2)
    if few and 2 * selection.k > scorer.largest_k:
        others = [selection.k, *(max(min(selection.k // part, 4 * top), 1) for part in (3, 9))]
    k = best_of(walk(others, risk_at, 2))
    if k == selection.k:
        return selection, votes[k]
    losses = np.array([votes[tried].losses for tried in sorted(votes)])
    errors = losses.std(axis=1) / np.sqrt(losses.shape[1])
    scored = (
        rows
        if rows is None
        else taken(np.arange(scorer.index.rows_given), scorer.index.present)[rows]
    )
    moved = replace(
        selection,
        k=k,
        candidates=np.array(sorted(votes)),
        risk=losses.mean(axis=1),
        stderr=errors,
        loss="calibrated log",
        rows=scored,
        rule="calibration",
    )
    return moved, votes[k]
