"""Searches on which a specialised peer, or plain brute force, is at its strongest."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from pykdtree.kdtree import KDTree as PyKDTree
from scipy.spatial import cKDTree
from sklearn.neighbors import NearestNeighbors

import datasets
import nearstat
from datasets import Floats
from peers import thread_count
from source_races import K, Race

GRAPH_K = 15


def _search(X: Floats, Q: Floats | None, k: int = K, **space: Any) -> Any:
    return nearstat.KDTree(X, n_jobs=thread_count(), **space).query(Q, k)


def _graph(title: str, X: Floats) -> Race:
    descent = partial(
        import_module("pynndescent").NNDescent,
        n_neighbors=GRAPH_K + 1,  # It lists each row itself.
        n_jobs=thread_count(),
        random_state=0,
    )
    found, exact = descent(X).neighbor_graph[0], _search(X, None, GRAPH_K)[1]  # This compiles it.
    recall = (exact[:, :, None] == found[:, None, :]).any(axis=2).mean()
    peer = f"pynndescent, at a recall of {recall:.2f}"
    ours = partial(_search, X, None, GRAPH_K)
    return Race(f"Each row's {GRAPH_K} nearest, {title}", ours, {peer: partial(descent, X)})


def twenty_clusters(kind: str, n: int) -> Any:
    d, rng = 50, np.random.default_rng(0)
    X = 2 * rng.normal(size=(20, d))[rng.integers(0, 20, n)] + datasets.points(kind, n, d, 1)
    return X.astype(np.float32)


def clustered_graph(n: int, kind: str) -> Race:
    return _graph(f"{n:,} × 50 in 20 clusters", twenty_clusters(kind, n))


def embedding_graph(kind: str) -> Race:
    n, d, rng = 40_000, 384, np.random.default_rng(0)
    X = rng.normal(size=(200, d))[rng.integers(0, 200, n)] + datasets.points(kind, n, d, 1)
    X = X / np.sqrt(np.arange(1, d + 1)) @ np.linalg.qr(rng.normal(size=(d, d)))[0]
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    return _graph("40,000 × 384 unit rows in 200 topics", X.astype(np.float32))


def binned_pairs(kind: str) -> Race:
    X, radii = datasets.points(kind, 500_000, 3, 1) % 1, np.geomspace(0.0003, 0.03, 20)
    tree = nearstat.KDTree(X, period=1, n_jobs=thread_count())
    return Race(
        "Pair counts for 20 radii, 500,000 × 3, periodic",
        partial(tree.count_pairs, radii),
        {"nearstat, the largest radius alone": partial(tree.count_pairs, radii[-1])},
    )


def _against_brute_force(title: str, X: Floats, Q: Floats) -> Race:
    model = NearestNeighbors(n_neighbors=K, algorithm="brute", n_jobs=thread_count())
    peers = {"scikit-learn's brute force": lambda: model.fit(X).kneighbors(Q)}
    return Race(title, partial(_search, X, Q), peers)


def few_queries(kind: str) -> Race:
    X = datasets.points(kind, 30_010, 768, 1).astype(np.float32)
    return _against_brute_force("Ten queries, 30,000 × 768", X[10:], X[:10])


def far_queries(kind: str) -> Race:
    X, Q = datasets.points(kind, 50_000, 48, 1), datasets.points(kind, 1000, 48, 2) + 1e6
    return _against_brute_force("1,000 queries a million spreads away, 50,000 × 48", X, Q)


def other_norm(p: float, n: int, m: int, d: int, kind: str) -> Race:
    X, Q = datasets.points(kind, n, d, 1), datasets.points(kind, m, d, 2)
    peers = {"SciPy": lambda: cKDTree(X).query(Q, K, p=p, workers=thread_count())}
    return Race(f"p = {p}, {m:,} queries, {n:,} × {d}", partial(_search, X, Q, p=p), peers)


def small_batches(kind: str) -> Race:
    X, Q = (datasets.points(kind, n, 384, n).astype(np.float32) for n in (50_000, 2000))
    tree = nearstat.KDTree(X, n_jobs=thread_count())
    tree.query(Q, K)
    return Race(
        "2,000 queries in batches of 100, 50,000 × 384",
        lambda: [tree.query(batch, K) for batch in np.split(Q, 20)],
        {"nearstat, all at once": partial(tree.query, Q, K)},
    )


def tiny_trees(kind: str) -> Race:
    samples = np.split(datasets.points(kind, 10_000, 3, 1), 1000)
    return Race(
        "1,000 trees of ten points, k = 2",
        lambda: [nearstat.KDTree(X).query(X, 2) for X in samples],
        {"pykdtree": lambda: [PyKDTree(X).query(X, 2) for X in samples]},
    )


RACES: dict[str, Callable[[str], Race]] = {
    "G1a": partial(clustered_graph, 100_000),
    "G1b": partial(clustered_graph, 1_000_000),
    "G2": embedding_graph,
    "G3": binned_pairs,
    "W1": few_queries,
    "W2a": partial(other_norm, 1.5, 100_000, 2000, 8),
    "W2b": partial(other_norm, 3, 20_000, 200, 32),
    "W3": small_batches,
    "W4a": tiny_trees,
    "W4b": far_queries,
}
