"""What strata of few rows do to an information, and the most that labels can hold."""

import math

import numpy as np
from scipy.special import digamma

from nearstat import _core
from nearstat._inference.reference import draws_for
from nearstat._inference.terms import Terms
from nearstat._inference.variance import error_of_mean, mean_of
from nearstat._information.arguments import joint_codes
from nearstat._information.variables import Variables
from nearstat._methods.kraskov import Kraskov, Side
from nearstat._types import Floats, Integers


def _alone(codes: Integers) -> Floats:
    return np.asarray(np.bincount(codes)[codes] == 1, np.float64)


def allow_for_sparse_strata(variables: Variables, method: Kraskov, terms: Terms) -> None:
    rows, (x, y, z) = variables.rows, variables.sides
    given, xz, yz = variables.codes(z), variables.codes(x, z), variables.codes(y, z)
    # A row that is alone in its stratum of the given says nothing, so the others stand in for it.
    silent = _alone(given)
    if (speaking := float(mean_of(1 - silent, rows))) == 0:
        terms.steps, terms.bias = {"neighbours": 0.0}, math.inf
        return
    found = terms.steps["neighbours"]
    terms.steps["neighbours"] = np.where(
        silent, mean_of(found * (1 - silent), rows) / speaking, found
    )
    # A label with one row could tell all, or nothing.
    terms.allow(mean_of(np.maximum(_alone(xz), _alone(yz)) - silent, rows) * math.log(rows.n) / 4)
    for side, other, codes in ((x, y, xz), (y, x, yz)):
        if side.strata is not None and other.continuous:  # A ball takes much of a small stratum.
            terms.allow(mean_of(0.5 / np.bincount(codes)[codes], rows))
    if x.strata is None or y.strata is None:
        return

    # Cells of one row make the count too high. Permutations show by how much for each such cell.
    moved = np.empty(rows.n, np.int64)
    moved[np.argsort(given, kind="stable")] = xz[np.lexsort((rows.rng.random(rows.n), given))]
    margins = silent.sum() - _alone(xz).sum() - _alone(yz).sum()
    lone, by_chance = (
        _alone(joint_codes([codes, yz], rows.n)).sum() + margins for codes in (xz, moved)
    )
    if lone <= 0:
        return
    none = np.empty((rows.n, 0))
    counted = tuple(Side(none, none, [], side.strata) for side in variables.sides)
    chance = _core.resampled_information(
        *method.arguments(counted, rows),
        _core.Resampler.permuting(given),
        0,
        draws_for(rows.n),
        rows.host,
    ).mean()
    # With hardly any such cells, the permutations would only add their noise.
    excess = chance / speaking * lone / max(by_chance, lone, math.sqrt(rows.n))
    terms.steps["sparse cells"] = -excess
    terms.allow(min(abs(excess), max(terms.value(rows), 0)) / 2, excess / 8)


def most_information(variables: Variables) -> float:
    """Neither side can tell more than its own entropy, which is known if it has only strata."""
    rows, bounds = variables.rows, [math.inf]
    for side in variables.sides[:2]:
        if side.continuous == 0 and side.strata is not None:
            sizes, masses = np.bincount(side.strata), np.bincount(side.strata, rows.weights)
            surprises = np.log(masses.sum() / masses[side.strata]) + (
                np.log(own := sizes[side.strata]) - digamma(own)
            )
            # Labels that were seen once suggest others that were not seen at all (Good, 1953).
            unseen = np.mean(own == 1) * math.log(rows.n)
            bounds.append(mean_of(surprises, rows) + 2 * error_of_mean(surprises, rows) + unseen)
            bounds.append(math.log(np.count_nonzero(sizes)) + unseen)
    return float(min(bounds))
