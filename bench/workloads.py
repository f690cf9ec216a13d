"""The jobs that are timed, each as nearstat does it and as every peer does it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import digamma, gammaln

import datasets
import nearstat
from datasets import Floats
from peers import Query, Search, nearstat_search, scipy_tree, searches, thread_count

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


def brute_search(X: Floats) -> Query:
    def query(Q: Floats, k: int) -> tuple[Any, Any]:
        distances = cdist(Q, X)
        rows = np.argsort(distances, axis=1, kind="stable")[:, :k]
        return np.take_along_axis(distances, rows, 1), rows

    return query


def in_chunks(query: Query, Q: Floats, k: int, reduce: Callable[[Any, Any], Any]) -> Any:
    step = max(10**7 // k, 1)
    return np.concatenate([reduce(*query(Q[i : i + step], k)) for i in range(0, len(Q), step)])


class Job:
    """`through` does the job with any search, which makes brute force its reference."""

    def ours(self, data: Data) -> Any:
        return self.through(nearstat_search, data)

    def through(self, search: Search, data: Data) -> Any:
        raise NotImplementedError

    def peers(self, d: int) -> dict[str, Run]:
        return {name: partial(self.through, search) for name, search in searches(d).items()}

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
        distances, rows = brute_search(data.X)(data.Q[:CHECKED], data.k)
        found = [np.reshape(table[:CHECKED], rows.shape) for table in answer]
        # Other rows at the right distances are ties in another order.
        return deviation(found[0], distances) or 1e-9 * float((found[1] != rows).any())


class OneAtATime(Nearest):
    """The build is included, but is small beside a thousand calls."""

    def through(self, search: Search, data: Data) -> Any:
        query = search(data.X)
        answers = [query(point, data.k) for point in data.Q[:, None]]
        return list(zip(*answers[:CHECKED], strict=True))


class KthDistance(Job):
    def ours(self, data: Data) -> Any:
        return nearstat.KDTree(data.X, n_jobs=thread_count()).kth_distance(data.Q, data.k)

    def through(self, search: Search, data: Data) -> Any:
        return in_chunks(search(data.X), data.Q, data.k, lambda r, _: r[:, -1].copy())

    def peers(self, d: int) -> dict[str, Run]:
        def last_only(data: Data) -> Any:
            return scipy_tree(data.X).query(data.Q, [data.k], workers=thread_count())[0]

        return {"SciPy, k=[k]": last_only} | super().peers(d)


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
        return deviation(answer, self.through(searches(1)["SciPy"], data))


class GridSearch(RiskCurve):
    def peers(self, d: int) -> dict[str, Run]:
        def run(data: Data) -> Any:
            from sklearn.model_selection import GridSearchCV
            from sklearn.neighbors import KNeighborsRegressor

            grid = {"n_neighbors": range(1, data.k + 1)}
            search = GridSearchCV(
                KNeighborsRegressor(), grid, scoring="neg_mean_squared_error", n_jobs=thread_count()
            )
            return -search.fit(data.X, data.y).cv_results_["mean_test_score"]

        return {"GridSearchCV": run}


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
        return abs(float(answer - self.through(searches(1)["SciPy"], data)))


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


@dataclass
class Workload:
    title: str
    job: Job
    n: int
    m: int | None  # None: the rows of X are the queries.
    d: int
    k: int
    target: float
    kind: str | None = None
    # How far nearstat may be from the reference. Only rescaling makes it more than rounding.
    tolerance: float = 1e-12

    def data(self, kind: str, most_rows: int | None = None) -> Data:
        kind = self.kind or kind
        X = datasets.points(kind, min(self.n, most_rows or self.n), self.d, 1)[:most_rows]
        Q = X if self.m is None else datasets.points(kind, min(self.m, len(X)), self.d, 2)
        y = np.sin(X.sum(axis=1)) + 0.5 * np.random.default_rng(3).normal(size=len(X))
        return Data(X, Q, y, min(self.k, len(X) // 10))


MILLION = 10**6
WORKLOADS = {
    "S1": Workload("query", Nearest(), MILLION, MILLION, 3, 1, 4),
    "S2": Workload("query", Nearest(), MILLION, MILLION, 3, 10, 4),
    "S3": Workload("query", Nearest(), 200_000, 20_000, 8, 10, 3.5),
    "S4": Workload("query, flights", Nearest(), 327_346, None, 4, 10, 4, "flights"),
    "S5a": Workload("query", Nearest(), 1000, 1000, 3, 5, 1),
    "S5b": Workload("one point a call", OneAtATime(), 1000, 1000, 3, 5, 1),
    "L1": Workload("query", Nearest(), MILLION, 100_000, 2, 100, 2.5),
    "L2a": Workload("regression", Regression(), MILLION, 100_000, 2, 1000, 20),
    "L2b": Workload("classification", Classification(), MILLION, 100_000, 2, 1000, 20),
    "L2c": Workload("k-th distance", KthDistance(), MILLION, 100_000, 2, 1000, 20),
    "L3": Workload("regression", Regression(), MILLION, 10_000, 1, 10_000, 100),
    "L4": Workload("optimal weights", WeightedRegression(), MILLION, 20_000, 2, 1000, 8),
    "H1": Workload("query", Nearest(), 100_000, 5000, 16, 10, 2),
    "H2": Workload("query", Nearest(), 100_000, 5000, 64, 10, 2),
    "H3": Workload("query", Nearest(), 60_000, 2000, 784, 10, 1.5),
    "C1": Workload("risk of each k", RiskCurve(), 100_000, None, 3, 100, 3),
    "C2": Workload("risk of each k", GridSearch(), 20_000, None, 3, 100, 200),
    "E1": Workload("entropy", Entropy(), MILLION, None, 3, 4, 4, tolerance=0.02),
    "E2": Workload("mutual information", Information(), 500_000, None, 1, 4, 8, tolerance=0.02),
}
