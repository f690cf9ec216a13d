"""Periodic boxes, spheres and column scales, against brute force and against other libraries."""

import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist
from sklearn.neighbors import BallTree

import nearstat
from nearstat import KDTree, KNNDensity, KNNRegressor, select_features
from nearstat.distributed import ShardedRegressor, ShardedTree
from reference import ranked, sample


def places(n, seed):
    """Whole degrees, with poles and both sides of the date line, and so many ties."""
    rng = np.random.default_rng(seed)
    return np.radians(np.column_stack([rng.integers(-6, 7, n) * 15, rng.integers(-9, 10, n) * 20]))


def decimals(d):
    return lambda n, seed: sample("decimal", n, d, seed)


def directions(d):
    return lambda n, seed: sample("lattice", n, d, seed) - 1.5


def multiples(d, factors):
    """Rows that tie, or nearly so, in a few directions."""

    def draw(n, seed):
        rows = np.tile(directions(4)(n, seed), d)[:, :d]
        return rows * np.random.default_rng(seed).choice(factors, (n, 1))

    return draw


SPACES = {
    "circle": ({"period": 1}, decimals(1)),
    "torus": ({"period": 0.7}, decimals(2)),
    "box": ({"period": [1, 2, 0.5]}, decimals(3)),
    "cylinder": ({"period": [np.inf, 1], "p": 1}, decimals(2)),
    "wide box": ({"period": 1, "p": np.inf}, decimals(9)),
    "scaled box": ({"period": [1, np.inf], "metric": [3, 0.1]}, decimals(2)),
    "scales": ({"metric": [2, 0, 0.1], "p": 1}, decimals(3)),
    "globe": ({"metric": "haversine"}, places),
    "cosine": ({"metric": "cosine"}, directions(3)),
    "wide cosine": ({"metric": "cosine"}, directions(20)),
    "cosine of held rows": ({"metric": "cosine"}, multiples(41, [1, 3, 0.25])),
    "cosine of extreme rows": ({"metric": "cosine"}, multiples(34, [0.1, 3e307, 1e-320, 1e-200])),
}


@pytest.mark.parametrize("name", SPACES)
def test_against_brute_force(isa, strategy, name):
    space, draw = SPACES[name]
    X = draw(600, 0)
    tree = KDTree(X, **space)
    for Q in (draw(120, 1), None):
        distances, rows = ranked(X[:600], Q, **space)
        for k in (1, 7, 200, rows.shape[1]):
            assert_array_equal(tree.query(Q, k), (distances[:, :k], rows[:, :k]))
            assert_array_equal(radii := tree.kth_distance(Q, k), distances[:, k - 1])
        radii = distances[:, 50]
        assert_array_equal(tree.count_within(Q, radii), (distances <= radii[:, None]).sum(axis=1))


@pytest.mark.parametrize("name", SPACES)
def test_shards_and_pickles(name):
    space, draw = SPACES[name]
    X, Q = draw(300, 0), draw(50, 1)
    X = X[np.argsort(X[:, -1] % 1)]
    local = pickle.loads(pickle.dumps(KNNRegressor(4, ties="index", **space).fit(X, X[:, 0])))
    assert_array_equal(local.kneighbors(Q)[1], ranked(X, Q, **space)[1][:, :4])
    shards = da.from_array(X, (40, -1))
    assert_array_equal(da.compute(*ShardedTree(shards, **space).query(Q, 4)), local.kneighbors(Q))
    assert_array_equal(ShardedRegressor(4, **space).fit(shards, X[:, 0]).predict(), local.predict())


@pytest.mark.parametrize("dtype", [np.float32, float])
def test_wide_rows_are_held_once_under_the_cosine(rng, dtype):
    X = rng.normal(size=(2000, 100)).astype(dtype)
    tree = KDTree(X, metric="cosine")
    assert tree.nbytes < 1.2 * X.nbytes
    assert_array_equal(pickle.loads(pickle.dumps(tree)).query(X, 3), tree.query(X, 3))
    assert_array_equal(
        tree.count_pairs([0.8]), (ranked(X, None, metric="cosine")[0] <= 0.8).sum() / 2
    )


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
def test_periodic_boxes_equal_scipys(p):
    X, Q = np.random.default_rng(0).random((2, 3000, 3)) * [1, 2, 3]
    found = KDTree(X, p=p, period=[1, 2, 3]).query(Q, 10)
    expected = cKDTree(X, boxsize=[1, 2, 3]).query(Q, 10, p=p)
    assert_array_equal(found[1], expected[1])
    assert_allclose(found[0], expected[0], rtol=1e-14)


def test_any_finite_value_is_wrapped():
    distances, rows = KDTree([360, -1e-300, 725, -10], period=360).query([-720], 4)
    assert_array_equal([distances[0], rows[0]], [[0, 0, 5, 10], [0, 1, 2, 3]])


def test_spheres_equal_other_libraries():
    X, Q = np.random.default_rng(0).uniform(-1.5, 1.5, (2, 2000, 2)) * [1, 2]
    found, expected = (
        KDTree(X, metric="haversine").query(Q, 9),
        BallTree(X, metric="haversine").query(Q, 9),
    )
    assert_array_equal(found[1], expected[1])
    assert_allclose(found[0], expected[0], atol=1e-14)
    X, Q = (
        sample("normal", 300, 5) * np.logspace(-100, 100, 300)[:, None],
        sample("normal", 9, 5, 1),
    )
    assert_allclose(
        KDTree(X, metric="cosine").query(Q, 300)[0], np.sort(cdist(Q, X, "cosine")), atol=1e-14
    )


@pytest.mark.parametrize(
    ("alias", "p"), [("l1", 1), ("cityblock", 1), ("l2", 2), ("infinity", np.inf)]
)
def test_aliases(alias, p):
    X = sample("normal", 50, 3)
    assert_array_equal(KDTree(X, metric=alias).query(), KDTree(X, p=p).query())


def test_features_keep_their_own_periods_and_scales():
    X = np.random.default_rng(0).random((500, 2)) * [1, 360]
    y = np.cos(np.radians(X[:, 1]))
    found = select_features(X, y, metric=[1, 1 / 360], period=[np.inf, 360], candidates=[9])
    losses = (KNNRegressor(9, period=360).fit(X[:, 1:], y).predict() - y) ** 2
    assert (found.features, found.risk) == ([1], pytest.approx(losses.mean()))


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([[1, 2]], {"period": 0}, "positive"),
        ([[1, 2]], {"period": [1, np.nan]}, "positive"),
        ([[1, 2]], {"period": [1, 2, 3]}, "each of the 2"),
        ([[1, 2]], {"period": 1, "metric": np.eye(2)}, "no period"),
        ([[1, 2]], {"period": 1, "metric": "cosine"}, "no period"),
        ([[1, 2]], {"metric": [1, -1]}, "negative"),
        ([[0, 0], [48.9, 2.4]], {"metric": "haversine"}, "48.9 in row 1.*degrees"),
        ([[1.35, 103.8]], {"metric": "haversine"}, "longitude.*degrees"),
        ([[0, 0, 1]], {"metric": "haversine"}, "not 3 columns"),
    ],
)
def test_bad_spaces(X, options, message):
    with pytest.raises(ValueError, match=message):
        KDTree(X, **options)


def test_what_needs_coordinates_refuses_rows_without_them():
    for metric, message in (("cosine", "zeros in row 1"), ("jaccard", "no coordinates")):
        with pytest.raises(ValueError, match=message):
            KNNDensity(1, metric=metric).fit([[1, 2], [0, 0]])


@pytest.mark.parametrize(
    "estimate",
    [
        lambda X, y, **space: nearstat.KNNDensity(40, **space).fit(X).score_samples(None),
        lambda X, y, **space: (
            nearstat.KNNDensity(40, bias_order=1, bias_method="nonlinear", **space)
            .fit(X)
            .score_samples(None)
        ),
        lambda X, y, **space: nearstat.entropy(X, **space).value,
        lambda X, y, **space: nearstat.intrinsic_dimension(X, **space).value,
        lambda X, y, **space: nearstat.bayes_error(X, y, **space).lower,
    ],
)
def test_directions_and_places_are_one_sphere(rng, estimate):
    X = rng.normal(size=(3000, 3)) / 6 + [1, 0, 0]
    y = rng.random(3000) < 1 / (1 + np.exp(-40 * X[:, 1]))
    angles = np.arcsin(X[:, 2] / np.linalg.norm(X, axis=1)), np.arctan2(X[:, 1], X[:, 0])
    on_globe = estimate(np.column_stack(angles), y, metric="haversine")
    assert np.median(np.abs(estimate(X, y, metric="cosine") - on_globe)) < 5e-4
