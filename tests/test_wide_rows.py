"""An index of many columns: its rough keys and its filter in bytes."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from forcing import forced
from hard_points import assert_ranked, awkward
from nearstat import KDTree, _core, select_k
from reference import distance_table


def shuffled_axes(rng, n, d):
    """Equally far from the diagonal, so only the order of each sum tells their keys apart."""
    return rng.permuted(np.tile(rng.random(d), (n, 1)), axis=1)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("walk", ["tree", "scan", "clusters"])
def test_wide_rows_are_exact(isa, rng, walk, metric):
    d = 67
    heavy, narrow = rng.standard_t(1, (1230, d)), rng.normal(size=(1230, d)).astype(np.float32)
    space = {"metric": metric} if metric == "cosine" else {"p": 2}
    for points in (*awkward(rng, 1230, d), heavy, narrow, shuffled_axes(rng, 1230, d)):
        X, Q = points[:1200], np.vstack([points[1200:], points[:3], np.ones((2, d))])
        table = distance_table(X.astype(float), Q, space)
        radii = np.sort(table)[:, 6]
        with forced(isa, walk):
            tree = KDTree(X, **space)
            assert_ranked(tree.query(Q[-4:], 5), table[-4:])
            for k in (2, 90):
                assert_ranked(tree.query(Q, k), table)
            assert_array_equal(tree.count_within(Q, radii), (radii >= table.T).sum(0))


def test_a_graph_of_wide_rows(isa, rng):
    for X in (rng.normal(size=(5000, 64)), rng.integers(0, 3, (5000, 64)) / 10):
        with forced(isa, "mutual"):
            found = KDTree(X).query(None, 4)
        table = distance_table(X, X[::50], {"p": 2})
        table[np.arange(100), np.arange(0, 5000, 50)] = np.inf
        assert_ranked([part[::50] for part in found], table)


def test_tiles_that_are_in_bytes_serve_every_instruction_set(isa, rng):
    X, Q = rng.normal(size=(4000, 70)), rng.normal(size=(60, 70))
    tree = KDTree(X)
    with forced(_core.supported_isas()[-1], "scan"):
        tree.query(Q, 3)
    with forced(isa, "scan"):
        assert_ranked(tree.query(Q, 3), distance_table(X, Q, {"p": 2}))


@pytest.mark.parametrize("n_jobs", [2, 3, 16])
def test_threads_that_split_a_short_batch_agree(rng, n_jobs):
    X, Q = rng.normal(size=(20_000, 64)), rng.normal(size=(200, 64))
    assert_array_equal(KDTree(X, n_jobs=n_jobs).query(Q, 5), KDTree(X, n_jobs=1).query(Q, 5))
    y = rng.normal(size=20_000)
    risks = [
        select_k(X, y, candidates=[1, 2, 3], validation=(Q, y[:200]), n_jobs=jobs).risk
        for jobs in (1, n_jobs)
    ]
    assert_array_equal(*risks)
