"""The bias of an estimate, judged by how it changes when the neighbourhoods grow."""

from typing import NamedTuple

# The coarser estimate takes this many times as many neighbours.
COARSER = 4
# A gap between two estimates is clear at this many standard errors.
CLEAR = 4
# For a standard normal z, the mean of max(z − 1/z if z > 0, −_FLOOR) is zero.
_FLOOR = 0.157


class Extrapolation(NamedTuple):
    correction: float  # What to add to the finer estimate.
    bias: float  # The size of that estimate's bias, if the correction is not added.

    @property
    def error(self) -> float:
        """What to allow for if it is added: a 95% interval then reaches the finer estimate."""
        return self.bias / 2


def beyond_noise(value: float, variance: float) -> float:
    """Shrunk towards zero as far as noise of this variance explains it (James and Stein, 1961)."""
    return value * (1 - variance / value**2) if value**2 > variance else 0.0


def not_negative_beyond_noise(value: float, variance: float) -> float:
    """The same for a quantity that cannot be negative. Noise alone still gives zero on average."""
    floor = -_FLOOR * variance**0.5
    return max(value - variance / value, floor) if value > 0 else floor


def extrapolated(change: float, rate: float, variance: float = 0) -> Extrapolation:
    """From the finer estimate less the coarser, if the bias grows like k to the power `rate`.

    The correction is never more than twice the change, since the rate is only a limit for large n.
    """
    change, factor = beyond_noise(change, variance), 1 / (COARSER**rate - 1)
    return Extrapolation(change * min(factor, 2), abs(change) * factor)
