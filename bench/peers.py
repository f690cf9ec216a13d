"""Each library's k-nearest search behind one signature, with its fastest documented settings."""

import os
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np

from datasets import Floats

Query = Callable[[Floats, int], tuple[Any, Any]]
Search = Callable[[Floats], Query]


def restart_with_threads(threads: int) -> None:
    """Thread counts and BLAS kernels are fixed when libraries load, so this takes a new process."""
    wanted = {name: value for name, value in os.environ.items() if "OPENBLAS_" not in name}
    wanted["OMP_NUM_THREADS"] = wanted["MKL_NUM_THREADS"] = str(threads)
    if wanted != dict(os.environ):
        os.execve(sys.executable, [sys.executable, *sys.argv], wanted)


def thread_count() -> int:
    return int(os.environ["OMP_NUM_THREADS"])


def nearstat_search(X: Floats) -> Query:
    from nearstat import KDTree

    return KDTree(X, n_jobs=thread_count()).query


def scipy_tree(X: Floats) -> Any:
    from scipy.spatial import cKDTree

    return cKDTree(X, balanced_tree=False)


def scipy_search(X: Floats) -> Query:
    tree = scipy_tree(X)
    return lambda Q, k: tree.query(Q, k, workers=thread_count())


def pykdtree_search(X: Floats) -> Query:
    from pykdtree.kdtree import KDTree

    tree = KDTree(X)
    return lambda Q, k: tree.query(Q, k)


def napf_search(X: Floats) -> Query:
    from napf import KDT

    tree = KDT(X, metric=2, nthread=thread_count())

    def query(Q: Floats, k: int) -> tuple[Any, Any]:
        squares, rows = tree.knn_search(Q, k, thread_count())
        return np.sqrt(squares, out=squares), rows

    return query


def sklearn_search(X: Floats) -> Query:
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(n_jobs=thread_count()).fit(X).kneighbors  # type: ignore[no-any-return]


def intelex_search(X: Floats) -> Query:
    from sklearnex.neighbors import NearestNeighbors

    return NearestNeighbors(n_jobs=thread_count()).fit(X).kneighbors  # type: ignore[no-any-return]


def faiss_search(X: Floats) -> Query:
    from faiss import IndexFlatL2

    index = IndexFlatL2(X.shape[1])
    index.add(X.astype(np.float32))

    def query(Q: Floats, k: int) -> tuple[Any, Any]:
        squares, rows = index.search(Q.astype(np.float32), k)
        return np.sqrt(np.maximum(squares, 0)), rows

    return query


def searches(d: int) -> dict[str, Search]:
    """The peers that take d columns, likely winners first."""
    trees: dict[str, Search] = {
        "SciPy": scipy_search,
        "pykdtree": pykdtree_search,
        "napf": napf_search,
    }
    if d > 127:
        del trees["pykdtree"]
    general: dict[str, Search] = {"intelex": intelex_search} if find_spec("sklearnex") else {}
    general["scikit-learn"] = sklearn_search
    return trees | general if d < 16 else {"faiss": faiss_search, **general, **trees}
