"""On a cluster of separate processes on loopback."""

import os
import pickle
import signal
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from dask.distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PowerTransformer

import nearstat
from nearstat.distributed import ShardedClassifier, ShardedRegressor, ShardedTree, _tasks, predict
from reference import sample

pytestmark = pytest.mark.xdist_group("cluster")

# Uneven, with an empty shard and two that are smaller than k. The lattice ties across all of them.
CHUNKS = (300, 3, 0, 170, 1, 26)
X, Q = (
    sample("lattice", 500, 3),
    np.vstack([sample("lattice", 50, 3, 1) + 0.5, sample("lattice", 40, 3, 2)]),
)
y = sample("normal", 500, 2, 3)
labels = np.array(["a", "b", "c"])[np.arange(500) * 7 % 3]


def sharded(array):
    return da.from_array(array, (CHUNKS, *[2] * (array.ndim - 1)))


def queries():
    return da.from_array(Q, (37, 3))


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", sample("normal", 3, 3, 4)])
def test_tree(client, metric):
    tree, local = ShardedTree(sharded(X), metric=metric), nearstat.KDTree(X, metric=metric)
    for k in (1, 20, 400):
        assert_array_equal(da.compute(*tree.query(queries(), k)), local.query(Q, k))
    assert_array_equal(da.compute(*tree.query(None, 4)), local.query(None, 4))


@pytest.mark.parametrize("weights", ["uniform", "triangular", [0.1, 0.2, 0.3, 0.4]])
def test_estimators(client, weights):
    found = (
        ShardedRegressor(8, weights=weights)
        .fit(sharded(X), da.from_array(y, 77))
        .predict(queries())
    )
    expected = nearstat.KNNRegressor(8, weights=weights).fit(X, y).predict(Q)
    assert_array_equal(found.compute(), expected)

    model = ShardedClassifier(8, weights=weights).fit(sharded(X), sharded(labels))
    local = nearstat.KNNClassifier(8, weights=weights).fit(X, labels)
    assert_array_equal(model.predict(queries()).compute(), local.predict(Q))
    assert_array_equal(model.predict().compute(), local.predict())
    assert_allclose(model.predict_proba(queries()).compute(), local.predict_proba(Q), atol=1e-15)


def test_predict_is_lazy(client):
    model = nearstat.KNNClassifier(5).fit(X, labels)
    assert_array_equal(predict(model, queries()).compute(), model.predict(Q))
    assert_array_equal(predict(model, queries(), method="predict_proba"), model.predict_proba(Q))
    terabytes = predict(model, da.zeros((10**11, 3), chunks=(10**8, 3)))
    assert terabytes.shape == (10**11,)


def test_bad_values_are_named_by_global_row(client):
    spoilt = X.copy()
    spoilt[444, 1] = np.nan
    with pytest.raises(ValueError, match="X contains NaN in row 444"):
        ShardedTree(sharded(spoilt))
    with pytest.raises(ValueError, match="Q contains NaN in row 444"):
        ShardedTree(sharded(X)).query(sharded(spoilt))[0].compute()


def test_shards_out_of_reach_are_skipped(monkeypatch):
    searched = []
    search = _tasks.search

    def counting(k, shard, queries):
        searched.append(len(queries.points))
        return search(k, shard, queries)

    monkeypatch.setattr(_tasks, "search", counting)
    points = np.random.default_rng(0).permutation(1000).astype(float)
    with dask.config.set(scheduler="synchronous"):
        rows = ShardedTree(da.from_array(points, 100)).query(points + 0.5, 2)[1].compute()
    assert_array_equal(rows, nearstat.KDTree(points).query(points + 0.5, 2)[1])
    assert sum(searched) < 1050


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_worker_killed_in_the_middle_of_a_job(client, tmp_path):
    tree = ShardedTree(sharded(X))
    holders = client.who_has(client.futures_of(tree._shards._shards)).values()
    victim = client.run(os.getpid)[next(iter(holders))[0]]
    marker = tmp_path / "killed"

    def kill_once(block, block_id=None):
        if block_id == (1, 0) and not marker.exists():
            marker.touch()
            os.kill(victim, signal.SIGKILL)
        return block

    found = da.compute(*tree.query(queries().map_blocks(kill_once, meta=Q[:0]), 20))
    assert marker.exists()
    assert victim not in client.run(os.getpid).values()
    assert_array_equal(found, nearstat.KDTree(X).query(Q, 20))


FRAME = pd.DataFrame(sample("normal", 500, 3), columns=["a", "b", "c"])


@pytest.mark.parametrize("held", [lambda f: dd.from_pandas(f, 4), lambda f: f, pl.from_pandas])
def test_frames_and_text_labels(client, held):
    frame, text = held(FRAME), held(pd.Series(labels, name="label"))
    model = ShardedClassifier(5).fit(frame, text)
    expected = nearstat.KNNClassifier(5).fit(FRAME, labels).predict(FRAME)
    assert_array_equal(model.predict(frame).compute(), expected)
    for fitted in (model, pickle.loads(pickle.dumps(model))):
        with pytest.raises(ValueError, match="same order"):
            fitted.predict(held(FRAME[["b", "a", "c"]]))
    with pytest.raises(ValueError, match=r"NaN in row 444, column 1 \('b'\)"):
        ShardedTree(held(FRAME.assign(b=FRAME.b.mask(FRAME.index == 444))))


def test_a_shuffled_frame_stays_aligned_with_its_responses():
    table = FRAME.assign(g=np.arange(500) * 7 % 20, y=2 * FRAME.a)
    with dask.config.set({"scheduler": "threads", "dataframe.shuffle.method": "disk"}):
        shuffled = dd.from_pandas(table, 12).set_index("g")
        model = ShardedRegressor(1).fit(shuffled[["a"]], shuffled.y)
        assert_array_equal(model.predict(table[["a"]]).compute(), table.y)


def test_predict_takes_pipelines_and_lambdas(client):
    table = FRAME.assign(a=np.exp(FRAME.a), kind=labels)
    encoder = make_column_transformer(
        (PowerTransformer("box-cox"), ["a"]), (OneHotEncoder(), ["kind"])
    )
    pipeline = make_pipeline(encoder, nearstat.KNNRegressor(5, kernel=lambda u: 2 - u)).fit(
        table, y
    )
    assert_array_equal(predict(pipeline, dd.from_pandas(table, 3)), pipeline.predict(table))
    scaled = make_pipeline(PowerTransformer("box-cox"), nearstat.KNNRegressor(5)).fit(
        np.exp(FRAME), y
    )
    assert_array_equal(
        predict(scaled, sharded(np.exp(FRAME.to_numpy()))), scaled.predict(np.exp(FRAME))
    )
    with pytest.raises(ValueError, match="same order"):
        predict(scaled, dd.from_pandas(np.exp(FRAME[["b", "a", "c"]]), 3))


@pytest.mark.parametrize("kind", ["normal", "lattice"])
def test_many_shards(kind):
    points, tasks = sample(kind, 1300, 2), []
    with dask.config.set(scheduler="synchronous"):
        for chunk in (100, 10):
            tree = ShardedTree(da.from_array(points, (chunk, 2)))
            for Q in (None, da.from_array(points[::4] + 0.5, (23, 2))):
                found = tree.query(Q, 11)
                assert_array_equal(dask.compute(*found), nearstat.KDTree(points).query(Q, 11))
            tasks.append(len(tree.query(None, 11)[1].dask))
    assert tasks[1] < 15 * tasks[0]


def test_a_sharded_object_outlives_its_client():
    options = {"processes": True, "dashboard_address": None}
    with Client(n_workers=1, host="127.0.0.1", **options):
        tree, persisted = ShardedTree(sharded(X)), ShardedTree(sharded(X).persist())
    assert_array_equal(tree.query(Q, 3)[1].compute(), nearstat.KDTree(X).query(Q, 3)[1])
    with pytest.raises(ValueError, match="has closed"):
        persisted.query(Q, 3)
