"""Information by counting, and what cells of few rows do to it."""

import math

import numpy as np
from scipy.special import digamma

from nearstat._information.variables import Variables, joint_codes
from nearstat._types import Floats, Integers

_PERMUTATIONS = 8
_PERMUTED_ROWS = 100_000
# The allowance for bias, as a share of the correction for a sparse table.
_OF_SPARSITY = 0.25
# And of one over the size of a row's stratum.
_OF_SMALL_STRATA = 0.4


def _log_masses(codes: Integers, weights: Floats | None) -> Floats:
    """Of each row's cell. ψ(m) for log m leaves a bias that falls exponentially with m."""
    sizes = np.bincount(codes)
    logs: Floats = digamma(sizes.astype(np.float64))
    if weights is not None:
        masses, squares = np.bincount(codes, weights), np.bincount(codes, weights**2)
        effective = masses**2 / squares
        logs = digamma(effective) + np.log(masses / effective)
    return logs[codes]


def counted_terms(variables: Variables) -> Floats:
    x, y, z = variables.x, variables.y, variables.z
    joint, given, xz, yz = (
        _log_masses(variables.codes(*sides), variables.weights)
        for sides in ((x, y, z), (z,), (x, z), (y, z))
    )
    return joint + given - xz - yz


def _alone(codes: Integers) -> Floats:
    return np.asarray(np.bincount(codes)[codes] == 1, np.float64)


def sparsity_correction(
    variables: Variables, terms: Floats, rng: np.random.Generator
) -> tuple[Floats, float]:
    """The terms with the bias of sparse cells taken out, and the allowance for what they hide."""
    n, weights = variables.n, variables.weights
    x, y, z = variables.x, variables.y, variables.z
    given, xz, yz = variables.codes(z), variables.codes(x, z), variables.codes(y, z)
    # A row that is alone in its stratum of the given says nothing, so the others stand in for it.
    silent = _alone(given) > 0
    if silent.all():
        return np.zeros(n), math.inf
    terms = np.where(
        silent, np.average(terms, weights=~silent * (1 if weights is None else weights)), terms
    )
    # A label with one row could tell all, or nothing.
    unseen = np.average(np.maximum(_alone(xz), _alone(yz)), weights=weights) * math.log(n) / 4
    for side, other, codes in ((x, y, xz), (y, x, yz)):
        if side.strata is not None and other.continuous:  # A ball takes much of a small stratum.
            unseen += _OF_SMALL_STRATA * np.average(1 / np.bincount(codes)[codes], weights=weights)
    if x.strata is None or y.strata is None:
        return terms, float(unseen)

    # Cells of one row make the count too high. Permuting shows by how much for each such cell.
    by_given = np.argsort(given, kind="stable")
    margins = _log_masses(given, weights) - _log_masses(yz, weights)
    chance, lone = [], []
    for _ in range(int(np.clip(_PERMUTED_ROWS // n, 1, _PERMUTATIONS))):
        moved = np.empty(n, np.int64)
        moved[by_given] = xz[np.lexsort((rng.random(n), given))]
        joint = joint_codes([moved, yz], n, variables.host)
        chance.append(
            np.average(
                _log_masses(joint, weights) + margins - _log_masses(moved, weights), weights=weights
            )
        )
        lone.append(_alone(joint).sum())
    # The ten keep a table with hardly any such cells from getting the permutations' noise.
    excess = np.mean(chance) * min(
        _alone(variables.codes(x, y, z)).sum() / (np.mean(lone) + 10 / (1 + np.mean(lone) / 10)), 1
    )
    return terms - excess, math.hypot(unseen, _OF_SPARSITY * excess)
