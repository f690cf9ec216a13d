import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import nearstat
from nearstat._tables.reader import TableReader

EXPECTED = {
    "check_sample_weight_equivalence_on_dense_data": "k counts rows, whatever their weights",
    "check_sample_weight_equivalence_on_sparse_data": "the same",
}


@pytest.mark.parametrize(
    "estimator",
    [
        nearstat.KNNRegressor(),
        nearstat.KNNRegressor(4, weights="optimal", ties="average"),
        nearstat.KNNClassifier(),
        nearstat.KNNClassifier(3, weights="distance"),
        nearstat.KernelRegressor(),
        nearstat.KernelRegressor(kernel="gaussian"),
        nearstat.KNNDensity(),
        nearstat.RankTransformer(),
        nearstat.AffineRankTransformer(),
        nearstat.KNNTransformer(),
        nearstat.NearestNeighbors(),
        nearstat.KernelClassifier(),
        nearstat.LocalLinearRegressor(),
        nearstat.LocalLinearClassifier(),
        nearstat.LearnedScaler(),
        nearstat.FeatureSelector(),
        nearstat.TableRegressor(),
        nearstat.TableClassifier(),
        nearstat.LocalOutlierFactor(5),
        nearstat.LocalOutlierFactor(5, novelty=True),
        nearstat.KNNOutlierDetector(),
        nearstat.KNNImputer(),
        nearstat.TableImputer(),
        nearstat.DBSCAN(),
        nearstat.HDBSCAN(),
    ],
    ids=repr,
)
def test_estimator_checks(estimator):
    expected = dict(EXPECTED)
    if getattr(estimator, "n_neighbors", None) == 3:
        expected["check_class_weight_classifiers"] = (
            "no weight helps a class that is not among the k"
        )
    results = check_estimator(estimator, on_skip=None, expected_failed_checks=expected)
    assert sum(result["status"] == "passed" for result in results) > 30
    if not isinstance(estimator, TableReader):  # They match columns by name.
        check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_grid_search_in_worker_processes():
    X, y = load_wine(return_X_y=True, as_frame=True)
    pipeline = make_pipeline(StandardScaler(), nearstat.KNNClassifier())
    search = GridSearchCV(pipeline, {"knnclassifier__weights": ["uniform", "optimal"]}, n_jobs=2)
    assert search.fit(X, y).best_score_ > 0.93
