"""Generated tied, repeated and badly scaled data."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from nearstat import KDTree, KNNClassifier, KNNRegressor
from reference import METRICS, ranked, regress, winners

VALUES = st.one_of(
    st.integers(-3, 3).map(float),
    st.integers(-30, 30).map(lambda i: i * 0.1),
    st.floats(-1e6, 1e6).map(lambda x: x if abs(x) > 1e-30 else 0.0),
)


@st.composite
def problems(draw):
    """Coordinates come from a few drawn values, so ties and repeats abound at any size."""
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    values = np.array(draw(st.lists(VALUES, min_size=1, max_size=12)))
    n, d = draw(st.sampled_from([2, 9, 60, 400])), draw(st.sampled_from([1, 2, 3, 4, 11]))
    scales = 10.0 ** rng.integers(0, draw(st.sampled_from([1, 9, 60])), d)
    offset = draw(st.sampled_from([0, 1e8]))
    X, Q = (rng.choice(values, (rows, d)) * scales + offset for rows in (n, 70))
    return X, draw(st.sampled_from([Q, None])), draw(st.integers(1, n - 1)), rng


@given(problems(), st.sampled_from(METRICS), st.sampled_from([1, 2, 5]))
def test_queries(isa, strategy, problem, metric, n_jobs):
    X, Q, k, _ = problem
    distances, rows = ranked(X, Q, metric)
    tree = KDTree(X, metric=metric, n_jobs=n_jobs)
    assert_array_equal(tree.query(Q, k)[1], rows[:, :k])
    assert_array_equal(radii := tree.kth_distance(Q, k), distances[:, k - 1])
    assert_array_equal(tree.count_within(Q, radii), (distances <= radii[:, None]).sum(axis=1))


@given(problems(), st.sampled_from(["index", "average"]), st.booleans())
def test_estimates(strategy, problem, ties, uniform):
    X, Q, k, rng = problem
    y, labels = rng.normal(size=len(X)), rng.integers(0, 3, len(X))
    vector = np.ones(k) if uniform else rng.integers(1, 5, k)
    options = {"weights": "uniform" if uniform else vector / vector.sum(), "ties": ties}
    found = KNNRegressor(k, **options).fit(X, y).predict(Q)
    assert_allclose(found, regress(X, y, Q, vector, ties), rtol=0, atol=1e-12)
    found = KNNClassifier(k, **options).fit(X, labels).predict(Q)
    assert_array_equal(found, winners(X, labels, Q, vector, ties))
