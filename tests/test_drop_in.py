"""Where scikit-learn's neighbours go, and the limits that the process is under."""

import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, get_config, neighbors
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from threadpoolctl import threadpool_limits

import nearstat
from nearstat._inputs import memory
from nearstat._search.runtime import Host
from reference import distances_between


@pytest.mark.parametrize("own", [True, False])
def test_nearest_neighbors_equals_scikit_learns(rng, own):
    X, Q = rng.normal(size=(200, 3)), None if own else rng.normal(size=(30, 3))
    ours, theirs = (m.NearestNeighbors(radius=0.7).fit(X) for m in (nearstat, neighbors))
    assert_allclose(ours.kneighbors(Q), theirs.kneighbors(Q))
    for mode in ("connectivity", "distance"):
        for method in ("kneighbors_graph", "radius_neighbors_graph"):
            a, b = (getattr(model, method)(Q, mode=mode) for model in (ours, theirs))
            assert type(a) is type(b)
            assert_allclose(a.toarray(), b.toarray())
    for a, b in zip(
        *(m.radius_neighbors(Q, sort_results=True) for m in (ours, theirs)), strict=True
    ):
        assert a.shape == b.shape
        assert_allclose(np.concatenate(a), np.concatenate(b))


@pytest.mark.skipif("sparse_interface" not in get_config(), reason="needs a newer scikit-learn")
def test_the_setting_for_sparse_arrays():
    with config_context(sparse_interface="sparray"):
        assert isinstance(nearstat.KNNTransformer(1).fit_transform([[0], [1]]), sparse.csr_array)


def test_a_grid_over_a_sparse_pipeline_and_a_selector(rng):
    X = rng.integers(0, 5, (300, 3))
    model = make_pipeline(OneHotEncoder(), nearstat.KNNClassifier())
    grid = {"knnclassifier__p": [1, 2], "knnclassifier__weights": [None, "distance"]}
    assert (
        GridSearchCV(model, grid, cv=2, error_score="raise").fit(X, X[:, 1] > 2).best_score_ > 0.9
    )
    selector = SelectKBest(nearstat.mutual_information_scores, k=1).fit(X, X[:, 1] > 2)
    assert selector.get_support().tolist() == [False, True, False]
    with pytest.raises(MemoryError, match="sparse"):
        nearstat.KDTree(sparse.eye(10**6, format="csr"), metric="chebyshev")


def test_the_kernel_classifier(rng):
    X, Q, labels = rng.normal(size=(300, 2)), rng.normal(size=(20, 2)) / 2, rng.integers(0, 3, 300)
    votes = np.maximum(1 - distances_between(Q, X) ** 2, 0) @ np.eye(3)[labels]
    model = nearstat.KernelClassifier(1).fit(X, labels)
    assert_allclose(model.predict_proba(Q), votes / votes.sum(axis=1, keepdims=True))
    assert_array_equal(model.predict(Q), votes.argmax(axis=1))


def test_an_empty_tree():
    tree = pickle.loads(pickle.dumps(nearstat.KDTree(np.empty((0, 2)))))
    assert (tree.n, tree.d, tree.count_pairs(9), tree.query_pairs(9).shape) == (0, 2, 0, (0, 2))
    assert tree.count_within([[1, 1]], 9).tolist() == [0]
    assert [part.tolist() for part in tree.query_radius([[1, 1]], 9)] == [[], [], [0, 0]]
    with pytest.raises(ValueError, match="n_samples=0"):
        tree.query([[1, 1]])


def test_threadpoolctl_and_calls_at_the_same_time(rng):
    before = Host(None).thread_count()
    with threadpool_limits(6, "nearstat"):
        assert [Host(None).thread_count(others) for others in (0, 1, 9)] == [6, 3, 1]
        assert Host(4).thread_count(9) == 4
    assert Host(None).thread_count() == before
    tree = nearstat.KDTree(rng.normal(size=(20_000, 3)))
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: tree.query(None, 3), range(3))
    assert_array_equal(others, [first] * 2)


def test_limits_that_overlap_in_two_threads_both_end():
    before = Host(None).thread_count()
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        one = first.submit(threadpool_limits, 5, "nearstat").result()
        assert Host(None).thread_count() == 5  # A thread with no limit of its own obeys it.
        two = second.submit(threadpool_limits, 7, "nearstat").result()
        first.submit(one.restore_original_limits).result()
        assert second.submit(Host(None).thread_count).result() == 7
        second.submit(two.restore_original_limits).result()
    assert Host(None).thread_count() == before


@pytest.mark.parametrize(
    "cluster", ["", "LocalCluster(1, host='127.0.0.1', dashboard_address=None).close()"]
)
def test_the_users_own_limit_is_obeyed_beside_dask(run_script, cluster):
    code = f"""
        from dask.distributed import LocalCluster
        {cluster}
        from nearstat._search.threads import default_threads
        print(default_threads())
    """
    stated = {"OMP_NUM_THREADS": "1", "MALLOC_TRIM_THRESHOLD_": "0"}
    assert run_script(code, env={**os.environ, **stated}) == "1"


def test_a_dask_cluster_does_not_limit_its_parent(run_script):
    printed = run_script("""
        import os
        os.environ.pop("OMP_NUM_THREADS", None)
        from dask.distributed import LocalCluster
        from nearstat._search.threads import default_threads, usable_cores
        with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None):
            print(default_threads() == usable_cores())
    """)
    assert printed == "True"


@pytest.mark.parametrize(
    ("line", "limited"),
    [
        ("0::/job/step", "job/memory.max"),
        ("4:memory:/job/step", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_a_nested_memory_limit(tmp_path, monkeypatch, line, limited):
    pytest.importorskip("resource")
    (tmp_path / limited).parent.mkdir(parents=True)
    (tmp_path / limited).write_text("123456\n")
    (tmp_path / "own").write_text(f"3:cpu:/other\n{line}\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS_ROOT", tmp_path)
    assert memory.memory_limit() == 123456
