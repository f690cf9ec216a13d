"""The jobs that are timed, with their sizes and the lead that each aims for."""

from dataclasses import dataclass

import numpy as np

import datasets
import jobs
from jobs import Data, Job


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

    def description(self) -> list[str]:
        m = "all" if self.m is None else f"{self.m:,}"
        return [self.title, f"{self.n:,}", m, str(self.d), f"{self.k:,}" if self.k else ""]

    def data(self, kind: str, most_rows: int | None = None) -> Data:
        kind = self.kind or kind
        X = datasets.points(kind, min(self.n, most_rows or self.n), self.d, 1)[:most_rows]
        Q = X if self.m is None else datasets.points(kind, min(self.m, len(X)), self.d, 2)
        y = np.sin(X.sum(axis=1)) + 0.5 * np.random.default_rng(3).normal(size=len(X))
        return Data(X, Q, y, min(self.k, len(X) // 10))


MILLION = 10**6
NEAREST = jobs.Nearest()
WORKLOADS = {
    "S1": Workload("Neighbours", NEAREST, MILLION, MILLION, 3, 1, 6),
    "S2": Workload("Neighbours", NEAREST, MILLION, MILLION, 3, 10, 8),
    "S3": Workload("Neighbours", NEAREST, 200_000, 20_000, 8, 10, 5),
    "S4": Workload("Neighbours, flights", NEAREST, 327_346, None, 4, 10, 5, "flights"),
    "S5a": Workload("Neighbours", NEAREST, 1000, 1000, 3, 5, 1.5),
    "S5b": Workload("One point a call", jobs.OneAtATime(), 1000, 1000, 3, 5, 1.5),
    "P1": Workload("Two float32 scans", NEAREST, MILLION, MILLION, 3, 1, 3, "surface"),
    "P2": Workload("One float32 scan", NEAREST, MILLION, None, 3, 16, 4, "surface"),
    "P3": Workload("A periodic box", jobs.Periodic(), MILLION, None, 3, 10, 10, "uniform"),
    "P4": Workload("Pairs, 30 to a point", jobs.Pairs(), MILLION, None, 3, 0, 4, "uniform"),
    "L1": Workload("Neighbours", NEAREST, MILLION, 100_000, 2, 100, 10),
    "L2a": Workload("Regression", jobs.Regression(), MILLION, 100_000, 2, 1000, 50),
    "L2b": Workload("Classification", jobs.Classification(), MILLION, 100_000, 2, 1000, 50),
    "L2c": Workload("The k-th distance", jobs.KthDistance(), MILLION, 100_000, 2, 1000, 50),
    "L3": Workload("Regression on a line", jobs.OnALine(), MILLION, 10_000, 1, 10_000, 2),
    "L4": Workload("Optimal weights", jobs.WeightedRegression(), MILLION, 20_000, 2, 1000, 15),
    "H1": Workload("Neighbours", NEAREST, 100_000, 5000, 16, 10, 4),
    "H2": Workload("Neighbours", NEAREST, 100_000, 5000, 64, 10, 2.5),
    "H3": Workload("Neighbours", NEAREST, 60_000, 2000, 784, 10, 1.8),
    "H4a": Workload("Float32, a decaying spectrum", NEAREST, 50_000, 5000, 256, 10, 3, "decaying"),
    "H4b": Workload("Float32, a decaying spectrum", NEAREST, 50_000, 5000, 784, 10, 3, "decaying"),
    "H4c": Workload("Patches of photographs", NEAREST, 50_000, 5000, 784, 10, 3, "patches"),
    "H5": Workload("Within a radius", jobs.Within(), 50_000, 2000, 64, 0, 1.5),
    "H6": Workload("Manhattan", jobs.Nearest(1), 50_000, 2000, 64, 10, 2),
    "H7": Workload("One-hot rows", NEAREST, 50_000, 2000, 300, 10, 1.5, "one-hot"),
    "H8": Workload("One point a call", jobs.OneAtATime(), 50_000, 500, 64, 10, 1.5),
    "C1": Workload("The risk of each k", jobs.RiskCurve(), 100_000, None, 3, 100, 8),
    "E1": Workload("Entropy", jobs.Entropy(), MILLION, None, 3, 4, 10, tolerance=0.02),
    "E2": Workload("Information", jobs.Information(), 500_000, None, 1, 4, 12, tolerance=0.02),
    "E3": Workload("A conditional test", jobs.Independence(), 5000, None, 4, 10, 10, tolerance=0.1),
}
