"""Computes the values in `nearstat._rows.simulated`, and prints each beside the one in use."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from unittest.mock import patch

import numpy as np
from numpy.random import Generator

import nearstat
from calibration import trial
from nearstat._rows import serial, simulated
from random_laws import FAMILIES, SMALL_SIZES

ROWS, SAMPLES, LAWS = 1000, 2000, 40
COVERAGE = 0.93


def median_of_signs() -> float:
    rng, lag, scores = np.random.default_rng(0), round(ROWS**0.5), []
    for _ in range(10 * SAMPLES):
        median, signs = serial.median_of_signs(rng.normal(size=ROWS), lag)
        scores.append(median / signs**0.5)
    return float(np.var(scores))


def shared_noise(
    name: str, module: str, estimate: Callable[[Generator], nearstat.Estimate]
) -> float:
    """An estimate's variance over samples, as a multiple of what it reports with `name` at 1."""
    rng = np.random.default_rng(0)
    with patch(f"nearstat.{module}.{name}", 1):
        found = [estimate(rng) for _ in range(SAMPLES)]
    return float(np.var([one.value for one in found]) / np.mean([one.stderr**2 for one in found]))


def is_covered(target: str, share: float, law: tuple[str, str, int]) -> bool:
    with patch(target, share):
        return trial(*law).covered


def least_share(name: str, module: str, kind: str) -> float:
    """The least tenth at which enough intervals cover, on the families of this kind."""
    laws = list(
        product([family for family in FAMILIES if kind in family], SMALL_SIZES, range(LAWS))
    )
    with ProcessPoolExecutor() as pool:
        for share in np.arange(10) / 10:
            covered = partial(is_covered, f"nearstat.{module}.{name}", share)
            if np.mean(list(pool.map(covered, laws, chunksize=8))) >= COVERAGE:
                return float(share)
    return 1.0


SHARED: dict[str, tuple[str, Callable[[Generator], nearstat.Estimate]]] = {
    "SHARED_IN_INFORMATION": (
        "_information.corrected",
        lambda rng: nearstat.mutual_information(*rng.random((2, ROWS)), method="plain"),
    ),
    "SHARED_IN_DIVERGENCE": (
        "_information.divergence",
        lambda rng: nearstat.kl_divergence(*rng.random((2, ROWS, 2)), method="plain"),
    ),
    "SHARED_IN_DIMENSION": (
        "_information.dimension",
        lambda rng: nearstat.intrinsic_dimension(rng.normal(size=(ROWS, 3))),
    ),
}
LEFT = {
    "LEFT_IN_ENTROPY": ("_information.joint", "Entropy"),
    "LEFT_IN_INFORMATION": ("_information.corrected", "Information"),
}


def main() -> None:
    found = {"MEDIAN_OF_SIGNS": median_of_signs()}
    found |= {name: shared_noise(name, *how) for name, how in SHARED.items()}
    found |= {name: least_share(name, *how) for name, how in LEFT.items()}
    for name, value in found.items():
        print(f"{name} = {value:.1f}  # In use: {getattr(simulated, name)}")


if __name__ == "__main__":
    main()
