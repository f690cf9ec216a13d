"""The walk by lanes, the scans' filters and pairs, at sizes at which they do their own work."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial import cKDTree

from forcing import forced
from hard_points import assert_ranked, awkward
from nearstat import KDTree, _core
from nearstat._search.runtime import Host
from nearstat._search.sorting import sorting_order
from reference import distances_between, sample

METRICS = {"euclidean": 2, "cityblock": 1, "chebyshev": np.inf}


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("d", [2, 3, 4])
def test_dense_queries(isa, rng, metric, d):
    apart = np.abs(np.subtract.outer(*[np.arange(400)] * 2)) > 3
    groups = np.arange(400) % 50
    for points in awkward(rng, 700, d):
        X, Q = points[:400], points[400:]
        tree, table, own = (
            KDTree(X, metric=metric),
            distances_between(Q, X, metric),
            distances_between(X, X, metric),
        )
        for k in (1, 7, 33):
            assert_ranked(tree.query(Q, k), table)
        shown = apart & (groups[:, None] != groups)
        assert_ranked(tree.query(None, 2, window=3, groups=groups), np.where(shown, own, np.inf))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("d", [2, 3])
def test_dense_queries_whose_forecast_falls_short(isa, rng, metric, d):
    """The points thin out in patches, and the queries do not."""
    X, Q = rng.random((5000, d)), rng.random((1500, d))
    X = X[(np.sin(13 * X).prod(axis=1) < 0.1) | (rng.random(len(X)) < 0.05)]
    tree, table = KDTree(X, metric=metric), distances_between(Q, X, metric)
    for k in (1, 6):
        assert_ranked(tree.query(Q, k), table)


def test_dense_queries_that_reach_around_a_sphere(isa, rng):
    """So far apart, an angle is much longer than its chord."""
    for _ in range(8):
        X, Q = (rng.uniform(-1, 1, (n, 2)) * [1.5, 3.1] for n in (50, 3000))
        tree = KDTree(X, metric="haversine")
        assert_array_equal(tree.query(Q, 33)[1], tree.query(Q, 50)[1][:, :33])


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_many_columns(isa, strategy, rng, metric):
    for points in awkward(rng, 700, 21):
        X, Q = points[:603], points[603:]
        tree, table = KDTree(X, metric=metric), distances_between(Q, X, metric)
        assert_ranked(tree.query(Q, 5), table)
        radii = np.sort(table)[:, 6]
        assert_array_equal(tree.count_within(Q, radii, closed=False), (radii > table.T).sum(0))
        _, rows, offsets = tree.query_radius(Q, radii)
        assert_array_equal(np.diff(offsets), (radii >= table.T).sum(0))
        assert_array_equal(rows[offsets[:-1]], table.argmin(axis=1))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("d", [2, 4])
def test_dense_radius_queries(isa, rng, metric, d):
    for points in awkward(rng, 2700, d):
        X, Q = points[:2300], points[2300:]
        tree, table = KDTree(X, metric=metric), distances_between(Q, X, metric)
        # Some parties reach too many points to share a list.
        radii = np.where(np.arange(400) == 7, np.inf, np.partition(table, 9)[:, 9])
        assert_array_equal(tree.count_within(Q, radii, closed=False), (radii > table.T).sum(0))
        _, rows, offsets = tree.query_radius(Q, radii)
        inside = np.zeros(table.shape, bool)
        inside[np.repeat(np.arange(400), np.diff(offsets)), rows] = True
        assert_array_equal(inside, table <= radii[:, None])


def decaying(rng, n, d):
    return rng.normal(size=(n, d)) / np.arange(1, d + 1) @ np.linalg.qr(rng.normal(size=(d, d)))[0]


def test_principal_directions(isa, rng):
    plain = decaying(rng, 420, 131)
    far = np.where(np.arange(420)[:, None] % 60 == 0, 1e30, 1)
    late = np.arange(420)[:, None] >= 400
    for points in (
        *awkward(rng, 420, 131),
        plain,
        plain * far,
        plain * np.where(late, far, 1),
        plain[:, :2].round(1) @ rng.normal(size=(2, 131)),
        plain * 1e-6 + 1e3 * (np.arange(420)[:, None] % 2),
    ):
        X, Q = points[:400], points[400:]
        tree, table = KDTree(X), distances_between(Q, X)
        radii = np.sort(table)[:, 6]
        with forced(isa, "projection"):
            assert_ranked(tree.query(Q, 5), table)
            assert_array_equal(tree.count_within(Q, radii), (radii >= table.T).sum(0))


def test_a_large_call_takes_principal_directions_only_where_they_stand_out(rng):
    for points, projected in (
        (decaying(rng, 14_000, 384), True),
        (rng.random((14_000, 384)), False),
    ):
        X, Q = points[:10_000], points[10_000:]
        tree = KDTree(X)
        built = tree.nbytes
        assert_ranked([part[:40] for part in tree.query(Q, 3)], distances_between(Q[:40], X))
        # The plain scan leaves its copy of the points in the tree.
        assert (tree.nbytes == built) == projected


def blobs(rng, n, d):
    return 4 * rng.normal(size=(12, d))[rng.integers(0, 12, n)] + rng.normal(size=(n, d))


def test_clusters_as_tiles(isa, rng):
    plain = blobs(rng, 3100, 9)
    on_rays = np.eye(9)[np.arange(3100) % 2] * rng.integers(-400, 400, (3100, 1)) / 10
    for points in (
        *awkward(rng, 3100, 9),
        plain,
        plain.round(),
        plain * np.where(np.arange(3100)[:, None] % 60 == 0, 1e60, 1),
        on_rays,  # Where the triangle inequality is an equality.
    ):
        X, Q = points[:3000], points[3000:]
        tree, table = KDTree(X), distances_between(Q, X)
        radii = np.sort(table)[:, 6]
        with forced(isa, "clusters"):
            assert_ranked(tree.query(Q, 5), table)
            assert_array_equal(tree.count_within(Q, radii), (radii >= table.T).sum(0))


@pytest.mark.parametrize("k", [1, 6, 70])
def test_each_pair_filtered_once(isa, rng, k):
    plain = blobs(rng, 4500, 9)  # Several tiles.
    some_tied = np.vstack([plain[:4400], np.repeat(plain[:5], 20, axis=0)])
    far_out = plain * np.where(np.arange(4500)[:, None] % 600 == 0, 1e60, 1)
    two_scales = plain * np.where(np.arange(4500)[:, None] % 50 == 0, 1e-30, 1)
    asked = np.arange(0, 4500, 25)
    for X in (plain, plain.round(1), some_tied, far_out, two_scales, plain * 1e-100):
        table = distances_between(X[asked], X)
        table[np.arange(len(asked)), asked] = np.inf
        with forced(isa, "mutual"):
            found = KDTree(X, n_jobs=3).query(None, k)
        assert_ranked([part[asked] for part in found], table)
        assert_array_equal(found, KDTree(X).query(None, k))


def test_a_large_call_takes_clusters_only_where_they_stand_apart(rng):
    for X, clustered in ((blobs(rng, 40_000, 50) / 2, True), (rng.random((20_000, 50)), False)):
        tree = KDTree(X)
        built = tree.nbytes
        assert_ranked([part[:40] for part in tree.query(X, 3)], distances_between(X[:40], X))
        assert (tree.nbytes == built) == clustered


@pytest.mark.parametrize("metric", METRICS)
def test_threads_share_the_points_when_queries_are_few(isa, rng, metric):
    X = rng.integers(0, 3, (20_000, 40)) / 10
    X[rng.random(len(X)) < 0.1] = X[0]
    Q = np.vstack([X[:5], rng.integers(0, 3, (195, 40)) / 10])
    tree = KDTree(X, metric=metric, n_jobs=5)
    with forced(isa, "automatic"):
        tree.query(Q, 7)
        loops = _core.record_loops(lambda: tree.query(Q, 7))
        found = tree.query(Q, 7)
    assert_ranked([part[:40] for part in found], distances_between(Q[:40], X, metric))
    threads, _, tasks = loops[-1]
    assert len(tasks) == threads > 1


def test_queries_far_from_the_points(isa, rng):
    X = rng.normal(size=(3000, 24))
    Q = rng.normal(size=(36, 24)) + 10.0 ** np.arange(36)[:, None].clip(max=17)
    with forced(isa, "scan"):
        assert_ranked(KDTree(X).query(Q, 5), distances_between(Q, X))


@pytest.mark.parametrize("top", [2, 256, 10**6])
def test_whole_numbers(isa, rng, top):
    X, Q = (rng.integers(0, top, (n, 30)) * (rng.random((n, 30)) < 0.2) for n in (2000, 40))
    Q = Q + (np.arange(40)[:, None] % 4 == 0) * 0.01
    nearly = X + (np.arange(2000)[:, None] == 1999) * 1e-3
    with forced(isa, "scan"):
        for points in (X, nearly):
            table = distances_between(Q, points)
            assert_ranked(KDTree(points).query(Q, 9), table)
            radii = np.sort(table)[:, 50]
            assert_array_equal(KDTree(points).count_within(Q, radii), (radii >= table.T).sum(0))


def test_radii_that_hold_too_many_for_a_scan(strategy, rng):
    X = np.vstack([rng.normal(size=(6000, 12)), np.zeros((5000, 12))])
    Q, radii = rng.normal(size=(40, 12)), np.resize([2, 3.5, 9, np.inf], 40)
    for metric in ("euclidean", "cityblock"):
        counts = (distances_between(X, Q, metric) <= radii).sum(axis=0)
        assert_array_equal(KDTree(X, metric=metric).count_within(Q, radii), counts)


def test_a_long_answer_to_radius_queries(rng):
    X = rng.normal(size=(1500, 2))
    _, rows, _ = KDTree(X).query_radius(X, np.inf)
    assert_array_equal(rows.reshape(1500, -1), np.argsort(distances_between(X, X), kind="stable"))


def test_one_point_a_call(rng):
    X, Q = rng.normal(size=(20_000, 40)), rng.normal(size=(300, 40))
    tree = KDTree(X)
    answers = [tree.query(point, 3) for point in Q[:, None]]
    assert_ranked([np.vstack(part) for part in zip(*answers, strict=True)], distances_between(Q, X))


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
@pytest.mark.parametrize("d", [1, 3, 9])
def test_pairs(isa, rng, p, d):
    for X in (sample("lattice", 500, d), sample("normal", 500, d), np.ones((200, d))):
        tree = KDTree(X, p=p)
        distances, rows = tree.query(X, len(X))
        table = np.take_along_axis(distances, np.argsort(rows), 1)
        radii = [0, *np.quantile(table, [0.01, 0.3], method="lower"), np.inf]
        expected = [np.argwhere(np.triu(table <= r, 1)) for r in radii]
        assert tree.count_pairs(radii).tolist() == list(map(len, expected))
        for r, pairs in zip(radii, expected, strict=True):
            assert_array_equal(tree.query_pairs(r), pairs)


def test_pairs_in_a_periodic_box_equal_scipys(rng):
    X = rng.random((3000, 3))
    pairs = sorted(cKDTree(X, boxsize=1).query_pairs(0.1))
    assert_array_equal(KDTree(X, period=1).query_pairs(0.1), pairs)
    assert KDTree(X, period=1).count_pairs(0.1) == len(pairs)


def test_pairs_past_memory_are_counted_but_not_listed():
    tree = KDTree(np.zeros((300_000, 2)))
    assert tree.count_pairs(0) == 300_000 * 299_999 // 2
    with pytest.raises(MemoryError, match="count_pairs"):
        tree.query_pairs(0)
    with pytest.raises(ValueError, match="0 or more"):
        tree.count_pairs([1, np.nan])


def test_a_line_that_ascends_but_for_one_step():
    """It is checked in pieces, so the step is tried at every place in a stretch that has a seam."""
    x, host = np.arange(41_000.0) // 2, Host(2)
    assert_array_equal(sorting_order(x, host), np.arange(len(x)))
    for place in (1, 30, *range(39_990, 40_010), len(x) - 1):
        fallen = np.where(np.arange(len(x)) < place, x, x - 3)
        assert_array_equal(sorting_order(fallen, host), np.argsort(fallen, kind="stable"))
