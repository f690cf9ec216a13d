"""Outliers, gaps, spanning trees and clusters, each with its peers."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import dbscan
import fast_hdbscan
import numpy as np
import quitefastmst
from sklearn import impute

import datasets
import nearstat
from datasets import Floats
from peers import thread_count
from source_races import Race

MIN_SAMPLES = 10
# intelex's DBSCAN measures every pair, which past this takes minutes.
QUADRATIC_ROWS = 200_000


def blobs_with_noise(kind: str, n: int, d: int) -> Floats:
    """Twenty blobs of the given kind, and a tenth of the rows spread evenly among them."""
    rng = np.random.default_rng(0)
    centres = rng.uniform(0, 60 / np.sqrt(d), (20, d))[rng.integers(0, 20, n)]
    noise = rng.uniform(0, 60 / np.sqrt(d), (n, d))
    return np.where(rng.random((n, 1)) < 0.1, noise, centres + datasets.points(kind, n, d, 1))


def _estimators(module: str, name: str, X: Floats, **options: Any) -> dict[str, Callable[[], Any]]:
    packages = {"scikit-learn": "sklearn", "intelex": "sklearnex"}
    kinds = {
        title: getattr(import_module(f"{package}.{module}"), name)
        for title, package in packages.items()
        if find_spec(package)
    }
    return {
        title: partial(kind(n_jobs=thread_count(), **options).fit, X)
        for title, kind in kinds.items()
    }


def outliers(n: int, d: int, kind: str) -> Race:
    X = datasets.points(kind, n, d, 1)
    ours = partial(nearstat.LocalOutlierFactor(n_jobs=thread_count()).fit, X)
    return Race(
        f"Local outlier factor, {n:,} × {d}, k = 20",
        ours,
        _estimators("neighbors", "LocalOutlierFactor", X),
    )


def gaps(kind: str) -> Race:
    X = datasets.points(kind, 20_000, 20, 1)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    ours = partial(nearstat.KNNImputer(n_jobs=thread_count()).fit_transform, X)
    peers: dict[str, Callable[[], Any]] = {
        "scikit-learn": partial(impute.KNNImputer().fit_transform, X)
    }
    return Race("KNNImputer, 20,000 × 20, a tenth missing, k = 5", ours, peers)


def spanning_tree(kind: str) -> Race:
    X = blobs_with_noise(kind, 10**6, 3)
    ours = partial(nearstat.minimum_spanning_tree, X, n_jobs=thread_count())
    return Race(
        "Spanning tree, 1,000,000 × 3", ours, {"quitefastmst": partial(quitefastmst.mst_euclid, X)}
    )


def hierarchy(n: int, d: int, kind: str) -> Race:
    X = blobs_with_noise(kind, n, d)
    theirs = fast_hdbscan.HDBSCAN(min_cluster_size=MIN_SAMPLES)
    theirs.fit(X[:500])  # It compiles on first use.
    peers: dict[str, Callable[[], Any]] = {"fast-hdbscan": partial(theirs.fit, X)}
    if d <= 10:
        peers = {
            "quitefastmst, the tree alone": partial(quitefastmst.mst_euclid, X, M=MIN_SAMPLES - 1)
        }
    ours = partial(nearstat.HDBSCAN(MIN_SAMPLES, n_jobs=thread_count()).fit, X)
    return Race(f"HDBSCAN, {n:,} × {d}", ours, peers)


def density_clusters(n: int, d: int, kind: str) -> Race:
    """The radius makes core rows of nine in ten."""
    X = blobs_with_noise(kind, n, d)
    eps = float(np.quantile(nearstat.KDTree(X).kth_distance(X[:5000], MIN_SAMPLES), 0.9))
    peers: dict[str, Callable[[], Any]] = {
        "dbscan": partial(dbscan.DBSCAN, X, eps, MIN_SAMPLES),
        **_estimators("cluster", "DBSCAN", X, eps=eps, min_samples=MIN_SAMPLES),
    }
    del peers["scikit-learn"]  # It holds every neighbourhood, and runs out of memory.
    if n > QUADRATIC_ROWS:
        peers.pop("intelex", None)
    ours = partial(nearstat.DBSCAN(eps, min_samples=MIN_SAMPLES, n_jobs=thread_count()).fit, X)
    return Race(f"DBSCAN, {n:,} × {d}", ours, peers)


RACES: dict[str, Callable[[str], Race]] = {
    "J1a": partial(outliers, 200_000, 3),
    "J1b": partial(outliers, 50_000, 10),
    "J1c": partial(outliers, 50_000, 50),
    "J2": gaps,
    "J3": spanning_tree,
    "J4a": partial(hierarchy, 200_000, 3),
    "J4b": partial(hierarchy, 50_000, 10),
    "J4c": partial(hierarchy, 20_000, 50),
    "J5a": partial(density_clusters, 10**6, 2),
    "J5b": partial(density_clusters, 200_000, 3),
}
