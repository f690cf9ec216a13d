"""The kinds of job, each as nearstat does it and as every peer does it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import digamma, gammaln

import nearstat
from datasets import Floats
from information_accuracy import cmiknn_pvalue
from peers import (
    LEAF_SIZES,
    Query,
    Search,
    faiss_index,
    nearstat_search,
    scipy_search,
    scipy_tree,
    searches,
    thread_count,
)

CHECKED = 20  # Queries whose answers are compared with brute force.


@dataclass
class Data:
    X: Floats
    Q: Floats
    y: Floats
    k: int

    @property
    def labels(self) -> Any:
        return (self.y > 0).astype(np.int64)


Run = Callable[[Data], Any]


def brute_search(X: Floats, p: int = 2) -> Query:
    def query(Q: Floats, k: int) -> tuple[Any, Any]:
        distances = cdist(Q, X, "euclidean" if p == 2 else "cityblock")
        rows = np.argsort(distances, axis=1, kind="stable")[:, :k]
        return np.take_along_axis(distances, rows, 1), rows

    return query


def in_chunks(query: Query, Q: Floats, k: int, reduce: Callable[[Any, Any], Any]) -> Any:
    step = max(10**7 // k, 1)
    return np.concatenate([reduce(*query(Q[i : i + step], k)) for i in range(0, len(Q), step)])


class Job:
    """`through` does the job with any search, which makes brute force its reference."""

    def __init__(self, p: int = 2) -> None:
        self.p = p

    def ours(self, data: Data) -> Any:
        return self.through(partial(nearstat_search, p=self.p), data)

    def through(self, search: Search, data: Data) -> Any:
        raise NotImplementedError

    def peers(self, d: int) -> dict[str, Run]:
        return {name: partial(self.through, search) for name, search in searches(d, self.p).items()}

    def error(self, answer: Any, data: Data) -> float:
        """The largest deviation from brute force, relative to the size of the answers."""
        expected = self.through(brute_search, Data(data.X, data.Q[:CHECKED], data.y, data.k))
        return deviation(np.reshape(answer[:CHECKED], expected.shape), expected)


def deviation(answer: Any, expected: Any) -> float:
    return float(np.abs(answer - expected).max() / (np.abs(expected).max() or 1))


class Nearest(Job):
    def through(self, search: Search, data: Data) -> Any:
        return search(data.X)(data.Q, data.k)

    def error(self, answer: Any, data: Data) -> float:
        distances, rows = brute_search(data.X, self.p)(data.Q[:CHECKED], data.k)
        found = [np.reshape(table[:CHECKED], rows.shape) for table in answer]
        # Other rows at the right distances are ties in another order.
        return deviation(found[0], distances) or 1e-9 * float((found[1] != rows).any())


class OneAtATime(Nearest):
    """The build is included, but is small beside the calls."""

    def through(self, search: Search, data: Data) -> Any:
        query = search(data.X)
        answers = [query(point, data.k) for point in data.Q[:, None]]
        return list(zip(*answers[:CHECKED], strict=True))


class Periodic(Nearest):
    def ours(self, data: Data) -> Any:
        return self.through(partial(nearstat_search, period=1), data)

    def peers(self, d: int) -> dict[str, Run]:
        return {
            f"SciPy, leaves of {leaf}": partial(
                self.through, partial(scipy_search, leaf=leaf, period=1)
            )
            for leaf in LEAF_SIZES
        }

    def error(self, answer: Any, data: Data) -> float:
        gaps = np.abs(data.X - data.Q[0])
        expected = np.sort(np.linalg.norm(np.minimum(gaps, 1 - gaps), axis=1))[: data.k]
        return deviation(answer[0][0], expected)


class Pairs(Job):
    """In the unit cube. SciPy's come unsorted, and on one thread, since it has no other way."""

    @staticmethod
    def radius(data: Data) -> float:
        return float((30 / len(data.X) / (4 * np.pi / 3)) ** (1 / 3))

    def ours(self, data: Data) -> Any:
        return nearstat.KDTree(data.X, n_jobs=thread_count()).query_pairs(self.radius(data))

    def peers(self, d: int) -> dict[str, Run]:
        def run(leaf: int, data: Data) -> Any:
            return scipy_tree(data.X, leaf).query_pairs(self.radius(data), output_type="ndarray")

        return {f"SciPy, leaves of {leaf}": partial(run, leaf) for leaf in LEAF_SIZES}

    def error(self, answer: Any, data: Data) -> float:
        expected = np.argwhere(np.triu(cdist(data.X[:CHECKED], data.X) <= self.radius(data), 1))
        return deviation(answer[: len(expected)], expected)


class Within(Job):
    RADIUS = 8.3  # About 50 of 50,000 normal points in 64 dimensions.

    def ours(self, data: Data) -> Any:
        return nearstat.KDTree(data.X, n_jobs=thread_count()).query_radius(data.Q, self.RADIUS)

    def peers(self, d: int) -> dict[str, Run]:
        def faiss(data: Data) -> Any:
            return faiss_index(data.X).range_search(data.Q.astype(np.float32), self.RADIUS**2)

        def sklearn(data: Data) -> Any:
            model = import_module("sklearn.neighbors").NearestNeighbors(algorithm="brute")
            return model.fit(data.X).radius_neighbors(data.Q, self.RADIUS)

        return {"faiss, brute force": faiss, "scikit-learn, brute force": sklearn}

    def error(self, answer: Any, data: Data) -> float:
        counts = (cdist(data.Q[:CHECKED], data.X) <= self.RADIUS).sum(axis=1)
        return deviation(np.diff(answer[2])[:CHECKED], counts)


class KthDistance(Job):
    def ours(self, data: Data) -> Any:
        return nearstat.KDTree(data.X, n_jobs=thread_count()).kth_distance(data.Q, data.k)

    def through(self, search: Search, data: Data) -> Any:
        return in_chunks(search(data.X), data.Q, data.k, lambda r, _: r[:, -1].copy())

    def peers(self, d: int) -> dict[str, Run]:
        def last_only(data: Data) -> Any:
            return scipy_tree(data.X).query(data.Q, [data.k], workers=thread_count())[0]

        return {"SciPy with k=[k]": last_only} | super().peers(d)


def estimator_peers(name: str, target: Callable[[Data], Any]) -> dict[str, Run]:
    def run(package: str, data: Data) -> Any:
        model = getattr(import_module(f"{package}.neighbors"), name)(data.k, n_jobs=thread_count())
        model.fit(data.X, target(data))
        parts = np.array_split(data.Q, len(data.Q) * data.k // 10**7 + 1)
        return np.concatenate([model.predict(part) for part in parts])

    packages = {"intelex": "sklearnex", "scikit-learn": "sklearn"}
    return {f"{peer} estimator": partial(run, p) for peer, p in packages.items() if find_spec(p)}


class Regression(Job):
    def ours(self, data: Data) -> Any:
        model = nearstat.KNNRegressor(data.k, n_jobs=thread_count())
        return model.fit(data.X, data.y).predict(data.Q)

    def through(self, search: Search, data: Data) -> Any:
        return in_chunks(search(data.X), data.Q, data.k, lambda _, i: data.y[i].mean(axis=1))

    def peers(self, d: int) -> dict[str, Run]:
        return super().peers(d) | estimator_peers("KNeighborsRegressor", lambda data: data.y)


class OnALine(Regression):
    def peers(self, d: int) -> dict[str, Run]:
        def run(data: Data) -> Any:
            order, k = np.argsort(data.X[:, 0]), data.k
            x, sums = data.X[order, 0], np.r_[0, np.cumsum(data.y[order])]
            first = np.searchsorted((x[:-k] + x[k:]) / 2, data.Q[:, 0])
            return (sums[first + k] - sums[first]) / k

        return {"NumPy": run}


class Classification(Job):
    def ours(self, data: Data) -> Any:
        model = nearstat.KNNClassifier(data.k, n_jobs=thread_count())
        return model.fit(data.X, data.labels).predict(data.Q)

    def through(self, search: Search, data: Data) -> Any:
        positive = data.y > 0
        return 1 * in_chunks(
            search(data.X), data.Q, data.k, lambda _, i: 2 * positive[i].sum(axis=1) > data.k
        )

    def peers(self, d: int) -> dict[str, Run]:
        return super().peers(d) | estimator_peers("KNeighborsClassifier", lambda data: data.labels)


class WeightedRegression(Job):
    def ours(self, data: Data) -> Any:
        model = nearstat.KNNRegressor(data.k, weights="optimal", n_jobs=thread_count())
        return model.fit(data.X, data.y).predict(data.Q)

    def through(self, search: Search, data: Data) -> Any:
        weights = nearstat.weights.optimal(data.k, data.X.shape[1])
        return in_chunks(search(data.X), data.Q, data.k, lambda _, i: data.y[i] @ weights)


class RiskCurve(Job):
    """The leave-one-out risk of every k up to the largest."""

    def ours(self, data: Data) -> Any:
        ks = np.arange(1, data.k + 1)
        return nearstat.select_k(data.X, data.y, candidates=ks, n_jobs=thread_count()).risk

    def through(self, search: Search, data: Data) -> Any:
        errors = data.y[search(data.X)(data.X, data.k + 1)[1][:, 1:]].cumsum(axis=1)
        errors /= np.arange(1, data.k + 1)
        errors -= data.y[:, None]
        return np.einsum("ij,ij->j", errors, errors) / len(errors)

    def error(self, answer: Any, data: Data) -> float:
        # A mean over all rows is beyond brute force. SciPy's search is exact on untied data.
        return deviation(answer, self.through(scipy_search, data))


class Entropy(Job):
    def ours(self, data: Data) -> Any:
        return nearstat.entropy(data.X, data.k, n_jobs=thread_count()).value

    def through(self, search: Search, data: Data) -> Any:
        n, d = data.X.shape
        radii = search(data.X)(data.X, data.k + 1)[0][:, -1]
        log_volume = d / 2 * np.log(np.pi) - gammaln(d / 2 + 1)
        return np.log(n) + log_volume + d * np.log(radii).mean() - digamma(data.k)

    def peers(self, d: int) -> dict[str, Run]:
        def infomeasure(data: Data) -> Any:
            return import_module("infomeasure").entropy(data.X, approach="kl", k=data.k)

        def ennemi(data: Data) -> Any:
            return import_module("ennemi").estimate_entropy(data.X, k=data.k, multidim=True)

        return super().peers(d) | {"infomeasure": infomeasure, "ennemi": ennemi}

    def error(self, answer: Any, data: Data) -> float:
        return abs(float(answer - self.through(scipy_search, data)))


class Information(Job):
    def ours(self, data: Data) -> Any:
        return nearstat.mutual_information(
            data.X[:, 0], data.y, k=data.k, n_jobs=thread_count()
        ).value

    @staticmethod
    def with_scipy(data: Data) -> Any:
        joint = np.column_stack([data.X[:, 0], data.y])
        joint /= joint.std(axis=0)
        radii = scipy_tree(joint).query(joint, [data.k + 1], p=np.inf, workers=thread_count())[0]
        radii = radii[:, 0] * (1 - 1e-10)
        value = digamma(data.k) + digamma(len(joint))
        for column in joint.T:
            ordered = np.sort(column)
            counts = ordered.searchsorted(column + radii) - ordered.searchsorted(column - radii)
            value -= digamma(counts).mean()
        return value

    def peers(self, d: int) -> dict[str, Run]:
        def sklearn(data: Data) -> Any:
            estimate = import_module("sklearn.feature_selection").mutual_info_regression
            return estimate(data.X, data.y, n_neighbors=data.k, n_jobs=thread_count())[0]

        def infomeasure(data: Data) -> Any:
            estimate = import_module("infomeasure").mutual_information
            return estimate(data.X[:, 0], data.y, approach="ksg", k=data.k)

        def ennemi(data: Data) -> Any:
            return import_module("ennemi").estimate_mi(data.y, data.X[:, 0], k=data.k).item()

        return {
            "SciPy": self.with_scipy,
            "ennemi": ennemi,
            "infomeasure": infomeasure,
            "scikit-learn": sklearn,
        }

    def error(self, answer: Any, data: Data) -> float:
        return abs(float(answer - self.with_scipy(data)))


class Independence(Job):
    """Of two columns given two more, with 199 resamples. The error is the statistic, truly zero."""

    RESAMPLES = 199

    def ours(self, data: Data) -> Any:
        x, y, z = np.hsplit(data.X, [1, 2])
        return nearstat.independence_test(
            x, y, given=z, k=data.k, n_resamples=self.RESAMPLES, n_jobs=thread_count()
        )

    def peers(self, d: int) -> dict[str, Run]:
        def run(data: Data) -> Any:
            x, y, z = data.X[:, 0], data.X[:, 1], data.X[:, 2:]
            return cmiknn_pvalue(x, y, z, self.RESAMPLES, knn=data.k, workers=thread_count())

        return {"tigramite": run}

    def error(self, answer: Any, data: Data) -> float:
        return abs(float(answer.statistic))
