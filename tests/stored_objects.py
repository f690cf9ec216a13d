"""One small fitted object of each class, and what each must answer after loading.

Run this file to add the pickles that the current format lacks. None is ever written again.
"""

import pickle
from pathlib import Path

import numpy as np

import nearstat
from nearstat import compat, distributed
from nearstat._storage.migrations import FORMAT

FOLDER = Path(__file__).parent / "pickles"

steps = np.arange(24)
X = np.column_stack([steps * 7 % 24 / 4, steps * steps % 11 / 2])
y = X[:, 0] + steps % 3
labels = np.array(["a", "b", "c"])[steps % 3]
Q = X[:5] + 0.3


def with_text(points):
    return [[*row, label] for row, label in zip(points.tolist(), labels.tolist(), strict=False)]


def fields(*names):
    return lambda record: np.hstack([getattr(record, name) for name in names])


OBJECTS = {
    "KDTree": (lambda: nearstat.KDTree(X, metric=[[2, 1], [0, 1]]), lambda o: o.query(Q, 3)),
    "KNNRegressor": (
        lambda: nearstat.KNNRegressor(weights="optimal").fit(X, y),
        lambda o: np.hstack([*o.predict(Q, return_std=True), o.selection_.risk]),
    ),
    "KNNClassifier": (
        lambda: nearstat.KNNClassifier(4, kernel="tricube", ties="average").fit(X, labels),
        lambda o: o.predict_proba(Q) * (o.predict(Q)[:, None] == o.classes_),
    ),
    "KernelRegressor": (lambda: nearstat.KernelRegressor().fit(X, y), lambda o: o.predict(Q)),
    "KNNDensity": (
        lambda: nearstat.KNNDensity(3, bias_order=1).fit(X),
        lambda o: o.density_interval(Q),
    ),
    "KNNTransformer": (
        lambda: nearstat.KNNTransformer(2).fit(X),
        lambda o: o.transform(Q).toarray(),
    ),
    "RankTransformer": (lambda: nearstat.RankTransformer().fit(X), lambda o: o.transform(Q)),
    "AffineRankTransformer": (
        lambda: nearstat.AffineRankTransformer(3).fit(X),
        lambda o: o.transform(Q),
    ),
    "Estimate": (lambda: nearstat.residual_variance(X, y), fields("value", "stderr", "pointwise")),
    "KSelection": (lambda: nearstat.select_k(X, y), fields("k", "candidates", "risk", "stderr")),
    "WeightSelection": (lambda: nearstat.select_weights(X, y, 4), fields("weights", "risk")),
    "FeatureSelection": (
        lambda: nearstat.select_features(X, y),
        fields("features", "subset_risks"),
    ),
    "BayesError": (lambda: nearstat.bayes_error(X, labels), fields("lower", "upper", "nn_error")),
    "WeightSummary": (
        lambda: nearstat.weights.describe([0.75, 0.25], 9, 2),
        fields("k", "bias_moment"),
    ),
    "NearestNeighbors": (lambda: nearstat.NearestNeighbors(2).fit(X), lambda o: o.kneighbors(Q)),
    "IndependenceTest": (
        lambda: nearstat.independence_test(X, y, n_resamples=9),
        fields("statistic", "pvalue", "null_distribution"),
    ),
    **{
        name: (lambda name=name: getattr(nearstat, name)().fit(X, y), lambda o: o.transform(Q))
        for name in ("LearnedScaler", "FeatureSelector")
    },
    **{
        name: (
            lambda name=name: getattr(nearstat, name)().fit(X, labels),
            lambda o: o.predict_proba(Q),
        )
        for name in ("KernelClassifier", "LocalLinearClassifier", "TableClassifier")
    },
    "LocalLinearRegressor": (
        lambda: nearstat.LocalLinearRegressor().fit(X, y),
        lambda o: o.predict(Q),
    ),
    "TableRegressor": (
        lambda: nearstat.TableRegressor().fit(with_text(X), y),
        lambda o: o.predict(with_text(Q)),
    ),
    "Explanation": (
        lambda: nearstat.TableRegressor().fit(X, y).explain(Q, 3),
        fields("rows", "weights"),
    ),
    "cKDTree": (lambda: compat.cKDTree(X, boxsize=9), lambda o: o.query(Q, 3, p=1)),
    "LocalOutlierFactor": (
        lambda: nearstat.LocalOutlierFactor(3, novelty=True).fit(X),
        lambda o: o.score_samples(Q),
    ),
    "KNNOutlierDetector": (lambda: nearstat.KNNOutlierDetector().fit(X), lambda o: o.pvalues(Q)),
    "DBSCAN": (lambda: nearstat.DBSCAN(1.2, min_samples=3).fit(X), lambda o: o.labels_),
    "HDBSCAN": (lambda: nearstat.HDBSCAN(3).fit(X), lambda o: o.predict(Q)),
    **{
        name: (
            lambda name=name: getattr(nearstat, name)().fit(X),
            lambda o: o.transform(Q * [1, np.nan]),
        )
        for name in ("KNNImputer", "TableImputer")
    },
    "TwoSampleTest": (lambda: nearstat.two_sample_test(X, Q), fields("pvalue", "pointwise")),
    "ShardedTree": (lambda: distributed.ShardedTree(X), lambda o: o.query(Q, 3)[1].compute()),
    "ShardedRegressor": (
        lambda: distributed.ShardedRegressor(3).fit(X, y),
        lambda o: o.predict(Q).compute(),
    ),
    "ShardedClassifier": (
        lambda: distributed.ShardedClassifier(3).fit(X, labels),
        lambda o: o.predict_proba(Q).compute(),
    ),
}

if __name__ == "__main__":
    folder = FOLDER / f"format-{FORMAT}"
    folder.mkdir(parents=True, exist_ok=True)
    for name, (make, answer) in OBJECTS.items():
        if (folder / f"{name}.pickle").exists():
            continue
        fitted = make()
        pair = fitted, np.asarray(answer(fitted)).tolist()
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(pair, protocol=4))
