"""differential.py checks the spanning tree and DBSCAN against brute force."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score

import nearstat
from nearstat import DBSCAN, HDBSCAN, plot
from reference import distance_table, distances_between, spanning_tree


def blobs(rng, n, d=2):
    X = rng.normal(size=(n, d)) + rng.uniform(0, 30, (6, d))[rng.integers(0, 6, n)]
    return np.where(rng.random((n, 1)) < 0.1, rng.uniform(0, 30, (n, d)), X)


def hierarchy_labels(table, least):
    """From the top down, by the definition."""

    def best(rows, birth, is_root=False):
        members, stability = rows, 0
        while True:
            level = table[np.ix_(rows, rows)][
                tuple(spanning_tree(table[np.ix_(rows, rows)]).T)
            ].max()
            parts = connected_components(table[np.ix_(rows, rows)] < level, directed=False)[1]
            large = [rows[parts == p] for p in np.flatnonzero(np.bincount(parts) >= least)]
            stability += (len(rows) - (len(large[0]) if len(large) == 1 else 0)) * (
                1 / level - 1 / birth
            )
            if len(large) != 1:
                break
            rows = large[0]
        below = [best(part, level) for part in large]
        if not is_root and stability >= sum(total for total, _ in below):
            return stability, [members]
        return sum(total for total, _ in below), [one for _, own in below for one in own]

    labels = np.full(len(table), -1)
    for number, rows in enumerate(sorted(best(np.arange(len(table)), np.inf, True)[1], key=min)):
        labels[rows] = number
    return labels


@pytest.mark.parametrize("seed", range(6))
def test_the_hierarchy_on_tied_distances(seed):
    rng = np.random.default_rng(seed)
    X = rng.permutation(np.unique(blobs(rng, 150).round(), axis=0))
    table = distances_between(X, X)
    cores = np.sort(table)[:, 2]
    expected = hierarchy_labels(np.maximum(table, np.maximum.outer(cores, cores)), 4)
    assert_array_equal(HDBSCAN(4, min_samples=3).fit_predict(X), expected)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cluster_selection_method": "leaf"},
        {"max_cluster_size": 90},
        {"allow_single_cluster": True},
    ],
    ids=str,
)
def test_hdbscan_is_scikit_learns_where_no_distances_tie(rng, options):
    X = blobs(rng, 800) if "allow_single_cluster" not in options else rng.normal(size=(300, 2))
    ours = HDBSCAN(10, min_samples=1, **options).fit(X)
    theirs = cluster.HDBSCAN(10, min_samples=1, copy=True, **options).fit(X)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    assert_allclose(ours.probabilities_, theirs.probabilities_)


def test_clusters_nearer_than_epsilon_stay_together():
    X = (np.array([0, 2, 50, 52, 200])[:, None] + np.linspace(0, 1, 20) ** 2).reshape(-1, 1)
    assert HDBSCAN(15, min_samples=1).fit_predict(X)[::20].tolist() == [0, 1, 2, 3, 4]
    found = HDBSCAN(15, min_samples=1, cluster_selection_epsilon=5).fit_predict(X)
    assert found[::20].tolist() == [0, 0, 1, 1, 2]


def test_order_threads_and_copies(rng):
    X = (2 * rng.normal(size=(3000, 2)) + 30 * rng.integers(0, 3, (3000, 1))).round()
    order = rng.permutation(3000)
    model, shuffled = HDBSCAN(n_jobs=1).fit(X), HDBSCAN(n_jobs=3).fit(X[order])
    assert adjusted_rand_score(model.labels_[order], shuffled.labels_) == 1
    assert_array_equal(model.probabilities_[order], shuffled.probabilities_)
    assert adjusted_rand_score(model.labels_, (X[:, 0] / 30).round()) == 1
    assert model.probabilities_.min() > 0
    assert_array_equal(model.predict(X + 0.1), model.labels_)
    assert model.predict([[500, 0]]) == -1
    assert_array_equal(
        HDBSCAN().fit_predict(np.repeat([[0], [3], [7]], 9, 0)), np.repeat(range(3), 9)
    )


@pytest.mark.parametrize("d", [2, 12])
def test_dbscan_is_scikit_learns_but_for_border_rows(rng, d):
    X, weights = blobs(rng, 5000, d), rng.integers(0, 3, 5000)
    for given in (None, weights):
        ours, theirs = (
            kind(0.23 * d, min_samples=9).fit(X, sample_weight=given)
            for kind in (DBSCAN, cluster.DBSCAN)
        )
        assert_array_equal(cores := ours.core_sample_indices_, theirs.core_sample_indices_)
        assert_array_equal(ours.labels_[cores], theirs.labels_[cores])
        assert_array_equal(ours.labels_ < 0, theirs.labels_ < 0)
    graph = (
        nearstat.NearestNeighbors(radius=0.23 * d).fit(X).radius_neighbors_graph(mode="distance")
    )
    given = DBSCAN(0.23 * d, metric="precomputed").fit_predict(graph)
    assert_array_equal(given, DBSCAN(0.23 * d).fit_predict(X))


def test_dbscan_joins_clusters_across_the_runs_of_its_threads(rng):
    X = blobs(rng, 70_000)
    ours, theirs = (kind(0.06, min_samples=4).fit(X) for kind in (DBSCAN, cluster.DBSCAN))
    assert_array_equal(cores := ours.core_sample_indices_, theirs.core_sample_indices_)
    assert_array_equal(ours.labels_[cores], theirs.labels_[cores])
    assert_array_equal(ours.labels_ < 0, theirs.labels_ < 0)


def test_too_few_rows():
    for call in (HDBSCAN().fit, lambda X: nearstat.minimum_spanning_tree(X, min_samples=5)):
        with pytest.raises(ValueError, match="=5 is too large: n_samples=3"):
            call(np.eye(3))
    assert nearstat.minimum_spanning_tree([1])[1].shape == (0, 2)


def test_figures(rng):
    model = HDBSCAN(30).fit(X := blobs(rng, 1500))
    texts = plot.cluster_tree(model, Figure().subplots()).texts
    assert sorted(int(text.get_text()) for text in texts) == list(range(model.labels_.max() + 1))
    knee = plot.k_distances(X, 10, Figure().subplots()).lines[1].get_ydata()[0]
    assert adjusted_rand_score(DBSCAN(knee, min_samples=10).fit_predict(X), model.labels_) > 0.7


def test_rows_of_zeros_among_tied_directions(rng):
    """Ties make a row search a second time. scripts/sanitize.sh checks that path's memory."""
    X = rng.integers(-1, 2, (300, 3)) * 1.0
    X[rng.random(300) < 0.1] = 0
    table = distance_table(X, X, {"metric": "cosine"})
    cores = np.sort(np.where(np.eye(300, dtype=bool), 0, table))[:, 39]
    pairs = nearstat.minimum_spanning_tree(X, metric="cosine", min_samples=40)[1]
    assert_array_equal(pairs, spanning_tree(np.maximum(table, np.maximum.outer(cores, cores))))
