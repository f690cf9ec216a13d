import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from scipy import spatial

from nearstat import compat


@pytest.mark.parametrize("name", ["KDTree", "cKDTree"])
@pytest.mark.parametrize("boxsize", [None, 1, [1, 0, 1]])
@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
def test_every_method_answers_as_scipys(rng, name, boxsize, p):
    X, Y, w = rng.random((60, 3)), rng.random((40, 3)), rng.random(60)

    def answers(kind):
        a, b = kind(X, boxsize=boxsize), kind(Y, boxsize=boxsize)
        for x in (Y[0], Y, Y.reshape(4, 10, 3)):
            for k in (1, 3, [2], [70, 1], 62):
                yield from a.query(x, k, p=p, distance_upper_bound=0.4, workers=-1)
            yield a.query_ball_point(x, 0.3, p, return_length=True)
            yield str(a.query_ball_point(x, 0.3, p, return_sorted=True))
        yield str(a.query_ball_tree(b, 0.3, p))
        yield sorted(a.query_pairs(0.3, p))
        yield a.count_neighbors(a, 0.3, p)
        yield a.count_neighbors(b, [0.1, 0.7], p, (w, None), cumulative=False)
        yield a.count_neighbors(a, [0.3, 0.1], p, w)
        yield a.sparse_distance_matrix(b, 0.3, p, "coo_matrix").toarray()

    for ours, theirs in zip(
        answers(getattr(compat, name)), answers(getattr(spatial, name)), strict=True
    ):
        assert (type(ours), np.shape(ours)) == (type(theirs), np.shape(theirs))
        (assert_equal if isinstance(ours, str) else assert_allclose)(ours, theirs)
