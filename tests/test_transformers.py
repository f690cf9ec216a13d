import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import DBSCAN
from sklearn.manifold import Isomap
from sklearn.neighbors import KNeighborsTransformer
from sklearn.pipeline import make_pipeline

from nearstat import AffineRankTransformer, KNNRegressor, KNNTransformer, RankTransformer
from reference import sample


def predictions(transformer, X, Q):
    y = sample("normal", len(X), 1, 7)
    return make_pipeline(transformer, KNNRegressor(5)).fit(X, y).predict(Q)


def test_mid_ranks():
    X, Q = sample("decimal", 200, 3), sample("decimal", 50, 3, 1) * 2
    expected = ((Q[:, None] > X).sum(axis=1) + (Q[:, None] >= X).sum(axis=1)) / 2
    assert_array_equal(RankTransformer().fit(X).transform(Q), expected)


def test_monotone_maps_change_no_prediction():
    X, Q = sample("decimal", 200, 2), sample("decimal", 50, 2, 1)
    bent = [np.column_stack([np.exp(5 * P[:, 0]), -(P[:, 1] ** 3)]) for P in (X, Q)]
    assert_array_equal(predictions(RankTransformer(), *bent), predictions(RankTransformer(), X, Q))


@pytest.mark.parametrize("kind", ["normal", "decimal", "lattice"])
@pytest.mark.parametrize("d", [1, 2, 4])
def test_affine_maps_change_no_prediction(kind, d):
    X, Q = sample(kind, 300, d), sample(kind, 50, d, 1)
    A = sample("normal", d, d, 2) * np.logspace(-3, 3, d)
    moved = predictions(AffineRankTransformer(), (X + 5) @ A, (Q + 5) @ A)
    assert_array_equal(moved, predictions(AffineRankTransformer(), X, Q))


def test_directions_are_normal_to_groups_of_rows():
    X = sample("normal", 50, 3)
    directions = AffineRankTransformer(5).fit(X).directions_
    heights = np.einsum("gij,gj->gi", X[:15].reshape(5, 3, 3), directions)
    assert_allclose(np.ptp(heights, axis=1), 0, atol=1e-12)


def test_sorted_rows_and_a_constant_column_lose_nothing():
    grid = np.array([(a, b, 1) for a in range(30) for b in range(30)])
    assert len(np.unique(AffineRankTransformer().fit_transform(grid), axis=0)) == 900


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
def test_graph_is_laid_out_like_scikit_learns(mode):
    X, Q = sample("normal", 80, 3), sample("normal", 20, 3, 1)
    ours, theirs = KNNTransformer(4, mode=mode), KNeighborsTransformer(n_neighbors=4, mode=mode)
    for a, b in (
        (ours.fit_transform(X), theirs.fit_transform(X)),
        (ours.transform(Q), theirs.transform(Q)),
    ):
        assert_array_equal(a.indptr, b.indptr)
        assert_array_equal(a.indices, b.indices)
        assert_allclose(a.data, b.data)


def test_graph_feeds_isomap_and_dbscan():
    X = sample("normal", 200, 2)
    options = {"n_neighbors": 8, "n_components": 1, "eigen_solver": "dense"}
    embedded = make_pipeline(KNNTransformer(8), Isomap(metric="precomputed", **options))
    assert_allclose(
        abs(embedded.fit_transform(X)), abs(Isomap(**options).fit_transform(X)), atol=1e-8
    )
    clustered = make_pipeline(KNNTransformer(40), DBSCAN(0.3, metric="precomputed"))
    assert_array_equal(clustered.fit_predict(X), DBSCAN(0.3).fit_predict(X))


@pytest.mark.parametrize("power", [1020, -1060])
def test_affine_ranks_at_the_ends_of_float64(power):
    X = (sample("normal", 200, 3) * 256).round() / 256
    expected = AffineRankTransformer().fit_transform(X)
    assert_array_equal(
        AffineRankTransformer().fit_transform(np.ldexp(X, [power, 0, power])), expected
    )


def test_affine_ranks_with_fewer_groups_than_directions():
    X, Q = sample("normal", 60, 12), sample("normal", 50, 12, 1)
    A = sample("normal", 12, 12, 2)
    assert AffineRankTransformer().fit(X).directions_.shape == (48, 12)
    assert_array_equal(
        predictions(AffineRankTransformer(), X @ A, Q @ A),
        predictions(AffineRankTransformer(), X, Q),
    )
