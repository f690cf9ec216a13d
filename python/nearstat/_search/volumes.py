"""The volume of a ball by its radius, in flat space, on a sphere and where axes are periodic."""

import math
from functools import lru_cache

import numpy as np

from nearstat import _core
from nearstat._types import Floats

# Between these points, straight lines follow a cap's correction for curvature to about 1e-8.
_CURVATURE_POINTS = 4097
# With these steps in the log of the radius, and these nodes along an axis, a wrapped ball's volume
# is right to about a thousandth in a few columns, and a few hundredths in thirty.
_LOG_STEP, _NODES = 1 / 128, 24
# A ball this many times as wide as all the periods together is a cylinder, as near as matters.
_WIDEST = 1000
# Along an axis, slices of the ball that are smaller than the middle one by e to this power are
# left out.
_THINNEST_SLICE = 30


def log_unit_ball_volume(d: int, p: float) -> float:
    return d * (math.log(2) + math.lgamma(1 + 1 / p)) - math.lgamma(1 + d / p)


@lru_cache(maxsize=8)
def cap_volume(d: int) -> _core.BallVolume:
    """A cap's area on the d-sphere, as a correction to the flat ball of its chord."""
    from scipy.special import hyp2f1

    x = np.linspace(0, 1, _CURVATURE_POINTS)  # Half the cosine distance.
    # The area is an incomplete beta function, here in the form that does not underflow. Past the
    # equator, it is the whole sphere less the opposite cap.
    near = np.minimum(x, 1 - x)
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(hyp2f1(d, 1, d / 2 + 1, near)) + d / 2 * np.log1p(-near)
        whole = math.log(d / 2) + 2 * math.lgamma(d / 2) - math.lgamma(d)
        beyond = whole + np.log1p(-np.exp(logs + d / 2 * np.log(near) - whole)) - d / 2 * np.log(x)
    corrections = np.where(x <= 0.5, logs, beyond).tolist()
    return _core.BallVolume(_core.SpaceKind.__members__["cosine"], d / 2, corrections, 0, 2)


def _slices(ends: Floats, others: int, p: float) -> tuple[Floats, Floats]:
    """Quadrature over the unit ball, from its centre to each of these ends along one axis.

    Returns the volume of each slice, up to a constant, and the log of its radius.
    """
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    if others and p < math.inf:
        ends = np.minimum(ends, (-math.expm1(-_THINNEST_SLICE * p / others)) ** (1 / p))
    log_radii = np.log1p(-(np.outer(ends, (nodes + 1) / 2) ** p)) / p
    return weights * np.exp(others * log_radii) * ends[:, None], log_radii


@lru_cache(maxsize=8)
def wrapped_volume(d: int, p: float, periods: tuple[float, ...]) -> _core.BallVolume:
    """For d axes, of which some have these periods. A ball ends at half a period from its centre.

    Axes are added one at a time, since each slice of a ball is a ball in the earlier axes.
    """
    halves = np.log(sorted(periods, reverse=True)) - math.log(2)
    log_radii = np.arange(halves[-1], halves[0] + math.log(_WIDEST * len(halves)), _LOG_STEP)
    log_shares = np.zeros(len(log_radii))
    for others, half in enumerate(halves, d - len(halves)):
        log_ends = np.minimum(half - log_radii, 0)
        # Nearer the centre than the floor, all slices are alike, and their sum would underflow.
        ends = np.maximum(np.exp(log_ends), np.finfo(float).eps)
        sizes, shrinkings = _slices(ends, others, p)
        inner = np.interp(log_radii[:, None] + shrinkings, log_radii, log_shares)
        share = np.sum(sizes * np.exp(inner - log_shares[:, None]), axis=1)
        whole = _slices(np.ones(1), others, p)[0].sum()
        log_shares += np.log(share / whole) + np.minimum(log_ends - np.log(ends), 0)
    return _core.BallVolume(
        _core.SpaceKind.__members__["norm"], d, log_shares.tolist(), log_radii[0], log_radii[-1]
    )
