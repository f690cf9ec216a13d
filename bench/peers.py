"""Each library's k-nearest search behind one signature, with the settings that are worth trying."""

import os
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from datasets import Floats

Query = Callable[[Floats, int], tuple[Any, Any]]
Search = Callable[[Floats], Query]

LEAF_SIZES = (10, 24, 64)


def restart_with_threads(threads: int) -> None:
    """Thread counts and BLAS kernels are fixed when libraries load, so this takes a new process."""
    wanted = {name: value for name, value in os.environ.items() if "OPENBLAS_" not in name}
    wanted["OMP_NUM_THREADS"] = wanted["MKL_NUM_THREADS"] = str(threads)
    if wanted != dict(os.environ):
        os.execve(sys.executable, [sys.executable, *sys.argv], wanted)


def thread_count() -> int:
    return int(os.environ["OMP_NUM_THREADS"])


def nearstat_search(X: Floats, p: int = 2, period: float | None = None) -> Query:
    from nearstat import KDTree

    return KDTree(X, p=p, period=period, n_jobs=thread_count()).query


def scipy_tree(X: Floats, leaf: int = 16, period: Any = None) -> Any:
    from scipy.spatial import cKDTree

    return cKDTree(X, leaf, balanced_tree=False, compact_nodes=False, boxsize=period)


def scipy_search(X: Floats, leaf: int = 16, p: int = 2, period: float | None = None) -> Query:
    tree = scipy_tree(X, leaf, period)
    return lambda Q, k: tree.query(Q, k, p=p, workers=thread_count())


def pykdtree_search(X: Floats, leaf: int) -> Query:
    return import_module("pykdtree.kdtree").KDTree(X, leaf).query  # type: ignore[no-any-return]


def _with_roots(query: Query, p: int) -> Query:
    def rooted(Q: Floats, k: int) -> tuple[Any, Any]:
        squares, rows = query(Q, k)
        return np.sqrt(np.maximum(squares, 0, out=squares), out=squares), rows

    return rooted if p == 2 else query


def napf_search(X: Floats, leaf: int, p: int) -> Query:
    tree = import_module("napf").KDT(X, metric=p, leaf_size=leaf, nthread=thread_count())
    return _with_roots(lambda Q, k: tree.knn_search(Q, k, thread_count()), p)


def flannrust_search(X: Floats, leaf: int, p: int) -> Query:
    tree = import_module("flannrust").KDTree(X, leaf, f"l{p}", thread_count())
    return _with_roots(lambda Q, k: tree.query(Q, k, workers=thread_count()), p)


def estimator_search(X: Floats, package: str, p: int, **options: Any) -> Query:
    model = import_module(f"{package}.neighbors").NearestNeighbors
    return model(p=p, n_jobs=thread_count(), **options).fit(X).kneighbors  # type: ignore[no-any-return]


def faiss_index(X: Floats, p: int = 2) -> Any:
    faiss = import_module("faiss")
    index = (
        faiss.IndexFlatL2(X.shape[1]) if p == 2 else faiss.IndexFlat(X.shape[1], faiss.METRIC_L1)
    )
    index.add(np.asarray(X, np.float32))
    return index


def faiss_search(X: Floats, p: int) -> Query:
    index = faiss_index(X, p)
    return _with_roots(lambda Q, k: index.search(np.asarray(Q, np.float32), k), p)


def searches(d: int, p: int = 2) -> dict[str, Search]:
    """The peers that take d columns. A comma parts a library from its settings."""
    found: dict[str, Search] = {}
    packages = {"scikit-learn": "sklearn", "intelex": "sklearnex"}
    packages = {name: package for name, package in packages.items() if find_spec(package)}
    if d >= 8:
        found["faiss, brute force"] = partial(faiss_search, p=p)
        for name, package in packages.items():
            search = partial(estimator_search, package=package, p=p, algorithm="brute")
            found[f"{name}, brute force"] = search
    for leaf in LEAF_SIZES[-1:] if d > 16 else LEAF_SIZES:
        found[f"flannrust, leaves of {leaf}"] = partial(flannrust_search, leaf=leaf, p=p)
        found[f"napf, leaves of {leaf}"] = partial(napf_search, leaf=leaf, p=p)
        found[f"SciPy, leaves of {leaf}"] = partial(scipy_search, leaf=leaf, p=p)
        if p == 2 and d < 128:
            found[f"pykdtree, leaves of {leaf}"] = partial(pykdtree_search, leaf=leaf)
    for name, package in packages.items() if d <= 16 else ():
        found[f"{name}, tree"] = partial(
            estimator_search, package=package, p=p, algorithm="kd_tree"
        )
    return found
