"""The defaults on randomly drawn laws, beside the textbook estimates. It writes a table of the
manual.

calibration.py [laws for each family and size, 100] [first seed, 0]

The largest size gets a quarter as many laws.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import nearstat
from pages import write_table
from random_laws import FAMILIES, SIZES, SMALL_SIZES, Case, draw


class Trial(NamedTuple):
    error: float
    textbook: float
    covered: bool
    half_width: float
    # Over twice the textbook's error on the same rows, plus 0.1 and three of its standard errors.
    gross: bool


def textbook(case: Case) -> nearstat.Estimate:
    """The published estimate in the max-norm, as a careful user would call it.

    That is on columns of unit deviation, with copies dropped and ties broken by a little noise.
    """
    rng = np.random.default_rng(0)
    tables = [*case.arguments, *(value for name, value in case.options.items() if name == "given")]
    options: dict[str, Any] = {"method": "plain", **case.options}
    numbers = [np.reshape(table, (len(table), -1)) for table in tables]
    pooled = np.vstack(numbers).std(axis=0) if case.function == "kl_divergence" else None
    scales = [
        1 if table.dtype.kind == "U" else table.std(axis=0) if pooled is None else pooled
        for table in numbers
    ]
    if (
        "sample_weight" not in options
        and pooled is None
        and len(first := np.unique(np.hstack(numbers), axis=0, return_index=True)[1])
        < 0.8 * len(tables[0])
    ):
        numbers = [table[np.sort(first)] for table in numbers]
    numbers = [
        table if table.dtype.kind == "U" else table / scale + rng.normal(size=table.shape) / 1000
        for table, scale in zip(numbers, scales, strict=True)
    ]
    if "given" in options:
        options["given"] = numbers.pop()
    if case.function == "mutual_information":
        return nearstat.mutual_information(numbers[0], numbers[1], **options)
    found: nearstat.Estimate = getattr(nearstat, case.function)(*numbers, p=np.inf, **options)
    shift = np.log(scales[0]).sum() * (case.function == "entropy")
    return nearstat.Estimate(found.value + shift, found.stderr, found.k, found.pointwise)


def trial(family: str, size: str, seed: int) -> Trial:
    case = draw(family, size, seed)
    with threadpool_limits(1):
        found, plain = (
            getattr(nearstat, case.function)(*case.arguments, **case.options),
            textbook(case),
        )
    (lower, upper), error, plain_error = (
        found.interval(),
        abs(found - case.truth),
        abs(plain - case.truth),
    )
    gross = not error <= 2 * plain_error + 0.1 + 3 * plain.stderr
    return Trial(error, plain_error, lower <= case.truth <= upper, (upper - lower) / 2, gross)


def main() -> None:
    count, first = map(int, [*sys.argv[1:], *["100", "0"][len(sys.argv) - 1 :]])
    lines = []
    with ProcessPoolExecutor() as pool:
        for family, size in product(FAMILIES, SIZES):
            seeds = range(first, first + (count if size in SMALL_SIZES else count // 4))
            trials = np.array(list(pool.map(partial(trial, family, size), seeds, chunksize=5)))
            error, plain, covered, width, _ = trials.mean(axis=0)
            figures = [
                f"{error:.3f}",
                f"{plain:.3f}",
                f"{covered:.0%}",
                f"{width / error:.1f}",
                int(trials[:, -1].sum()),
            ]
            lines.append([family, size, *figures])
    titles = [
        "Family",
        "Rows",
        "Error",
        "Textbook's",
        "Covered",
        "Half-width over error",
        "Gross errors",
    ]
    write_table("accuracy", "calibration", titles, lines)


if __name__ == "__main__":
    main()
