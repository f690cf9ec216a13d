"""Points that strain the bounds of a filter, and a check of a search against their distances."""

import numpy as np
from numpy.testing import assert_array_equal


def awkward(rng, n, d):
    plain = rng.normal(size=(n, d))
    cells = rng.integers(0, 9, (n, d))
    return {
        "plain": plain,
        "far from the origin": 1e9 + plain / 1e3,
        "closer than float32 tells": cells + plain * 1e-9,
        "about as close as it tells": cells + plain * 1e-5,
        "mixed scales": plain * 10.0 ** rng.integers(-30, 30, (n, 1)),
        "tiny": plain * 1e-125,
        "copies": plain[rng.integers(0, n, n) * (rng.random(n) < 0.8)],
    }.values()


def assert_ranked(found, table):
    rows = np.argsort(table, axis=1, kind="stable")[:, : found[1].shape[1]]
    assert_array_equal(found[1], rows)
    assert_array_equal(found[0], np.take_along_axis(table, rows, 1))
